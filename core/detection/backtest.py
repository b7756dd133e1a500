"""Would a model have caught what happened, how early, and with how many false events?"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plantwatch.core.detection.budget import WEEK_S
from plantwatch.core.detection.inputs import tag_values
from plantwatch.core.detection.monitor import Monitor
from plantwatch.core.detection.periods import LONGEST_GAP_ROWS, Period, Runs, clock_of, continuous
from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats
from plantwatch.core.states import NORMAL, RECOVERING

TESTED, TRAINING, STOPPED, EXCUSED = "tested", "training", "stopped", "ignored"
MOSTLY_ALARMED = 0.2

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Alert:
    """An event that the model raised."""

    start: Any
    end: Any
    raised: Any
    label: str
    outcome: str = ""
    """"caught" (it belongs to a labelled event), "false", or "ignored" (it began in excused time)."""


@dataclass(frozen=True)
class Incident:
    """A labelled event, and what became of it."""

    start: Any
    end: Any
    name: str
    called: str | None
    """The label of the event that caught it. None: it was missed."""
    delay_s: float | None
    """From its start to that event's opening; below 0 is early. None if that was open for an earlier one."""


@dataclass(frozen=True)
class Backtest:
    incidents: list[Incident]
    alerts: list[Alert]
    periods: list[Period]
    """How the time was used: "tested", "training", "stopped" or "ignored"."""
    quiet_s: float
    """Tested time outside the labelled events: the time in which an event is false."""
    alarmed: float
    """The share of that time that events cover. A model that is always alarmed catches everything."""
    false_events: int
    false_events_per_week: float | None
    horizon_s: float

    @property
    def caught(self) -> int:
        return sum(incident.called is not None for incident in self.incidents)

    @property
    def cautions(self) -> list[str]:
        """What a reader must know before trusting the figures."""
        cautions = []
        if self.alarmed > MOSTLY_ALARMED:
            cautions.append(
                f"Events cover {self.alarmed:.0%} of the tested time that is not labelled as an event. "
                "If the plant was well then, a catch means little: label more kinds of good operation."
            )
        if not self.quiet_s:
            cautions.append("No unseen normal time was tested, so nothing is known about false events.")
        elif self.quiet_s < WEEK_S:
            cautions.append("Less than a week was tested, so the weekly rate is a rough extrapolation.")
        return cautions


class Ledger:
    """Notes what was true of each row, a chunk at a time, and then judges a model's events against it."""

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._uses, self._truths = Runs(LONGEST_GAP_ROWS * period_s), Runs(np.inf)
        self._quiet = Runs(LONGEST_GAP_ROWS * period_s)
        self._quiet_rows = 0

    def add(self, times: Floats, values: Floats, truth: np.ndarray, seen: Mask, stopped: Mask) -> None:
        """`truth` has a name or None for each row. "recovering" and "ignored" excuse an event."""
        truth = np.where(pd.isna(truth) | seen, NORMAL, truth)
        excused = (truth == RECOVERING) | (truth == EXCUSED)
        use = np.select([seen, stopped, excused], [TRAINING, STOPPED, EXCUSED], TESTED)
        quiet = (use == TESTED) & (truth == NORMAL)
        self._uses.add(times, use)
        self._truths.add(times, np.where(excused, NORMAL, truth))
        self._quiet.add(times, np.where(quiet, TESTED, ""))
        self._quiet_rows += int((quiet & np.isfinite(values).any(axis=1)).sum())

    def counts(self, alerts: Sequence[Alert]) -> Mask:
        """Which alerts reach out of the time that the model was trained on."""
        training = self._uses.named(TRAINING)
        return ~np.array([_within(training, alert.start, alert.end) for alert in alerts], bool)

    def judge(self, alerts: Sequence[Alert], horizon_s: float) -> Backtest:
        """`alerts` are in time order. One that ends up to `horizon_s` before an incident warns of it."""
        if not (isfinite(horizon_s) and horizon_s >= 0):
            raise InputError("The warning horizon must be a time of 0 or more.")
        alerts = [alert for alert, counted in zip(alerts, self.counts(alerts), strict=True) if counted]
        starts, ends = np.array([[a.start, a.end] for a in alerts]).reshape(-1, 2).T
        used, incidents = np.zeros(len(alerts), bool), []
        for truth in (period for period in self._truths.periods if period.name != NORMAL):
            near = range(ends.searchsorted(truth.start - horizon_s), starts.searchsorted(truth.end, "right"))
            own = next((alerts[i] for i in near if not used[i]), None)
            still_open = next((alerts[i] for i in near if ends[i] >= truth.start), None)
            called = catcher.label if (catcher := own or still_open) else None
            delay_s = own.raised - truth.start if own else None
            incidents.append(Incident(truth.start, truth.end, truth.name, called, delay_s))
            used[near] = True
        excused = self._uses.named(EXCUSED)
        judged = [
            replace(a, outcome="caught" if caught else EXCUSED if _within(excused, a.raised) else "false")
            for a, caught in zip(alerts, used, strict=True)
        ]
        false_events, quiet_s = sum(a.outcome == "false" for a in judged), self._quiet_rows * self._period_s
        rate = false_events * WEEK_S / quiet_s if quiet_s else None
        alarmed = self._alarmed(starts, ends)
        return Backtest(
            incidents, judged, self._uses.periods, quiet_s, alarmed, false_events, rate, horizon_s
        )

    def _alarmed(self, starts: Floats, ends: Floats) -> float:
        quiet = self._quiet.named(TESTED) + np.array([0, self._period_s])
        if not (len(quiet) and len(starts)):
            return 0.0
        lengths = quiet[:, 1] - quiet[:, 0]
        elapsed = np.cumsum(lengths)
        clock = quiet.ravel(), np.column_stack([elapsed - lengths, elapsed]).ravel()
        covered = np.interp(ends + self._period_s, *clock) - np.interp(starts, *clock)
        return float(covered.sum() / elapsed[-1])


