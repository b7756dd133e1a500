"""What opens an event, what closes it, and what becomes a shift. Rows are a minute apart."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch import InputError, Monitor
from plantwatch.core.detection.events.signature import alike
from support.signals import during, names, signals

ROWS, DAY = 900, 1440


def leak(rows, start, end, size=1.0):
    return {"level": during(rows, start, end, -4 * size), "pressure": during(rows, start, end, -2 * size)}


@pytest.fixture(scope="module")
def monitor():
    example = signals(300, 1, **leak(300, 200, 240))
    return Monitor().fit([signals(5000), example], ["normal", [None] * 200 + ["leak"] * 40 + [None] * 60])


def test_a_named_fault_ends_although_another_tag_has_stepped_with_it_and_stays():
    def plant(rows, seed, step=0.0, **offsets):
        noise = np.random.default_rng(seed).normal(0, 0.02, rows)
        return signals(rows, seed, **offsets).assign(demand=np.sin(np.arange(rows) / 400) + noise + step)

    example = plant(300, 1, level=during(300, 200, 240, -4))
    monitor = Monitor().fit([plant(5000, 0), example], ["normal", [None] * 200 + ["leak"] * 40 + [None] * 60])
    later = plant(ROWS, 2, during(ROWS, 200, ROWS, -1.2), level=during(ROWS, 200, 240, -4))
    (event,) = monitor.events(later)
    assert event.label == "leak" and event.end < later.index[280]


def test_a_fault_that_grows_out_of_a_faint_event_raises_its_own(monitor):
    rows = np.arange(ROWS)
    creeping = np.minimum(rows / 300, 1)
    swelling = signals(ROWS, 2, speed=1.5 * creeping + 1.5 * np.exp(np.minimum(rows - 520, 240) / 60))
    first, second, *_ = monitor.events(swelling)
    assert first.raised < swelling.index[520] < second.raised
    assert len(monitor.events(signals(ROWS, 2, speed=rows / 50))) == 1


@pytest.mark.parametrize("onset", range(110, 200, 12))
def test_incidents_during_a_handover_blind_the_stream_to_no_later_one(monitor, onset):
    swings = (step(onset, onset + 24, 40) + step(onset + 60, onset + 84, 40)) * (-1) ** np.arange(ROWS)
    frame = signals(ROWS, 2, speed=step(100, ROWS), flow=swings + step(450, 460, 3) + step(600, 610, 3))
    assert [start for start, _, _ in spans(monitor, frame)][-2:] == [450, 600]


def test_no_tag_is_expected_at_an_absurd_value_because_its_neighbour_is_broken(monitor):
    evidence = monitor.explain(signals(ROWS, 2, flow=step(100, 160, 300)), 100, 159)
    assert evidence[0].tag == "flow"
    assert all(7 < each.expected < 13 for each in evidence)


def spans(monitor, frame):
    return [(*frame.index.get_indexer([e.start, e.end]), e.label) for e in monitor.events(frame)]


def step(start, end, size=8.0):
    return during(ROWS, start, end, size)


SWING = step(100, 130) * (-1) ** np.arange(ROWS)
CASES = {
    "nothing": ({}, []),
    "one wild value": ({"speed": step(100, 101, 50)}, []),
    "a gross change of three rows": ({"speed": step(100, 103, 20)}, [(100, 102, "unknown")]),
    "a step and its return": ({"speed": step(100, 160)}, [(100, 159, "unknown")]),
    "a swing from row to row": ({"speed": SWING}, [(100, 129, "unknown")]),
    "a recurrence": (
        {"speed": step(100, 120) + step(200, 220)},
        [(100, 119, "unknown"), (200, 219, "unknown")],
    ),
    "a second onset during an unknown event": (
        {"speed": step(100, 220), "flow": step(160, 190)},
        [(100, 219, "unknown"), (160, 189, "unknown")],
    ),
    "a known fault": (leak(ROWS, 100, 140), [(100, 139, "leak")]),
    "a known fault that lasts": (leak(ROWS, 100, ROWS), [(100, ROWS - 1, "leak")]),
    "a known fault, half as strong": (leak(ROWS, 100, 140, 0.5), [(100, 139, "leak")]),
    "a known fault, five times as strong": (leak(ROWS, 100, 140, 5), [(100, 139, "leak")]),
    "its opposite": (leak(ROWS, 100, 140, -1), [(100, 139, "unknown")]),
    "a known fault during an unknown event": (
        {"speed": step(100, 220), **leak(ROWS, 160, 200)},
        [(100, 219, "unknown"), (160, 199, "leak")],
    ),
    "an unknown event during a known fault": (
        {"speed": step(400, 440, 20), **leak(ROWS, 100, 700)},
        [(100, 699, "leak"), (400, 439, "unknown")],
    ),
}


@pytest.mark.parametrize(("offsets", "expected"), CASES.values(), ids=CASES)
def test_events(monitor, offsets, expected):
    found = spans(monitor, signals(ROWS, 2, **offsets))
    assert [label for *_, label in found] == [label for *_, label in expected]
    for (first, last, _), (start, end, _) in zip(found, expected, strict=True):
        assert first == pytest.approx(start, abs=2)
        assert last == pytest.approx(end, abs=12)


def test_a_gross_change_is_raised_at_its_second_row():
    frame = signals(300, 2, speed=during(300, 100, 200, 10))
    (event,) = Monitor().fit(signals(5000)).events(frame)
    assert event.raised == frame.index[101]


def test_a_faint_change_is_raised_when_the_evidence_adds_up(monitor):
    frame = signals(ROWS, 2, flow=np.interp(np.arange(ROWS), [100, 200], [0, 1.5]))
    assert 100 < frame.index.get_loc(monitor.events(frame)[0].raised) < 230


def creeping(days=8, seed=3, rate=0.4, **offsets):
    return signals(days * DAY, seed, speed=np.arange(days * DAY) / DAY * rate, **offsets)


def test_a_creep_is_one_shift_and_no_event(monitor):
    frame = creeping()
    (shift,) = monitor.shifts(frame)
    assert monitor.events(frame) == []
    assert shift.tags[0] == "speed"
    assert shift.size > 2
    assert set(monitor.predict(frame)["label"].iloc[4 * DAY :]) == {"shifted"}


def test_a_drift_of_hours_is_an_event_and_then_one_shift(monitor):
    frame = creeping(rate=2)
    assert 1 <= len(monitor.events(frame)) <= 2
    assert len(monitor.shifts(frame)) == 1


def test_a_shift_that_grows_says_so_again(monitor):
    watch, said = monitor.watch(), set()
    for day in np.split(creeping().to_numpy(), 8):
        watch.push(day)
        said |= {watch.shift.renewed} if watch.shift else set()
    assert 2 <= len(said) <= 6


def test_a_known_fault_is_named_during_a_shift(monitor):
    frame = creeping(**leak(8 * DAY, 7 * DAY, 7 * DAY + 40))
    assert spans(monitor, frame) == [(7 * DAY, pytest.approx(7 * DAY + 39, abs=12), "leak")]


def test_an_unknown_event_that_settles_hands_over_and_its_return_raises_nothing(monitor):
    frame = signals(3 * DAY, 4, speed=during(3 * DAY, 100, DAY, 8))
    (event,), (shift,) = monitor.events(frame), monitor.shifts(frame)
    assert event.end == shift.start < frame.index[400]
    assert frame.index.get_loc(shift.end) == pytest.approx(DAY, abs=12)
    assert "normal" not in set(monitor.predict(frame)["label"].iloc[100:DAY])


@pytest.mark.parametrize("ramp", [1, 8, 40])
def test_an_event_that_has_come_back_has_not_settled_whenever_that_is(monitor, ramp):
    for end in range(180, 340, 3):
        frame = signals(600, 4, speed=np.clip((np.arange(600) - 100) / ramp, 0, 1) * during(600, 0, end, 8))
        late = [shift for shift in monitor.shifts(frame) if shift.start > frame.index[end + 1]]
        assert late == [], end


def test_a_shift_that_is_accepted_is_normal_and_hides_no_known_fault():
    example, moved = signals(300, 1, **leak(300, 200, 240)), signals(600, 5, speed=8)
    labels = ["normal", [None] * 200 + ["leak"] * 40 + [None] * 60, "normal"]
    monitor = Monitor().fit([signals(5000), example, moved], labels)
    later = signals(ROWS, 6, speed=8, **leak(ROWS, 500, 540))
    assert (monitor.shifts(later), names(monitor.events(later))) == ([], ["leak"])


def test_an_example_from_a_shifted_plant_names_the_fault_and_not_the_shift():
    example = signals(300, 1, speed=6, **leak(300, 200, 280))
    monitor = Monitor().fit([signals(5000), example], ["normal", [None] * 200 + ["leak"] * 80 + [None] * 20])
    assert names(monitor.events(signals(ROWS, 2, **leak(ROWS, 500, 540)))) == ["leak"]
    assert "leak" not in names(monitor.events(signals(ROWS, 3, speed=6)))


def test_recurrences_are_alike_at_any_strength_and_other_patterns_are_not(monitor):
    watch = monitor.watch()
    watch.push(signals(ROWS, 2, speed=step(100, 130) + step(300, 330, 20), flow=step(500, 530)).to_numpy())
    weak, strong, other = (episode.signature for episode in watch.take_closed())
    assert alike(weak, strong)
    assert not alike(weak, other)


def test_the_reason_shows_a_drop_that_stays_within_the_normal_range():
    def plant(rows, seed, drop=0.0):
        return signals(rows, seed).assign(redox=750 + 50 * np.sin(np.arange(rows) / 500) + drop)

    monitor, frame = Monitor().fit(plant(6000, 0)), plant(ROWS, 1, step(700, 720, -46))
    (event,) = monitor.events(frame)
    reason = monitor.explain(frame, *frame.index.get_indexer([event.start, event.end]))[0]
    assert (event.tags[0], reason.tag) == ("redox", "redox")
    assert reason.seen - reason.expected == pytest.approx(-46, abs=2)


@pytest.fixture(scope="module")
def eventful():
    frame = signals(1500, 7, speed=during(1500, 100, 900, 8), **leak(1500, 500, 540))
    frame.iloc[[60, 700], 0], frame.iloc[300:330, 2], frame.iloc[1000:1020] = 90, np.nan, np.nan
    return frame.to_numpy()


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 1500), min_size=1, max_size=4))
def test_restarts_from_snapshots_change_nothing(monitor, eventful, cuts):
    def outcome(watch):
        watch.finish()
        found = [(e.first, e.last, e.raised, e.label) for e in watch.take_closed()]
        return found, [(s.first, s.last, s.raised) for s in watch.take_closed_shifts()]

    whole, restarted, labels = monitor.watch(), monitor.watch(), []
    for part in np.split(eventful, sorted(cuts)):
        restarted = monitor.watch(restarted.snapshot())
        labels += restarted.push(part).label.tolist()
    assert labels == whole.push(eventful).label.tolist()
    events, shifts = outcome(whole)
    assert (len(events), len(shifts)) == (2, 1)
    assert outcome(restarted) == (events, shifts)


def test_a_snapshot_that_is_damaged_or_of_another_model_is_refused(monitor):
    with pytest.raises(InputError, match="damaged"):
        monitor.watch(monitor.watch().snapshot()[:-99])
    with pytest.raises(InputError, match="another model"):
        monitor.watch(Monitor().fit(signals(100)).watch().snapshot())


@pytest.mark.parametrize(("gap", "events"), [(20, 1), (DAY, 2)])
def test_an_event_outlasts_a_short_gap_and_its_end_raises_nothing_after_a_long_one(monitor, gap, events):
    values, watch = signals(400, 2, speed=during(400, 100, 230, 8)).to_numpy(), monitor.watch()
    watch.push(values[:160])
    watch.skip(gap)
    watch.push(values[160:])
    assert (len(watch.take_closed()), watch.open) == (events, [])


def test_a_dismissed_event_does_not_come_back_and_the_next_one_is_raised(monitor):
    values = signals(ROWS, 2, speed=step(100, ROWS), **leak(ROWS, 500, 540)).to_numpy()
    watch = monitor.watch()
    watch.push(values[:150])
    watch.dismiss(watch.open[0].raised)
    watch.push(values[150:])
    assert names(watch.take_closed()) == ["unknown", "leak"]


def test_a_shift_beside_a_reading_that_has_dropped_to_zero_quotes_no_absurd_value():
    frame = signals(1500, 3, level=during(1500, 100, 1500, 1.0))
    frame.iloc[100:, 0] = 0
    watch = Monitor().fit(signals(3000)).watch()
    watch.push(frame.to_numpy())
    (first, *_) = evidence = watch.shift.evidence
    assert (first.tag, first.seen, len(evidence)) == ("flow", 0, 4)
    assert all(7 < each.expected < 13 for each in evidence)
