"""Signing in. It is a plain form, so that nothing of Dash is served to strangers."""

import logging
import re

from flask import redirect, request, session
from flask_login import login_user
from werkzeug.wrappers import Response

from plantwatch.callbacks.shared.access import Visitor, allowed
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.account import login_page
from plantwatch.core.errors import InputError
from plantwatch.core.service.site import accounts
from plantwatch.core.service.site.throttle import Throttle, TooManyTries

log = logging.getLogger(__name__)

OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")
"""Browsers read "//host" and "/\\host" as another site."""


def add_login(site: Site, throttle: Throttle) -> None:
    workspace = site.service.workspace

    @site.route("/login", role="public", methods=("GET", "POST"))
    def login() -> Response | tuple[str, int]:
        target = request.args.get("next", "")
        onwards = redirect(target if OWN_PATH.fullmatch(target) else "/", 303)
        if request.method == "GET":
            return onwards if allowed("viewer") else (login_page(), 200)
        request.max_content_length = 2**16
        name = request.form.get("name", "")
        try:
            with throttle.attempt(name, request.remote_addr or ""):
                person = accounts.authenticate(workspace, name, request.form.get("password", ""))
        except InputError as error:
            log.warning("A sign-in from %s failed: %s", request.remote_addr, error)
            return login_page(name, str(error)), 429 if isinstance(error, TooManyTries) else 403
        session.clear()
        session.permanent = True
        login_user(Visitor(*person, accounts.sign_in(workspace, person)))
        return onwards
