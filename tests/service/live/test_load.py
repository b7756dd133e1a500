"""What keeps the work for a thousand plants small, and what happens when it is too much all the same."""

from collections import Counter
from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import event, select

from plantwatch.core.samples import Block
from plantwatch.core.service.live import resuming, status
from plantwatch.core.service.live.scored_rows import SPARE_ROWS, RowBuffer, ScoredRows
from plantwatch.core.service.live.stream import Stream
from plantwatch.core.service.plants import plants
from plantwatch.core.store.schema import Recording
from support.live import add_live_pump, add_trouble, live_service, run, watched_pump


def numbered(first, rows):
    times = np.arange(first, first + rows, dtype=float)
    return ScoredRows.unscored(Block(times, times[:, None]), "normal")


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.just(1) | st.integers(1, 150), max_size=30))
def test_a_buffer_has_the_latest_rows_and_never_changes_those_that_it_gave_out(sizes):
    buffer, given_out, end = RowBuffer(numbered(0, 0), 100), [], 0
    for size in sizes:
        buffer.add(numbered(end, size))
        end += size
        given_out.append((buffer.rows, list(range(max(end - max(100, size), 0), end))))
    for rows, expected in given_out:
        assert rows.times.tolist() == rows.values[:, 0].tolist() == expected


def test_a_buffer_seldom_copies_its_rows():
    buffer, copies = RowBuffer(numbered(0, 100), 100), 0
    for row in range(100, 100 + 3 * SPARE_ROWS):
        before = buffer.rows
        buffer.add(numbered(row, 1))
        copies += not np.shares_memory(before.values, buffer.rows.values)
    assert copies == 3


def checkpoints_by_second(seconds, is_late):
    schedules = [resuming.Schedule(recording_id) for recording_id in range(900)]
    return Counter(
        now for now in range(seconds) for each in schedules if each.is_due(1, now, is_late=is_late(now))
    )


def test_plants_take_turns_with_their_checkpoints_and_an_overload_leaves_no_rush():
    taken = checkpoints_by_second(700, lambda now: 100 <= now < 450)
    assert taken == dict.fromkeys([*range(1, 100), *range(450, 700)], 3)


def test_a_lasting_overload_still_leaves_checkpoints_that_a_restart_can_catch_up_from():
    rows = resuming.CHECKPOINT_ROWS
    assert checkpoints_by_second(rows + 1, lambda _: True) == {rows - 1: 900}


def test_a_change_of_names_takes_no_checkpoint_but_one_of_limits_does(workspace):
    with watched_pump(workspace) as service:
        run(service, 20)
        (plant_id,) = service.monitoring.streams
        with patch.object(Stream, "checkpoint") as checkpoint:
            add_trouble(workspace, plant_id, "Worn seal")
            service.monitoring.refresh()
            assert service.monitoring.snapshot(plant_id).catalogue.named("Worn seal")
            assert checkpoint.call_count == 0
            plants.set_budget(workspace, "ann", plant_id, 0.5)
            service.monitoring.refresh()
            assert checkpoint.call_count == 1


def test_rows_that_wait_for_scoring_are_stored_and_the_page_says_how_late_they_are(workspace):
    def said():
        return status.problems(monitoring, plant_id, monitoring.snapshot(plant_id))

    with watched_pump(workspace) as service:
        monitoring = service.monitoring
        run(service, 5)
        ((plant_id, stream),) = monitoring.streams.items()
        assert said() == []
        for _ in range(8):
            workspace.clock.now += 1
            monitoring.save()
        assert workspace.store.get(Recording, stream.recording.id).rows == stream.rows + 8
        assert said() == ["This server is overloaded, and judges the plant 7 s late."]
        monitoring.tick()
        assert said() == ["This server is overloaded, and judges the plant 7 s late."]
        run(service, 1)
        assert said() == []
        assert np.diff(stream.buffer.times).tolist() == [1] * 13


def test_the_rows_of_many_plants_take_one_statement_and_their_recordings_another(workspace):
    for number in range(5):
        add_live_pump(workspace, f"Pump {number}")
    with live_service(workspace) as service:
        run(service, 2)
        workspace.clock.now += 1
        statements = []
        event.listen(
            workspace.store.engine,
            "before_cursor_execute",
            lambda _db, _cursor, text, values, *_: statements.append((text.split()[0], type(values))),
        )
        service.monitoring.save()
        assert statements == [("BEGIN", tuple), ("INSERT", tuple), ("UPDATE", tuple)]  # a list is many
        with workspace.store.read() as db:
            assert db.scalars(select(Recording.rows).where(Recording.kind == "live")).all() == [3] * 5
