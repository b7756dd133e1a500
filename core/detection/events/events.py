"""Opens and closes the events of a stream. Several can be open at once, each with an onset of its own.

| An event opens by | When |
| --- | --- |
| a change | the tracks move, or grow rough, beyond the budget's threshold |
| a departure | no event is open, and Li percent of the last k rows are abnormal |
| a class | it claims all of the last k rows, and no open event bears its name or may still get it |
"""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from plantwatch.core.detection.events.episodes import Episode
from plantwatch.core.detection.events.event import Hold, OpenEvent, tracks_of
from plantwatch.core.detection.events.recent import Recent
from plantwatch.core.detection.events.signature import Onset
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.changes import evidence_of
from plantwatch.core.detection.scoring.scorer import Scored
from plantwatch.core.detection.verdicts import Setting
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks

LONGEST_PATIENCE = 8  # windows of k rows


class Part(NamedTuple):
    """Rows during which the recent past stands still."""

    setting: Setting[Model]
    recent: Recent
    scored: Scored
    contrasts: Floats
    """In their scales."""
    change: Floats
    """(rows,) the strength."""
    departures: Floats
    """(rows, tags + 1)"""


class Row(NamedTuple):
    at: int
    """Its place in the part."""
    number: int
    known: int
    change: float
    departure: float
    claim: int
    closest: int
    confidence: float


class Abnormal(NamedTuple):
    counted: int
    claim: int
    closest: int
    confidence: float
    departure: float


