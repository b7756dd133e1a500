"""The live data of the Monitor page: a JSON route that assets/js/monitor.js asks twice a second.

A browser gets the scene (empty figures, tags, window) once per epoch of the stream, and from then on only the
rows after its cursor. The route reads memory alone. Parts of the page that change seldom are drawn by Dash:
the reply holds a key for each, and the browser has a part updated when its key changes.
"""

from dataclasses import asdict
from functools import lru_cache
from math import isfinite
from typing import Any
from zlib import crc32

import numpy as np
from flask import request

from plantwatch.callbacks.shared.site import PLANT_PATH, Site
from plantwatch.components.monitor.boundary import boundary_figure
from plantwatch.components.shared.figures import CONFIG, plain
from plantwatch.components.shared.formats import local_time, moment, zone_name
from plantwatch.components.shared.trends import Trend, band_colour, trends
from plantwatch.core.service.live import status
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.live.scored_rows import ScoredRows
from plantwatch.core.service.live.stream import Stream
from plantwatch.core.sources.replay import Replay

SHOWN_ROWS = 300
MOST_TRENDS = 8

Json = dict[str, Any]


def register(site: Site) -> None:
    cached_boundary = lru_cache(maxsize=16)(boundary_figure)

    @site.route(f"{PLANT_PATH}/feed", role="viewer")
    def live(plant_id: int) -> Json:
        monitoring, now = site.service.monitoring, site.service.workspace.clock()
        stream = shown_stream(monitoring, plant_id, request.args.get("feed") == "replay")
        if stream is None:
            return {"page": page_key(stream)}
        epoch, buffer = (
            stream.epoch,
            stream.buffer[-SHOWN_ROWS:],
        )  # in this order, a buffer is never older than its epoch
        wanted = request.args.getlist("tag", int)
        columns = [place for place, tag in enumerate(stream.plant.tags) if tag.id in wanted][:MOST_TRENDS]
        reply = {"page": page_key(stream), **_condition(monitoring, stream, now)}
        if request.args.get("epoch") == epoch:
            buffer = buffer.after(request.args.get("after", -np.inf, float))
        else:
            model = stream.assessor.model
            boundary = cached_boundary(model.monitor) if model else None
            reply["scene"] = {"epoch": epoch, "boundary": boundary, **_scene(stream, columns)}
        return reply | _news(stream, buffer, columns) if len(buffer) else reply


def shown_stream(monitoring: Monitoring, plant_id: int, replay: bool) -> Stream | None:
    """The replay or the plant's own stream, as asked. A plant that has only one of them shows that."""
    own, replayed = monitoring.streams.get(plant_id), monitoring.replays.get(plant_id)
    return (replayed or own) if replay else (own or replayed)


def page_key(stream: Stream | None) -> int:
    """Changes when the page must be built again."""
    if stream is None:
        return 0
    replayed = [getattr(stream.source, end, None) for end in ("start", "end")]
    return _key(stream.mode, stream.recording.id, replayed, [(tag.id, tag.name) for tag in stream.plant.tags])


def matrix_classes(stream: Stream) -> tuple[list[str], list[str]]:
    """The rows and the columns of the live confusion matrix."""
    counts = stream.confusion
    true, said = dict.fromkeys(truth for truth, _ in counts), dict.fromkeys(label for _, label in counts)
    # The names that are on both sides come first, so that agreement lies on the diagonal.
    both = [name for name in true if name in said or name in _taught(stream)]
    return list(dict.fromkeys([*both, *true])), list(dict.fromkeys([*both, *said]))


def _taught(stream: Stream) -> list[str]:
    """The present names of the classes that the model knows."""
    model, known = stream.assessor.model, stream.assessor.catalogue
    return [known.name(class_id) for class_id in model.class_ids.values()] if model else []


def _condition(monitoring: Monitoring, stream: Stream, now: float) -> Json:
    detection, pace = stream.open, stream.pace
    event = detection and (detection.raised, detection.class_id)
    troubles = status.troubles(monitoring, stream.plant.id, stream)
    return {
        "freshness": asdict(status.freshness(stream, now)),
        "speed": pace and pace.speed,
        "ended": isinstance(stream.source, Replay) and stream.source.ended,
        "parts": {
            "diagnosis": _key(stream.epoch, status.steady_state(stream, now), event, troubles),
            "events": _key(stream.epoch, event),
            "matrix": _key(matrix_classes(stream)),
        },
    }


def _scene(stream: Stream, columns: list[int]) -> Json:
    plant, assessor, model = stream.plant, stream.assessor, stream.assessor.model
    bands = (
        dict(zip(model.tag_ids, np.transpose(model.monitor.normal_band()).tolist(), strict=True))
        if model
        else {}
    )
    chosen = [plant.tags[column] for column in columns]
    rows = [Trend(tag.name, tag.unit, np.empty(0), bands.get(tag.id)) for tag in chosen]
    drawn = trends(np.empty(0), rows, plant.zone, states=[], strip=0.09)
    # The page shows the date and the zone.
    drawn["layout"]["xaxis"] |= {"title": None, "tickformat": "%H:%M:%S" if plant.period_s < 60 else ""}
    return {
        "trends": drawn,
        "config": CONFIG | {"displayModeBar": False},
        "tags": [{"name": tag.name, "unit": tag.unit, "normal": bands.get(tag.id)} for tag in plant.tags],
        "period_s": plant.period_s,
        "span_s": SHOWN_ROWS * plant.period_s,
        "li": assessor.li,
        "taught": _taught(stream),
        "texts": {
            "li": f"Li {assessor.li:.0f}%" if assessor.li else "",
            "window": f"Unknown among the last {assessor.k} samples" if assessor.k else "",
            "origin": "Set by hand" if plant.k else "From the alert budget",
            "no-boundary": "" if model else "There is no boundary until there is a model.",
            "model": f"Model {model.version}" if model else "No model",
        },
    }


def _news(stream: Stream, buffer: ScoredRows, columns: list[int]) -> Json:
    """What comes with new rows."""
    known, zone, last = stream.assessor.catalogue, stream.plant.zone, float(buffer.times[-1])
    kinds = {label: status.kind_of(known, label) for label in set(buffer.label)}
    numbers = np.column_stack([buffer.view, buffer.values[:, columns]])
    true, said = matrix_classes(stream)
    offset = local_time(last, zone).utcoffset()
    return {
        "rows": [
            [time, label, *_short(row)]
            for time, label, row in zip(buffer.times.tolist(), buffer.label, numbers, strict=True)
        ],
        "states": {
            label: {"kind": kind, "text": plain(label), "band": band_colour(kind)}
            for label, kind in kinds.items()
        },
        "latest": {
            "values": _short(buffer.values[-1]),
            "truth": buffer.truth[-1],
            "label": buffer.label[-1],
            "clock": moment(last, zone) if zone else f"{moment(last, zone)} ({zone_name(zone)})",
            "offset_s": offset.total_seconds() if offset else 0,
            **dict(
                zip(
                    ("aop", "confidence", "novelty"),
                    _short([buffer.aop[-1], buffer.confidence[-1], buffer.novelty[-1]]),
                    strict=True,
                )
            ),
        },
        "counts": [[stream.confusion[truth, label] for label in said] for truth in true],
    }


def _short(values: Any) -> list[float | None]:
    """Seven digits are all that a stored sample has. JSON has no NaN."""
    return [
        float(f"{value:.7g}") if isfinite(value) else None for value in np.asarray(values, float).tolist()
    ]


def _key(*facts: Any) -> int:
    return crc32(repr(facts).encode())
