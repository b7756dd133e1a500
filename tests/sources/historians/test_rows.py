"""From a historian's readings to rows, for the past and live."""

from math import inf, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block
from plantwatch.core.sources.historians import polling
from plantwatch.core.sources.historians.polling import Polled
from plantwatch.core.sources.historians.sampler import Sampler
from plantwatch.core.sources.settings import Connection
from support.historians import T0, Remembered
from support.plants import Clock


def connection(**more):
    return Connection(kind="sql", url="postgresql://site:5432/plant", addresses=["a", "b"], **more)


def sampled(readings, last, most=inf, period_s=1.0, **more):
    """Times count from T0."""
    historian = Remembered(
        connection(**more), [(tag, T0 + time, value) for tag, time, value in readings], most
    )
    sampler = Sampler(historian.connection, period_s)
    sampler.seek(historian, sampler.row_until(T0))
    block = Block.join([Block.empty(2), *sampler.rows(historian, sampler.row_until(T0 + last))])
    return Block(block.times - T0, block.values)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.dictionaries(
        st.tuples(st.sampled_from("ab"), st.integers(-900, 400)), st.integers(0, 99), max_size=60
    ),
    st.integers(8, 30),
)
def test_a_row_has_the_last_value_before_it_however_the_pages_fall(stored, most):
    readings = [(tag, quarter / 4, value) for (tag, quarter), value in stored.items()]
    block, paged = sampled(readings, 100), sampled(readings, 100, most)
    np.testing.assert_array_equal(np.c_[block.times, block.values], np.c_[paged.times, paged.values])
    assert {np.ceil(time) for _, time, _ in readings if time > -1} <= set(block.times)
    for time, row in zip(block.times, block.values, strict=True):
        earlier = ([(t, v) for own, t, v in readings if own == tag and t <= time] for tag in "ab")
        np.testing.assert_array_equal(row, [max(own, default=(0, nan))[1] for own in earlier])


def test_a_set_point_from_last_year_is_held_and_an_outage_has_no_rows():
    readings = [("b", -3e7, 7), *(("a", time, time) for time in (*range(50), *range(80, 90)))]
    block = sampled(readings, 200)
    assert block.times.tolist() == [*range(50), *range(80, 90)]
    assert set(block.values[:, 1]) == {7}


def test_compressed_readings_give_unbroken_rows():
    times = np.cumsum(np.random.default_rng(0).exponential(8, 600)) - 400
    block = sampled([("ab"[n % 2], time, n) for n, time in enumerate(times)], 4000)
    assert block.times[0] == 0 and len(block) > 3950 and set(np.diff(block.times)) == {1}


def test_a_bad_value_is_missing_until_the_next_and_an_old_one_expires_if_asked():
    readings = [*(("a", time, nan if time == 2 else 1) for time in (0, 1, 2, 4, 5)), ("b", 0, 7)]
    np.testing.assert_array_equal(sampled(readings, 5).values[:, 0], [1, 1, nan, nan, 1, 1])
    np.testing.assert_array_equal(sampled(readings, 5, hold_s=4).values[:, 1], [7, 7, 7, 7, 7, nan])


def test_a_tenth_of_a_second_keeps_each_reading_in_its_own_row():
    block = sampled([("a", n / 10, n) for n in range(100)], 10, period_s=0.1)
    assert block.values[:, 0].tolist() == list(range(100))


def test_a_past_that_is_slow_to_search_stops_no_other_tag():
    class Slow(Remembered):
        def last(self, addresses, start, end):
            if end - start > 86_400:
                raise TimeoutError
            return super().last(addresses, start, end)

    historian = Slow(connection(), [("a", T0, 1), ("b", T0 - 1e6, 7)])
    np.testing.assert_array_equal(historian.newest(["a", "b"], T0)[:, 0], [1, nan])
    assert "too long to find" in historian.remark


def test_a_period_with_too_many_readings_is_refused():
    with pytest.raises(InputError, match="shorter period"):
        sampled([("a", n / 10, n) for n in range(1, 10)], 5, most=3)


