"""The Diamond set: two classes of five points in a plane, and three windows of points that arrive later."""

import pandas as pd

LEFT = [(-5.0, 0.0), (-3.34, 1.67), (-3.34, 0.0), (-3.34, -1.67), (-1.67, 0.0)]
CLASSES = {"class 1": LEFT, "class 2": [(-x1, x2) for x1, x2 in LEFT]}
OUTLIER, NEW = "outlier", "new class"

# Paper 1 describes its three windows but does not print them, so these points are our own.
WINDOWS = [
    {"class 1": [(-4.2, 0.5), (-2.8, 0.8), (-3.9, -0.7), (-2.5, -0.4)], OUTLIER: [(0.0, 6.0)]},
    {"class 2": [(2.7, 0.6), (4.1, -0.5)], OUTLIER: [(-8.0, 6.0), (0.0, -7.0), (9.0, 5.0)]},
    {NEW: [(-0.6, 6.2), (0.5, 6.8), (0.7, 5.7), (-0.3, 7.3)], OUTLIER: [(8.0, -6.0)]},
]


def diamond() -> pd.DataFrame:
    """The ten training points: "x1", "x2" and "label"."""
    return _table(CLASSES)


def diamond_windows() -> list[pd.DataFrame]:
    """The five points of each of the three experiments, in their order of arrival."""
    return [_table(window) for window in WINDOWS]


def _table(points: dict[str, list[tuple[float, float]]]) -> pd.DataFrame:
    rows = [(*point, label) for label, members in points.items() for point in members]
    return pd.DataFrame(rows, columns=["x1", "x2", "label"])
