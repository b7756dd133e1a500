"""The public face of detection: learn a plant's states, then judge its samples."""

import copy
import os
import time
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plantwatch.core.detection import budget as budgets
from plantwatch.core.detection.budget import Budget
from plantwatch.core.detection.events.explanation import TagEvidence, explain
from plantwatch.core.detection.events.onsets import onset_at
from plantwatch.core.detection.events.signature import clearest
from plantwatch.core.detection.events.watch import Watch
from plantwatch.core.detection.files import read_monitor, write_monitor
from plantwatch.core.detection.findings import PUSHED_ROWS, Event, FrameFindings, Prediction, Shift
from plantwatch.core.detection.fitting.default import train, train_on_top
from plantwatch.core.detection.fitting.lesson import lesson, wild_rows
from plantwatch.core.detection.fitting.training import Training
from plantwatch.core.detection.fitting.trial import count_upsets, try_again, try_forward
from plantwatch.core.detection.inputs import (
    MOST_FALSE_EVENTS,
    MOST_K,
    as_frame,
    positive_number,
    read_lessons,
    read_roles,
    sample_values,
    tag_values,
    whole_number,
)
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.paper import model as paper
from plantwatch.core.detection.paper.cluster import in_cluster
from plantwatch.core.detection.paper.model import PaperModel
from plantwatch.core.detection.paper.training import train_as_published
from plantwatch.core.detection.renaming import with_names
from plantwatch.core.detection.rules import DEFAULT
from plantwatch.core.detection.scoring.roles import Role
from plantwatch.core.detection.view import Boundary
from plantwatch.core.errors import InputError
from plantwatch.core.learning.classifier import Classifier
from plantwatch.core.loops.naming import LoopTags
from plantwatch.core.progress import Progress, silent
from plantwatch.core.samples import Floats

METHODS = ("default", "paper")
MOST_NEIGHBOURS = 200


class UpsetWarning(UserWarning):
    """Training has left out stretches of normal history that look abnormal."""


