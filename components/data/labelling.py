"""Choosing what ranges are labelled as, on the Data tab and among similar cases."""

from typing import Any

import dash_bootstrap_components as dbc
from dash import html

from plantwatch.components.history.classes import class_options
from plantwatch.components.shared.widgets import field
from plantwatch.core.errors import InputError
from plantwatch.core.service.plants.classes import Catalogue, Description
from plantwatch.core.service.review.review import Answer
from plantwatch.core.states import RECOVERING

CLASS, NAME, NAMING = "data-class", "data-name", "data-naming"
NEW_CLASSES = {"fault": "A new fault…", "attack": "A new attack…", "normal": "A new normal mode…"}


def fields(catalogue: Catalogue, chosen: int | None = None) -> list[html.Div]:
    choice = dbc.Select(answers(catalogue), chosen and str(chosen), id=CLASS, placeholder="Choose…")
    name = field("Name", dbc.Input(id=NAME, placeholder="Such as: pump trip"))
    return [field("Label as", choice), html.Div(name, id=NAMING, hidden=True)]


def answers(catalogue: Catalogue) -> Any:
    known = class_options(state for state in catalogue.classes if state.name != RECOVERING)
    return [*known, *({"value": kind, "label": label} for kind, label in NEW_CLASSES.items())]


def answer_in(choice: str | None, name: str) -> Answer:
    """From the values of the fields."""
    if not choice:
        raise InputError("Choose what to label it as.")
    return Description(name, choice) if choice in NEW_CLASSES else int(choice)
