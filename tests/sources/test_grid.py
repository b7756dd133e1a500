"""The grid, on clocks that the tests turn by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch.core.samples import Block
from plantwatch.core.sources import grid as grid_module
from plantwatch.core.sources.grid import Grid

START = 1_800_000_000.0
NAN = float("nan")


class Bench:
    def __init__(self, tags=1, heartbeat=False, hold_s=None):
        self.elapsed = self.jump = 0.0
        self.grid = Grid(
            "abcdef"[:tags],
            1.0,
            heartbeat=heartbeat,
            hold_s=hold_s,
            wall=self.now,
            steady=lambda: self.elapsed,
        )
        self.grid.connected()
        self.rows = Block.empty(tags)

    def now(self):
        return START + self.elapsed + self.jump

    def to(self, elapsed):
        self.elapsed = elapsed
        self.rows = Block.join([self.rows, self.grid.read(self.now())])

    def count(self, seconds, clock_error=0.0):
        """Each second's number, stamped on the second, arrives 0.2 s later."""
        for second in seconds:
            self.to(second + 0.2)
            self.grid.put(0, second, START + second + clock_error)

    def column(self, tag=0):
        return dict(zip((self.rows.times - START).tolist(), self.rows.values[:, tag].tolist(), strict=True))

    def counts(self):
        return {fate: count for fate, count in self.grid.link.counts.items() if count}


def test_source_timestamps_undo_the_networks_jitter():
    bench = Bench()
    for second, delay in enumerate([0.01, 0.9, 0.02, 0.5, 0.95, 0.1]):
        bench.to(second + delay)
        bench.grid.put(0, second, START + second)
    bench.to(6.5)
    assert bench.column() == {second: second for second in range(6)}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.floats(0.01, 5), st.floats(0, 0.9), st.booleans()), max_size=40))
def test_rows_are_regular_and_hold_nothing_from_later_or_long_before(messages):
    bench = Bench()
    for wait, delay, stamped in messages:
        bench.to(bench.elapsed + wait)
        measured = bench.now() - delay
        bench.grid.put(0, measured, measured if stamped else None)
    bench.to(bench.elapsed + 100)
    age = bench.rows.times - bench.rows.values[:, 0]
    assert (bench.rows.times % 1 == 0).all()
    assert (np.diff(bench.rows.times) > 0).all()
    assert ((age > -1e-5) & (age < 20)).all()


def test_a_dead_publisher_gives_at_most_one_more_row_and_then_a_gap():
    bench = Bench(hold_s=3600)
    bench.count(range(10))
    assert bench.grid.link.up
    bench.to(12.5)
    assert "stopped arriving" in bench.grid.link.message
    assert not bench.grid.link.up
    bench.count(range(60, 64))
    assert list(bench.column()) == [*range(11), 60, 61, 62]


def test_one_lost_message_leaves_no_gap():
    bench = Bench()
    bench.count([0, 1, 2, 4, 5, 6])
    assert bench.column() == {0: 0, 1: 1, 2: 2, 3: 2, 4: 4, 5: 5}


@pytest.mark.parametrize(("hold_s", "last_held"), [(None, 3), (10, 10)])
def test_a_silent_tag_expires_while_the_others_go_on(hold_s, last_held):
    bench = Bench(tags=2, hold_s=hold_s)
    bench.grid.put(1, 7.0)
    bench.count(range(15))
    assert [second for second, value in bench.column(1).items() if value == 7] == [*range(last_held + 1)]
    assert len(bench.rows) == 14
    assert bench.grid.link.up
    assert bench.grid.link.message == "No value for b (nothing recent)."


def test_a_slow_regular_sender_is_held_between_its_reports():
    bench = Bench()
    for second in range(200):
        bench.to(second + 0.2)
        if second % 10 == 0 and second <= 100:
            bench.grid.put(0, second, START + second)
        assert bench.grid.link.up == (second < 130) or second < 10
    assert [second for second in bench.column() if second >= 10] == [*range(10, 111)]


@pytest.mark.parametrize("intervals", [[10], [60], [7, 13, 9, 18]])
def test_a_slow_topic_is_awaited_and_then_held_until_it_really_stops(intervals):
    bench, reports = Bench(tags=3), 4 + np.cumsum(intervals * 8)
    for second in range(reports[-1] + 200):
        bench.count([second])
        if second in reports:
            bench.grid.put(1, 7.0)
        if second < reports[1] and second < 120:
            assert bench.grid.link.awaited >= {1, 2}
    assert not bench.grid.link.awaited
    held = [second for second, value in bench.column(1).items() if value == 7]
    assert set(range(reports[1] + 1, reports[-1])) <= set(held)
    assert held[-1] <= reports[-1] + 3 * max(intervals) + 1


@pytest.mark.parametrize("every_s", [1, 10])
def test_a_set_point_that_is_resent_with_its_old_timestamp_is_alive(every_s):
    bench = Bench(tags=2)
    for second in range(100):
        bench.count([second])
        if second % every_s == 0 and second <= 50:
            bench.grid.put(1, 7.0, START - 86_400)
    held = [second for second, value in bench.column(1).items() if value == 7]
    assert held == [*range(every_s + 1, 51 + 3 * every_s)]


