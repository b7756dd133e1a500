"""Would a model have caught what happened, how early, and with how many false events?"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf, isfinite
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plantwatch.core.detection.findings import PUSHED_ROWS
from plantwatch.core.detection.inputs import tag_values
from plantwatch.core.detection.monitor import Monitor
from plantwatch.core.detection.periods import LONGEST_GAP_ROWS, Period, Runs, clock_of, continuous
from plantwatch.core.detection.rules import WEEK_S
from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats
from plantwatch.core.states import BAD_DATA, NORMAL, RECOVERING, UNKNOWN

TESTED, TRAINING, STOPPED, EXCUSED = "tested", "training", "stopped", "ignored"
CAUGHT, FALSE = "caught", "false"
UNTOLD = (EXCUSED, "ignore", BAD_DATA)
"""Labels that do not say whether an incident has begun or ended."""
EXCUSES = (*UNTOLD, RECOVERING)
"""Labels of time that is neither normal nor an incident."""
NO_INCIDENT = (NORMAL, *EXCUSES)
GRACE_ROWS = 10
"""After an incident, in which an event still catches it: one of a few rows is over before it is confirmed."""
AFTERMATH_ROWS = 60
"""After an incident, in which an event is not yet false: the plant is on its way back."""
OFTEN_ALARMED = 0.05
"""Of normal time. Operators stop heeding an alarm that is on for over an hour a day."""
BUDGETS = (0.1, 0.3, 1.0, 3.0, 10.0)
"""False events a week, for the curve of caught against false."""
MOST_UNCHECKED = 3

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Alert:
    """An event that the model raised."""

    start: Any
    end: Any
    raised: Any
    label: str
    outcome: str = ""
    """"caught" (it belongs to a labelled event), "false", or "ignored" (it was not raised in normal time)."""
    tags: tuple[Any, ...] = ()
    """Those behind it, the most telling first."""


@dataclass(frozen=True)
class Incident:
    """A labelled event, and what became of it."""

    start: Any
    end: Any
    name: str
    called: str | None = None
    """The label of the event that caught it. None: it was missed."""
    delay_s: float | None = None
    """From its start until that event was raised; below 0 is early."""
    tags: tuple[Any, ...] = ()
    """Those behind that event, so that a catch by luck shows."""
    open_s: float | None = None
    """If it was missed: for how long an event had been open when it began."""


@dataclass(frozen=True)
class Naming:
    """How one class that the model was taught fared."""

    name: str
    cases: int
    named: int
    misnamed: int
    """Its cases that were given another class's name."""
    out_of_place: int
    """Events that bear its name where it did not happen. Time that is not tested says nothing of that."""


