"""Opens and closes the events of a stream. Several can be open at once, each with an onset of its own.

| An event opens by | When |
| --- | --- |
| a change | the tracks move, or grow rough, beyond the budget's threshold |
| a departure | no event is open, and Li percent of the last k rows are abnormal |
| a worsening | an unknown event departs several times as far as it has over its life |
| a class | it claims all of the last k rows, and no open event bears its name or may still get it |
"""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from plantwatch.core.detection.events.episodes import Episode
from plantwatch.core.detection.events.event import OpenEvent
from plantwatch.core.detection.events.hold import Hold
from plantwatch.core.detection.events.rows import Past, Row, StreamPart
from plantwatch.core.detection.events.signature import Departure, Onset
from plantwatch.core.detection.events.sudden import Sudden
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.verdicts import WatchSetting
from plantwatch.core.states import RECOVERING


@dataclass(slots=True)
class Notes:
    """While a part is followed."""

    sizes: dict[OpenEvent, list[tuple[float, float]]]
    """Of its rows, for each event's hold."""
    named: dict[OpenEvent, Departure]
    """What each event was last named by. Only that is explained, since nobody sees the earlier ones."""


@dataclass
class Events:
    past: Past
    sudden: Sudden = field(default_factory=Sudden)
    open: list[OpenEvent] = field(default_factory=list)
    """The oldest first."""
    closed: list[Episode] = field(default_factory=list)
    window: deque[Row] = field(default_factory=deque)
    """The abnormal ones among the last k rows."""
    number: int = 0
    """Of the last row that was followed."""

    def follow(self, part: StreamPart) -> list[str | None]:
        """For each row, the label of the youngest event that it belongs to. The past has the rows already."""
        scored, names, limits = part.scored, part.setting.model.classes, part.setting.thresholds
        changes, departures, codes = part.change.tolist(), part.departure.tolist(), scored.claim.tolist()
        rows = len(codes)
        if not (
            self.open or any(codes) or max(changes) > limits.change or max(departures) > limits.departure
        ):
            return [None] * rows
        counts = range(self.past.count - rows + 1, self.past.count + 1)
        numbers = scored.rows.tolist(), scored.known.tolist(), changes, departures
        claims = [names[code] if code else None for code in codes]
        closest, notes = [names[code] for code in scored.closest.tolist()], Notes({}, {})
        found = map(Row, range(rows), counts, *numbers, claims, closest, scored.confidence.tolist())
        labels = [self._add(row, part, notes) for row in found]
        for event, departure in notes.named.items() if part.setting.explains else ():
            event.describe(part.setting.model, departure)
        return labels

    def close(self, event: OpenEvent, *, settled: bool = False) -> None:
        self.open = [other for other in self.open if other is not event]
        self.window.clear()
        event.episode.settled = settled
        self.closed.append(event.episode)

    def close_lost(self, number: int, setting: WatchSetting[Model]) -> None:
        """An event outlasts a restart or a short loss of data, but not hours without a row."""
        rules = setting.model.rules
        for event in self.open:
            if number - event.episode.last > 2 * setting.settling_rows + rules.patience * setting.k:
                self.close(event)

    def _add(self, row: Row, part: StreamPart, notes: Notes) -> str | None:
        k, li, thresholds = part.setting.k, part.setting.li, part.setting.thresholds
        if row.number > self.number + 1:
            self.close_lost(row.number, part.setting)
        self.number = row.number
        is_tail, window = row.claim == RECOVERING, self.window
        if not is_tail and (row.claim or row.departure > thresholds.departure):
            window.append(row)
        while window and window[0].counted <= row.counted - k:
            window.popleft()

        is_sudden = row.change > thresholds.change and not is_tail
        if is_sudden and (onset := self.sudden.onset(row, part, self.past, self.open)):
            self._open(*onset, row, part)
        elif 100 * len(window) >= li * k and self._is_new_departure(row, part.setting):
            self._open_gradually(row, part)

        label = None
        for event in self.open:
            if not is_tail and self._goes_on(event, row, part, notes):
                self._extend(event, row, part)
            self._review(event, row, part, notes)
            is_only_hovering = not (event.hold or row.claim or row.departure > 1)
            if event.active == row.counted and not is_only_hovering:
                label = event.episode.label
                if row.claim and row.claim == event.overruled:
                    part.label[row.at] = 0  # unclaimed, so that it takes its event's name
        return label

    def _is_new_departure(self, row: Row, setting: WatchSetting[Model]) -> bool:
        if not self.open:
            return True
        youngest, rules = self.open[-1], setting.model.rules
        if row.counted - youngest.began <= rules.ages[-1] or len(self.window) < setting.k:
            return False
        if row.claim:
            return not self._bearer(row.claim) and all(each.claim == row.claim for each in self.window)
        usual = max(setting.thresholds.departure, *(event.usual for event in self.open))
        return not youngest.is_named and row.departure > rules.apart * usual

    def _bearer(self, name: str) -> OpenEvent | None:
        for event in self.open:
            if event.own_name == name:
                return event
        return None

    def _open_gradually(self, row: Row, part: StreamPart) -> None:
        """Without the stray flags ahead of the pattern."""
        rows = list(self.window)
        first = max(range(len(rows)), key=lambda at: 3 * (len(rows) - at) + rows[at].counted)
        event = self._open(None, row.counted - rows[first].counted, row, part)
        event.episode.first = rows[first].number
        for each in rows[first:-1]:
            event.count(each.claim, each.closest, each.confidence)

    def _open(self, hold: Hold | None, rows_ago: int, row: Row, part: StreamPart) -> OpenEvent:
        rules = part.setting.model.rules
        values, numbers = map(np.copy, self.past.up_to(row)[:2])
        first = max(len(values) - 1 - rows_ago, 0)
        onset = Onset(
            values[max(first - rules.reference, 0) : first], values[first:], part.scored.frozen[row.at] > 1
        )
        episode = Episode(int(numbers[first]), row.number, row.known)
        for resting in self.open:
            if row.counted - resting.active > rules.reference:
                self.close(resting)
        event = OpenEvent(episode, onset, hold, row.counted - rows_ago, row.counted)
        self.open, self.sudden.latest = [*self.open, event], row.counted
        return event

    def _goes_on(self, event: OpenEvent, row: Row, part: StreamPart, notes: Notes) -> bool:
        rules, hold = part.setting.model.rules, event.hold
        if hold and row.counted - hold.held <= 2 * rules.fast:
            if event not in notes.sizes:
                notes.sizes[event] = hold.sizes(part)
            distance, roughness = notes.sizes[event][row.at]
            hold.follow(row.counted, distance, roughness, rules)
        is_held = hold is not None and hold.held == row.counted
        event.greatest = max(event.greatest, row.departure)
        event.usual += (event.greatest - event.usual) / (row.counted - event.began + 1)
        if is_held or row.claim == event.own_name or row.departure > event.greatest * rules.holding**2:
            event.firm = row.counted
        has_lapsed = hold and event is not self.open[0] and row.counted - event.active > 2 * rules.fast
        if is_held or row.claim:
            return is_held or (not has_lapsed and event is (self._bearer(row.claim or "") or self.open[-1]))

        # The plant may depart in other ways meanwhile. Only the oldest event takes that on, until named.
        limit = part.setting.thresholds.departure * (1 if hold else rules.deadband)
        is_oldest, is_young = event is self.open[0], row.counted - event.began < rules.ages[-1]
        if row.departure <= limit or (hold and not is_oldest):
            return False
        if is_oldest and (is_young or not event.is_named):
            return True
        return any(part.departures.item(row.at, tag) > limit for tag in event.tags)

    def _extend(self, event: OpenEvent, row: Row, part: StreamPart) -> None:
        model, k, li = part.setting.model, part.setting.k, part.setting.li
        episode, event.active = event.episode, row.counted
        episode.last = row.number
        if row.counted - event.began < model.rules.ages[-1]:
            needed, departures = math.ceil(k * li / 100), [each.departure for each in self.window]
            lasting = sorted(departures)[-needed] if len(departures) >= needed else 0.0
            episode.peaks = max(episode.peaks[0], row.change), max(episode.peaks[1], lasting)
            is_anothers = row.claim and (self._bearer(row.claim) or event) is not event
            event.count(None if is_anothers else row.claim, row.closest, row.confidence)

    def _review(self, event: OpenEvent, row: Row, part: StreamPart, notes: Notes) -> None:
        """Raise it, name it as it grows, and close it when it is over."""
        model, k = part.setting.model, part.setting.k
        rules, age, rest = model.rules, row.counted - event.began + 1, row.counted - event.active
        # Where there are names to give, an alarm waits a few rows for the right one.
        is_due = not event.is_raised and (age >= rules.ages[1] or len(model.classes) == 1)
        has_paused = rest == rules.fast and age - rest < rules.ages[-1]
        has_grown = not rest and age in rules.ages
        if is_due or has_paused or has_grown:
            rows = self.past.up_to(row).values[-age:][: event.own_rows(rules) if rest else age]
            frozen = event.onset.frozen | (part.scored.frozen[row.at] > 1)
            event.onset = Onset(event.onset.before, rows[: rules.ages[-1]].copy(), frozen)
            notes.named[event] = event.choose_name(model, part.recent.level.mean)
            if event.hold and event.is_named and age >= rules.ages[2]:
                # A tag that merely happened to move too would keep a fault open long after its end.
                event.hold.narrow(model.signatures.tags_of(model.codes[event.own_name], len(model.tags)))
                notes.sizes.pop(event, None)
        if is_due:
            event.is_raised, event.episode.raised = True, row.known
        if rest >= k and rest >= event.patience(k, rules):
            self.close(event)
