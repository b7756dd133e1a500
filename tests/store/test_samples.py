import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import func, select

from plantwatch.core.samples import Block
from plantwatch.core.service.plants.plants import add_recording
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Chunk, Plant, Recording
from support.plants import START, add_pump, pump_rows


@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(sizes=st.lists(st.integers(1, 3000), min_size=1, max_size=5), ends=st.tuples(*[st.floats(0, 1)] * 2))
def test_any_range_reads_back_however_it_was_written(any_workspace, sizes, ends):
    random, rows = np.random.default_rng(sizes), sum(sizes)
    values = np.where(random.random((rows, 2)) < 0.1, np.nan, random.normal(size=(rows, 2)) * 1e12)
    truth = random.choice(np.array(["normal", None], dtype=object), rows, p=[0.99, 0.01])
    whole = Block(START + np.cumsum(random.choice([0.1, 50.0], rows)), values, truth)
    start, end = sorted(START + share * (whole.times[-1] - START) for share in ends)
    with any_workspace.store.write() as db:
        db.add(plant := Plant(name="p", period_s=0.1))
        db.flush()
        recording = add_recording(db, plant.id, "r", "live")
        for size, after in zip(sizes, np.cumsum(sizes), strict=True):
            samples.append(db, recording.id, [7, 8], whole[after - size : after])
        for _ in ("before", "after compaction"):
            read, expected = samples.read(db, recording.id, [7, 8], start, end), whole.between(start, end)
            np.testing.assert_array_equal(read.times, expected.times)
            np.testing.assert_array_equal(read.values, expected.values)
            assert not len(read) or list(read.truth) == list(expected.truth)
            samples.compact(db, recording.id, start)
    stored = any_workspace.store.get(Recording, recording.id)
    assert (stored.start, stored.end, stored.rows) == (whole.times[0], whole.times[-1], rows)


def test_tags_keep_their_values_when_the_set_of_tags_changes(any_workspace):
    _, recording_id = add_pump(any_workspace, Block(np.array([0.0]), np.array([[1.0, 2.0, 3.0]])))
    with any_workspace.store.write() as db:
        samples.append(db, recording_id, [3, 4], Block(np.array([1.0]), np.array([[30.0, 40.0]])))
        samples.compact(db, recording_id, 0.0)
        read = samples.read(db, recording_id, [4, 3, 1])
    np.testing.assert_array_equal(read.values, [[np.nan, 3, 1], [40, 30, np.nan]])


def test_compaction_joins_small_chunks(any_workspace):
    block = pump_rows(100)
    _, recording_id = add_pump(any_workspace, block[:1])
    with any_workspace.store.write() as db:
        for row in range(1, 100):
            samples.append(db, recording_id, [1, 2, 3], block[row : row + 1])
        samples.compact(db, recording_id, START)
        assert db.scalar(select(func.count(Chunk.id))) == 1


def test_compaction_leaves_full_chunks_alone(any_workspace):
    block = pump_rows(2 * samples.CHUNK_ROWS + 3)
    _, recording_id = add_pump(any_workspace, block[:-2])
    with any_workspace.store.write() as db:
        samples.append(db, recording_id, [1, 2, 3], block[-2:])
        samples.compact(db, recording_id, START)
        chunks = db.execute(select(Chunk.id, Chunk.rows).order_by(Chunk.end)).all()
    assert chunks == [(1, samples.CHUNK_ROWS), (2, samples.CHUNK_ROWS), (5, 3)]


@pytest.mark.parametrize("bins", [5, 100, 1000], ids=["extents", "outlines", "rows"])
def test_an_envelope_keeps_the_peaks(any_workspace, bins):
    block = pump_rows(30_000)
    block.values[12_345, 0], block.values[23_456, 1], block.values[:5000, 2] = 1e3, -1e3, np.nan
    _, recording_id = add_pump(any_workspace, block)
    with any_workspace.store.read() as db:
        found = samples.envelope(db, recording_id, [3, 2, 1], START, START + 30_000, bins)
    assert len(found.starts) <= bins
    np.testing.assert_array_equal(np.nanmax(found.high, axis=0), np.nanmax(block.values, axis=0)[::-1])
    np.testing.assert_array_equal(np.nanmin(found.low, axis=0), np.nanmin(block.values, axis=0)[::-1])
    peak = found.high[:, 2].argmax()
    assert found.starts[peak] <= START + 12_345 <= found.ends[peak]
