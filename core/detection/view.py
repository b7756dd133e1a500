"""A view of the gate in two dimensions."""

from dataclasses import dataclass

import numpy as np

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


def boundary(model: Model) -> Boundary:
    points = np.pad(model.lof.points.T, ((0, 0), (0, 1)))[:, :2]
    margin = 0.3 * np.ptp(points, axis=0) + 1
    x, y = np.linspace(points.min(axis=0) - margin, points.max(axis=0) + margin, GRID).T
    grid = np.stack(np.meshgrid(x, y), axis=2).reshape(-1, 2)
    novelty = Lof.fit(points, model.lof.neighbours, 0.05).factor(grid).reshape(GRID, GRID) / 2
    return Boundary(
        x, y, novelty, points, model.names[model.point_codes].tolist(), ("Direction 1", "Direction 2")
    )
