"""The live data of the Monitor page: a JSON route that assets/js/monitor.js asks twice a second.

A browser gets the scene (empty figures, tags, window) once per epoch of the stream, and from then on only the
rows after its cursor. Every reply has the headline, and the route reads memory alone. Parts of the page that
change seldom are drawn by Dash: the reply holds a key for each, and a part is updated when its key changes.
So is the alarm banner, and the reply says what /livez would, which spares an open page its other requests.
"""

from functools import lru_cache
from math import isfinite
from time import monotonic
from typing import Any
from zlib import crc32

import numpy as np
from flask import request

from plantwatch.callbacks.shared.site import PLANT_PATH, Site
from plantwatch.components.monitor.boundary import boundary_figure, caption
from plantwatch.components.monitor.diagnosis import gauge_note, headline
from plantwatch.components.shared.figures import CONFIG, plain
from plantwatch.components.shared.formats import local_time, moment, zone_name
from plantwatch.components.shared.trends import Trend, band_colour, trends
from plantwatch.core.samples import Block
from plantwatch.core.service.live import status
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.live.scored_rows import ScoredRows
from plantwatch.core.service.live.snapshot import Snapshot
from plantwatch.core.service.plants import demos

SHOWN_ROWS = 300
MOST_TRENDS = 8
NOTICES_EVERY_S = 0.5

Json = dict[str, Any]


def register(site: Site) -> None:
    service, cached_boundary = site.service, lru_cache(maxsize=16)(boundary_figure)

    @lru_cache(maxsize=1)
    def notices_key(_moment: float) -> int:
        """Once for all browsers, since it looks at every plant."""
        return _key(service.notices)

    @site.route(f"{PLANT_PATH}/feed", role="viewer")
    def live(plant_id: int) -> Json:
        monitoring, now = service.monitoring, service.workspace.clock()
        snapshot = monitoring.snapshot(plant_id, request.args.get("feed") == "replay")
        if snapshot is None:
            return {"page": page_key(snapshot)}
        epoch, buffer = snapshot.epoch, snapshot.buffer[-SHOWN_ROWS:]
        wanted = request.args.getlist("tag", int)
        columns = [place for place, tag in enumerate(snapshot.plant.tags) if tag.id in wanted][:MOST_TRENDS]
        reply = {
            "page": page_key(snapshot),
            "alive": service.running,
            **_condition(monitoring, snapshot, now),
        }
        reply["parts"]["alarms"] = _key(service.alarms.board.key, notices_key(monotonic() // NOTICES_EVERY_S))
        if request.args.get("epoch") == epoch:
            buffer = buffer.after(request.args.get("after", -np.inf, float))
        else:
            model = snapshot.model
            boundary = cached_boundary(model.monitor, _names(snapshot)) if model else None
            reply["scene"] = {"epoch": epoch, "boundary": boundary, **_scene(snapshot, columns)}
            reply["scene"] |= _past(
                snapshot, status.rows_before_start(service.workspace, snapshot, SHOWN_ROWS), columns
            )
        return reply | _news(snapshot, buffer, columns) if len(buffer) else reply


def page_key(snapshot: Snapshot | None) -> int:
    """Changes when the page must be built again."""
    if snapshot is None:
        return 0
    tags = [(tag.id, tag.name) for tag in snapshot.plant.tags]
    injectable = [*demos.renamed(snapshot.plant, snapshot.catalogue).values()]
    return _key(snapshot.mode, snapshot.recording.id, snapshot.replayed, tags, injectable)


def matrix_classes(snapshot: Snapshot) -> tuple[list[str], list[str]]:
    """The rows and the columns of the live confusion matrix."""
    counts = snapshot.confusion
    true, said = dict.fromkeys(truth for truth, _ in counts), dict.fromkeys(label for _, label in counts)
    # The names that are on both sides come first, so that agreement lies on the diagonal.
    both = [name for name in true if name in said or name in _taught(snapshot)]
    return list(dict.fromkeys([*both, *true])), list(dict.fromkeys([*both, *said]))


def _taught(snapshot: Snapshot) -> list[str]:
    """The present names of the classes that the model knows."""
    return [name for _, name in _names(snapshot)]


def _names(snapshot: Snapshot) -> tuple[tuple[str, str], ...]:
    """Each of the model's classes by its name in training, and by its present one."""
    class_ids = snapshot.model.class_ids if snapshot.model else {}
    return tuple((name, snapshot.catalogue.name(class_id)) for name, class_id in class_ids.items())


def _condition(monitoring: Monitoring, snapshot: Snapshot, now: float) -> Json:
    events = [
        (seen.key, seen.class_id, seen.open, round(seen.size or 0, 1))
        for seen in (*snapshot.detections, *snapshot.last_stored)
    ]
    problems = status.problems(monitoring, snapshot.plant.id, snapshot)
    return {
        "headline": headline(snapshot, status.steady_state(snapshot, now)),
        "gauge": gauge_note(snapshot),
        "freshness": vars(status.freshness(snapshot, now)),
        "speed": snapshot.speed,
        "ended": snapshot.ended,
        "parts": {
            "diagnosis": _key(snapshot.epoch, events, problems),
            "events": _key(snapshot.epoch, events),
            "matrix": _key(matrix_classes(snapshot)),
        },
    }


def _scene(snapshot: Snapshot, columns: list[int]) -> Json:
    plant, model = snapshot.plant, snapshot.model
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
        "li": snapshot.li,
        "taught": [*_taught(snapshot), *demos.renamed(plant, snapshot.catalogue)],
        "texts": {
            "li": f"Limit (Li) {snapshot.li:.0f}%" if snapshot.li else "",
            "window": f"Unknown among the last {snapshot.k} samples" if snapshot.k else "",
            "view": caption(model.monitor) if model else "",
            "no-boundary": "" if model else "There is no boundary until there is a model.",
            "model": f"Model {model.version}" if model else "No model",
        },
    }


def _past(snapshot: Snapshot, block: Block, columns: list[int]) -> Json:
    """Rows from before a restart. Only their values are stored, so they have no label and no place."""
    rows = zip(block.times.tolist(), block.values[:, columns], strict=True)
    return {
        "past": [[time, None, None, None, *_short(values)] for time, values in rows],
        "offset_s": _offset_s(float(block.times[-1]), snapshot.plant.zone) if len(block) else 0,
    }


def _offset_s(time: float, zone: str | None) -> float:
    offset = local_time(time, zone).utcoffset()
    return offset.total_seconds() if offset else 0


def _news(snapshot: Snapshot, buffer: ScoredRows, columns: list[int]) -> Json:
    """What comes with new rows."""
    known, zone, last = snapshot.catalogue, snapshot.plant.zone, float(buffer.times[-1])
    kinds = {label: status.kind_of(known, label) for label in set(buffer.label)}
    numbers = np.column_stack([buffer.view, buffer.values[:, columns]])
    true, said = matrix_classes(snapshot)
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
            "offset_s": _offset_s(last, zone),
            **dict(
                zip(
                    ("aop", "confidence", "novelty"),
                    _short([buffer.aop[-1], buffer.confidence[-1], buffer.novelty[-1]]),
                    strict=True,
                )
            ),
        },
        "counts": [[snapshot.confusion[truth, label] for label in said] for truth in true],
    }


def _short(values: Any) -> list[float | None]:
    """Seven digits are all that a stored sample has. JSON has no NaN."""
    return [
        float(f"{value:.7g}") if isfinite(value) else None for value in np.asarray(values, float).tolist()
    ]


def _key(*facts: Any) -> int:
    return crc32(repr(facts).encode())
