"""A plant's Settings tab."""

from collections.abc import Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.shared.formats import count, duration
from plantwatch.components.shared.widgets import (
    button,
    dialog,
    field,
    grid,
    hint,
    link_button,
    panel,
    row,
    stack,
)
from plantwatch.core.service.configuring.plant_settings import FILE_TIME, zones
from plantwatch.core.service.site.upkeep import DAY_S, KEPT_AROUND_ROWS
from plantwatch.core.store.schema import Plant

NAME, AREA, TYPE, ZONE, SAVE = (f"settings-{x}" for x in ("name", "area", "type", "zone", "save"))
DAYS, FOR_EVER, KEEP = (f"settings-{x}" for x in ("days", "for-ever", "keep"))
TYPED_NAME, REMOVE = "settings-typed-name", "settings-remove"
PAGE_CLASS = "pw-stack settings-page"
EXPORT_PATH = "/plants/<int:plant_id>/export.zip"


def layout(
    plant: Plant, first_steps: Any, sources: list[Any], tags: Any, training: Any, *, is_admin: bool
) -> html.Div:
    """`training` stands where it is caused: with the first steps, or else with the tags."""
    general = grid(_identity(plant), _retention(plant, is_admin), _leaving(plant, is_admin))
    parts = [
        first_steps,
        *([] if plant.demo else sources),
        general,
        training if first_steps is None else None,
        tags,
    ]
    return html.Div([part for part in parts if part is not None], className=PAGE_CLASS)


def search_box(label: str, id: str) -> html.Label:
    """For the head of a panel."""
    control = dbc.Input(id=id, type="search", placeholder=label, debounce=300, size="sm")
    return html.Label([html.Span(label, className="visually-hidden"), control])


def zone_select(id: str, zone: str | None, *, optional: bool = False) -> dbc.Select:
    names = zones() if zone in (None, *zones()) else [zone, *zones()]
    none = [{"label": "File time (no zone)", "value": FILE_TIME}] if optional else []
    return dbc.Select(none + [{"label": name, "value": name} for name in names], zone or FILE_TIME, id=id)


def pager(id: str, page: int, total: int, size: int, noun: str) -> html.Div:
    """Says which part of a long list is shown. Its buttons have the ids {"type": id, "page": n}."""
    first, last = page * size, min((page + 1) * size, total)
    if total <= size:
        return html.Div(hint(count(total, noun)), className="settings-foot")
    return html.Div(
        row(
            hint(f"{first + 1:,} to {last:,} of {count(total, noun)}"),
            button("Previous", {"type": id, "page": page - 1}, "quiet", disabled=page == 0),
            button("Next", {"type": id, "page": page + 1}, "quiet", disabled=last == total),
        ),
        className="settings-foot",
    )


def page_within(page: int, items: Sequence[Any], size: int) -> int:
    return max(min(page, (len(items) - 1) // size), 0)


def _identity(plant: Plant) -> html.Section:
    shown = "It changes how times are shown, and how later files without a zone are read."
    as_utc = "Its files named no zone, so their times count as UTC. Any other zone shifts them on the pages."
    return panel(
        "Plant",
        field("Name", dbc.Input(id=NAME, value=plant.name, autoComplete="off")),
        grid(
            field("Area", dbc.Input(id=AREA, value=plant.area or ""), "It groups the Overview."),
            field(
                "Type",
                dbc.Input(id=TYPE, value=plant.type or "", disabled=bool(plant.demo)),
                "It shares its classes.",
            ),
            least_rem=8,
        ),
        field(
            "Time zone",
            zone_select(ZONE, plant.zone, optional=not plant.is_fed),
            shown if plant.zone else as_utc,
        ),
        button("Save", SAVE),
    )


def _retention(plant: Plant, is_admin: bool) -> html.Section:
    days = dbc.Input(id=DAYS, type="number", value=plant.retention_days, step="any", disabled=not is_admin)
    for_ever = dbc.Checkbox(
        FOR_EVER, label="For ever", value=plant.retention_days is None, disabled=not is_admin
    )
    gigabytes = 8 * (1 + len(plant.tags)) * 30 * DAY_S / plant.period_s / 1e9
    size = f"{gigabytes:,.1f} GB" if gigabytes >= 1 else f"{max(1000 * gigabytes, 1):,.0f} MB"
    return panel(
        "Retention",
        row(field("Days of unlabelled live samples to keep", days), for_ever),
        hint(
            "Never pruned: imported files, events, verdicts, models, and labelled ranges and events "
            f"with {duration(KEPT_AROUND_ROWS * plant.period_s)} of samples on either side. "
            f"Thirty days take about {size}."
        ),
        button("Set retention", KEEP) if is_admin else hint("An admin can change this."),
    )


def _leaving(plant: Plant, is_admin: bool) -> html.Section:
    export_path = EXPORT_PATH.replace("<int:plant_id>", str(plant.id))
    removal = dialog(
        button("Remove this plant", symbol="trash"),
        f"Remove {plant.name}?",
        html.Div("Its samples, labels, verdicts, events and models are erased. This cannot be undone."),
        field("Type the plant's name to confirm", dbc.Input(id=TYPED_NAME, autoComplete="off")),
        actions=button("Remove for good", REMOVE, "danger"),
    )
    importing = dcc.Link("import", "/plants/new/import")
    return panel(
        "Export or remove",
        stack(
            hint(
                [
                    "One zip of its samples, labels, events and models, to ",
                    importing,
                    " elsewhere. No passwords.",
                ]
            ),
            link_button("Export this plant", export_path, symbol="download", download=True),
        ),
        stack(hint("Export it first if you may want it back."), removal) if is_admin else None,
    )
