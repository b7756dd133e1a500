"""Shows the warnings of a change that `core` has refused, and repeats the change if the expert confirms."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple
from uuid import uuid4

from dash import Input, State, set_props
from flask import current_app

from plantwatch.callbacks.shared.access import actor
from plantwatch.callbacks.shared.feedback import clicked
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.shared import confirming
from plantwatch.core.errors import InputError, NeedsConfirmation
from plantwatch.core.service.review.teaching import Confirmed

MOST_WAITING = 100

Action = Callable[[Confirmed], object]
"""Makes a change, and then updates the page with `set_props`: it may run in a later callback."""


class Question(NamedTuple):
    key: str
    actor: str
    action: Action
    warnings: list[str]


def attempt(action: Action, confirmed: Confirmed = ()) -> None:
    try:
        action(confirmed)
    except NeedsConfirmation as refusal:
        question = Question(uuid4().hex, actor(), action, refusal.warnings)
        current_app.extensions["questions"].append(question)
        set_props(confirming.WARNINGS, {"children": confirming.warnings(question.warnings)})
        set_props(confirming.KEY, {"data": question.key})


def register(site: Site) -> None:
    waiting: deque[Question] = deque(maxlen=MOST_WAITING)
    site.app.server.extensions["questions"] = waiting
    site.everywhere("end", role="expert")(confirming.layout)
    site.clientside("dialogs.ask", Input(confirming.KEY, "data"), State(confirming.DIALOG, "id"))

    @site.callback(Input(confirming.GO_ON, "n_clicks"), State(confirming.KEY, "data"), role="expert")
    def go_on(_clicks: int, key: str) -> None:
        clicked()
        question = next(
            (asked for asked in list(waiting) if (asked.key, asked.actor) == (key, actor())), None
        )
        if question is None:
            raise InputError("That question has lapsed. Make the change again.")
        waiting.remove(question)
        attempt(question.action, question.warnings)
