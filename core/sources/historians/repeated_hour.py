"""The hour that a zone's clocks show twice, and which of a table's rows belong to which of its two passes."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from math import floor
from typing import Any, Self

import sqlalchemy as sa

from plantwatch.core.sources.historians.columns import StoredTime, moment

STORED_ORDER: sa.ColumnElement[Any] = sa.literal_column(
    "((ctid::text::point)[0] * 65536 + (ctid::text::point)[1])", sa.Double
)
"""Where PostgreSQL keeps a row. A logger's rows lie as they were written."""

Condition = sa.ColumnElement[bool]


@dataclass(frozen=True)
class RepeatedHour:
    """A few zones repeat another length of time."""

    turn: int
    """When the clocks go back."""
    length: timedelta
    first: datetime
    """What they show then."""

    @classmethod
    def showing(cls, clock: datetime, zone: tzinfo) -> Self | None:
        early, late = (floor(clock.replace(tzinfo=zone, fold=fold).timestamp()) for fold in (0, 1))
        if late <= early:
            return None
        turn = early + bisect_left(range(early, late), 1, key=lambda at: moment(at).astimezone(zone).fold)
        return cls(turn, timedelta(seconds=late - early), moment(turn).astimezone(zone).replace(tzinfo=None))

    @property
    def complaint(self) -> str:
        return (
            f"The clock showed {self.first:%H:%M} to {self.first + self.length:%H:%M} twice on "
            f"{self.first:%Y-%m-%d}, and nothing tells which readings came first, so they count as missing. "
            "An id column that counts the rows would tell, and so would times in UTC."
        )

    def holds(self, time: sa.ColumnElement[Any], margin: timedelta = timedelta()) -> Condition:
        return sa.and_(time >= self.first - margin, time < self.first + self.length + margin)

    def reading(self, *, is_second: bool) -> StoredTime:
        """How the clock times of one pass are read."""
        offset = self.first - moment(self.turn).replace(tzinfo=None)
        return StoredTime(zone=timezone(offset if is_second else offset + self.length))


@dataclass(frozen=True)
class Passes:
    """Conditions that part an hour's rows. None: there are no such rows."""

    first: Condition | None = None
    second: Condition | None = None
    undecided: Condition | None = None


@dataclass(frozen=True)
class Log:
    """The rows of a table that are read. In the order of writing, their clock falls back once."""

    time: sa.ColumnClause[Any]
    tag: sa.ColumnClause[Any] | None
    own: Condition
    orders: Sequence[sa.ColumnElement[Any]]
    """What may give that order, the likeliest first."""
    ask: Callable[[sa.Select[Any]], Sequence[Any]]

    def passes(self, hour: RepeatedHour) -> Passes:
        """All tags together also decide for one that seldom changes. Those that come in batches go singly."""
        for order in self.orders:
            if cuts := self._cuts(hour, order, None):
                return Passes(order < cuts[None], order >= cuts[None])
            if self.tag is not None and (cuts := self._cuts(hour, order, self.tag)):
                cut = sa.case(*((self.tag == key, own) for key, own in cuts.items()))
                return Passes(order < cut, order >= cut, self.tag.not_in(cuts))
        return Passes(undecided=sa.true())

    def _cuts(
        self, hour: RepeatedHour, order: sa.ColumnElement[Any], by: sa.ColumnClause[Any] | None
    ) -> dict[Any, Any]:
        """For each series whose clock falls back just once, and within the hour: where in the order."""
        falls: dict[Any, list[Any]] = {}
        for step in self.ask(self._steps_back(hour, order, by)):
            is_hourly = step.time == step.before and step.time - step.earlier == hour.length
            if is_hourly or step.before - step.time >= hour.length / 2:
                falls.setdefault(step.series, []).append(step)
        return {
            series: fall.place
            for series, (fall, *others) in falls.items()
            if not others
            and fall.place != fall.place_before
            and hour.first <= fall.time <= fall.before < hour.first + hour.length
        }

    def _steps_back(
        self, hour: RepeatedHour, order: sa.ColumnElement[Any], by: sa.ColumnClause[Any] | None
    ) -> sa.Select[Any]:
        """The hours on either side are looked at too: they show an order that is not that of time."""

        def lag(column: sa.ColumnElement[Any], rows: int) -> sa.ColumnElement[Any]:
            return sa.func.lag(column, sa.literal_column(str(rows)), type_=column.type).over(
                partition_by=by, order_by=order
            )

        named = {
            "series": sa.null() if by is None else by,
            "place": order,
            "place_before": lag(order, 1),
            "time": self.time,
            "before": lag(self.time, 1),
            "earlier": lag(self.time, 2),
        }
        columns = (column.label(name) for name, column in named.items())
        steps = sa.select(*columns).where(self.own, hour.holds(self.time, hour.length)).subquery().c
        # Databases subtract times each in their own way. Any long fall crosses one of these marks.
        marks = (hour.first + half * hour.length / 2 for half in range(-1, 4))
        wanted = [sa.and_(steps.time < mark, steps.before >= mark) for mark in marks]
        if by is self.tag:
            wanted.append(
                sa.and_(steps.time == steps.before, steps.earlier < hour.first, hour.holds(steps.time))
            )
        return sa.select(*steps).where(sa.or_(*wanted))


def repeated_hours(clocks: Iterable[datetime], zone: tzinfo) -> set[RepeatedHour]:
    return set(filter(None, (RepeatedHour.showing(clock, zone) for clock in clocks)))
