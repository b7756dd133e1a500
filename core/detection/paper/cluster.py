"""The cluster test of paper 1: do unknown samples form a pattern, or are they scattered outliers?"""

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.samples import Floats

LEAST_MEMBERS = 3
MOST_POINTS = 1000


def in_cluster(points: Floats, spacing: float) -> NDArray[np.bool_]:
    """Which of the points (rows, dimensions) belong to the largest chain with no link above `spacing`.

    LOF cannot decide this, since it has no scale: scatter is as dense as its own neighbours. So the
    yardstick comes from the known classes. A chain also holds the trail of a drifting fault together.
    None belongs if the chain has no more than half of the points.
    """
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial.distance import cdist

    if len(points) < LEAST_MEMBERS:
        return np.zeros(len(points), bool)
    sample = points[:: -(-len(points) // MOST_POINTS)]
    _, chains = connected_components(cdist(sample, sample) <= spacing, directed=False)
    members = cdist(points, sample[chains == np.bincount(chains).argmax()]).min(axis=1) <= spacing
    return members & (members.sum() >= max(len(points) // 2 + 1, LEAST_MEMBERS))
