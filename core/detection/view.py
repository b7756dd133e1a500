"""A map of the gate in two dimensions, on which every sample is drawn where it really lies."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from plantwatch.core.detection.scoring.lof import Lof
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats

GRID = 60
NEIGHBOURS, LEAST_EDGE = 10, 1.5
NOVELTY_TITLE = "Novelty"


@dataclass(frozen=True)
class Boundary:
    x: Floats
    y: Floats
    novelty: Floats
    """(y, x), with the boundary at 1."""
    points: Floats
    """(points, 2) known samples."""
    point_labels: list[str]
    axis_titles: tuple[str, str]


@dataclass
class View:
    """Across: the direction in which the known samples differ most. Up: a sample's novelty.

    Any plane of the gate's own space would hide the other directions, and an unknown sample could land
    among the known ones. On this map it lies above the middle, wherever it is across.
    """

    plane: Floats
    """(dimensions, 1), or (dimensions, 2) for a gate that has no more, and is shown whole."""
    points: Floats
    labels: list[str]
    titles: list[str]
    whole: Lof | None = None
    whole_limit: float = 1.0

    @classmethod
    def fit(
        cls, places: Floats, novelty: Floats, labels: list[str], tag_weights: Floats, tags: list[str]
    ) -> Self:
        """`tag_weights` (any multiple of tags, dimensions) says what each dimension is made of."""
        plane = np.linalg.svd(places - places.mean(axis=0), full_matrices=False)[2][:1].T
        shares = ((tag_weights @ plane) ** 2).reshape(-1, len(tags)).sum(axis=0)
        main = [tags[tag] for tag in np.argsort(-shares)[:2] if shares[tag] > shares.max() / 10]
        title = "Where known states differ" + (f" (mostly {', '.join(main)})" if main else "")
        return cls(plane, np.column_stack((places @ plane, _height(novelty))), labels, [title, NOVELTY_TITLE])

    @classmethod
    def of_whole(cls, lof: Lof, limit: float, labels: list[str], tags: list[str]) -> Self:
        plane = np.eye(len(tags), 2)
        return cls(plane, lof.points.T @ plane, labels, [*tags, ""][:2], lof, limit)

    @cached_property
    def boundary(self) -> Boundary:
        margin = 0.3 * np.ptp(self.points, axis=0) + 0.5
        x, y = np.linspace(self.points.min(axis=0) - margin, self.points.max(axis=0) + margin, GRID).T
        y = y if self.whole else np.linspace(0, 1, GRID)
        grid = np.stack(np.meshgrid(x, y), axis=2).reshape(-1, 2)
        if self.whole:
            novelty = self.whole.factor(grid @ self.plane.T) / self.whole_limit
        else:
            cells = np.array([x[1] - x[0], y[1] - y[0]])
            lof = Lof.fit(self.points / cells, NEIGHBOURS, floor=2)
            edge = max(float(np.quantile(lof.factor(self.points / cells), 0.99)), LEAST_EDGE)
            novelty = np.maximum(lof.factor(grid / cells) / edge, grid[:, 1] / (1 - grid[:, 1] + 1e-3))
        return Boundary(
            x, y, novelty.reshape(GRID, GRID), self.points, self.labels, (self.titles[0], self.titles[1])
        )

    def show(self, places: Floats, novelty: Floats) -> Floats:
        """(rows, 2) where samples lie on the map."""
        shown = places @ self.plane
        return shown if self.whole else np.column_stack((shown, _height(novelty)))


def _height(novelty: Floats) -> Floats:
    return novelty / (1 + novelty)


def labels_of(codes: Ints, classes: list[str]) -> list[str]:
    return [classes[code] for code in codes]