@dataclass
class Events:
    values: Floats
    numbers: Ints
    contrasts: Floats
    """Each of the latest rows."""
    count: int = 0
    """The rows so far."""
    open: list[OpenEvent] = field(default_factory=list)
    """The oldest first."""
    closed: list[Episode] = field(default_factory=list)
    window: deque[Abnormal] = field(default_factory=deque)
    """The abnormal ones among the last k rows."""
    origins: list[Floats] = field(default_factory=list)
    """Where the plant stood before it last settled elsewhere. A return there is no event."""

    def follow(self, part: Part) -> list[str | None] | None:
        """For each row, the label of the youngest event that it belongs to. None if none belongs to any."""
        scored, rules, thresholds = part.scored, part.setting.model.rules, part.setting.thresholds
        self.values = np.concatenate((self.values[-rules.reference - rules.ages[-1] :], scored.values))
        self.numbers = np.concatenate((self.numbers[-rules.reference - rules.ages[-1] :], scored.rows))
        self.contrasts = np.concatenate((self.contrasts[-rules.ages[-1] :], part.contrasts))
        departure = part.departures.max(axis=1)
        may_open = (part.change > thresholds.change) | (departure > thresholds.departure) | (scored.claim > 0)
        if not (self.open or np.count_nonzero(may_open)):
            self.count += len(departure)
            return None
        columns = scored.rows, scored.known, part.change, departure, scored.claim, scored.closest
        rows = map(Row, range(len(departure)), *(each.tolist() for each in (*columns, scored.confidence)))
        sizes: dict[int, list[list[float]]] = {}
        return [self._add(row, part, sizes) for row in rows]

    def close(self, event: OpenEvent, *, settled: bool = False) -> None:
        self.open = [other for other in self.open if other is not event]
        self.window.clear()
        event.episode.settled = settled
        self.closed.append(event.episode)

    def close_lost(self, number: int, setting: Setting[Model]) -> None:
        """An event outlasts a restart or a short loss of data, but not hours without a row."""
        longest = 2 * setting.model.rules.settling_rows(setting.period_s) + LONGEST_PATIENCE * setting.k
        for event in self.open:
            if number - event.episode.last > longest:
                self.close(event)

    def _add(self, row: Row, part: Part, sizes: dict[int, list[list[float]]]) -> str | None:
        model, k, li, thresholds, _ = part.setting
        self.close_lost(row.number, part.setting)
        self.count += 1
        is_tail = row.claim == model.recovering
        if not is_tail and (row.claim or row.departure > thresholds.departure):
            self.window.append(Abnormal(self.count, row.claim, row.closest, row.confidence, row.departure))
        while self.window and self.window[0].counted <= self.count - k:
            self.window.popleft()

        if row.change > thresholds.change and not is_tail and (hold := self._new_change(row, part)):
            self._open_suddenly(hold, row, part)
        elif 100 * len(self.window) >= li * k and self._is_new_departure(part.setting):
            self._open_gradually(row, part)

        label = None
        for event in self.open:
            if not is_tail and self._goes_on(event, row, part, sizes):
                self._extend(event, row, part)
            self._review(event, row, part)
            if event.active == self.count and (event.hold or row.claim or row.departure > 1):
                label = event.episode.label
        return label

    def _new_change(self, row: Row, part: Part) -> Hold | None:
        """Unless the change is only the course of an open event, or a return."""
        model, rules = part.setting.model, part.setting.model.rules
        contrasts, tags = np.abs(part.contrasts[row.at]), len(model.tags)
        evidence, has_moved = evidence_of(contrasts), contrasts[:tags] > 1
        if self.open:
            if self._is_course(model.names[row.claim], has_moved, rules):
                return None
            evidence = np.maximum(evidence - self._evidence_lately(row, part), 0)
        if evidence.sum() <= part.setting.thresholds.change:
            return None
        origin = self._rows_to(row, part)[0][-rules.reference - 2 * rules.fast : -rules.fast - 1].mean(axis=0)
        places, scales = (
            (tracks_of(model, origin)[0], part.scored.tracks[row.at]),
            part.recent.scales[: 2 * tags],
        )

        def distances(left: Floats) -> list[Floats]:
            return [np.abs(place - tracks_of(model, left)[0]) / scales for place in places]

        if any(
            remains[:tags].max() < rules.holding * was[:tags].max()
            for was, remains in map(distances, self.origins)
        ):
            return None
        for event in self.open:
            was, remains = distances(event.origin(model))
            is_back, is_nearer = (was > 1) & (remains < rules.holding * was), (was > 1) & (remains < was)
            if event.hold and (is_back & np.tile(has_moved, 2))[event.hold.tracks].any():
                return None  # the event's end, which may upset other tags too
            evidence *= ~np.tile(is_back | np.tile(is_nearer[:tags], 2), 2)
        if evidence.sum() <= part.setting.thresholds.change:
            return None
        sizes = (contrasts * (evidence > 0)).reshape(2, -1).max(axis=0)
        return Hold(np.flatnonzero(sizes >= sizes.max() / 2), origin)

    def _is_course(self, claim: str, has_moved: Marks, rules: Rules) -> bool:
        """Whether a change is how an open event goes: its own onset, or what its class is known to do."""
        youngest = self.open[-1]
        if self.count - youngest.opened < rules.reference or any(
            each.episode.label == claim for each in self.open
        ):
            return True
        is_unfolding = (
            self.count - youngest.began < rules.ages[-1] and self.count - youngest.active <= rules.fast
        )
        return is_unfolding and youngest.is_familiar and bool(has_moved[youngest.tags].any())

    def _evidence_lately(self, row: Row, part: Part) -> Floats:
        """(contrasts,) what a change must stand out from during an event."""
        rules, now = part.setting.model.rules, len(self.contrasts) - len(part.change) + row.at
        # The rows just before are a part of this change, unless they are the youngest event's own onset.
        lag = min(rules.reference, self.count - self.open[-1].opened - rules.reference + rules.fast)
        lately = np.abs(self.contrasts[max(now - rules.ages[-1], 0) : now - lag]).max(axis=0)
        return np.log1p(rules.apart * np.maximum(lately - 1, 0))

    def _is_new_departure(self, setting: Setting[Model]) -> bool:
        if not self.open:
            return True
        claim, model = self.window[-1].claim, setting.model
        if (
            not claim
            or len(self.window) < setting.k
            or self.count - self.open[-1].began <= model.rules.ages[-1]
        ):
            return False
        is_taken = any(event.episode.label == model.names[claim] for event in self.open)
        return not is_taken and all(each.claim == claim for each in self.window)

    def _open_suddenly(self, hold: Hold, row: Row, part: Part) -> None:
        model, rules = part.setting.model, part.setting.model.rules
        latest = self._rows_to(row, part)[0][-rules.reference // 2 :]
        away = np.abs(tracks_of(model, latest) - tracks_of(model, hold.origin))[:, hold.tracks]
        sizes = (away / part.recent.scales[hold.tracks]).max(axis=1)
        # It began within the fast window, or before that if it has been on its way without a break.
        first = (
            len(latest) - rules.fast + int((sizes[-rules.fast :] > sizes[-rules.fast :].max() / 3).argmax())
        )
        while first > 0 and max(sizes[first] / 3, 1) < sizes[first - 1] < 1.1 * sizes[first]:
            first -= 1
        self._open(len(latest) - 1 - first, hold, row, part)

    def _open_gradually(self, row: Row, part: Part) -> None:
        """Without the stray flags ahead of the pattern."""
        rows, names = list(self.window), part.setting.model.names
        first = max(range(len(rows)), key=lambda at: 3 * (len(rows) - at) - (self.count - rows[at].counted))
        event = self._open(self.count - rows[first].counted, None, row, part)
        for each in rows[first:-1]:
            event.count(names[each.claim] if each.claim else None, names[each.closest], each.confidence)

    def _open(self, rows_back: int, hold: Hold | None, row: Row, part: Part) -> OpenEvent:
        values, numbers = self._rows_to(row, part)
        first = max(len(values) - 1 - rows_back, 0)
        before = values[max(first - part.setting.model.rules.reference, 0) : first]
        number = int(numbers[first]) - (rows_back - (len(values) - 1 - first))
        onset = Onset(before, values[first:], part.scored.frozen[row.at] > 1)
        event = OpenEvent(
            Episode(number, row.number, row.known),
            onset,
            hold,
            self.count - rows_back,
            self.count,
            self.count,
        )
        self.open = [*self.open, event]
        return event

    def _goes_on(self, event: OpenEvent, row: Row, part: Part, sizes: dict[int, list[list[float]]]) -> bool:
        model, thresholds = part.setting.model, part.setting.thresholds
        rules, is_held = model.rules, False
        if event.hold:
            if event.began not in sizes:
                found = event.hold.sizes(model, part.scored.tracks, part.contrasts, part.recent.scales)
                sizes[event.began] = found.tolist()
            is_held = event.hold.holds(sizes[event.began][row.at], rules.holding)
        event.held = self.count if is_held else event.held
        event.greatest = max(event.greatest, row.departure)
        if (
            is_held
            or model.names[row.claim] == event.episode.label
            or row.departure > event.greatest * rules.holding**2
        ):
            event.firm = self.count
        is_young = self.count - event.began < rules.ages[-1]
        if row.claim:
            bearer = next((each for each in self.open if each.episode.label == model.names[row.claim]), None)
            return is_held or event is (bearer or self.open[-1])
        # The plant may depart in other ways meanwhile. Only the oldest unknown event takes that on itself.
        departure = row.departure
        if event is not self.open[0] or (event.is_named and not is_young):
            departure = (
                float(part.departures[row.at, event.tags].max(initial=0))
                if not event.hold or event is self.open[0]
                else 0
            )
        return is_held or departure > thresholds.departure * (1 if event.hold else rules.deadband)

    def _extend(self, event: OpenEvent, row: Row, part: Part) -> None:
        model, k, li, *_ = part.setting
        episode, event.active = event.episode, self.count
        episode.last = row.number
        if self.count - event.began < model.rules.ages[-1]:
            needed, departures = int(-(-k * li // 100)), [each.departure for each in self.window]
            lasting = sorted(departures)[-needed] if len(departures) >= needed else 0.0
            episode.peaks = max(episode.peaks[0], row.change), max(episode.peaks[1], lasting)
            claim = model.names[row.claim] if row.claim else None
            is_anothers = any(each.episode.label == claim for each in self.open if each is not event)
            event.count(None if is_anothers else claim, model.names[row.closest], row.confidence)

    def _review(self, event: OpenEvent, row: Row, part: Part) -> None:
        """Raise it, name it as it grows, and close it when it is over."""
        model, k, *_ = part.setting
        rules, age, rest = model.rules, self.count - event.began + 1, self.count - event.active
        patience = max(k, rules.reference + 2 * rules.fast)
        if not event.hold:  # what has crept in may hover, and the longer the more
            is_marginal = event.greatest < 2 and not event.is_named
            patience = LONGEST_PATIENCE * k if is_marginal else min(max(age - rest, k), LONGEST_PATIENCE * k)
        # Where there are names to give, an alarm waits a few rows for the right one.
        is_due = not event.is_raised and (age >= rules.ages[1] or len(model.classes) == 1)
        has_paused = rest == rules.fast and age - rest < rules.ages[-1]
        if is_due or has_paused or (age in rules.ages and not rest):
            rows = self._rows_to(row, part)[0][-age:][: event.own_rows(rules) if rest else age]
            frozen = event.onset.frozen | (part.scored.frozen[row.at] > 1)
            event.onset = Onset(event.onset.before, rows[: rules.ages[-1]], frozen)
            event.name(model, part.recent.level.mean)
        if is_due:
            event.is_raised, event.episode.raised = True, row.known
        if rest >= patience:
            self.close(event)

    def _rows_to(self, row: Row, part: Part) -> tuple[Floats, Ints]:
        """The latest values and their numbers, up to this row."""
        rules, end = part.setting.model.rules, len(self.values) - len(part.change) + row.at + 1
        latest = slice(max(end - rules.reference - rules.ages[-1], 0), end)
        return self.values[latest], self.numbers[latest]
