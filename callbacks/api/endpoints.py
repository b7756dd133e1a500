"""How an endpoint joins the API: through `Site`, like a page, and checked against pydantic models.

    @endpoint(site, "POST /events/<int:event_id>/notes", role="operator", status=201)
    def add_note(event_id: int, json: ApiNewNote) -> ApiNote:
        ...

spectree validates `query` and `json` by their annotations, and writes the OpenAPI description from them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, wraps
from http import HTTPStatus
from inspect import getdoc
from typing import Any, NoReturn, get_type_hints

from flask import Response, abort, current_app, jsonify, request
from pydantic import ValidationError
from werkzeug.exceptions import BadRequest

from plantwatch.callbacks.api.shapes import ApiProblem
from plantwatch.callbacks.shared.access import API_PATH, AccountRole
from plantwatch.callbacks.shared.site import Function, Site
from plantwatch.core.errors import InputError, NeedsConfirmation, NotFoundError, StorageError

LARGEST_BODY_BYTES = 8 * 2**20
ABOUT = (
    "Send a token as `Authorization: Bearer …`. A server without accounts needs none, and answers only its "
    "own machine. Times are RFC 3339 with an offset, and are given in UTC. A list that has `next` comes "
    "oldest first: pass `next` as `after` for the following page, or later for what has been added."
)


@dataclass(frozen=True)
class Endpoint:
    view: Callable[..., Any]
    role: AccountRole
    status: int


class Api:
    """Nothing is built before the first request, so that a site that has no use for it starts no slower."""

    def __init__(self) -> None:
        self.endpoints: dict[str, Endpoint] = {}
        """By the name of the view."""

    @cached_property
    def built(self) -> tuple[Any, dict[str, Callable[..., Any]]]:
        """The SpecTree, and the views under its validation."""
        from spectree import SpecTree
        from spectree.plugins.flask_plugin import FlaskPlugin

        views: dict[str, Callable[..., Any]] = {}

        class Deferred(FlaskPlugin):
            def parse_func(self, route: Any) -> Iterator[tuple[str, Any]]:
                for method, view in super().parse_func(route):
                    yield method, views.get(view.__name__, view) if route.rule.startswith(API_PATH) else view

        tree = SpecTree(
            backend=Deferred,
            mode="strict",
            title="Plantwatch",
            version="1",
            description=ABOUT,
            before=_refuse_invalid,
            validation_error_status=400,
            validation_error_model=ApiProblem,
            naming_strategy=lambda model: model.__name__.removeprefix("Api"),
            nested_naming_strategy=lambda _parent, child: child.removeprefix("Api"),
            security_schemes=[{"name": "token", "data": {"type": "http", "scheme": "bearer"}}],
            security={"token": []},
        )
        views |= {name: _validated(tree, each) for name, each in self.endpoints.items()}
        return tree, views


def endpoint(
    site: Site, address: str, *, role: AccountRole, status: int = 200
) -> Callable[[Function], Function]:
    """`address` is a method and a path under the API's."""
    api, (method, path) = site.app.server.extensions.setdefault("api", Api()), address.split()

    def add(view: Function) -> Function:
        @wraps(view)
        def answer(**values: Any) -> Any:
            if "json" in view.__annotations__:
                _check_body()
            try:
                return api.built[1][view.__name__](**values)
            except NeedsConfirmation as error:
                return _problem(str(error), 409, error.warnings)
            except NotFoundError as error:
                return _problem(str(error), 404)
            except StorageError as error:
                return _problem(str(error), 503)

        api.endpoints[view.__name__] = Endpoint(view, role, status)
        site.route(API_PATH + path, role=role, methods=[method])(answer)
        return view

    return add


def register(site: Site) -> None:
    @site.route(f"{API_PATH}/openapi.json", role="viewer")
    def description() -> Any:
        return current_app.extensions["api"].built[0].spec

    @site.route(f"{API_PATH}/<path:rest>", role="viewer", methods=("GET", "POST", "PUT", "PATCH", "DELETE"))
    def unknown(rest: str) -> Response:
        """Or else Dash would answer with a page."""
        return _problem(f"The API has no such address or method. See {API_PATH}/openapi.json.", 404)

    @site.app.server.after_request
    def in_json(response: Response) -> Response:
        """Also the refusals of the guard, of `Site` and of Flask."""
        if request.path.startswith(f"{API_PATH}/"):
            if response.status_code >= 400 and not response.is_json:
                is_plain, status = response.mimetype == "text/plain", response.status_code
                response = _problem(
                    response.get_data(True) if is_plain else HTTPStatus(status).phrase, status
                )
            if response.status_code == 401:
                response.headers["WWW-Authenticate"] = "Bearer"
            response.headers["Cache-Control"] = "no-store"
        return response


def _validated(tree: Any, each: Endpoint) -> Callable[..., Any]:
    from spectree import Response as Answers

    @wraps(each.view)
    def view(**values: Any) -> tuple[Any, int]:
        return each.view(**values), each.status

    view.__doc__ = f"{getdoc(each.view)}\n\nNeeds the {each.role} role."
    refusals = (401, 403, 404, *([409] if each.role == "expert" else []))
    answers = Answers(
        **{f"HTTP_{each.status}": get_type_hints(each.view)["return"]},
        **{f"HTTP_{status}": ApiProblem for status in refusals},
    )
    group = each.view.__module__.rpartition(".")[2]
    return tree.validate(resp=answers, tags=[group], operation_id=each.view.__name__)(view)


def _check_body() -> None:
    """spectree would take a form, or JSON that it cannot read, for an empty object."""
    if not request.is_json:
        _refuse("Send JSON, with the header Content-Type: application/json.", 415)
    if (request.content_length or 0) > LARGEST_BODY_BYTES:
        _refuse(f"A request holds at most {LARGEST_BODY_BYTES // 2**20} MiB.", 413)
    try:
        body = request.get_json()
    except (BadRequest, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise InputError("The body must be one JSON object.")


def _refuse_invalid(_request: Any, _response: Any, error: Exception | None, *_: Any) -> None:
    if isinstance(error, ValidationError):
        first = error.errors(include_input=False)[0]
        raise InputError(f"{'.'.join(map(str, first['loc']))[:200] or 'The request'}: {first['msg']}.")


def _refuse(text: str, status: int) -> NoReturn:
    abort(_problem(text, status))


def _problem(text: str, status: int, warnings: list[str] | None = None) -> Response:
    response = jsonify(error=text, warnings=warnings or [])
    response.status_code = status
    return response
