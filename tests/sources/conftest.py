import time

import numpy as np
import pytest

from plantwatch.core.samples import Block
from plantwatch.core.sources.live import open_source
from support.broker import Broker, wait_for


class Reader:
    """Reads a live source as the service does, and keeps the rows."""

    def __init__(self, settings, secrets, period_s):
        tags = [f"tag{position}" for position in range(len(settings["addresses"]))]
        self.source = open_source(settings, secrets, tags, period_s)
        self.rows = Block.empty(len(tags))

    def read(self):
        block = self.source.read(time.time())
        self.rows = Block.join([self.rows, block])
        return block

    def until(self, condition):
        """Read until the link meets a condition."""
        return wait_for(lambda: (self.read(), condition(link := self.source.link) and link)[1])

    def until_row(self, expected, meanwhile=lambda: None):
        def arrived():
            meanwhile()
            return any(np.array_equal(row, expected, equal_nan=True) for row in self.read().values)

        wait_for(arrived)


@pytest.fixture
def reading():
    readers = []

    def start(settings, secrets=None, period_s=0.1):
        readers.append(Reader(settings, secrets or {}, period_s))
        return readers[-1]

    yield start
    for reader in readers:
        reader.source.close()


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as running:
        yield running
