"""A site's SQL database, and a historian in memory."""

from contextlib import contextmanager
from datetime import UTC, datetime

import numpy as np
import pytest

from plantwatch.core.samples import Block
from plantwatch.core.sources.historians.base import Historian, Readings, TooManyReadings
from plantwatch.core.sources.live import past_rows

T0 = 1_700_000_040.0
"""A whole minute in November 2023."""
PUMP_TAGS = ["flow", "pressure", "current"]


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


class SiteDatabase:
    def __init__(self, url, db):
        self.url, self._db = url.replace("+psycopg://postgres@", "://"), db
        self.settings = {"kind": "sql", "url": self.url, "username": "postgres", "allow_unencrypted": True}

    def run(self, statement):
        return self._db.execute(statement)

    def insert(self, table, rows):
        with self._db.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def add_long_table(self):
        self.run("CREATE TABLE readings (ts timestamptz, tag text, value float8)")
        self.run("CREATE INDEX ON readings (ts)")

    def log(self, times, values, tags=PUMP_TAGS):
        rows = zip(times.tolist(), values.tolist(), strict=True)
        self.insert("readings", [(at(t), *pair) for t, row in rows for pair in zip(tags, row, strict=True)])


@pytest.fixture
def site(postgres_url):
    with site_database(postgres_url) as opened:
        yield opened


@contextmanager
def site_database(url):
    import psycopg

    with psycopg.connect(url.replace("+psycopg", ""), autocommit=True) as db:
        yield SiteDatabase(url, db)


def fetched(settings, addresses, start, end, period_s=1.0, password="", warn=None):
    given = settings | {"addresses": addresses}, {"password": password}, addresses
    return Block.join([Block.empty(len(addresses)), *past_rows(*given, period_s, start, end, warn=warn)])


def same(block, rows):
    """Each row begins with its seconds since T0."""
    np.testing.assert_array_equal(np.c_[block.times - T0, block.values], rows)


class Remembered(Historian):
    """It holds (address, time, value), and gives at most `most` of them at once."""

    def __init__(self, connection, readings=(), most=np.inf):
        super().__init__(connection)
        self.readings, self.most = list(readings), most

    def last(self, addresses, start, end):
        own = [one for one in self.readings if one[0] in addresses and start <= one[1] <= end]
        return Readings.join([Readings.of(addresses.index(tag), [time], [value]) for tag, time, value in own])

    def between(self, addresses, start, end):
        if len(readings := self.last(addresses, start, end)) > self.most:
            raise TooManyReadings
        return readings

    def search(self, text):
        raise NotImplementedError

    def close(self):
        pass
