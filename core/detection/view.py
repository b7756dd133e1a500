"""A map of the gate in two dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plantwatch.core.detection.gate import Gate, PaperGate
from plantwatch.core.detection.lof import Lof
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats

GRID = 60
LEAST_EDGE = 1.5
CLEARANCE = (1.3, 3.0)  # the least and the greatest novelty on the map to which a sample is moved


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


class View:
    """The plane in which the known samples vary most, with LOF among them as it shows them.

    A plane hides most directions, so an unknown sample could land among the known ones and mislead.
    Such a sample is moved outwards from its closest class until it lies beyond the boundary.
    """

    def __init__(self, gate: Gate | PaperGate, tags: Sequence[str], classes: Sequence[str]) -> None:
        self._gate, self._tags, self._classes = gate, tags, classes
        points = gate.reference.places
        self._is_whole = isinstance(gate, PaperGate) and len(tags) <= 2
        self._plane = np.eye(len(tags), 2)
        if not self._is_whole:
            self._plane = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2][:2].T
        self._points = points @ self._plane

    @cached_property
    def boundary(self) -> Boundary:
        reference, points = self._gate.reference, self._points
        margin = 0.3 * np.ptp(points, axis=0) + 0.5
        x, y = np.linspace(points.min(axis=0) - margin, points.max(axis=0) + margin, GRID).T
        grid = np.stack(np.meshgrid(x, y), axis=2).reshape(-1, 2)
        if self._is_whole:
            novelty = reference.lof.factor(grid @ self._plane.T) / reference.limits[0]
        else:
            lof = Lof.fit(
                points, reference.lof.neighbours, floor=float(np.hypot(*(grid[GRID + 1] - grid[0])))
            )
            novelty = lof.factor(grid) / max(float(np.quantile(lof.factor(points), 0.99)), LEAST_EDGE)
        labels = [self._classes[code] for code in reference.codes]
        return Boundary(x, y, novelty.reshape(GRID, GRID), points, labels, (self._title(0), self._title(1)))

    def show(self, places: Floats, closest: Ints, novelty: Floats) -> Floats:
        """(rows, 2) where places in the gate's space lie on the map."""
        shown = places @ self._plane
        unknown = np.flatnonzero(novelty > 1)
        if self._is_whole or not unknown.size:
            return shown
        x, y = self.boundary.x, self.boundary.y
        corner, cell = np.array([x[0], y[0]]), np.array([x[1] - x[0], y[1] - y[0]])
        outwards = (shown[unknown] - self._centres[closest[unknown]]) / cell + 1e-9
        outwards /= np.linalg.norm(outwards, axis=1, keepdims=True)
        rays = ((shown[unknown] - corner) / cell)[:, None] + np.arange(2 * GRID)[:, None] * outwards[:, None]
        columns, rows = np.rint(rays).clip(0, GRID - 1).astype(int).transpose(2, 0, 1)
        is_clear = self.boundary.novelty[rows, columns] >= novelty[unknown, None].clip(*CLEARANCE)
        is_clear |= ((rays < 0) | (rays > GRID - 1)).any(axis=2)
        shown[unknown] = corner + cell * rays[np.arange(len(unknown)), is_clear.argmax(axis=1)]
        return shown

    @cached_property
    def _centres(self) -> Floats:
        codes = self._gate.reference.codes
        return np.array([self._points[codes == code].mean(axis=0) for code in range(len(self._classes))])

    def _title(self, axis: int) -> str:
        """With the tags that weigh most in it."""
        weights = self._plane[:, axis]
        if isinstance(self._gate, Gate):
            weights = self._gate.space.axes @ weights
        shares = (weights**2).reshape(-1, len(self._tags)).sum(axis=0)
        main = [self._tags[tag] for tag in np.argsort(-shares)[:2] if shares[tag] > shares.max() / 10]
        return f"Direction {axis + 1}" + (f" (mostly {', '.join(main)})" if main else "")