@dataclass(frozen=True)
class Backtest:
    incidents: list[Incident]
    alerts: list[Alert]
    shifts: list[Period]
    naming: list[Naming]
    periods: list[Period]
    """How the time was used: "tested", "training", "stopped" or "ignored"."""
    quiet_s: float
    """Tested time outside the labelled events and their aftermath: the time in which an event is false."""
    alarmed: float
    """The share of that time in which an event was open."""
    horizon_s: float
    unchecked: Sequence[tuple[str, str]] = ()
    """An incident's label and the class that it was called, where nothing says whether they mean the same."""
    shifted_s: float = 0.0
    """How long the shifts stood. Their starts and ends may be a frame's index values, and no seconds."""

    @property
    def caught(self) -> int:
        return sum(incident.called is not None for incident in self.incidents)

    @property
    def median_delay_s(self) -> float | None:
        delays = [incident.delay_s for incident in self.incidents if incident.delay_s is not None]
        return median(delays) if delays else None

    @property
    def false_events(self) -> int:
        return sum(alert.outcome == FALSE for alert in self.alerts)

    @property
    def false_events_per_week(self) -> float | None:
        return self.false_events * WEEK_S / self.quiet_s if self.quiet_s else None

    @property
    def shifts_per_week(self) -> float | None:
        return len(self.shifts) * WEEK_S / self.quiet_s if self.quiet_s else None

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before trusting the figures."""
        cautions = []
        if self.alarmed > OFTEN_ALARMED:
            cautions.append(
                f"It was in alarm for {self.alarmed:.0%} of the time that is not labelled as an event. "
                "If the plant was well then, label more kinds of good operation."
            )
        if self.quiet_s and 2 * self.shifted_s > self.quiet_s:
            cautions.append(
                "A shift stood for most of the time: the plant has moved away from what was taught. "
                "If it was well there, accept the shift or label later time as normal."
            )
        if 2 * self.caught < len(self.incidents):
            missed = len(self.incidents) - self.caught
            cautions.append(f"It missed {missed:,} of {len(self.incidents):,}, so its silence means little.")
        cautions += [
            f'What the file labels "{label}" was named "{name}", which counts as neither right nor wrong. '
            "If they are the same, give the class the file's name."
            for label, name in self.unchecked[:MOST_UNCHECKED]
        ]
        if not self.incidents:
            cautions.append("No labelled event was tested, so nothing is known about what it would catch.")
        if not self.quiet_s:
            cautions.append("No unseen normal time was tested, so nothing is known about false events.")
        elif self.quiet_s < WEEK_S:
            cautions.append("Less than a week was tested, so the weekly rate is a rough extrapolation.")
        return cautions


@dataclass(frozen=True)
class Truth:
    """One incident, however often ignored rows interrupt its label."""

    name: str
    lead_in: float
    """The start of the ignored rows just before it, or else its own."""
    start: float
    first_end: float
    """Of its first piece."""
    end: float


class Ledger:
    """Notes what was true of each row, a chunk at a time, and then judges a model's events against it."""

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._grace_s, self._aftermath_s = ((rows + 0.5) * period_s for rows in (GRACE_ROWS, AFTERMATH_ROWS))
        self._uses, self._quiet = Runs(LONGEST_GAP_ROWS * period_s), Runs(LONGEST_GAP_ROWS * period_s)
        self._truths = Runs(inf)
        self._quiet_rows, self._last_trouble = 0, -inf

    def add(self, times: Floats, values: Floats, truth: np.ndarray, seen: Mask, stopped: Mask) -> None:
        """`truth` has a name or None for each row."""
        troubled, excused = is_incident(truth), pd.Series(truth).isin(EXCUSES).to_numpy()
        use = np.select([seen, stopped, excused], [TRAINING, STOPPED, EXCUSED], TESTED)
        last_trouble = np.maximum.accumulate(np.where(troubled, times, self._last_trouble))
        quiet = (use == TESTED) & (times - last_trouble > self._aftermath_s) & np.isfinite(values).any(axis=1)
        self._uses.add(times, use)
        untold = pd.Series(truth).isin(UNTOLD).to_numpy()
        self._truths.add(times, np.where(troubled, truth, np.where(untold, EXCUSED, NORMAL)))
        self._quiet.add(times, np.where(quiet, TESTED, ""))
        self._quiet_rows, self._last_trouble = self._quiet_rows + int(quiet.sum()), last_trouble[-1]

    def judge(
        self,
        alerts: Iterable[Alert],
        shifts: Iterable[Period] = (),
        horizon_s: float = 0.0,
        classes: Collection[str] = (),
        foreign: Collection[str] = (),
    ) -> Backtest:
        """An event that is raised up to `horizon_s` before an incident warns of it. `classes` were taught.

        `foreign` labels may be other words for them, so no name is out of place on their incidents.
        """
        check_horizon(horizon_s)
        alerts = sorted(alerts, key=lambda alert: alert.raised)
        raised, ends = np.array([[alert.raised, alert.end] for alert in alerts]).reshape(-1, 2).T
        training, quiet = self._uses.named(TRAINING), self._quiet.named(TESTED)
        outcomes = np.array([FALSE if _within(quiet, at) else EXCUSED for at in raised], object)
        truths, incidents = _whole(self._truths.periods), []
        for truth in (each for each in truths if not _within(training, each.start, each.first_end)):
            earliest, first, after = raised.searchsorted(
                [truth.start - horizon_s, truth.start, truth.end + self._grace_s]
            )
            # Only one event is excused as a warning, or a long horizon would hide the false ones.
            leads_in = (raised[earliest:first] >= truth.lead_in) & (ends[earliest:first] >= truth.start)
            may_warn = (outcomes[earliest:first] == FALSE) | (leads_in & (outcomes[earliest:first] != CAUGHT))
            warning = (earliest + np.flatnonzero(may_warn)[:1]).tolist()
            own, incident = [*warning, *range(first, after)], Incident(truth.start, truth.end, truth.name)
            outcomes[own] = CAUGHT
            if own:
                alert = alerts[own[0]]
                delay_s = float(alert.raised - truth.start)
                incident = replace(incident, called=alert.label, delay_s=delay_s, tags=alert.tags)
            elif len(still_open := raised[:first][ends[:first] >= truth.start]):
                incident = replace(incident, open_s=float(truth.start - still_open[-1]))
            incidents.append(incident)
        judged = [replace(alert, outcome=outcome) for alert, outcome in zip(alerts, outcomes, strict=True)]
        tested = self._uses.named(TESTED)
        counted = [alert for alert in judged if alert.outcome != EXCUSED or _within(tested, alert.raised)]
        taught = [name for name in classes if name not in NO_INCIDENT]
        shifts = [shift for shift in shifts if not _within(training, shift.start, shift.end)]
        return Backtest(
            incidents,
            [a for a in judged if a.outcome == CAUGHT or not _within(training, a.raised, a.end)],
            shifts,
            [
                _naming(name, incidents, counted, self._places(truths, {name, *foreign}, horizon_s))
                for name in taught
            ],
            self._uses.periods,
            self._quiet_rows * self._period_s,
            self._alarmed(raised, ends),
            horizon_s,
            sorted({(i.name, str(i.called)) for i in incidents if i.name in foreign and i.called in taught}),
            float(sum(shift.end - shift.start for shift in shifts)),
        )

    def _alarmed(self, raised: Floats, ends: Floats) -> float:
        """Time in which several events are open counts once."""
        quiet = self._quiet.named(TESTED) + np.array([0, self._period_s])
        if not (len(quiet) and len(raised)):
            return 0.0
        lengths = quiet[:, 1] - quiet[:, 0]
        elapsed = np.cumsum(lengths)
        clock = quiet.ravel(), np.column_stack([elapsed - lengths, elapsed]).ravel()
        until = np.maximum.accumulate(np.maximum(ends + self._period_s, raised))
        since = np.maximum(raised, np.r_[-inf, until[:-1]])
        return float((np.interp(until, *clock) - np.interp(since, *clock)).sum() / elapsed[-1])

    def _places(self, truths: Sequence[Truth], names: Collection[str], horizon_s: float) -> Floats:
        """(incidents, 2) the times in which an event may be about those of these names."""
        own = (truth for truth in truths if truth.name in names)
        places = [[min(each.lead_in, each.start - horizon_s), each.end + self._aftermath_s] for each in own]
        return np.array(places).reshape(-1, 2)


