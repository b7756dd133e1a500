"""A plant's tags on its Settings tab, a page at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.settings.settings import page_within, pager, search_box
from plantwatch.components.shared.badges import pill
from plantwatch.components.shared.widgets import (
    attributes,
    button,
    dialog,
    empty_state,
    field,
    hint,
    link_button,
    panel,
    row,
    table,
)
from plantwatch.core.detection.scoring.roles import Role
from plantwatch.core.service.configuring.tags import AUTOMATIC, as_type_calls
from plantwatch.core.store.schema import Plant, Tag

SEARCH, PAGE, SHOWN_PAGE, LIST = (f"tags-{x}" for x in ("search", "page", "shown-page", "list"))
NAME, UNIT, DESCRIPTION, SAVE, DROP = (f"tags-{x}" for x in ("name", "unit", "description", "save", "drop"))
ROLE = "tags-role"
FIELDS = NAME, UNIT, DESCRIPTION
NEW = 0
"""In place of a tag's id, in the form that adds one."""
PAGE_SIZE = 10
TAG_ROLES = {
    Role.WATCHED: ("Watched", "raises events"),
    Role.CONTEXT: ("Context", "explains other tags and raises nothing itself, like the weather"),
    Role.COUNTER: ("Counter", "is judged by how fast it counts"),
    Role.ANGLE: ("Angle", "may wrap around"),
    Role.RECORDED: ("Recorded only", "is kept from the model"),
}


def layout(plant: Plant, tags: Sequence[Tag], in_use: Mapping[int, str], *, is_admin: bool) -> html.Section:
    adding: Any = None
    if plant.source and is_admin:
        adding = link_button("Add a tag", f"/plants/{plant.id}/source", symbol="plus-lg")
    elif not plant.is_fed:
        adding = _form(button("Add a tag", symbol="plus-lg"), "Add a tag", None, fixed_name=False)
    listed = html.Div(listing(plant, tags, in_use, 0), id=LIST)
    legend = " ".join(f"{name}: {meaning}." for name, meaning in TAG_ROLES.values())
    roles = html.Div(hint(f"{legend} A change of role retrains the model."), className="settings-foot")
    return panel(
        "Tags",
        listed,
        None if plant.demo else roles,
        actions=[search_box("Search the tags", SEARCH), adding],
        flush=True,
    )


def listing(plant: Plant, tags: Sequence[Tag], in_use: Mapping[int, str], page: int) -> list[Any]:
    """`in_use` has the roles in the live model."""
    page = page_within(page, tags, PAGE_SIZE)
    shown, wired = tags[page * PAGE_SIZE : (page + 1) * PAGE_SIZE], any(tag.address for tag in tags)
    columns = ["Name", "Unit", "Description", *["Signal"] * wired, "Role", ""]
    rows = [
        (
            _name(tag),
            tag.unit,
            " · ".join(filter(None, [tag.description, as_type_calls(tag)])),
            *[html.Code(tag.address)] * wired,
            _role(plant, tag, in_use.get(tag.id)),
            _actions(plant, tag),
        )
        for tag in shown
    ]
    return [
        table(columns, rows, numeric=[len(columns) - 1])
        if tags
        else empty_state("No tag matches", symbol="search"),
        pager(PAGE, page, len(tags), PAGE_SIZE, "tag") if tags else None,
        dcc.Store(SHOWN_PAGE, data=page),
    ]


def _name(tag: Tag) -> Any:
    return (
        row(html.Span(tag.name, className="settings-dropped"), pill("dropped")) if tag.dropped else tag.name
    )


def _role(plant: Plant, tag: Tag, in_use: str | None) -> Any:
    recognised = TAG_ROLES[Role(in_use)][0] if in_use and not tag.role else None
    if tag.dropped or plant.demo:
        return None if tag.dropped else recognised
    automatic = f"Automatic: {recognised.lower()}" if recognised else "Automatic"
    options: Any = [{"value": AUTOMATIC, "label": automatic}]
    options += [{"value": str(role), "label": name} for role, (name, _) in TAG_ROLES.items()]
    select = dbc.Select(options, tag.role or AUTOMATIC, id={"type": ROLE, "tag": tag.id}, size="sm")
    return html.Label(
        [html.Span(f"Role of {tag.name}", className="visually-hidden"), select], className="settings-role"
    )


def _actions(plant: Plant, tag: Tag) -> list[Any]:
    opener = button("Edit", look="quiet", **attributes(aria_label=f"Edit {tag.name}"))
    edit = _form(opener, f"Edit {tag.name}", tag, fixed_name=bool(plant.demo))
    word, id = "Bring back" if tag.dropped else "Drop", {"type": DROP, "tag": tag.id, "drop": not tag.dropped}
    text = (
        "It is watched again, and the model is retrained with it."
        if tag.dropped
        else "It is no longer recorded or watched, and the model is retrained without it. "
        "Its samples and all labels stay, and it can be brought back."
    )
    opener = button(word, look="quiet", **attributes(aria_label=f"{word} {tag.name}"))
    switch = dialog(opener, f"{word} {tag.name}?", html.Div(text), actions=button(word, id, "primary"))
    return [edit] if plant.demo else [edit, switch]


def _form(opener: html.Button, title: str, tag: Tag | None, *, fixed_name: bool) -> html.Span:
    def entry(kind: str, value: str, **options: Any) -> dbc.Input:
        return dbc.Input(
            {"type": kind, "tag": tag.id if tag else NEW}, value=value, autoComplete="off", **options
        )

    name, unit, description = (tag.name, tag.unit, tag.description) if tag else ("", "", "")
    return dialog(
        opener,
        title,
        field("Tag name", entry(NAME, name, disabled=fixed_name), "Later files are matched by it."),
        field("Unit", entry(UNIT, unit), "Only a caption: no value is converted."),
        field("Description", entry(DESCRIPTION, description)),
        None if tag else hint("A training takes it in once half of the normal rows have a value for it."),
        actions=button("Save tag", {"type": SAVE, "tag": tag.id if tag else NEW}, "primary"),
    )
