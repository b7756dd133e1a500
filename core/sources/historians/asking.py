"""Questions that are put to a historian once: what it offers, whether the tags work, and their past."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from math import inf

import numpy as np

from plantwatch.core.durations import to_the_minute
from plantwatch.core.errors import InputError
from plantwatch.core.progress import Progress
from plantwatch.core.samples import Block
from plantwatch.core.sources.feed import Probe, explain
from plantwatch.core.sources.historians.base import Historian, Readings, TooManyReadings, opened
from plantwatch.core.sources.historians.sampler import Sampler
from plantwatch.core.sources.settings import Connection

PERIODS_S = (0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5, 1, 2, 3, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800)
AHEAD_S = 600.0
"""A reading that is further in the future tells of a wrong time zone."""
MOST_TIMEOUTS = 3


def probe(connection: Connection, text: str) -> Probe:
    with opened(connection) as historian:
        return replace(historian.search(text.strip()), guessed=historian.guessed)


def check(connection: Connection) -> Probe:
    addresses, now = connection.addresses, time.time()
    with opened(connection) as historian:
        values, stamps = historian.newest(addresses, now).T
        ahead_s = historian.last(addresses, now + AHEAD_S, now + 86_400).newest(len(addresses))[:, 1] - now
        if (ahead_s > AHEAD_S).mean() > 0.5:  # and not only a forecast among them
            raise InputError(
                f"The newest reading lies {to_the_minute(ahead_s.max())} in the future. "
                "Check the time zone of the stored times, and the clocks."
            )
        by_tag = _recent(historian, stamps.max()) if stamps.max() > -inf else Readings.join([])
    same_tag, steps = np.diff(by_tag.tags) == 0, np.diff(by_tag.times)
    clashes = same_tag & (steps == 0) & (np.abs(np.diff(by_tag.values)) > 0)
    if clashes.sum() > max(len(by_tag) / 3, 1):
        raise InputError(
            "A tag has several values for one time, as when the rows are of several machines. "
            "Choose the column that tells them apart as the tag column."
        )
    moved = same_tag & (steps > 0)
    paces = [np.median(steps[moved & (by_tag.tags[1:] == tag)]) for tag in np.unique(by_tag.tags[1:][moved])]
    return Probe(
        "Connected.",
        silent=[address for address, value in zip(addresses, values, strict=True) if np.isnan(value)],
        guessed=historian.guessed,
        period_s=_usual_period(float(np.quantile(paces, 0.25, method="lower"))) if paces else None,
    )


def past_rows(
    connection: Connection,
    period_s: float,
    start: float,
    end: float,
    progress: Progress,
    warn: Callable[[str], object] | None,
) -> Iterator[Block]:
    """The rows from `start` to `end`, a block at a time. A page that times out is asked for in parts."""
    sampler, timeouts = Sampler(connection, period_s), 0
    first_row, last_row = int(sampler.row_of(start)), sampler.row_until(end)
    while sampler.row < last_row:
        try:
            with opened(connection) as historian:
                if not sampler.row:
                    sampler.seek(historian, first_row)
                for block in sampler.rows(historian, last_row):
                    progress(max(sampler.row - first_row, 0) / max(last_row - first_row, 1), "Fetching")
                    timeouts = 0
                    if warn and historian.remark:
                        warn(historian.remark)
                    yield block
        except Exception as error:
            timeouts += 1
            if not isinstance(error, TimeoutError) or timeouts == MOST_TIMEOUTS:
                raise InputError(explain(error, connection)) from None


def _recent(historian: Historian, end: float) -> Readings:
    """Enough to show how often the tags are logged, by tag and time."""
    addresses, readings = historian.connection.addresses, Readings.join([])
    with suppress(TooManyReadings):
        for span_s in (10, 300, 7200, 86_400, 30 * 86_400):
            readings = historian.between(addresses, end - span_s, end)
            if len(readings) >= 20 * len(addresses):
                break
    return readings[np.lexsort((readings.times, readings.tags))]


def _usual_period(step_s: float) -> float:
    periods = np.array([*PERIODS_S, *(3600 * hours for hours in (1, 2, 4, 6, 8, 12, 24))], float)
    return float(periods[np.abs(np.log(periods / step_s)).argmin()])
