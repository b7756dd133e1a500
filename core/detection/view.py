"""A view of the gate in two dimensions."""

from dataclasses import dataclass

import numpy as np

from plantwatch.core.detection.gate import Gate
from plantwatch.core.detection.lof import Lof
from plantwatch.core.detection.model import Model
from plantwatch.core.samples import Floats

GRID = 60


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


def project(model: Model, places: Floats) -> Floats:
    """(rows, 2) where places in the gate's space lie in the view."""
    return places @ model.gate.reference.plane


def boundary(model: Model) -> Boundary:
    """LOF among the known samples as the view shows them.

    A sample that lies inside may still be unknown in a direction that the view hides, so a page marks
    each one by its real verdict.
    """
    reference = model.gate.reference
    points = project(model, reference.lof.points.T)
    margin = 0.3 * np.ptp(points, axis=0) + 0.5
    x, y = np.linspace(points.min(axis=0) - margin, points.max(axis=0) + margin, GRID).T
    lof = Lof.fit(points, reference.lof.neighbours, floor=float(np.hypot(x[1] - x[0], y[1] - y[0])))
    factors = lof.factor(np.stack(np.meshgrid(x, y), axis=2).reshape(-1, 2)).reshape(GRID, GRID)
    edge = max(float(np.quantile(lof.factor(points), 0.99)), 1.5)
    return Boundary(x, y, factors / edge, points, model.names[reference.codes].tolist(), _titles(model))


def _titles(model: Model) -> tuple[str, str]:
    """Each axis with the tags that weigh most in it."""
    weights = model.gate.reference.plane
    if isinstance(model.gate, Gate):
        weights = model.gate.space.axes @ weights
    by_tag = (weights**2).reshape(-1, len(model.tags), 2).sum(axis=0)
    first, second = (
        f"Direction {axis + 1} (mostly {', '.join(model.tags[tag] for tag in np.argsort(-shares)[:2] if shares[tag] >= shares.max() / 10)})"
        for axis, shares in enumerate(by_tag.T)
    )
    return first, second
