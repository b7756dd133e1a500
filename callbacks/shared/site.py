"""The one door through which pages, callbacks and routes join the dashboard. Each of them names a role.

A module in this package takes part by having a `register(site)`:

    def register(site: Site) -> None:
        @site.plant_tab("/notes", "Notes", role="viewer", order=50)
        def page(plant: Plant) -> Component:
            return notes.layout(plant, listed.view(plant.id))

        @site.poll("notes-list", role="viewer")
        def listed(plant_id: int) -> Component:
            return notes.listing(read_notes(site.service, plant_id))

        @site.callback(Input(notes.SAVE, "n_clicks"), State(notes.TEXT, "value"), PLANT_ID, role="expert")
        def save(_clicks: int, text: str, plant_id: int) -> None:
            add_note(site.service, actor(), plant_id, text)  # an InputError becomes a message
            toast("Saved.")
            listed.refresh()
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from dash import ClientsideFunction, Dash, Input, Output, ctx
from dash.exceptions import PreventUpdate
from flask import Response
from werkzeug.exceptions import HTTPException

from plantwatch.callbacks.shared.access import AccountRole, allowed, refusal
from plantwatch.callbacks.shared.downloads import Downloads
from plantwatch.callbacks.shared.feedback import answer_click, explain, toast
from plantwatch.callbacks.shared.polling import Poll
from plantwatch.core.errors import InputError
from plantwatch.core.store.schema import Plant

if TYPE_CHECKING:
    from plantwatch.core.service.service import Service

Function = TypeVar("Function", bound=Callable[..., Any])
Slot = Literal["bar", "banner", "end"]

PLANT_PATH = "/plants/<int:plant_id>"


@dataclass(frozen=True)
class Page:
    path: str
    title: str
    role: AccountRole
    layout: Callable[..., Any]
    order: int | None
    """Its place in the top navigation or among a plant's tabs. None: it is not listed."""
    of_plant: bool = False
    shown: Callable[[Plant], bool] | None = None


@dataclass(frozen=True)
class Extra:
    slot: Slot
    role: AccountRole
    order: int
    layout: Callable[[], Any]


class Site:
    def __init__(self, app: Dash, service: Service) -> None:
        self.app = app
        self.service = service
        self.pages: list[Page] = []
        self.extras: list[Extra] = []
        self.polls: dict[str, Poll] = {}
        self.callback_roles: dict[str, AccountRole] = {}
        """By the keys of `app.callback_map`."""
        self.route_roles: dict[str, AccountRole] = {}
        """By Flask endpoint."""
        self._downloads = Downloads()

    def page(
        self, path: str, title: str, *, role: AccountRole, order: int | None = None
    ) -> Callable[[Function], Function]:
        """A page at a Flask-style path, whose values the layout takes. `order` lists it at the top."""

        def add(layout: Function) -> Function:
            self.pages.append(Page(path, title, role, layout, order))
            return layout

        return add

    def plant_tab(
        self,
        path: str,
        title: str,
        *,
        role: AccountRole,
        order: int,
        shown: Callable[[Plant], bool] | None = None,
    ) -> Callable[[Function], Function]:
        """A tab of every plant, or of those that `shown` picks. The layout takes the `Plant`."""

        def add(layout: Function) -> Function:
            self.pages.append(Page(PLANT_PATH + path, title, role, layout, order, True, shown))
            return layout

        return add

    def everywhere(self, slot: Slot, *, role: AccountRole, order: int = 50) -> Callable[[Function], Function]:
        """A part of every page, built once per load: in the top "bar", as a "banner", or at the "end"."""

        def add(layout: Function) -> Function:
            self.extras.append(Extra(slot, role, order, layout))
            return layout

        return add

    def callback(
        self, *dependencies: Any, role: AccountRole, **options: Any
    ) -> Callable[[Function], Function]:
        """Dash's `callback`, with no initial call by default. A failure changes nothing and says why."""

        def add(function: Function) -> Function:
            @wraps(function)
            def guarded(*args: Any, **kwargs: Any) -> Any:
                if not allowed(role):
                    if any(trigger["value"] for trigger in ctx.triggered):  # not by merely appearing
                        toast(refusal(role), "problem")
                    answer_click(taken=False)
                    raise PreventUpdate
                try:
                    answer_click(taken=True)
                    return function(*args, **kwargs)
                except PreventUpdate:
                    raise
                except Exception as error:
                    toast(explain(error), "problem")
                    answer_click(taken=False)
                    raise PreventUpdate from error

            known = set(self.app.callback_map)
            self.app.callback(*dependencies, **{"prevent_initial_call": True, **options})(guarded)
            added = self.app.callback_map.keys() - known
            if not added:
                raise ValueError(f"{function.__qualname__} repeats the outputs or inputs of another callback")
            self.callback_roles[added.pop()] = role
            return function

        return add

    def clientside(self, function: str, *dependencies: Any, **options: Any) -> None:
        """A callback that runs in the browser: "name.part" is `dash_clientside.name.part` in assets."""
        self.app.clientside_callback(
            ClientsideFunction(*function.split(".")),
            *dependencies,
            **{"prevent_initial_call": True, **options},
        )

    def on_show(self, function: str, store: str, *more: Input) -> None:
        """Calls a script, named as for `clientside`, with a store's data when the store comes on the page."""
        # Dash makes no initial call to a callback without an output. The script returns nothing.
        self.clientside(
            function, Output(store, "clear_data"), Input(store, "data"), *more, prevent_initial_call=False
        )

    def poll(
        self, name: str, *, role: AccountRole, every_s: float = 2
    ) -> Callable[[Callable[..., Any]], Poll]:
        """Turns a function that gives a layout into a part of a page that keeps itself up to date."""

        def add(render: Callable[..., Any]) -> Poll:
            poll = self.polls[name] = Poll(name, render, every_s)
            self.clientside("shell.gate", *poll.gate_dependencies)
            self.callback(*poll.dependencies, role=role)(poll.answer)
            return poll

        return add

    def route(
        self, path: str, *, role: AccountRole, methods: Sequence[str] = ("GET",)
    ) -> Callable[[Function], Function]:
        """A Flask route. A failure is answered in plain text, with status 400 for an InputError."""

        def add(view: Function) -> Function:
            @wraps(view)
            def guarded(**values: Any) -> Any:
                if role != "public" and not allowed(role):  # /healthz must not need the database
                    return Response(refusal(role), 403, mimetype="text/plain")
                try:
                    return view(**values)
                except HTTPException:
                    raise
                except Exception as error:
                    status = 400 if isinstance(error, InputError) else 500
                    return Response(explain(error), status, mimetype="text/plain")

            endpoint = f"{'+'.join(methods)} {path}".replace(".", "_")  # Flask reads a dot as a blueprint
            self.app.server.add_url_rule(path, endpoint, guarded, methods=methods)
            self.route_roles[endpoint] = role
            return view

        return add

    def download(self, path: str, *, role: AccountRole) -> Callable[[Function], Function]:
        """A route whose `Response` may take long to make or to receive. All such share a few places."""

        def add(view: Function) -> Function:
            self.route(path, role=role)(lambda **values: self._downloads.answer(partial(view, **values)))
            return view

        return add
