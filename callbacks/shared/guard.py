"""What every request passes before any page sees it: is it meant for us, and who sent it?"""

import ipaddress
import secrets
import socket
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from flask import Request, Response, redirect, request, url_for
from flask_login import LoginManager
from werkzeug.wrappers import Response as AnyResponse

from plantwatch.callbacks.login import add_login
from plantwatch.callbacks.shared.access import API_PATH, Visitor, allowed, refusal
from plantwatch.callbacks.shared.site import Site
from plantwatch.core.errors import InputError
from plantwatch.core.service.site import accounts, tokens
from plantwatch.core.service.site.throttle import Throttle
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import get_setting, put_setting

HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
LARGEST_REQUEST_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Address:
    """Where users reach the server."""

    host: str = "127.0.0.1"
    public_url: str | None = None

    def __post_init__(self) -> None:
        if self.public_url and self.public_origin != self.public_url.lower().rstrip("/"):
            raise InputError("--public-url takes a scheme and a host with no path: https://plant.example.com")

    @property
    def public_origin(self) -> str | None:
        url = urlsplit((self.public_url or "").lower())
        return f"{url.scheme}://{url.netloc}" if url.hostname and url.scheme in ("http", "https") else None

    def is_ours(self, name: str) -> bool:
        """Another site can point its own name at this server, and its pages could then read ours."""
        names = ("localhost", self.host, socket.gethostname(), urlsplit(self.public_url or "").hostname or "")
        return bool(name) and (_ip(name) is not None or name in map(str.lower, names))


def is_loopback(name: str) -> bool:
    ip = _ip(name)
    return ip.is_loopback if ip else name == "localhost"


def protect(site: Site, address: Address) -> None:
    """Call last. Whatever has not named a role by then is closed to everyone."""
    server, workspace = site.app.server, site.service.workspace
    server.secret_key = _secret_key(workspace)
    server.config.update(
        MAX_CONTENT_LENGTH=LARGEST_REQUEST_BYTES,
        SESSION_COOKIE_NAME="plantwatch",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=(address.public_origin or "").startswith("https:"),
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=accounts.LOGIN_LASTS_S,
    )
    add_login(site, throttle := Throttle())
    _identify(LoginManager(server), workspace, throttle)

    @server.before_request
    def admit() -> AnyResponse | None:
        if not address.is_ours(_host_name(request)):
            return _plain("This server does not go by that name. Start it with --public-url to add one.", 400)
        if _is_cross_site(request, address):
            return _plain("Requests from other sites are refused.", 403)
        endpoint = request.endpoint or ""
        if request.routing_exception or endpoint.endswith("dash_assets.static"):
            return None
        if site.route_roles.get(endpoint) == "public":
            return None
        if not allowed("viewer"):
            if _is_for_api(request):
                return _plain("Send a valid token, as Authorization: Bearer followed by it.", 401)
            if request.method == "GET" and "text/html" in request.accept_mimetypes.values():
                return redirect(url_for("GET+POST /login", next=request.full_path.rstrip("?")))
            return _plain(refusal("viewer"), 401)
        if endpoint == "/_dash-update-component":
            body = request.get_json()
            known = isinstance(body, dict) and str(body.get("output")) in site.callback_roles
        else:
            known = endpoint in site.route_roles or endpoint in site.app.routes
        return None if known else _plain("This is open to no role.", 403)

    # Before Dash's own hooks, which build the layout.
    server.before_request_funcs[None].insert(0, server.before_request_funcs[None].pop())

    @server.after_request
    def add_headers(response: Response) -> Response:
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response


def _identify(manager: LoginManager, workspace: Workspace, throttle: Throttle) -> None:
    manager.session_protection = None  # logins are checked against the database instead

    @manager.user_loader
    def by_cookie(token: str) -> Visitor | None:
        person = accounts.signed_in(workspace, token)
        return Visitor(*person, token) if person else None

    @manager.request_loader
    def without_cookie(incoming: Request) -> Visitor | None:
        given, is_open = incoming.authorization, not accounts.any_user(workspace)
        if is_open and not (is_loopback(incoming.remote_addr or "") and is_loopback(_host_name(incoming))):
            return None
        if given and given.type == "bearer" and _is_for_api(incoming):  # its role holds without accounts too
            program = tokens.bearer(workspace, given.token or "")
            return Visitor(*program) if program else None
        if is_open:
            return Visitor(accounts.LOCAL, "admin")
        if given and given.type == "basic" and incoming.method == "GET":  # a scraper or a script
            with suppress(InputError), throttle.attempt(given.username or "", incoming.remote_addr or ""):
                return Visitor(*accounts.authenticate(workspace, given.username or "", given.password or ""))
        return None


def _is_for_api(incoming: Request) -> bool:
    return incoming.path.startswith(f"{API_PATH}/")


def _is_cross_site(incoming: Request, address: Address) -> bool:
    """A link from elsewhere may open a page. Nothing else from elsewhere is answered."""
    if origin := incoming.headers.get("Origin"):
        return origin.lower() not in (incoming.host_url.lower().rstrip("/"), address.public_origin)
    foreign = incoming.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
    return foreign and (incoming.method != "GET" or incoming.headers.get("Sec-Fetch-Mode") != "navigate")


def _secret_key(workspace: Workspace) -> str:
    with workspace.store.write() as db:
        key = get_setting(db, "cookie key") or secrets.token_hex(32)
        put_setting(db, "cookie key", key)
    return key


def _host_name(incoming: Request) -> str:
    try:
        return urlsplit(f"//{incoming.host}").hostname or ""
    except ValueError:
        return ""


def _ip(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _plain(text: str, status: int) -> Response:
    return Response(text, status, mimetype="text/plain")
