"""Whether a sudden change begins an event, or is only the course of an open one, or a return."""

from dataclasses import dataclass, field

import numpy as np

from plantwatch.core.compiled import compiled
from plantwatch.core.detection.events.event import OpenEvent
from plantwatch.core.detection.events.hold import Hold, tracks_of
from plantwatch.core.detection.events.rows import Past, Row, StreamPart
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.changes import evidence_of, summed_evidence
from plantwatch.core.samples import Floats, Marks

REMEMBERED_ORIGINS = 3


@dataclass
class Sudden:
    latest: int = -(10**9)
    """The row of the latest onset, return, or turn in an event's course."""
    origins: list[Floats] = field(default_factory=list)
    """Where the plant stood before it last settled elsewhere."""

    def remember(self, origin: Floats) -> None:
        self.origins = [*self.origins, origin][-REMEMBERED_ORIGINS:]

    def onset(
        self, row: Row, part: StreamPart, past: Past, events: list[OpenEvent]
    ) -> tuple[Hold, int] | None:
        """For a change beyond the threshold: the new event's hold, and how many rows ago it began."""
        model, rules, threshold = part.setting.model, part.setting.model.rules, part.setting.thresholds.change
        since, tags = row.counted - self.latest, len(model.tags)
        if since < rules.reference or row.claim in [event.own_name for event in events]:
            return None
        contrasts, kept = np.abs(part.contrasts[row.at]), past.up_to(row)
        has_moved = contrasts[:tags] > 1
        if events and events[-1].may_go_this_way(row, has_moved, rules):
            self.latest = row.counted
            return None
        is_busy = bool(events) or since < 2 * rules.reference
        fresh = contrasts / _ceiling(kept.contrasts, since, threshold, rules) if is_busy else contrasts
        if summed_evidence(fresh[None]) <= threshold:
            return None

        evidence = evidence_of(fresh)
        origin = kept.values[-rules.reference - 2 * rules.fast : -rules.fast - 1].mean(axis=0)
        places, scales = (
            (tracks_of(model, origin)[0], part.scored.tracks[row.at]),
            part.recent.scales[: 2 * tags],
        )

        def distances(left: Floats) -> list[Floats]:
            """From there, before the change and now."""
            return [np.abs(place - tracks_of(model, left)[0]) / scales for place in places]

        if any(
            now[:tags].max() < rules.holding * was[:tags].max() for was, now in map(distances, self.origins)
        ):
            self.latest = row.counted
            return None
        for event in events:
            was, now = distances(event.origin(model))
            is_back, is_nearer = (was > 1) & (now < rules.holding * was), (was > 1) & (now < was)
            is_its_end = (is_back & np.tile(has_moved, 2))[was >= was.max() / 2].any()
            if is_its_end:  # which may upset other tags too
                return None
            evidence *= ~np.tile(is_back | np.tile(is_nearer[:tags], 2), 2)
        if evidence.sum() <= threshold:
            return None
        hold = Hold.start(_main_tracks(contrasts, evidence > 0, rules), origin, row.counted, model)
        return hold, _rows_since_onset(hold, kept.values, part)


def _ceiling(contrasts: Floats, since: int, threshold: float, rules: Rules) -> Floats | float:
    """(contrasts,) what a change must stand out from while the plant is on the move."""
    latest, lately = np.zeros((2, 1, contrasts.shape[1]))
    _raise_peaks(contrasts[-1 - rules.reference // 2 - rules.fast : -1 - rules.fast], latest[0])
    has_come_to_rest = summed_evidence(latest) <= threshold / 2
    if has_come_to_rest:
        return 1.0
    # The rows just before are a part of this change, unless they are the latest onset's own.
    lag = min(rules.reference, since - rules.reference + rules.fast)
    _raise_peaks(contrasts[-1 - rules.ages[-1] : -1 - lag], lately[0])
    return 1 + rules.apart * np.maximum(lately[0] - 1, 0)


@compiled
def _raise_peaks(contrasts: Floats, peaks: Floats) -> None:
    for row in range(len(contrasts)):
        for at in range(len(peaks)):
            peaks[at] = max(peaks[at], abs(contrasts[row, at]))


def _main_tracks(contrasts: Floats, counts: Marks, rules: Rules) -> np.ndarray:
    """Where the tags' own levels show a change plainly, they tell more than the relations that it upsets."""
    sizes = (contrasts * counts).reshape(2, -1).max(axis=0)
    levels = sizes[: len(sizes) // 2]
    sizes = levels if levels.max() > 2 * rules.least_held else sizes
    return np.flatnonzero(sizes >= sizes.max() / 2)


def _rows_since_onset(hold: Hold, values: Floats, part: StreamPart) -> int:
    """It lies within the fast window, or before that if the change has been growing without a break."""
    model, fast = part.setting.model, part.setting.model.rules.fast
    away = np.abs(tracks_of(model, values[-model.rules.reference // 2 :])[:, hold.tracks] - hold.left)
    sizes = (away / part.recent.scales[hold.tracks]).max(axis=1)
    first = len(sizes) - fast + int((sizes[-fast:] > sizes[-fast:].max() / 3).argmax())
    while first > 0 and max(sizes[first] / 3, 1) < sizes[first - 1] < 1.1 * sizes[first]:
        first -= 1
    return len(sizes) - 1 - first
