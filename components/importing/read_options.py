"""The form in which a user corrects how a file is read: a control for each field of `ReadOptions`."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any
from zoneinfo import available_timezones

import dash_bootstrap_components as dbc
from dash import html

from plantwatch.components.shared.widgets import attributes, field
from plantwatch.core.errors import InputError

OPTION = "read-option"
ZONES = "read-zones"

MAIN = {
    "time_column": "Time column",
    "day_first": "Order of dates",
    "zone": "Time zone",
    "period_s": "Period in seconds",
    "label_column": "Label column",
    "layout": "Layout",
}
MORE = {
    "sheet": "Sheet",
    "header_row": "Row with the names (0: none)",
    "delimiter": "Delimiter",
    "decimal": "Decimal mark",
    "encoding": "Encoding",
    "year_first": "Dates such as 26/03/12",
    "tag_column": "Column with the tags' names",
    "value_column": "Column with the values",
    "quality_column": "Quality column",
    "duplicates": "Rows that share a time",
    "hold": "Where a tag was not logged",
    "skip_bad_rows": "Rows that cannot be read",
    "drop": "Tags to leave out",
    "keep": "Columns to keep as tags",
    "units": "Units",
    "states": "State words",
    "missing": "Numbers that mean missing",
    "good_quality": "Qualities that mean good",
}
LABELS = MAIN | MORE

_LINES = {"units": "TAG = unit", "states": "WORD = number"} | dict.fromkeys(
    ("drop", "keep", "missing", "good_quality"), "One"
)
_WORDS: dict[str, dict[Any, str]] = {
    "day_first": {True: "Day first", False: "Month first"},
    "year_first": {True: "Year first"},
    "hold": {True: "Keep its last value", False: "Count it as missing"},
    "skip_bad_rows": {True: "Leave them out"},
    "decimal": {".": "Point", ",": "Comma"},
    "delimiter": {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar", " ": "Spaces", ":": "Colon"},
    "layout": {
        "wide": "A column per tag",
        "long": "A row per value",
        "pairs": "A time column per tag",
        "transposed": "A row per tag",
    },
    "duplicates": {"first": "Keep the first", "last": "Keep the last", "spread": "Spread them evenly"},
}
_MAY_BE_NONE = ("time_column", "quality_column", "label_column")
_UNSET = {"year_first": "Year last", "skip_bad_rows": "Stop and tell me"}


def control(name: str, chosen: Mapping[str, Any], preview: Mapping[str, Any]) -> html.Div:
    """One option: what the user chose, or else what was worked out from the file."""
    understood = (preview.get("understood") or [{}])[0]
    found, value = preview.get(name, understood.get(name)), chosen.get(name)
    is_needed = preview.get("option") == name
    offered = preview["choices"] if is_needed else []
    choices, note = _choices(name, understood, offered, value), None
    identity = {"type": OPTION, "name": name, "coded": bool(choices)}
    unset = "Automatic"
    if value is None and found is not None:
        unset = f"{found:g} (auto)" if isinstance(found, float) else f"{choices.get(found, found)} (auto)"
    elif value is None and understood and name in _MAY_BE_NONE:
        unset = "None (auto)"
    widget: Any
    if choices:
        named = {None: "Choose…" if is_needed else _UNSET.get(name, unset)} | choices
        options: Any = [{"value": json.dumps(key), "label": label} for key, label in named.items()]
        widget = dbc.Select(options, json.dumps(value), id=identity)
    elif name in _LINES:
        lines = [f"{k} = {v}" for k, v in value.items()] if isinstance(value, dict) else map(str, value or ())
        text, example = "\n".join(lines), f"{_LINES[name]} per line"
        widget = dbc.Textarea(id=identity, value=text, rows=2, placeholder=example)
        note = "Found: " + ", ".join(str(choice[0]) for choice in offered) if offered else None
    else:
        widget = dbc.Input(
            id=identity,
            value="" if value is None else str(value),
            placeholder="Such as Europe/Berlin" if name == "zone" and not found else unset,
            list=ZONES if name == "zone" else None,
            autoComplete="off",
        )
    return html.Div(field(LABELS[name], widget, note), **attributes(data_control=name))


def zones() -> html.Datalist:
    return html.Datalist([html.Option(value=zone) for zone in _zone_names()], id=ZONES)


def chosen_options(controls: list[dict[str, Any]]) -> dict[str, Any]:
    """The options that differ from the defaults, from Dash's list of the controls' ids and values."""
    chosen = {}
    for item in controls:
        name, text = item["id"]["name"], str(item.get("value") or "")
        try:
            value = json.loads(text) if item["id"]["coded"] else _typed(name, text.strip())
        except ValueError:
            form = f"{_LINES[name]} per line" if name in ("units", "states") else "numbers"
            raise InputError(f'"{LABELS[name]}" takes {form}.') from None
        if value is not None:
            chosen[name] = value
    return chosen


def _typed(name: str, text: str) -> Any:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if not lines:
        return None
    if name in ("units", "states"):
        pairs = (line.rsplit("=", 1) for line in lines)
        return {key.strip(): float(value) if name == "states" else value.strip() for key, value in pairs}
    if name in _LINES:
        return [float(line) for line in lines] if name == "missing" else lines
    return int(text) if name == "header_row" else float(text) if name == "period_s" else text


def _choices(name: str, understood: Mapping[str, Any], offered: list[Any], value: Any) -> dict[Any, str]:
    if name in _WORDS:
        return _WORDS[name]
    if name != "sheet" and not name.endswith("_column"):
        return {}
    known = offered or understood.get("sheets" if name == "sheet" else "columns", [])
    if not known and value != "":
        return {}
    choices = {str(choice): str(choice) for choice in [*known, value] if choice}
    return {"": "None"} | choices if name in _MAY_BE_NONE else choices


@cache
def _zone_names() -> list[str]:
    return sorted(zone for zone in available_timezones() if "/" in zone or zone == "UTC")
