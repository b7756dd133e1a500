"""Builds the dashboard from a service, and serves it."""

from __future__ import annotations

import logging
import pkgutil
import signal
import socket
import sys
from contextlib import closing
from importlib import import_module
from pathlib import Path

import waitress
from dash import Dash

from plantwatch import callbacks
from plantwatch.callbacks.shared.guard import Address, is_loopback, protect
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.shared.frame import INDEX
from plantwatch.core.errors import InputError
from plantwatch.core.service.alarms import notifications
from plantwatch.core.service.service import Service
from plantwatch.core.service.site.accounts import any_user
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.tables.limits import MAX_BYTES

THREADS = 8


def create_app(service: Service, address: Address | None = None) -> Dash:
    """The dashboard: whatever the modules in `callbacks` register. Its `server` is the WSGI application.

    Call it before the service starts its threads. Werkzeug parses Python for every route, and in Python 3.11
    `ast.parse` can fail while another thread parses too, as formatting a traceback does.
    """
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


def run(host: str, port: int, workspace: Path, public_url: str | None = None) -> None:
    """Monitor the workspace's plants and serve the dashboard, until interrupted."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("plantwatch").setLevel(logging.INFO)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # every page load queues a few files
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    address = Address(host, public_url)
    with Workspace(workspace) as opened:
        if (public_url or not is_loopback(host)) and not any_user(opened):
            raise InputError(
                f"Others could reach {public_url or host}, and there is no account yet. "
                "Add one first: plantwatch user add NAME"
            )
        with listen(host, port) as listener, closing(Service(opened)) as service:
            notifications.link_to(opened, public_url)
            # A proxy on this machine says who its client is, for the limit on failed sign-ins.
            proxy = {"trusted_proxy": "127.0.0.1", "trusted_proxy_headers": {"x-forwarded-for"}}
            server = waitress.create_server(
                create_app(service, address).server,
                sockets=[listener],
                threads=THREADS,
                connection_limit=500,
                asyncore_use_poll=True,  # select() fails beyond 1,024 sockets, those of live plants included
                max_request_body_size=MAX_BYTES + 2**20,
                **(proxy if public_url else {}),
            )
            service.start()
            name = f"[{host}]" if ":" in host else host
            url = public_url or f"http://{name}:{listener.getsockname()[1]}/"
            print(f"Plantwatch is at {url} (Ctrl+C stops it). Its workspace is {opened.path}", flush=True)
            server.run()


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