class Live:
    """A polled source, run by hand. Times count from T0, and a value is its own time."""

    def __init__(self, since=None, **more):
        self.clock, self.historian = Clock(T0), Remembered(connection(**more))
        self.source = Polled(self.historian.connection, ["a", "b"], 1.0, since and T0 + since, self.clock)
        self.rows = {}

    def log(self, tags, times):
        self.historian.readings += [(tag, T0 + time, time) for tag in tags for time in times]

    def poll(self, time):
        self.clock.now = T0 + time
        list(self.source.poll(self.historian))
        while len(block := self.source.read(self.clock.now)):
            assert not self.rows or block.times[0] - T0 > max(self.rows)
            self.rows |= dict(zip((block.times - T0).tolist(), block.values.tolist(), strict=True))
        return self.source.link

    def run(self, times, lag=0):
        for time in times:
            self.log("a", [time])
            self.log("b", [time - lag])
            link = self.poll(time + 0.5)
        return link


def test_complete_rows_come_at_once():
    live = Live()
    link = live.run(range(10))
    assert (link.up, link.message, max(live.rows), live.rows[9]) == (True, "", 9, [9, 9])
    assert link.counts == {"good": 20, "bad": 0, "late": 0, "duplicate": 0}


def test_the_gap_since_the_last_stored_row_is_filled_before_the_link_is_up():
    live = Live(since=-2000)
    live.log("ab", range(-2100, 1))
    next(polling_on := live.source.poll(live.historian))
    assert (live.source.link.up, live.source.link.message) == (False, "Catching up on the last 33 min.")
    list(polling_on)
    assert live.poll(0.5).up
    assert live.rows == {time: [time, time] for time in range(-1999, 1)}


def test_a_gap_is_filled_only_so_far_back(monkeypatch):
    monkeypatch.setattr(polling, "MOST_FILLED_ROWS", 100)
    live = Live(since=-2000)
    live.log("ab", range(-2100, 1))
    live.poll(0)
    assert list(live.rows) == list(range(-100, 1))


def test_rows_that_a_collector_forwards_later_tag_by_tag_are_waited_for():
    live = Live()
    live.run(range(10))
    link = live.poll(900)
    assert (link.up, link.message) == (False, "Connected, but the newest reading is 15 min old.")
    live.log("a", range(10, 901))
    live.poll(901)
    live.log("b", range(10, 901))
    assert live.poll(920).up
    assert live.rows == {time: [time, time] for time in range(901)}


def test_a_tag_that_does_not_change_delays_rows_and_never_takes_the_link_down():
    live = Live()
    live.run(range(5))
    for time in range(5, 100):
        live.log("a", [time])
        assert live.poll(time).up
    assert (max(live.rows), live.rows[69]) == (69, [69, 4])


def test_rows_learn_to_wait_for_a_tag_that_lags():
    live = Live()
    live.log("ab", range(-200, -80))
    live.log("a", range(-80, 0))
    link = live.run(range(100), lag=80)
    assert link.counts["late"] and "Readings of b reach the historian after" in link.message
    link = live.run(range(100, 450), lag=80)
    assert (link.up, link.message) == (True, "")
    assert [live.rows[time] for time in range(50, 369)] == [[time, time] for time in range(50, 369)]


def test_a_set_point_that_comes_far_too_late_changes_the_rows_to_come_and_no_others():
    live = Live()
    live.log("b", [-5000])
    for time in range(0, 200, 2):
        live.log("a", [time])
        live.log("b", [-1000] * (time == 100))
        link = live.poll(time)
    assert (live.rows[60][1], live.rows[160][1], link.counts["late"], max(live.rows)) == (
        -5000,
        -1000,
        1,
        168,
    )


def test_a_reading_from_the_future_is_not_used_before_its_time():
    live = Live()
    live.log("ab", [50])
    live.run(range(10))
    assert max(live.rows) == 9


def test_batches_every_five_minutes_become_its_usual_pace():
    live = Live()
    for batch in range(0, 1500, 300):
        live.log("ab", range(batch - 299, batch + 1))
        live.poll(batch)
    assert live.poll(1490).up and not live.poll(2400).up


def test_an_empty_historian_is_waited_for_and_a_silent_one_is_named():
    live = Live()
    assert live.poll(0).message.startswith("Connected, and waiting for data. No value for a")
    live.clock.now += 60
    assert live.source.link.message == "postgresql://site:5432/plant does not answer."
    assert live.run(range(61, 63)).up
