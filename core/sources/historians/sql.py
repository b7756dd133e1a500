"""A table or view in a SQL database. The user names columns, and the queries are built here.

| Tag column | Value column | A row holds              | Address      |
| none       | none         | all tags                 | `flow`       |
| given      | given        | one reading              | `FT101`      |
| given      | none         | all tags of one machine  | `pump1#flow` |
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from math import isnan
from time import time as now
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import sqlalchemy as sa
from sqlalchemy.exc import NoSuchTableError

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats
from plantwatch.core.sources.feed import MAX_SIGNALS, TIMEOUT_S, Probe, Signal, found
from plantwatch.core.sources.historians.base import CLOCK_AHEAD_S, LOOK_BACK_ANSWER_S, Readings
from plantwatch.core.sources.historians.columns import StoredTime, are_good, numbers
from plantwatch.core.sources.historians.database import Database, last_of_each
from plantwatch.core.sources.historians.repeated_hour import (
    STORED_ORDER,
    Condition,
    Log,
    RepeatedHour,
    repeated_hours,
)
from plantwatch.core.tables import words
from plantwatch.core.tables.table import quoted

RECENT_ROWS = 5000
COLUMN_SETTINGS = ("time_column", "tag_column", "value_column", "quality_column")
_NUMBERS = (sa.Integer, sa.Numeric, sa.Float)
_SYSTEM_SCHEMAS = ("information_schema", "_timescaledb", "timescaledb_", "performance_schema", "db_")

Wanted = dict[str, dict[str, int]]
"""The positions of addresses, by their column and then by their entry in the tag column."""
Ask = Callable[[sa.Select[Any]], pd.DataFrame]


@dataclass(frozen=True)
class Columns:
    table: sa.TableClause
    time: str
    tag: str
    value: str
    quality: str
    stored_time: StoredTime

    @property
    def measured(self) -> list[str]:
        others = (self.time, self.tag, self.quality)
        return [self.value] if self.value else [name for name in self.table.c.keys() if name not in others]  # noqa: SIM118

    def address(self, key: str, column: str) -> str:
        return key if self.value else f"{key}#{column}" if self.tag else column

    def parts(self, address: str) -> tuple[str, str]:
        if self.value or not self.tag:
            return (address, self.value) if self.value else ("", address)
        key, _, column = address.rpartition("#")
        return key, column

    def select(self, measured: Sequence[str]) -> sa.Select[Any]:
        names = (self.time, self.tag, self.quality, *measured)
        return sa.select(*(self.table.c[name] if name else sa.null() for name in names))


class SqlTable(Database):
    def search(self, text: str) -> Probe:
        tables = self._tables()
        if not tables:
            raise InputError("This user can see no table in the database.")
        choices = {"table": tables}
        if not self._name:
            return Probe("Connected. Choose a table.", choices=choices, connected=False)
        try:
            choices |= {setting: list(self._types) for setting in COLUMN_SETTINGS}
            signals, remark = self._signals(text)
        except InputError as error:  # the form needs the choices to put it right
            return Probe(str(error), choices=choices, connected=False)
        probe = found(signals, text)
        return replace(probe, message=f"{probe.message} {remark}".strip(), choices=choices)

    def between(self, addresses: Sequence[str], start: float, end: float) -> Readings:
        if not (wanted := self._wanted(addresses)):
            return Readings.join([])
        return self._read(wanted, start, end, lambda query: self.whole(query, len(wanted)))

    def last(self, addresses: Sequence[str], start: float, end: float) -> Readings:
        columns, wanted = self._columns, self._wanted(addresses)
        table = columns.table

        def ask(query: sa.Select[Any]) -> pd.DataFrame:
            if columns.tag:
                query = last_of_each(table.c[columns.tag], table.c[columns.time], query)
            else:
                query = query.order_by(table.c[columns.time].desc()).limit(1)
            return self.frame(query, LOOK_BACK_ANSWER_S if end - start > 86_400 else None)

        groups = [{name: keys} for name, keys in wanted.items()] if self._is_sparse else [wanted]
        return Readings.join([self._read(some, start, end, ask) for some in groups if some])

    @cached_property
    def _name(self) -> str:
        if not self.connection.table and len(tables := self._tables()) == 1:
            self.guessed["table"] = tables[0]
        return self.connection.table or self.guessed.get("table", "")

    @property
    def _is_sparse(self) -> bool:
        """Whether NULL says that a tag was not logged in that row, and not that it had no value."""
        return bool(self.connection.hold_s) and not self._columns.value

    def _tables(self) -> list[str]:
        with self.reading() as db:
            inspector, names = sa.inspect(db), []
            for schema in inspector.get_schema_names():
                if not (schema.lower().startswith(_SYSTEM_SCHEMAS) or schema in ("sys", "mysql")):
                    own = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
                    with suppress(NotImplementedError):
                        own += inspector.get_materialized_view_names(schema)
                    is_default = schema == inspector.default_schema_name
                    names += [name if is_default and "." not in name else f"{schema}.{name}" for name in own]
        return sorted(names, key=lambda name: ("." in name, name.casefold()))

    @property
    def _place(self) -> tuple[str, str | None]:
        schema, dot, name = self._name.partition(".")
        return (name, schema) if dot else (schema, None)

    @cached_property
    def _types(self) -> dict[str, Any]:
        if not self._name:
            raise InputError("Choose a table.")
        try:
            with self.reading() as db:
                return {column["name"]: column["type"] for column in sa.inspect(db).get_columns(*self._place)}
        except NoSuchTableError:
            raise InputError(f"The database has no table {quoted(self._name)}.") from None

    @cached_property
    def _columns(self) -> Columns:
        chosen = {setting: getattr(self.connection, setting) for setting in COLUMN_SETTINGS}
        if not chosen["time_column"]:
            guessed = _guess(self._types)
            self.guessed |= (
                chosen := {setting: chosen[setting] or guessed[setting] for setting in COLUMN_SETTINGS}
            )
        time, tag, value, quality = chosen.values()
        named = [name for name in chosen.values() if name]
        if unknown := [name for name in named if name not in self._types]:
            raise InputError(f"The table {quoted(self._name)} has no column {quoted(unknown[0])}.")
        if not time or (value and not tag):
            raise InputError(f"Choose the column that holds the {'tags' if time else 'times'}.")
        if len(set(named)) < len(named):
            raise InputError("Time, tag, value and quality each need a column of their own.")
        # Only these two are compared with parameters. The others come as the driver gives them.
        typed = (sa.column(name, kind if name in (time, tag) else None) for name, kind in self._types.items())
        table = sa.table(self._place[0], *typed, schema=self._place[1])
        return Columns(table, time, tag, value, quality, self._stored_time(table.c[time]))

    def _stored_time(self, column: sa.ColumnClause[Any]) -> StoredTime:
        kind, zone, name = column.type, self.connection.time_zone, quoted(column.name)
        if isinstance(kind, _NUMBERS):
            latest = numbers(self.frame(sa.select(sa.func.max(column)))[0])[0]
            if not latest >= 1e8:
                raise InputError(f"The column {name} holds no times since 1970, in s, ms, µs or ns.")
            is_whole = isinstance(kind, sa.Integer)
            column.type = sa.BigInteger() if is_whole else sa.Double()
            return StoredTime.counting(latest, is_whole=is_whole)
        if getattr(kind, "timezone", False) or type(kind).__name__ == "DATETIMEOFFSET":
            return StoredTime()
        if not isinstance(kind, sa.DateTime):
            raise InputError(
                f"The column {name} holds neither timestamps nor numbers. A view can convert it."
            )
        if not zone:
            raise InputError(f"The times in {name} name no time zone. Choose the one that they are in.")
        return StoredTime(zone=ZoneInfo(zone))

    def _signals(self, text: str) -> tuple[list[Signal], str]:
        columns, remark = self._columns, ""
        time, measured = columns.table.c[columns.time], columns.measured
        latest = columns.select(measured).where(time.is_not(None)).order_by(time.desc())
        recent = self.frame(latest.limit(RECENT_ROWS if columns.tag else 20))
        keys = {""}
        if columns.tag:
            keys = set(map(_as_text, recent[1].dropna()))
            try:
                keys |= self._keys(text if columns.value else "")
            except TimeoutError:
                remark = "The table is slow to search, so only tags of its latest rows are listed."
        wanted: Wanted = {name: {} for name in measured}
        pairs = [(key, name) for key in sorted(keys, key=str.casefold) for name in measured]
        for position, (key, name) in enumerate(pairs):
            wanted[name][key] = position
        readings = self._readings(recent, columns.stored_time.seconds(recent[0]), wanted)
        values = readings[~np.isnan(readings.values)].newest(len(pairs))[:, 0]
        if columns.quality and len(recent) and not are_good(recent[2], self.connection.good_quality).any():
            example = quoted(str(recent[2].iloc[0]))
            remark = f"All of the latest readings count as bad. If {example} means good, set Good quality."
        counts = {name: isinstance(self._types[name], (*_NUMBERS, sa.Boolean)) for name in measured}
        signals = [
            Signal(
                address := columns.address(key, name),
                address if columns.value else address.replace("#", "."),
                value=None if isnan(value) else float(value),
                readable=counts[name] or bool(columns.value) or not isnan(value),
            )
            for (key, name), value in zip(pairs, values, strict=True)
        ]
        return signals, remark

    def _keys(self, text: str) -> set[str]:
        tag = self._columns.table.c[self._columns.tag]
        query = sa.select(tag).where(tag.is_not(None)).distinct().limit(MAX_SIGNALS + 1)
        if text:
            query = query.where(sa.cast(tag, sa.String(4000)).icontains(text, autoescape=True))
        return set(map(_as_text, self.frame(query, TIMEOUT_S)[0]))

    def _wanted(self, addresses: Sequence[str]) -> Wanted:
        columns, measured = self._columns, set(self._columns.measured)
        wanted: Wanted = defaultdict(dict)
        self.note(addresses, {})
        for position, address in enumerate(addresses):
            key, name = columns.parts(address)
            if name not in measured:
                self.problems[address] = "no such column"
            elif columns.tag and self._typed_key(key) is None:
                self.problems[address] = "no such tag"
            else:
                wanted[name][key] = position
        return wanted

    def _typed_key(self, key: str) -> Any:
        """As the tag column holds it, so that its index is used. None if it cannot hold that."""
        kind = self._types[self._columns.tag]
        if isinstance(kind, sa.Enum):
            return key if key in kind.enums else None
        try:
            return int(key) if isinstance(kind, _NUMBERS) else UUID(key) if isinstance(kind, sa.Uuid) else key
        except ValueError:
            return None

    def _of_keys(self, keys: Iterable[str]) -> Condition:
        if not (tag := self._columns.tag):
            return sa.true()
        return self._columns.table.c[tag].in_([self._typed_key(key) for key in sorted(set(keys))])

    def _read(self, wanted: Wanted, start: float, end: float, ask: Ask) -> Readings:
        """`ask` narrows a query down and runs it. A repeated hour is asked for apart, a pass at a time."""
        columns, stored = self._columns, self._columns.stored_time
        time, bounds = columns.table.c[columns.time], stored.bounds(start, end)
        query = columns.select(list(wanted)).where(self._of_keys(chain(*wanted.values())))
        if self._is_sparse:
            query = query.where(sa.or_(*(columns.table.c[name].is_not(None) for name in wanted)))
        plain = query.where(time.between(*bounds))
        if stored.zone and (last_hour := RepeatedHour.showing(bounds[1], stored.zone)):
            plain = plain.where(time < last_hour.first)
        times = stored.seconds((frame := ask(plain))[0])
        parts = [self._readings(frame, times, wanted)]
        if stored.zone:
            unclear = pd.DatetimeIndex(frame[0][np.isnan(times)]).floor("min").unique().to_pydatetime()
            for hour in repeated_hours([*bounds, *unclear], stored.zone):
                parts += self._both_passes(hour, query.where(hour.holds(time)), wanted, (start, end), ask)
        return Readings.join(parts) if len(parts) > 1 else parts[0]

    def _both_passes(
        self, hour: RepeatedHour, query: sa.Select[Any], wanted: Wanted, span: tuple[float, float], ask: Ask
    ) -> list[Readings]:
        def read(which: Condition | None, *, is_second: bool) -> Readings:
            if which is None:
                return Readings.join([])
            stored = hour.reading(is_second=is_second)
            frame = ask(query.where(which, log.time.between(*stored.bounds(*span))))
            return self._readings(frame, stored.seconds(frame[0]), wanted)

        log = self._log(wanted)
        passes = log.passes(hour)
        rest = read(passes.undecided, is_second=False)
        may_be_later = rest.times + hour.length.total_seconds() < now() + CLOCK_AHEAD_S
        if may_be_later.any():
            self.remark = hour.complaint
        rest = replace(rest, values=np.where(may_be_later, np.nan, rest.values))
        return [read(passes.first, is_second=False), read(passes.second, is_second=True), rest]

    def _log(self, wanted: Wanted) -> Log:
        def ask(query: sa.Select[Any]) -> Sequence[Any]:
            with suppress(InputError), self.reading() as db:  # a view has no stored order
                return db.execute(query).all()
            return ()

        columns, table = self._columns, self._columns.table.c
        keys = chain(*wanted.values(), (columns.parts(one)[0] for one in self.connection.addresses))
        return Log(table[columns.time], table.get(columns.tag), self._of_keys(keys), self._orders, ask)

    @cached_property
    def _orders(self) -> list[sa.ColumnElement[Any]]:
        """What may tell in which order the rows were written."""
        with self.reading() as db:
            key = sa.inspect(db).get_pk_constraint(*self._place)["constrained_columns"]
            stored = [STORED_ORDER] if db.dialect.name == "postgresql" else []
        counters = (
            self._columns.table.c[name]
            for name, kind in self._types.items()
            if isinstance(kind, sa.Integer) and ([name] == key or name in words.ROW_NUMBER)
        )
        return [*counters, *stored]

    def _readings(self, frame: pd.DataFrame, times: Floats, wanted: Wanted) -> Readings:
        """Row by row, which is mostly the order of time already."""
        if frame.empty or not wanted:
            return Readings.join([])
        codes, distinct = pd.factorize(frame[1], use_na_sentinel=False)
        keys = [_as_text(key) if self._columns.tag else "" for key in distinct.tolist()]
        tags = np.array([[positions.get(key, -1) for positions in wanted.values()] for key in keys])[codes]
        measured = frame.iloc[:, 3:]
        values = np.column_stack([numbers(column) for _, column in measured.items()])
        if self._columns.quality:
            values[~are_good(frame[2], self.connection.good_quality)] = np.nan
        kept = (tags >= 0) & ~np.isnan(times)[:, None]
        if self._is_sparse:
            kept &= measured.notna().to_numpy()
        return Readings(tags[kept], times.repeat(kept.sum(axis=1)), values[kept])


def _as_text(key: object) -> str:
    """pandas makes floats of whole numbers beside a NULL, and CHAR(n) pads with spaces."""
    return str(int(key) if isinstance(key, float) and key.is_integer() else key).rstrip()


def _guess(types: dict[str, Any]) -> dict[str, str]:
    def first(*candidates: list[str]) -> str:
        return next((name for names in candidates for name in names), "")

    stamps = [name for name, kind in types.items() if isinstance(kind, sa.DateTime)]
    times = [name for name in types if name in words.TIME]
    time = first([name for name in times if name in stamps], stamps, times)
    rest = [name for name in types if name != time]
    texts = [name for name in rest if isinstance(types[name], sa.String)]
    owners = [name for name in rest if name in words.OWNER]
    tags = [name for name in (*texts, *rest) if name in words.TAG and name.lower() != "id"]
    values = [name for name in rest if name in words.VALUE] if tags else []
    # Beside other tags, a "status" or a "quality" may be a pump's or a product's.
    qualities = [name for name in rest if name in words.QUALITY] if values else []
    tag = first(tags) if values else first(owners, [name for name in tags if name in texts])
    return dict(zip(COLUMN_SETTINGS, (time, tag, first(values), first(qualities)), strict=True))
