"""Builds the dashboard from a service, and serves it."""

from __future__ import annotations

import gc
import logging
import mimetypes
import pkgutil
import signal
import socket
import sys
from contextlib import closing, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import waitress
from dash import Dash

from plantwatch import callbacks
from plantwatch.callbacks.shared.downloads import MOST_DOWNLOADS
from plantwatch.callbacks.shared.guard import LARGEST_REQUEST_BYTES, Address, is_loopback, protect
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.shared.frame import INDEX
from plantwatch.core.errors import InputError, StorageError
from plantwatch.core.service.alarms import notifications
from plantwatch.core.service.service import Service
from plantwatch.core.service.site.accounts import any_user
from plantwatch.core.service.workspace import Workspace

THREADS = 8
"""Besides those that downloads may hold."""
MOST_CONNECTIONS = 500
STALLED_S = 120
UNUSED_S = 3
"""A browser opens six connections to load a page, and goes on to use one or two."""
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
FILE_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".woff2": "font/woff2"}
"""Windows' registry may say otherwise, and under `nosniff` a browser then runs no script."""


def create_app(service: Service, address: Address | None = None) -> Dash:
    """The dashboard: whatever the modules in `callbacks` register. Its `server` is the WSGI application.

    Call it before the service starts its threads. Werkzeug parses Python for every route, and in Python 3.11
    `ast.parse` can fail while another thread parses too, as formatting a traceback does.
    """
    for ending, kind in FILE_TYPES.items():
        mimetypes.add_type(kind, ending)
    app = Dash(
        "plantwatch",
        assets_folder=str(Path(__file__).with_name("assets")),
        assets_ignore=r"^theme\.js$",  # INDEX loads it, before the first paint
        index_string=INDEX,
        title="Plantwatch",
        update_title=None,
        include_pages_meta=False,
        suppress_callback_exceptions=True,
        add_log_handler=False,
        enable_mcp=False,
    )
    site = app.server.extensions["site"] = Site(app, service)
    for found in pkgutil.walk_packages(callbacks.__path__, f"{callbacks.__name__}."):
        module = import_module(found.name)
        if hasattr(module, "register"):
            module.register(site)
    protect(site, address or Address())
    return app


def _free_connections(server: Any, now: float) -> None:
    """Waitress's own round, which waits for ever on a stalled answer, and minutes on an unused connection."""
    type(server).maintenance(server, now)
    is_crowded = len(server.active_channels) > MOST_CONNECTIONS / 2
    for channel in list(server.active_channels.values()):
        quiet_s, is_asking = now - channel.last_activity, channel.request or channel.requests
        if channel.total_outbufs_len:
            if quiet_s > STALLED_S:
                with suppress(OSError):
                    channel.socket.shutdown(socket.SHUT_RDWR)  # the next send fails, which frees the thread
        elif is_crowded and not is_asking and quiet_s > UNUSED_S:
            channel.will_close = True


def create_server(service: Service, listener: socket.socket, address: Address, **options: Any) -> Any:
    """The dashboard on a waitress server, which `run()` starts."""
    if address.public_url:  # a proxy on this machine says who its client is, for the limit on failed sign-ins
        options |= {"trusted_proxy": "127.0.0.1", "trusted_proxy_headers": {"x-forwarded-for"}}
    server: Any = waitress.create_server(
        create_app(service, address).server,
        sockets=[listener],
        threads=THREADS + MOST_DOWNLOADS,
        connection_limit=MOST_CONNECTIONS,
        cleanup_interval=1,
        asyncore_use_poll=True,  # select() fails beyond 1,024 sockets, those of live plants included
        max_request_body_size=LARGEST_REQUEST_BYTES,  # spooled before any sign-in; uploads come in pieces
        **options,
    )
    server.maintenance = partial(_free_connections, server)
    return server


def run(host: str, port: int, workspace: Path, public_url: str | None = None) -> None:
    """Monitor the workspace's plants and serve the dashboard, until interrupted."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("plantwatch").setLevel(logging.INFO)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # every page load queues a few files
    for number in STOP_SIGNALS:
        signal.signal(number, _stop)
    address = Address(host, public_url)
    with Workspace(workspace) as opened:
        if (public_url or not is_loopback(host)) and not any_user(opened):
            raise InputError(
                f"Others could reach {public_url or host}, and there is no account yet. "
                "Add one first: plantwatch user add NAME"
            )
        with listen(host, port) as listener, closing(Service(opened)) as service:
            notifications.link_to(opened, public_url)
            server = create_server(service, listener, address)
            gc.freeze()
            gc.enable()
            service.start()
            name = f"[{host}]" if ":" in host else host
            url = public_url or f"http://{name}:{listener.getsockname()[1]}/"
            print(f"Plantwatch is at {url} (Ctrl+C stops it). Its workspace is {opened.path}", flush=True)
            with suppress(SystemExit):
                server.run()
        if service.unsaved:
            raise StorageError(" ".join(service.unsaved))


def _stop(*_: object) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # a second one must not cut the last storing short
    sys.exit()


def listen(host: str, port: int) -> socket.socket:
    """Take the port first, so that a busy one stops the start before anything runs."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).split(" (")[0]
        raise InputError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --port or --host."
        ) from error


if __name__ == "__main__":
    from plantwatch.cli import main

    main()