class Monitor:
    """Names the known state of each sample, and calls "unknown" what it has not seen.

    An event opens at a sudden change, or when `li` percent of `k` samples in a row are abnormal. The
    thresholds of both follow from `false_events_per_week`. `roles` says what tags are for, where they are
    not simply watched. `neighbours` is that of the LOF gate, and is swept for by default. `classifier`
    takes the place of the MLP. `method="paper"` is paper 1 as published.

    >>> from plantwatch import simulate
    >>> monitor = Monitor().fit(simulate("two-tank", seed=1))
    >>> [event.label for event in monitor.events(simulate("two-tank", "F-2", seed=2))]
    ['unknown']
    """

    rules = DEFAULT

    def __init__(
        self,
        method: str = "default",
        k: int | None = None,
        li: float | None = None,
        neighbours: int | None = None,
        seed: int = 0,
        false_events_per_week: float = 1.0,
        classifier: Classifier | None = None,
        roles: Mapping[str, str] | None = None,
    ) -> None:
        if method not in METHODS:
            raise InputError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
        self.method = method
        self.k = (paper.K if method == "paper" else budgets.K) if k is None else k
        self.li = (paper.LI if method == "paper" else budgets.LI) if li is None else li
        self.neighbours = (
            None if neighbours is None else whole_number("neighbours", neighbours, 1, MOST_NEIGHBOURS)
        )
        self.seed = whole_number("The seed", seed, 0, 2**32 - 1)
        self.false_events_per_week = positive_number(
            "The alert budget", false_events_per_week, MOST_FALSE_EVENTS
        )
        self.report: dict[str, Any] = {}
        self._roles, self._slot = read_roles(roles), classifier
        self._model: Model | PaperModel | None = None
        self._live: Watch | None = None

    @property
    def model(self) -> Model | PaperModel:
        if self._model is None:
            raise InputError("The monitor has not been trained. Call fit first.")
        return self._model

    @property
    def tags(self) -> list[str]:
        return list(self.model.tags)

    @property
    def roles(self) -> dict[str, str]:
        """Of each tag, as given or recognised."""
        return dict(zip(self.model.tags, self.model.roles.names, strict=True))

    @property
    def classes(self) -> list[str]:
        return list(self.model.classes)

    @property
    def classifier(self) -> Classifier | None:
        """The trained classifier. With only one class there is none."""
        return self.model.classifier

    @property
    def memory(self) -> int:
        """The rows of context that warm the features up."""
        return self.model.memory

    @property
    def k(self) -> int:
        return self._k

    @k.setter
    def k(self, k: int) -> None:
        self._k = whole_number("k", k, 1, MOST_K)

    @property
    def li(self) -> float:
        return self._li

    @li.setter
    def li(self, li: float) -> None:
        self._li = positive_number("Li", li, 100)

    def fit(
        self,
        runs: pd.DataFrame | Sequence[pd.DataFrame],
        labels: Any = None,
        *,
        confirmed: Any = None,
        progress: Progress = silent,
        previous: "Monitor | None" = None,
        same_normal: bool = False,
        resuming: Collection[int] = (),
    ) -> Self:
        """Learn from runs, each one continuous stretch. Without labels all of it counts as normal.

        A run's label is one name, or a Series of names in which None marks rows that are only context.
        Stretches of normal rows that look abnormal are left out, and listed in `report["upsets"]`, unless
        they are `confirmed`: True, or for each run a mark for each row.
        `previous` lets the search for the classifier start where that monitor's ended. With `same_normal`,
        all that it knows of normal operation is kept: the normal rows are some of those that it has learned,
        or else `confirmed`. `resuming` numbers the runs that are further excerpts of the stretch before.
        """
        started, lessons = time.perf_counter(), read_lessons(runs, labels, confirmed)
        lessons = replace(lessons, resuming=resuming)
        if strangers := [tag for tag in self._roles if tag not in lessons.tags]:
            raise InputError(f"There is a role for {strangers[0]!r}, but no such tag.")
        earlier = previous.classifier if previous else None
        choices: dict[str, Any] = {
            "neighbours": self.neighbours,
            "slot": self._slot,
            "earlier": earlier,
            "progress": progress,
        }
        kept = self._normal_of(previous, lessons.tags) if same_normal else None
        training = Training(lessons, kept.roles if kept else self._roles, self.rules, self.seed, **choices)
        if self.method == "paper":
            self._model = train_as_published(training)
        elif previous and kept:
            self._model, trial = train_on_top(training, kept, previous.report), previous.report["trial"]
            training.report["trial"] = trial and try_again(
                training, self._model, self.false_events_per_week, trial
            )
        else:
            self._model = train(training)
            count_upsets(training, self._model)
            training.report["trial"] = try_forward(training, self._model, self.false_events_per_week)
        self.report, self._live = training.report | {"seconds": time.perf_counter() - started}, None
        if upsets := self.report.get("upsets"):
            warnings.warn(_left_out(upsets), UpsetWarning, stacklevel=2)
        return self

    def renamed(self, names: Mapping[str, str]) -> Self:
        """A copy whose faults and attacks have other names. Its classifier must not go by them."""
        other = copy.copy(self)
        other._model, other.report = with_names(self.model, self.report, names)
        other._live = None
        return other

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """For each row, from it and earlier ones only: "label", "closest", "novelty" and "confidence"."""
        return FrameFindings(self._judging(), self.model, frame).samples()

    def probabilities(self, frame: pd.DataFrame) -> pd.DataFrame:
        """What the classifier makes of each row, whatever the gate says: a column per class."""
        judged = self._judging().judge(tag_values(frame, self.tags))
        return pd.DataFrame(judged.chances, as_frame(frame).index, self.classes)

    def cluster(self, frame: pd.DataFrame) -> NDArray[np.bool_]:
        """The cluster test: which of these rows form a pattern, rather than being outliers."""
        values, model = tag_values(frame, self.tags), self.model
        if isinstance(model, Model):
            return ~wild_rows(model, values)
        return in_cluster(self.watch().judge(values).places, model.paper_gate.spacing)

    def step(self, values: Any) -> Prediction:
        """Judge the next live sample: values in the order of `tags`, or a mapping."""
        model = self.model
        watch = self._live = self._live or self._judging()
        judged = watch.judge(sample_values(values, model.tags))
        if not watch.rows % PUSHED_ROWS:
            watch.take_closed(), watch.take_closed_shifts()
        label, closest = model.names[judged.label[0]], model.names[judged.closest[0]]
        return Prediction(label, closest, judged.novelty.item(), judged.confidence.item())

    def events(self, frame: pd.DataFrame, loops: Sequence[LoopTags] | None = None) -> list[Event]:
        """What has begun, known or unknown, in the order in which it was raised. Events may overlap.

        `loops` are those that an event can be put down to: by default, what the tags' names give away.
        """
        return self.findings(frame).events(loops)

    def shifts(self, frame: pd.DataFrame) -> list[Shift]:
        """Where the plant has crept outside what was taught, or has settled there after an unknown event."""
        return self.findings(frame).shifts()

    def findings(self, frame: pd.DataFrame) -> FrameFindings:
        """One pass over the rows for all three: its `samples()`, `events()` and `shifts()`."""
        return FrameFindings(self.watch(), self.model, frame)

    def watch(self, snapshot: bytes | None = None) -> Watch:
        """A stream to push rows into: a fresh one, or one that goes on from a snapshot."""
        return self._tuned(Watch(self.model, snapshot))

    def explain(self, frame: pd.DataFrame, first: int, last: int) -> list[TagEvidence]:
        """The tags behind the rows at positions `first` to `last`, the most telling first."""
        model, signals = self.model, self.model.roles.signals(self._around(frame, first, last))
        if not (onset := onset_at(signals, first, last, model.baseline, model.rules, model.jumps)):
            return []
        found = explain(
            model, onset, clearest(model.signatures.departures(model.baseline, model.rules, onset))
        )
        has_value = dict(zip(model.tags, np.isfinite(signals[first : last + 1]).sum(axis=0), strict=True))
        return [evidence for evidence in found if has_value[evidence.tag]]

    def lesson(self, frame: pd.DataFrame, first: int, last: int, name: str) -> pd.Series:
        """The labels to teach when an expert names the rows at positions `first` to `last`.

        The pattern gets `name`, its abnormal tail "recovering", and outliers and context None.
        """
        names = lesson(self.model, self._around(frame, first, last), first, last, name)
        return pd.Series(names, frame.index, object)

    def normal_band(self) -> tuple[Floats, Floats]:
        """The low and the high end (tags,) of normal operation, in the tags' units, or NaN."""
        low, high = np.where(
            self.model.roles.having(Role.COUNTER, Role.ANGLE), np.nan, self.model.baseline.band
        )
        return low, high

    def boundary(self) -> Boundary:
        """A view of the gate in two dimensions."""
        return self.model.view.boundary

    def budget(self, false_events_per_week: float | None = None, period_s: float | None = None) -> Budget:
        """What a budget costs, and whether the trial kept it. Rows without times count as seconds."""
        watch, rate = Watch(self.model), false_events_per_week
        watch.tune(self.k, self.li, self.false_events_per_week if rate is None else rate, period_s)
        return watch.budget

    def save(self, path: str | os.PathLike[str]) -> None:
        settings = {"method": self.method, "k": self.k, "li": self.li, "neighbours": self.neighbours}
        settings |= {
            "seed": self.seed,
            "false_events_per_week": self.false_events_per_week,
            "roles": self._roles,
        }
        write_monitor(path, settings, self.report, self.model)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        settings, report, model = read_monitor(path)
        monitor = cls(**settings)
        monitor._model, monitor.report = model, report
        return monitor

    def _judging(self) -> Watch:
        return self._tuned(Watch(self.model, explains=False))

    def _tuned(self, watch: Watch) -> Watch:
        watch.tune(self.k, self.li, self.false_events_per_week)
        return watch

    def _normal_of(self, previous: "Monitor | None", tags: list[str]) -> Model:
        kept, report = (previous.model, previous.report) if previous else (None, {})
        if not (isinstance(kept, Model) and kept.tags == tags and self.method == "default"):
            raise InputError("same_normal needs a previous monitor with the same method and tags.")
        if not ({"trial", "unwatched"} <= report.keys() and kept.classes[0] in report.get("rows", ())):
            raise InputError("same_normal needs the whole report of the previous monitor. Fit without it.")
        return kept

    def _around(self, frame: pd.DataFrame, first: int, last: int) -> Floats:
        if not 0 <= first <= last < len(frame):
            raise InputError(f"The rows {first} to {last} do not lie within the {len(frame):,} rows given.")
        return tag_values(frame, self.tags)


def _left_out(upsets: list[dict[str, Any]]) -> str:
    worst = max(upsets, key=lambda upset: upset["size"])
    return (
        f"Left out of the normal history, since they look abnormal: {len(upsets)} stretches, such as rows "
        f"{worst['first']:,} to {worst['last']:,} of run {worst['run']} ({', '.join(worst['tags'])}). "
        'report["upsets"] lists them, and fit(..., confirmed=True) teaches them all the same.'
    )
