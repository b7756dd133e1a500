"""The public face of detection: learn a plant's states, then judge its samples."""

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from plantwatch.core.detection.budget import Budget, plan
from plantwatch.core.detection.cluster import in_cluster
from plantwatch.core.detection.explanation import TagEvidence, explain
from plantwatch.core.detection.inputs import (
    as_frame,
    positive_number,
    read_lessons,
    sample_values,
    tag_values,
    whole_number,
)
from plantwatch.core.detection.lesson import lesson
from plantwatch.core.detection.model import PARTS, Model
from plantwatch.core.detection.scoring import Scorer
from plantwatch.core.detection.storage import pack, unpack
from plantwatch.core.detection.training import Training
from plantwatch.core.detection.view import Boundary
from plantwatch.core.detection.watch import MOST_K, Watch
from plantwatch.core.errors import InputError
from plantwatch.core.learning.classifier import Arrays, Classifier
from plantwatch.core.learning.files import read_model, write_model
from plantwatch.core.progress import Progress, silent
from plantwatch.core.samples import Floats

METHODS = ("default", "paper")
PAPER_K, PAPER_LI = 50, 60.0
MOST_NEIGHBOURS = 200
MOST_FALSE_EVENTS = 1e6
KIND = "monitor"


class Verdict(NamedTuple):
    """On one sample."""

    label: str
    closest: str
    novelty: float
    confidence: float


@dataclass(frozen=True)
class Event:
    start: Any
    """The index value of its first abnormal row."""
    end: Any
    """That of its last one."""
    label: str
    tags: list[str]
    """The most telling first."""
    closest: str
    raised: Any
    """The index value of the row at which it opened."""


