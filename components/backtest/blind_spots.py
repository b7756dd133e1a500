"""The blind-spot map: a row per tag, darker where more would go unnoticed."""

from typing import Any

from dash import html

from plantwatch.components.backtest.comparison import Result
from plantwatch.components.shared.formats import count, duration, number
from plantwatch.components.shared.widgets import hint, notice, table
from plantwatch.core.store.schema import Plant


def blind_spot_map(plant: Plant, result: Result) -> list[Any]:
    tags = {tag.id: tag for tag in plant.tags}

    def size(spot: Result, kind: str, unit: str) -> html.Span:
        if spot[kind] is None:
            return _cell("Not caught", 1)
        multiple = spot[kind] / spot["spread"] if spot["spread"] else 0
        return _cell(
            [number(float(f"{spot[kind]:.2g}"), unit), multiple > 0 and html.Small(f"{multiple:.2g} σ")],
            min(multiple / 32, 1) ** 0.5 * 0.6,
        )

    def lasting(spot: Result, kind: str) -> html.Span:
        if spot[kind] is None:
            return _cell("Not caught", 1) if spot["spread"] else _cell("Never moves", 0)
        return _cell(f"after {duration(spot[kind])}", 0.5 * spot[kind] / result["trial_s"])

    lines = [
        [
            tag.name,
            *(size(spot, kind, tag.unit) for kind in ("bias", "drift")),
            *(lasting(spot, kind) for kind in ("freeze_s", "replay_s")),
        ]
        for spot, tag_id in zip(result["spots"], result["tag_ids"], strict=True)
        if (tag := tags.get(tag_id))
    ]
    trial = duration(result["trial_s"])
    method = (
        f"Model {result['version']}. Caught means an event within {trial} in 3 of 4 trials, up and down, at "
        f"{count(result['places'], 'place')} in the history. σ is the tag's standard deviation."
    )
    seen = notice(
        "There was too little unseen normal time, so the trials ran on time that the model was trained on."
    )
    return [
        html.Div(
            table(["Tag", "Bias", f"Drift over {trial}", "Freeze", "Replay"], lines), className="backtest-map"
        ),
        hint(method),
        seen if result["on_training_time"] else None,
    ]


def _cell(content: Any, blindness: float) -> html.Span:
    return html.Span(content, className="backtest-cell", style={"--share": round(blindness, 2)})
