"""The stretches that training left out of normal operation, for an expert to decide on."""

from collections.abc import Mapping
from typing import Any

from dash import dcc, html

from plantwatch.components.data.data import address
from plantwatch.components.data.sweep import place
from plantwatch.components.shared.formats import count, duration
from plantwatch.components.shared.widgets import button, hint, link_button, panel, row
from plantwatch.core.service.models.models import Upset
from plantwatch.core.store.schema import Plant, Recording

NORMAL = "upset-normal"
SHOWN = 50


def listing(
    plant: Plant, upsets: Mapping[int, Upset], recordings: Mapping[int, Recording], *, may_edit: bool
) -> html.Section | None:
    """`upsets` are the live model's, by their number."""

    def line(number: int, upset: Upset) -> html.Li:
        recording = recordings[upset.recording_id]
        link = address(plant, recording, upset.start, upset.end)
        tags = ", ".join(tag.name for tag in plant.tags if tag.id in upset.tag_ids)
        words: list[Any] = [
            dcc.Link(place(upset.start, plant, recording), link),
            hint(f"{duration(upset.end - upset.start + plant.period_s)} · {tags}"),
        ]
        normal = button("It is normal", {"type": NORMAL, "model": plant.model_id, "number": number}, "quiet")
        return html.Li(
            [html.Div(words), row(normal, link_button("Label it", link, "quiet")) if may_edit else None]
        )

    if not upsets:
        return None
    return panel(
        f"{count(len(upsets), 'stretch', 'stretches')} left out",
        hint("Labelled as normal, but unlike the rest. The model does not learn from one until you say so."),
        html.Ul([line(*pair) for pair in list(upsets.items())[:SHOWN]], className="data-labels data-upsets"),
    )
