"""The trial forward in time: a model that is fitted on the earlier history watches the later."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from plantwatch.core.detection.budget import LI, K
from plantwatch.core.detection.events.episodes import Episode
from plantwatch.core.detection.events.watch import Watch
from plantwatch.core.detection.fitting.default import train
from plantwatch.core.detection.fitting.training import Training
from plantwatch.core.detection.inputs import MOST_FALSE_EVENTS, UNTAUGHT
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.scoring.baseline import chunks
from plantwatch.core.samples import Floats, Marks
from plantwatch.core.states import UNKNOWN

LEAST_ROWS = 900  # of normal history
MOST_VALUES = 6_000_000  # rows × tags of the latest history that the trial uses
LOOSEST = 10.0  # times the budget, so that the events of any tighter one are among the trial's


def try_forward(training: Training, model: Model, per_week: float) -> dict[str, Any] | None:
    """Adds the trial's events to the model's calibration, and gives its figures at the budget for the report.

    The last third of the normal history is watched. Stretches that training left out are not counted.
    """
    given = training.given
    is_normal = np.concatenate(training.lessons.codes) == 0
    rows = np.flatnonzero(is_normal)[-MOST_VALUES // len(given.tags) :]
    if len(rows) < LEAST_ROWS:
        return None
    training.progress(0.85, "Trying it on later history")
    numbers, cut = np.arange(len(is_normal)), rows[2 * len(rows) // 3]
    earlier = np.where(is_normal & (numbers >= rows[0]) & (numbers < cut), 0, UNTAUGHT)
    lessons = replace(given, classes=given.classes[:1], codes=_by_run(training, earlier))
    earlier_training = Training(
        lessons, training.report["roles"], replace(model.rules, upset=np.inf), training.seed
    )
    fitted = train(earlier_training, model.signatures.noise)  # it has no class to name by that

    model.calibration.trial_rows = int(np.count_nonzero(rows >= cut))
    found, shifts = [], 0
    for values, marks in _latest(training, model):
        watch = _watched(fitted, values, LOOSEST * per_week)
        found += [[*each.peaks, rows] for each, rows in _counted(watch, marks)]
        shifts += len(watch.take_closed_shifts())
    return try_again(training, model, per_week, {"unknown": found, "shifts": shifts})


def try_again(training: Training, model: Model, per_week: float, earlier: dict[str, Any]) -> dict[str, Any]:
    """Adds the events that the model's classes raise to the unknown ones of a trial on the same rows."""
    found, calibration, period_s = [*earlier["unknown"]], model.calibration, model.period_s or 1.0
    for values, marks in _latest(training, model) if len(model.classes) > 1 else ():
        events = _counted(_watched(model, values, per_week), marks)
        found += [[np.inf, np.inf, rows] for each, rows in events if each.label != UNKNOWN]
    table = np.array(found, float).reshape(-1, 3)
    calibration.trial = table[:, :2].copy()
    is_raised = (calibration.trial > calibration.thresholds(per_week, period_s, model.rules)).any(axis=1)
    return earlier | {
        "seconds": calibration.trial_rows * period_s,
        "events": int(is_raised.sum()),
        "alarmed": min(float(table[is_raised, 2].sum()) / calibration.trial_rows, 1),
    }


def _latest(training: Training, model: Model) -> Iterator[tuple[Floats, Marks]]:
    """The parts of the runs that hold the trial's normal rows, with a mark on each of those."""
    is_counted = np.concatenate(training.lessons.codes) == 0
    is_counted[: np.flatnonzero(is_counted)[-model.calibration.trial_rows :][0]] = False
    for run, marks in zip(training.given.runs, _by_run(training, is_counted), strict=True):
        if marks.any():
            span = slice(max(int(marks.argmax()) - model.memory, 0), len(marks) - int(marks[::-1].argmax()))
            yield run[span], marks[span]


def _by_run(training: Training, entries: np.ndarray) -> list[np.ndarray]:
    return np.split(entries, np.cumsum([len(run) for run in training.given.runs])[:-1])


def count_upsets(training: Training, model: Model) -> None:
    """A few upsets in a history are incidents. More than the budget allows are how the plant runs."""
    peaks = []
    for upset in training.report["upsets"]:
        values = training.given.runs[upset["run"]][max(upset["first"] - model.memory, 0) : upset["last"] + 1]
        peaks.append(max((each.peaks[1] for each in _watched(model, values, 1).take_closed()), default=0))
    model.calibration.upsets = np.array(peaks, float)


def _watched(model: Model, values: Floats, per_week: float) -> Watch:
    watch = Watch(model, explains=False)
    watch.tune(K, LI, min(per_week, MOST_FALSE_EVENTS))
    for rows in chunks(len(values), 4096):
        watch.judge(values[rows])
    watch.finish()
    return watch


def _counted(watch: Watch, marks: Marks) -> list[tuple[Episode, int]]:
    """The events that were raised at a marked row, each with the marked rows that it kept in alarm."""
    events = [each for each in watch.take_closed() if marks[each.raised]]
    return [(each, int(marks[each.raised : each.last + 1].sum())) for each in events]