def backtest(
    monitor: Monitor,
    frame: pd.DataFrame,
    labels: Iterable[str | None] | None = None,
    *,
    seen: Iterable[bool] | None = None,
    stopped: Iterable[bool] | None = None,
    horizon_s: float | None = None,
    period_s: float | None = None,
    false_events_per_week: float | None = None,
) -> Backtest:
    """Run a monitor over a frame and judge its events. Starts and ends are values of the frame's index.

    `labels`, `seen` and `stopped` have an entry for each row: what was true (None counts as normal), whether
    the monitor was trained on it, and whether the plant stood still. Without `horizon_s` no early warning
    counts. `period_s` is needed only for rows without times, which are otherwise as far apart as in training.
    `false_events_per_week` tries another budget than the monitor's.
    """
    values = tag_values(frame, monitor.tags)
    if not len(values):
        raise InputError("There are no rows to test on.")
    if period_s is None and not isinstance(frame.index, pd.DatetimeIndex):
        period_s = monitor.model.period_s
    times, period_s = clock_of(frame, period_s)
    truth = _per_row("labels", labels, frame, None)
    is_seen, is_stopped = (
        _per_row(name, given, frame, False).astype(bool)
        for name, given in (("seen", seen), ("stopped", stopped))
    )
    ledger = Ledger(period_s)
    ledger.add(times, values, truth, is_seen, is_stopped)
    budget = monitor.false_events_per_week if false_events_per_week is None else false_events_per_week
    found = _watched(monitor, times, values, is_stopped, budget, period_s)
    result = ledger.judge(*found, horizon_s or 0.0, monitor.classes)

    def indexed(item: Any, *fields: str) -> Any:
        return replace(item, **{f: frame.index[times.searchsorted(getattr(item, f))] for f in fields})

    return replace(
        result,
        incidents=[indexed(incident, "start", "end") for incident in result.incidents],
        alerts=[indexed(alert, "start", "end", "raised") for alert in result.alerts],
        shifts=[indexed(shift, "start", "end") for shift in result.shifts],
        periods=[indexed(period, "start", "end") for period in result.periods],
    )


