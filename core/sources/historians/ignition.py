"""Ignition's tag history: partitioned tables in a SQL database, and a list of which covers what time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from plantwatch.core.errors import InputError
from plantwatch.core.sources.feed import Probe, Signal, found
from plantwatch.core.sources.historians.base import MOST_READINGS, Readings, TooManyReadings
from plantwatch.core.sources.historians.columns import StoredTime, numbers
from plantwatch.core.sources.historians.database import Database, last_of_each

MILLISECONDS = StoredTime(1000, is_whole=True)
DATE_TAG = 3
GOOD = range(192, 256)


def _table(name: str, columns: str, **typed: Any) -> sa.TableClause:
    return sa.table(name, *(sa.column(column, typed.get(column)) for column in [*columns.split(), *typed]))


TAGS = _table("sqlth_te", "id tagpath scid datatype retired")
GROUPS = _table("sqlth_scinfo", "id drvid")
GATEWAYS = _table("sqlth_drv", "id name provider")
PARTITIONS = _table(
    "sqlth_partitions", "pname drvid blocksize", start_time=sa.BigInteger, end_time=sa.BigInteger
)


class Ignition(Database):
    """An address is `[gateway:provider]path`. A tag gets a new id whenever its settings change."""

    def search(self, text: str) -> Probe:
        with self.reading() as db:
            if not sa.inspect(db).has_table(TAGS.name):
                raise InputError(f"This database has no tag history of Ignition: {TAGS.name} is missing.")
        current = TAGS.c.retired.is_(None), TAGS.c.datatype != DATE_TAG
        addresses = {address: path for _, _, address, path in self._tags(*current)}
        probe = found((Signal(*pair) for pair in sorted(addresses.items())), text)
        return replace(probe, signals=self.with_values(probe.signals))

    def between(self, addresses: Sequence[str], start: float, end: float) -> Readings:
        return self._read(addresses, start, end, lambda _, query: query)

    def last(self, addresses: Sequence[str], start: float, end: float) -> Readings:
        return self._read(
            addresses, start, end, lambda data, query: last_of_each(data.tagid, data.t_stamp, query)
        )

    def _tags(self, *conditions: Any) -> list[tuple[int, int, str, str]]:
        """The id, the gateway's id, the address and the path of each."""
        joined = TAGS.join(GROUPS, GROUPS.c.id == TAGS.c.scid).join(GATEWAYS, GATEWAYS.c.id == GROUPS.c.drvid)
        query = sa.select(TAGS.c.id, TAGS.c.tagpath, *GATEWAYS.c).select_from(joined).where(*conditions)
        with self.reading() as db:
            return [
                (id, gateway_id, f"[{gateway}:{provider or ''}]{path}", path)
                for id, path, gateway_id, gateway, provider in db.execute(query)
            ]

    def _read(
        self, addresses: Sequence[str], start: float, end: float, narrowed: Callable[[Any, Any], Any]
    ) -> Readings:
        asked = {address.lower(): position for position, address in enumerate(addresses)}
        paths = [address.partition("]")[2] for address in asked]
        positions: dict[int, dict[int, int]] = defaultdict(dict)  # by gateway and id
        for id, gateway_id, address, _ in self._tags(sa.func.lower(TAGS.c.tagpath).in_(paths)):
            if address.lower() in asked:
                positions[gateway_id][id] = asked[address.lower()]
        known = {position for own in positions.values() for position in own.values()}
        self.note(addresses, {one: "no such tag" for at, one in enumerate(addresses) if at not in known})
        first, last = MILLISECONDS.bounds(start, end)
        partitions = sa.select(PARTITIONS.c.pname, PARTITIONS.c.drvid).where(
            PARTITIONS.c.drvid.in_(list(positions)),
            PARTITIONS.c.start_time <= last,
            PARTITIONS.c.end_time >= first,
            sa.func.coalesce(PARTITIONS.c.blocksize, 0) == 0,  # the others hold summaries
        )
        parts = []
        for name, gateway_id in self.frame(partitions.distinct()).itertuples(index=False):
            data = _table(
                name, "tagid floatvalue intvalue stringvalue dataintegrity", t_stamp=sa.BigInteger
            ).c
            query = sa.select(*data).where(
                data.tagid.in_(list(positions[gateway_id])), data.t_stamp.between(first, last)
            )
            frame = self.whole(narrowed(data, query))
            values = np.fmax.reduce([numbers(frame[column]) for column in (1, 2, 3)])  # two are NULL
            values[~np.isin(numbers(frame[4]), GOOD)] = np.nan
            tags = frame[0].map(positions[gateway_id]).to_numpy(int)
            parts.append(Readings(tags, MILLISECONDS.seconds(frame[5]), values))
            if sum(map(len, parts)) > MOST_READINGS:
                raise TooManyReadings
        return Readings.join(parts)
