"""The geometry of the reports' figures. data/reports/parts.html turns it into SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC

import numpy as np

from plantwatch.components.shared.formats import local_time, number
from plantwatch.components.shared.trends import StateSpan, Trend
from plantwatch.core.samples import Floats

WIDTH, LEFT, RIGHT = 720, 66, 712
TREND_HEIGHT = 72
TICK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14_400, 21_600, 43_200, 86_400)
MOST_TICKS = 8


@dataclass(frozen=True)
class Axis:
    """Time from left to right."""

    start: float
    end: float
    zone: str | None
    left: float = LEFT

    def x(self, times: float | Floats) -> Floats:
        share = (np.clip(times, self.start, self.end) - self.start) / (self.end - self.start or 1)
        return np.round(self.left + share * (RIGHT - self.left), 1)

    def box(self, start: float, end: float) -> tuple[float, float]:
        """Its left and its width, which is never too small to see."""
        return float(self.x(start)), round(max(float(self.x(end) - self.x(start)), 1.5), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """At round times of the local clock."""
        least_s = (self.end - self.start) / MOST_TICKS
        step_s = next((step for step in TICK_STEPS_S if step >= least_s), np.ceil(least_s / 86_400) * 86_400)
        offset_s = local_time(self.start, self.zone).replace(tzinfo=UTC).timestamp() - self.start
        first = np.ceil((self.start + offset_s) / step_s) * step_s - offset_s
        shape = "%H:%M:%S" if step_s < 60 else "%H:%M" if step_s < 14_400 else "%m-%d %H:%M"
        shape = "%Y-%m-%d" if step_s >= 86_400 else shape
        times = np.arange(first, self.end, step_s).round().tolist()
        return [
            (x, f"{local_time(t, self.zone):{shape}}")
            for t in times
            if 30 < (x := float(self.x(t))) < WIDTH - 30
        ]


@dataclass(frozen=True)
class Plot:
    title: str
    line: str
    others: list[str]
    """SVG paths, like `line`."""
    band: tuple[float, float] | None
    """The normal range's top and height."""
    labels: list[tuple[float, str]]


@dataclass(frozen=True)
class Trends:
    axis: Axis
    plots: list[Plot]
    shaded: StateSpan
    compared: str
    """What the dotted lines are."""


def draw_trends(times: Floats, rows: Sequence[Trend], zone: str | None, shaded: StateSpan) -> Trends:
    axis = Axis(float(times[0]), float(times[-1]), zone)
    compared = next((name for row in rows for name, _, _ in row.others), "")
    return Trends(axis, [_plot(axis, times, row) for row in rows], shaded, compared)


def _plot(axis: Axis, times: Floats, row: Trend) -> Plot:
    shown = np.concatenate([row.values, row.normal or (), *(values for _, _, values in row.others)])
    shown = shown[np.isfinite(shown)]
    low, high = (float(shown.min()), float(shown.max())) if len(shown) else (0.0, 0.0)

    def y(values: float | Floats) -> Floats:
        share = (np.asarray(values) - low) / (high - low) if high > low else np.asarray(values) * 0 + 0.5
        return np.round(TREND_HEIGHT - 5 - share * (TREND_HEIGHT - 10), 1)

    def path(times: Floats, values: Floats) -> str:
        """The pen lifts at a missing value and at a gap in time."""
        kept, steps = np.isfinite(values), np.diff(times)
        longest = max(5 * float(np.quantile(steps, 0.75)), (axis.end - axis.start) / 400) if len(steps) else 0
        joined = np.append(False, kept[:-1] & (steps <= longest))[: len(times)]
        points = zip(joined[kept], axis.x(times[kept]), y(values[kept]), strict=True)
        return "".join(f"L{x:g} {y:g}" if on else f"M{x:g} {y:g}h0" for on, x, y in points)

    band = row.normal and (
        float(y(row.normal[1])),
        round(max(float(y(row.normal[0]) - y(row.normal[1])), 1), 1),
    )
    return Plot(
        f"{row.name} ({row.unit})" if row.unit else row.name,
        path(times, row.values),
        [path(other_times, values) for _, other_times, values in row.others],
        band,
        [(float(y(value)), number(value)) for value in {low, high}] if len(shown) else [],
    )
