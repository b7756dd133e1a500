"""The grid, on clocks that the tests turn by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch.core.samples import Block
from plantwatch.core.sources import grid as grid_module
from plantwatch.core.sources.grid import Grid, Reception

START = 1_800_000_000.0
NAN = float("nan")


class ClockedGrid:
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
    clocked = ClockedGrid()
    for second, delay in enumerate([0.01, 0.9, 0.02, 0.5, 0.95, 0.1]):
        clocked.to(second + delay)
        clocked.grid.put(0, second, START + second)
    clocked.to(6.5)
    assert clocked.column() == {second: second for second in range(6)}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.floats(0.01, 5), st.floats(0, 0.9), st.booleans()), max_size=40))
def test_rows_are_regular_and_hold_nothing_from_later_or_long_before(messages):
    clocked = ClockedGrid()
    for wait, delay, stamped in messages:
        clocked.to(clocked.elapsed + wait)
        measured = clocked.now() - delay
        clocked.grid.put(0, measured, measured if stamped else None)
    clocked.to(clocked.elapsed + 100)
    age = clocked.rows.times - clocked.rows.values[:, 0]
    assert (clocked.rows.times % 1 == 0).all()
    assert (np.diff(clocked.rows.times) > 0).all()
    assert ((age > -1e-5) & (age < 20)).all()


def test_a_dead_publisher_gives_at_most_one_more_row_and_then_a_gap():
    clocked = ClockedGrid(hold_s=3600)
    clocked.count(range(10))
    assert clocked.grid.link.up
    clocked.to(12.5)
    assert "stopped arriving" in clocked.grid.link.message
    assert not clocked.grid.link.up
    clocked.count(range(60, 64))
    assert list(clocked.column()) == [*range(11), 60, 61, 62]


def test_one_lost_message_leaves_no_gap():
    clocked = ClockedGrid()
    clocked.count([0, 1, 2, 4, 5, 6])
    assert clocked.column() == {0: 0, 1: 1, 2: 2, 3: 2, 4: 4, 5: 5}


@pytest.mark.parametrize(("hold_s", "last_held"), [(None, 3), (10, 10)])
def test_a_silent_tag_expires_while_the_others_go_on(hold_s, last_held):
    clocked = ClockedGrid(tags=2, hold_s=hold_s)
    clocked.grid.put(1, 7.0)
    clocked.count(range(15))
    assert [second for second, value in clocked.column(1).items() if value == 7] == [*range(last_held + 1)]
    assert len(clocked.rows) == 14
    assert clocked.grid.link.up
    assert clocked.grid.link.message == "No value for b (nothing recent)."


def test_a_slow_regular_sender_is_held_between_its_reports():
    clocked = ClockedGrid()
    for second in range(200):
        clocked.to(second + 0.2)
        if second % 10 == 0 and second <= 100:
            clocked.grid.put(0, second, START + second)
        assert clocked.grid.link.up == (second < 130) or second < 10
    assert [second for second in clocked.column() if second >= 10] == [*range(10, 111)]


@pytest.mark.parametrize("intervals", [[10], [60], [7, 13, 9, 18]])
def test_a_slow_topic_is_awaited_and_then_held_until_it_really_stops(intervals):
    clocked, reports = ClockedGrid(tags=3), 4 + np.cumsum(intervals * 8)
    for second in range(reports[-1] + 200):
        clocked.count([second])
        if second in reports:
            clocked.grid.put(1, 7.0)
        if second < reports[1] and second < 120:
            assert clocked.grid.link.awaited >= {1, 2}
    assert not clocked.grid.link.awaited
    held = [second for second, value in clocked.column(1).items() if value == 7]
    assert set(range(reports[1] + 1, reports[-1])) <= set(held)
    assert held[-1] <= reports[-1] + 3 * max(intervals) + 1


@pytest.mark.parametrize("every_s", [1, 10])
def test_a_set_point_that_is_resent_with_its_old_timestamp_is_alive(every_s):
    clocked = ClockedGrid(tags=2)
    for second in range(100):
        clocked.count([second])
        if second % every_s == 0 and second <= 50:
            clocked.grid.put(1, 7.0, START - 86_400)
    held = [second for second, value in clocked.column(1).items() if value == 7]
    assert held == [*range(every_s + 1, 51 + 3 * every_s)]


def test_a_slow_heartbeat_is_awaited_and_states_its_interval():
    clocked = ClockedGrid(heartbeat=True)
    clocked.grid.connected(10)
    clocked.to(29)
    assert (clocked.grid.link.awaited, clocked.grid.link.interval_s) == ({0}, 10)
    clocked.to(31)
    assert not clocked.grid.link.awaited


def test_a_heartbeat_holds_values_exactly_as_long_as_it_beats():
    clocked = ClockedGrid(heartbeat=True)
    clocked.grid.put(0, 5.0, START - 86_400)
    for second in range(100):
        clocked.to(second + 0.5)
        clocked.grid.beat(0.5)
    clocked.to(103)
    assert clocked.column() == dict.fromkeys(range(1, 100), 5.0)
    assert not clocked.grid.link.up
    assert clocked.counts() == {"good": 1}


def test_a_change_under_a_heartbeat_counts_even_if_its_stamp_goes_back():
    clocked = ClockedGrid(heartbeat=True)
    for second in range(6):
        clocked.to(second + 0.5)
        clocked.grid.put(0, second, START - 1000 * second)
        clocked.grid.beat(0.5)
    assert clocked.column() == {1: 0, 2: 1, 3: 2, 4: 3}


def test_no_value_outlives_its_connection():
    clocked = ClockedGrid(tags=2, hold_s=3600)
    clocked.grid.put(1, 7.0)
    clocked.count(range(3))
    clocked.grid.lose("Gone.")
    assert (clocked.grid.link.up, clocked.grid.link.message) == (False, "Gone.")
    clocked.grid.connected()
    assert not clocked.grid.link.up
    clocked.count(range(4, 7))
    np.testing.assert_equal(clocked.column(1), {0: 7, 1: 7, 2: 7, 4: NAN, 5: NAN})


def test_a_recent_stored_reading_is_good_again_after_a_reconnection():
    clocked = ClockedGrid(tags=2, hold_s=3600)
    clocked.grid.put(1, 7.0, START)
    clocked.to(20)
    clocked.grid.lose("Gone.")
    clocked.grid.connected()
    clocked.grid.put_stored(1, 7.0, START)
    clocked.count(range(21, 24))
    assert clocked.column(1)[22] == 7


def test_only_bad_values_are_no_data():
    clocked = ClockedGrid()
    for second in range(5):
        clocked.to(second)
        clocked.grid.put(0, NAN, problem="BadSensorFailure")
    assert not len(clocked.rows)
    assert not clocked.grid.link.up
    assert "a (BadSensorFailure)" in clocked.grid.link.message


def test_a_gateway_that_repeats_its_last_message_is_dead():
    clocked = ClockedGrid()
    clocked.count(range(3))
    for second in range(3, 20):
        clocked.to(second + 0.2)
        clocked.grid.put(0, 2, START + 2)
    assert not clocked.grid.link.up
    assert max(clocked.column()) == 3
    assert clocked.counts() == {"good": 3, "duplicate": 17}


def test_a_backlog_is_not_taken_for_the_present():
    clocked = ClockedGrid()
    for old in range(500):
        clocked.to(1000 + old / 100)
        clocked.grid.put(0, old, START + old)
    assert not len(clocked.rows)
    assert clocked.counts() == {"late": 500}


@pytest.mark.parametrize("clock_error", [-86_400, -3600, -4, 4, 3600])
@pytest.mark.parametrize("agreed_for", [0, 10])
def test_a_senders_clock_may_be_wrong_or_jump(clock_error, agreed_for):
    clocked = ClockedGrid()
    clocked.count(range(agreed_for))
    clocked.count(range(agreed_for, 30), clock_error)
    assert clocked.counts().get("late", 0) <= 2
    assert f"The timestamps of a are {abs(clock_error):,} s" in clocked.grid.link.message
    assert all(0 <= second - clocked.column()[second] <= 1 for second in range(agreed_for + 4, 29))


def test_one_stamp_from_the_future_costs_nothing():
    clocked = ClockedGrid()
    clocked.count(range(3))
    clocked.count([3], clock_error=1e9)
    clocked.count(range(4, 8))
    assert clocked.counts() == {"good": 8}


def test_our_clock_jumping_forward_invents_no_rows():
    clocked = ClockedGrid(heartbeat=True)
    clocked.grid.put(0, 1.0)
    for second in range(20):
        clocked.jump = 3600 * (second >= 10)
        clocked.to(second + 0.5)
        clocked.grid.beat(0.5)
    assert list(clocked.column()) == [*range(1, 9), *range(3611, 3619)]


def test_our_clock_jumping_back_repeats_no_time_and_says_so():
    clocked = ClockedGrid()
    clocked.count(range(30))
    clocked.jump = -20
    clocked.count(range(30, 35))
    assert not clocked.grid.link.up
    assert "set back" in clocked.grid.link.message
    clocked.count(range(35, 60))
    assert clocked.grid.link.up
    assert list(clocked.column()) == [*range(39)]


def test_a_reader_that_stalls_gets_the_rows_it_missed_up_to_a_limit(monkeypatch):
    monkeypatch.setattr(grid_module, "MAX_UNREAD_ROWS", 100)
    clocked = ClockedGrid()
    for second in range(1000):
        clocked.elapsed = second
        clocked.grid.put(0, second)
    clocked.to(1000)
    assert 50 <= len(clocked.rows) <= 101
    assert clocked.column() == {second: second for second in range(1000 - len(clocked.rows), 1000)}
    assert clocked.grid.link.skipped_rows == 1000 - len(clocked.rows)


@pytest.mark.parametrize("outage_s", [0, 7])
@pytest.mark.parametrize("is_changing", [False, True])
def test_the_rows_that_a_stalled_reader_misses_are_counted_and_no_outage_is(
    monkeypatch, outage_s, is_changing
):
    monkeypatch.setattr(grid_module, "MAX_UNREAD_ROWS", 20)
    prompt, stalled = ClockedGrid(heartbeat=True), ClockedGrid(heartbeat=True)
    for second in range(1000):
        for clocked in (prompt, stalled):
            clocked.elapsed = second
            if second % 20 < 20 - outage_s:
                if is_changing or not second % 400:
                    clocked.grid.put(0, second)
                clocked.grid.beat(1)
        prompt.to(second)
    prompt.to(1001)
    stalled.to(1001)
    assert prompt.grid.link.skipped_rows == 0 < stalled.grid.link.skipped_rows
    assert len(stalled.rows) + stalled.grid.link.skipped_rows == len(prompt.rows)


def test_our_clock_jumping_back_during_an_outage_costs_no_rows():
    clocked = ClockedGrid()
    clocked.to(1000)
    clocked.grid.lose("Gone.")
    clocked.jump = -500
    clocked.grid.connected()
    clocked.count(range(1001, 1005), clock_error=-500)
    assert list(clocked.column()) == [501, 502, 503]


@pytest.mark.parametrize(
    ("stamped", "rows", "skipped"),
    [(False, {1: 0, 2: 1, 5: 4}, 2), (True, {0: 0, 1: 1, 2: 2, 3: 3, 4: 4, 5: 4}, 0)],
)
def test_rows_are_not_guessed_for_a_time_in_which_the_server_stood_still(stamped, rows, skipped):
    clocked, reception = ClockedGrid(), Reception(0.0)
    clocked.grid.connected(reception=reception)
    for second, arrival, unsure_s in [(0, 0.2, 0), (1, 1.2, 0), (2, 4.15, 2.1), (3, 4.15, 2.1), (4, 4.2, 0)]:
        reception.heard_to, reception.unsure_s = arrival, unsure_s
        clocked.to(arrival)
        clocked.grid.put(0, second, START + second if stamped else None)
    reception.heard_to = 6.1
    clocked.to(6.1)
    assert (clocked.column(), clocked.grid.link.skipped_rows) == (rows, skipped)


@pytest.mark.parametrize(("last_sent", "skipped"), [(11, 0), (5, 5)])
def test_stamped_rows_outlast_a_long_standstill_or_are_counted_if_the_broker_gave_up(last_sent, skipped):
    clocked, reception = ClockedGrid(), Reception(0.2)
    clocked.grid.connected(reception=reception)
    clocked.count([0])
    reception.heard_to, reception.unsure_s = 11.5, 11.0
    clocked.to(11.5)
    for second in range(1, last_sent + 1):
        clocked.grid.put(0, second, START + second)
    clocked.grid.lose("Gone.")
    clocked.to(20)
    assert clocked.column() == {second: min(second, last_sent) for second in range(12 - skipped)}
    assert clocked.grid.link.skipped_rows == skipped