def is_incident(truth: np.ndarray) -> Mask:
    """For each row's label."""
    return pd.notna(truth) & ~pd.Series(truth).isin(NO_INCIDENT).to_numpy()


def first_cases(labels: Iterable[str | None]) -> Mask:
    """Marks the rows of the first incident of each name: those to teach, in order to test on the rest."""
    truth = np.asarray(labels, object)
    names = np.where(is_incident(truth), truth, NORMAL)
    stretch = np.cumsum(np.r_[True, names[1:] != names[:-1]])
    return (stretch == pd.Series(stretch).groupby(names).transform("min").to_numpy()) & (names != NORMAL)


def check_horizon(horizon_s: float) -> None:
    if not (isfinite(horizon_s) and horizon_s >= 0):
        raise InputError("The time for early warnings must be a number, and cannot be negative.")


def _watched(
    monitor: Monitor, times: Floats, values: Floats, stopped: Mask, budget: float, period_s: float
) -> tuple[list[Alert], list[Period]]:
    """The events and the shifts, each named by its tags. One watch goes on across gaps and stops."""
    watch, numbers, last = monitor.watch(), np.zeros(len(times), int), None
    watch.tune(monitor.k, monitor.li, budget, period_s)
    for rows in continuous(times, period_s, stopped):
        if stopped[rows.start]:
            continue
        if last is not None:
            watch.skip(max(round((times[rows.start] - last) / period_s) - 1, 1))
        numbers[rows], last = watch.rows + np.arange(rows.stop - rows.start), times[rows.stop - 1]
        for start in range(rows.start, rows.stop, PUSHED_ROWS):
            watch.judge(values[start : min(start + PUSHED_ROWS, rows.stop)])
    watch.finish()
    numbers, times = numbers[~stopped], times[~stopped]

    def at(row: int) -> float:
        return float(times[max(int(numbers.searchsorted(row, "right")) - 1, 0)])

    def tags(episode: Any) -> tuple[str, ...]:
        return tuple(evidence.tag for evidence in episode.evidence[:3])

    return (
        [Alert(at(e.first), at(e.last), at(e.raised), e.label, tags=tags(e)) for e in watch.take_closed()],
        [Period(at(s.first), at(s.last), ", ".join(tags(s))) for s in watch.take_closed_shifts()],
    )


def _naming(name: str, incidents: Sequence[Incident], alerts: Sequence[Alert], places: Floats) -> Naming:
    called = [incident.called for incident in incidents if incident.name == name]
    return Naming(
        name,
        len(called),
        called.count(name),
        sum(label not in (None, UNKNOWN, name) for label in called),
        sum(a.label == name and (a.outcome == FALSE or not _within(places, a.raised)) for a in alerts),
    )


def _whole(periods: Sequence[Period]) -> list[Truth]:
    truths: list[Truth] = []
    told = lead_in = None
    for period in periods:
        if period.name == EXCUSED:
            lead_in = period.start
            continue
        if period.name != NORMAL and period.name == told:
            truths[-1] = replace(truths[-1], end=period.end)
        elif period.name != NORMAL:
            since = period.start if lead_in is None else lead_in
            truths.append(Truth(period.name, since, period.start, period.end, period.end))
        told, lead_in = period.name, None
    return truths


def _within(periods: Floats, start: float, end: float | None = None) -> bool:
    """Whether one of the periods (n, 2) holds the moment, or the whole range."""
    latest = periods[:, 0].searchsorted(start, "right") - 1
    return bool(latest >= 0 and max(start, start if end is None else end) <= periods[latest, 1])


def _per_row(name: str, given: Any, frame: pd.DataFrame, default: Any) -> np.ndarray:
    if given is None:
        return np.full(len(frame), default, object)
    if np.shape(given) != (len(frame),):
        raise InputError(f"{name} needs one entry for each of the {len(frame):,} rows.")
    return np.asarray(given, object)