class Monitor:
    """Names the known state of each sample, and calls "unknown" what it has not seen.

    An event opens when `li` percent of `k` samples in a row are abnormal. Unless they are given, both
    follow from `false_events_per_week`. `neighbours` is that of the LOF gate, and is swept for by
    default. `classifier` takes the place of the MLP. `method="paper"` is paper 1 as published.

    >>> from plantwatch import simulate
    >>> monitor = Monitor().fit(simulate("two-tank", seed=1))
    >>> [event.label for event in monitor.events(simulate("two-tank", "F-2", seed=2))]
    ['unknown']
    """

    def __init__(
        self,
        method: str = "default",
        k: int | None = None,
        li: float | None = None,
        neighbours: int | None = None,
        seed: int = 0,
        false_events_per_week: float = 1.0,
        classifier: Classifier | None = None,
    ) -> None:
        if method not in METHODS:
            raise InputError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
        self.method = method
        self._k = None if k is None else whole_number("k", k, 1, MOST_K)
        self._li = None if li is None else positive_number("Li", li, 100)
        self.neighbours = (
            None if neighbours is None else whole_number("neighbours", neighbours, 1, MOST_NEIGHBOURS)
        )
        self.seed = whole_number("The seed", seed, 0, 2**32 - 1)
        self.false_events_per_week = positive_number(
            "The alert budget", false_events_per_week, MOST_FALSE_EVENTS
        )
        self.report: dict[str, Any] = {}
        self._slot = classifier
        self._model: Model | None = None
        self._live: Scorer | None = None

    @property
    def model(self) -> Model:
        if self._model is None:
            raise InputError("The monitor has not been trained. Call fit first.")
        return self._model

    @property
    def tags(self) -> list[str]:
        return list(self.model.tags)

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
        return self._k or (PAPER_K if self.method == "paper" else self.budget().k)

    @k.setter
    def k(self, k: int) -> None:
        self._k = whole_number("k", k, 1, MOST_K)

    @property
    def li(self) -> float:
        return self._li or (PAPER_LI if self.method == "paper" else self.budget().li)

    @li.setter
    def li(self, li: float) -> None:
        self._li = positive_number("Li", li, 100)

    def fit(
        self,
        runs: pd.DataFrame | Sequence[pd.DataFrame],
        labels: Any = None,
        *,
        progress: Progress = silent,
        previous: "Monitor | None" = None,
    ) -> Self:
        """Learn from runs, each one continuous stretch. Without labels all of it counts as normal.

        A run's label is one name, or a Series of names in which None marks rows that are only context.
        `previous` lets the search for the classifier start where that monitor's ended.
        """
        started = time.perf_counter()
        earlier = previous.classifier if previous else None
        training = Training(
            read_lessons(runs, labels), self.neighbours, self._slot, earlier, self.seed, progress
        )
        self._model = training.paper() if self.method == "paper" else training.default()
        self.report = training.report | {"seconds": time.perf_counter() - started}
        self._live = None
        return self

    def predict(self, frame: pd.DataFrame) -> pd.DataFrame:
        """For each row, from it and earlier ones only: "label", "closest", "novelty" and "confidence"."""
        scored, names = Scorer(self.model).score(tag_values(frame, self.tags)), self.model.names
        columns = names[scored.label], names[scored.closest], scored.novelty, scored.confidence
        return pd.DataFrame(dict(zip(Verdict._fields, columns, strict=True)), as_frame(frame).index)

    def probabilities(self, frame: pd.DataFrame) -> pd.DataFrame:
        """What the classifier makes of each row, whatever the gate says: a column per class."""
        scored = Scorer(self.model, detailed=True).score(tag_values(frame, self.tags))
        return pd.DataFrame(scored.chances, as_frame(frame).index, self.classes)

    def cluster(self, frame: pd.DataFrame) -> NDArray[np.bool_]:
        """The cluster test: which of these rows form a pattern, rather than being outliers."""
        scored = Scorer(self.model, detailed=True).score(tag_values(frame, self.tags))
        spacing = self.model.gate.spacing
        return ~scored.outlier if spacing is None else in_cluster(scored.place, spacing)

    def step(self, values: Any) -> Verdict:
        """Judge the next live sample: values in the order of `tags`, or a mapping."""
        model = self.model
        self._live = self._live or Scorer(model)
        scored = self._live.score(sample_values(values, model.tags))
        label, closest = model.names[scored.label[0]], model.names[scored.closest[0]]
        return Verdict(label, closest, scored.novelty.item(), scored.confidence.item())

    def events(self, frame: pd.DataFrame) -> list[Event]:
        """The episodes of known classes and of unknown patterns, one that is still open included."""
        values, index, watch = tag_values(frame, self.tags), as_frame(frame).index, self.watch()
        for start in range(0, len(values), 4096):
            watch.push(values[start : start + 4096])
        watch.finish()
        events = []
        for seen in watch.take_closed():
            tags = [evidence.tag for evidence in explain(self.model, values, seen.first, seen.last)]
            start, end, raised = index[seen.first], index[seen.last], index[seen.raised]
            events.append(Event(start, end, seen.label, tags, seen.closest, raised))
        return events

    def watch(self) -> Watch:
        """A fresh stream to push rows into."""
        return Watch(self)

    def explain(self, frame: pd.DataFrame, first: int, last: int) -> list[TagEvidence]:
        """The tags behind the rows at positions `first` to `last`, the most telling first."""
        return explain(self.model, self._around(frame, first, last), first, last)

    def lesson(self, frame: pd.DataFrame, first: int, last: int, name: str) -> pd.Series:
        """The labels to teach when an expert names the rows at positions `first` to `last`.

        The pattern gets `name`, its abnormal tail "recovering", and outliers and context None.
        """
        names = lesson(self.model, self._around(frame, first, last), first, last, name)
        return pd.Series(names, frame.index, object)

    def normal_band(self) -> tuple[Floats, Floats]:
        """The low and the high end (tags,) of normal operation, in the tags' units."""
        return self.model.baseline.band[0].copy(), self.model.baseline.band[1].copy()

    def boundary(self) -> Boundary:
        """A view of the gate in two dimensions."""
        return self.model.view.boundary

    def budget(self, false_events_per_week: float | None = None, period_s: float | None = None) -> Budget:
        """The window that keeps a budget on held-out history. Rows without times count as a second each."""
        rate = self.false_events_per_week if false_events_per_week is None else false_events_per_week
        rate = positive_number("The alert budget", rate, MOST_FALSE_EVENTS)
        return plan(self.model.held_out_flags, rate, period_s or self.model.period_s or 1.0)

    def save(self, path: str | os.PathLike[str]) -> None:
        arrays: Arrays = {}
        settings = [self.method, self._k, self._li, self.neighbours, self.seed, self.false_events_per_week]
        manifest = {"settings": settings, "report": self.report, "model": pack(self.model, arrays)}
        write_model(path, KIND, manifest, arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        manifest, arrays, _ = read_model(path, KIND)
        try:
            monitor = cls(*manifest["settings"])
            monitor._model, monitor.report = unpack(manifest["model"], arrays, PARTS), manifest["report"]
            Scorer(monitor.model).score(monitor.model.baseline.band)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged: its parts do not make a monitor.") from error
        return monitor

    def _around(self, frame: pd.DataFrame, first: int, last: int) -> Floats:
        if not 0 <= first <= last < len(frame):
            raise InputError(f"The rows {first} to {last} do not lie within the {len(frame):,} rows given.")
        return tag_values(frame, self.tags)