def backtest(
    monitor: Monitor,
    frame: pd.DataFrame,
    labels: Iterable[str | None] | None = None,
    *,
    seen: Iterable[bool] | None = None,
    stopped: Iterable[bool] | None = None,
    horizon_s: float | None = None,
    period_s: float | None = None,
) -> Backtest:
    """Run a monitor over a frame and judge its events. Starts and ends are values of the frame's index.

    `labels`, `seen` and `stopped` have an entry for each row: what was true (None counts as normal), whether
    the monitor was trained on it, and whether the plant stood still. `horizon_s` is one window by default.
    `period_s` is needed only for rows without times, which otherwise count as a second each.
    """
    values = tag_values(frame, monitor.tags)
    if not len(values):
        raise InputError("There are no rows to test on.")
    times, period_s = clock_of(frame, period_s)
    truth = _per_row("labels", labels, frame, None)
    is_seen, is_stopped = (
        _per_row(name, given, frame, False).astype(bool)
        for name, given in (("seen", seen), ("stopped", stopped))
    )
    ledger, alerts = Ledger(period_s), []
    ledger.add(times, values, truth, is_seen, is_stopped)
    for rows in continuous(times, period_s, is_stopped):
        if not is_stopped[rows.start]:
            part = pd.DataFrame(values[rows], times[rows], monitor.tags, copy=False)
            alerts += [Alert(e.start, e.end, e.raised, e.label) for e in monitor.events(part)]
    result = ledger.judge(alerts, monitor.k * period_s if horizon_s is None else horizon_s)

    def indexed(item: Any, *fields: str) -> Any:
        return replace(item, **{f: frame.index[times.searchsorted(getattr(item, f))] for f in fields})

    return replace(
        result,
        incidents=[indexed(incident, "start", "end") for incident in result.incidents],
        alerts=[indexed(alert, "start", "end", "raised") for alert in result.alerts],
        periods=[indexed(period, "start", "end") for period in result.periods],
    )


def _within(periods: Floats, start: float, end: float | None = None) -> bool:
    """Whether one of the periods (n, 2) holds the moment, or the whole range."""
    latest = periods[:, 0].searchsorted(start, "right") - 1
    return bool(latest >= 0 and (start if end is None else end) <= periods[latest, 1])


def _per_row(name: str, given: Any, frame: pd.DataFrame, default: Any) -> np.ndarray:
    if given is None:
        return np.full(len(frame), default, object)
    if np.shape(given) != (len(frame),):
        raise InputError(f"{name} needs one entry for each of the {len(frame):,} rows.")
    return np.asarray(given, object)