def test_a_slow_heartbeat_is_awaited_and_states_its_interval():
    bench = Bench(heartbeat=True)
    bench.grid.connected(10)
    bench.to(29)
    assert (bench.grid.link.awaited, bench.grid.link.interval_s) == ({0}, 10)
    bench.to(31)
    assert not bench.grid.link.awaited


def test_a_heartbeat_holds_values_exactly_as_long_as_it_beats():
    bench = Bench(heartbeat=True)
    bench.grid.put(0, 5.0, START - 86_400)
    for second in range(100):
        bench.to(second + 0.5)
        bench.grid.beat(0.5)
    bench.to(103)
    assert bench.column() == dict.fromkeys(range(1, 100), 5.0)
    assert not bench.grid.link.up
    assert bench.counts() == {"good": 1}


def test_a_change_under_a_heartbeat_counts_even_if_its_stamp_goes_back():
    bench = Bench(heartbeat=True)
    for second in range(6):
        bench.to(second + 0.5)
        bench.grid.put(0, second, START - 1000 * second)
        bench.grid.beat(0.5)
    assert bench.column() == {1: 0, 2: 1, 3: 2, 4: 3}


def test_no_value_outlives_its_connection():
    bench = Bench(tags=2, hold_s=3600)
    bench.grid.put(1, 7.0)
    bench.count(range(3))
    bench.grid.lose("Gone.")
    assert (bench.grid.link.up, bench.grid.link.message) == (False, "Gone.")
    bench.grid.connected()
    assert not bench.grid.link.up
    bench.count(range(4, 7))
    np.testing.assert_equal(bench.column(1), {0: 7, 1: 7, 2: 7, 4: NAN, 5: NAN})


def test_a_recent_stored_reading_is_good_again_after_a_reconnection():
    bench = Bench(tags=2, hold_s=3600)
    bench.grid.put(1, 7.0, START)
    bench.to(20)
    bench.grid.lose("Gone.")
    bench.grid.connected()
    bench.grid.put_stored(1, 7.0, START)
    bench.count(range(21, 24))
    assert bench.column(1)[22] == 7


def test_only_bad_values_are_no_data():
    bench = Bench()
    for second in range(5):
        bench.to(second)
        bench.grid.put(0, NAN, problem="BadSensorFailure")
    assert not len(bench.rows)
    assert not bench.grid.link.up
    assert "a (BadSensorFailure)" in bench.grid.link.message


def test_a_gateway_that_repeats_its_last_message_is_dead():
    bench = Bench()
    bench.count(range(3))
    for second in range(3, 20):
        bench.to(second + 0.2)
        bench.grid.put(0, 2, START + 2)
    assert not bench.grid.link.up
    assert max(bench.column()) == 3
    assert bench.counts() == {"good": 3, "duplicate": 17}


def test_a_backlog_is_not_taken_for_the_present():
    bench = Bench()
    for old in range(500):
        bench.to(1000 + old / 100)
        bench.grid.put(0, old, START + old)
    assert not len(bench.rows)
    assert bench.counts() == {"late": 500}


@pytest.mark.parametrize("clock_error", [-86_400, -3600, -4, 4, 3600])
@pytest.mark.parametrize("agreed_for", [0, 10])
def test_a_senders_clock_may_be_wrong_or_jump(clock_error, agreed_for):
    bench = Bench()
    bench.count(range(agreed_for))
    bench.count(range(agreed_for, 30), clock_error)
    assert bench.counts().get("late", 0) <= 2
    assert f"The timestamps of a are {abs(clock_error):,} s" in bench.grid.link.message
    assert all(0 <= second - bench.column()[second] <= 1 for second in range(agreed_for + 4, 29))


def test_one_stamp_from_the_future_costs_nothing():
    bench = Bench()
    bench.count(range(3))
    bench.count([3], clock_error=1e9)
    bench.count(range(4, 8))
    assert bench.counts() == {"good": 8}


def test_our_clock_jumping_forward_invents_no_rows():
    bench = Bench(heartbeat=True)
    bench.grid.put(0, 1.0)
    for second in range(20):
        bench.jump = 3600 * (second >= 10)
        bench.to(second + 0.5)
        bench.grid.beat(0.5)
    assert list(bench.column()) == [*range(1, 9), *range(3611, 3619)]


def test_our_clock_jumping_back_repeats_no_time_and_says_so():
    bench = Bench()
    bench.count(range(30))
    bench.jump = -20
    bench.count(range(30, 35))
    assert not bench.grid.link.up
    assert "set back" in bench.grid.link.message
    bench.count(range(35, 60))
    assert bench.grid.link.up
    assert list(bench.column()) == [*range(39)]


def test_a_reader_that_stalls_gets_the_rows_it_missed_up_to_a_limit(monkeypatch):
    monkeypatch.setattr(grid_module, "MAX_UNREAD_ROWS", 100)
    bench = Bench()
    for second in range(1000):
        bench.elapsed = second
        bench.grid.put(0, second)
    bench.to(1000)
    assert 50 <= len(bench.rows) <= 101
    assert bench.column() == {second: second for second in range(1000 - len(bench.rows), 1000)}


def test_our_clock_jumping_back_during_an_outage_costs_no_rows():
    bench = Bench()
    bench.to(1000)
    bench.grid.lose("Gone.")
    bench.jump = -500
    bench.grid.connected()
    bench.count(range(1001, 1005), clock_error=-500)
    assert list(bench.column()) == [501, 502, 503]
