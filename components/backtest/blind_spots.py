"""The blind-spot map: a row per tag, darker where more would go unnoticed."""

from typing import Any, NamedTuple

from dash import html

from plantwatch.components.backtest.comparison import Result
from plantwatch.components.shared.formats import count, duration, number
from plantwatch.components.shared.widgets import hint, notice, table
from plantwatch.core.store.schema import Plant


class MapCell(NamedTuple):
    text: str
    blindness: float
    """0 to 1, which is not caught at all."""
    remark: str = ""


class MapTable(NamedTuple):
    columns: list[str]
    lines: list[tuple[str, list[MapCell]]]
    """Each with its tag's name."""
    remarks: list[str]
    """The method, and then any caution."""


def blind_spot_map(plant: Plant, result: Result) -> list[Any]:
    columns, lines, (method, *cautions) = blind_spot_table(plant, result)
    drawn = table(columns, ([name, *map(_drawn, cells)] for name, cells in lines))
    return [html.Div(drawn, className="backtest-map"), hint(method), *map(notice, cautions)]


def blind_spot_table(plant: Plant, result: Result) -> MapTable:
    tags = {tag.id: tag for tag in plant.tags}

    def size(spot: Result, kind: str, unit: str) -> MapCell:
        if spot[kind] is None:
            return MapCell("Not caught", 1)
        multiple = spot[kind] / spot["spread"] if spot["spread"] else 0
        return MapCell(
            number(float(f"{spot[kind]:.2g}"), unit),
            min(multiple / 32, 1) ** 0.5 * 0.6,
            f"{multiple:.2g} σ" if multiple > 0 else "",
        )

    def lasting(spot: Result, kind: str) -> MapCell:
        if spot[kind] is None:
            return MapCell("Not caught", 1) if spot["spread"] else MapCell("Never moves", 0)
        return MapCell(f"after {duration(spot[kind])}", 0.5 * spot[kind] / result["trial_s"])

    lines = [
        (
            tag.name,
            [
                *(size(spot, kind, tag.unit) for kind in ("bias", "drift")),
                *(lasting(spot, kind) for kind in ("freeze_s", "replay_s")),
            ],
        )
        for spot, tag_id in zip(result["spots"], result["tag_ids"], strict=True)
        if (tag := tags.get(tag_id))
    ]
    trial = duration(result["trial_s"])
    method = (
        f"Model {result['version']}. Caught means an event within {trial} in 3 of 4 trials, up and down, at "
        f"{count(result['places'], 'place')} in the history. σ is the tag's standard deviation."
    )
    seen = "There was too little unseen normal time, so the trials ran on time that the model was trained on."
    columns = ["Tag", "Bias", f"Drift over {trial}", "Freeze", "Replay"]
    return MapTable(columns, lines, [method, seen] if result["on_training_time"] else [method])


def _drawn(cell: MapCell) -> html.Span:
    content = [cell.text, html.Small(cell.remark) if cell.remark else None]
    return html.Span(content, className="backtest-cell", style={"--share": round(cell.blindness, 2)})
