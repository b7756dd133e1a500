import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch import InputError, Monitor
from plantwatch.cli import plantwatch
from plantwatch.core.detection.backtest import Alert, Ledger, Naming, backtest, first_cases
from plantwatch.core.detection.blind_spots import blind_spots
from plantwatch.core.detection.periods import Period
from plantwatch.core.service.plants.stretches import as_frame
from support.plants import pump_rows


def pump(rows, faults=(), seed=0):
    frame = as_frame(pump_rows(rows, faults, seed), ["flow", "pressure", "current"])
    return frame.assign(alone=np.random.default_rng(seed + 100).normal(size=rows), mode=1.0)


@pytest.fixture(scope="module")
def monitor():
    return Monitor().fit(pump(3000))


def judged(truths, alerts, horizon_s=0, chunk=1000, **more):
    """A thousand rows, of which the first hundred were trained on. Alerts are (raised, end, label)."""
    times, truth, ledger = np.arange(1000.0), np.full(1000, None), Ledger(1.0)
    for first, last, name in truths:
        truth[first : last + 1] = name
    for rows in (slice(first, first + chunk) for first in range(0, 1000, chunk)):
        at = times[rows]
        ledger.add(at, np.ones((len(at), 1)), truth[rows], at < 100, at < 0)
    raised = [Alert(at - 5, end, at, *(label or ["unknown"])) for at, end, *label in alerts]
    return ledger.judge(raised, horizon_s=horizon_s, **more)


@pytest.mark.parametrize(
    ("alert", "horizon_s", "delay_s", "outcome"),
    [
        ((500, 560), 0, 0, "caught"),
        ((560, 570), 0, 60, "caught"),
        ((561, 570), 0, None, "ignored"),
        ((610, 620), 0, None, "ignored"),
        ((611, 620), 0, None, "false"),
        ((499, 560), 0, None, "false"),
        ((470, 480), 30, -30, "caught"),
        ((469, 560), 30, None, "false"),
    ],
)
def test_an_event_counts_by_when_it_is_raised(alert, horizon_s, delay_s, outcome):
    result = judged([(500, 550, "trip")], [alert], horizon_s)
    assert (result.incidents[0].delay_s, result.alerts[0].outcome) == (delay_s, outcome)


def test_a_long_horizon_excuses_one_event_and_none_of_its_time_in_alarm():
    result = judged([(900, 999, "trip")], [(200, 299), (400, 499), (600, 699)], horizon_s=1000)
    assert (result.caught, result.false_events, result.alarmed) == (1, 2, 300 / 800)


def test_only_unseen_unexcused_time_counts_however_it_is_chunked():
    truths = [(300, 399, "ignore"), (500, 549, "trip"), (550, 639, "recovering")]
    alerts = [(10, 40), (90, 109), (310, 330), (500, 520), (530, 545), (620, 630), (800, 859), (820, 839)]
    shifts = [Period(20, 60, "flow"), Period(80, 400, "flow")]
    result = judged(truths, alerts, shifts=shifts)
    assert [a.outcome for a in result.alerts] == [
        *["ignored"] * 2,
        *["caught"] * 2,
        "ignored",
        *["false"] * 2,
    ]
    assert (result.quiet_s, result.alarmed) == (660, pytest.approx(70 / 660))
    assert (result.false_events_per_week, result.shifts_per_week) == pytest.approx(
        (2 * 604800 / 660, 604800 / 660)
    )
    assert judged(truths, alerts, chunk=7, shifts=shifts) == result


spans = st.lists(
    st.tuples(st.integers(0, 950), st.integers(0, 49)), max_size=8, unique_by=lambda each: each[0]
)


@settings(derandomize=True, deadline=None)
@given(spans, spans)
def test_the_figures_are_those_of_counting_row_by_row(truths, alerts):
    truths, alerts = (
        [(a, a + n, "trip") for a, n in truths if a >= 100],
        sorted((a, a + n) for a, n in alerts),
    )
    marked, alarmed, quiet = np.zeros(1000, bool), np.zeros(1000, bool), np.arange(1000) >= 100
    for first, last, _ in truths:
        marked[first : last + 1], quiet[first : last + 61] = True, False
    for raised, last in alerts:
        alarmed[raised : last + 1] = True
    incidents = np.flatnonzero(np.diff(np.r_[0, marked, 0])).reshape(-1, 2)
    delays = [
        next((at - first for at, _ in alerts if first <= at < past + 10), None) for first, past in incidents
    ]
    result = judged(truths, alerts, chunk=130)
    assert [incident.delay_s for incident in result.incidents] == delays
    assert (result.false_events, result.quiet_s) == (sum(quiet[at] for at, _ in alerts), quiet.sum())
    assert result.alarmed == pytest.approx(alarmed[quiet].mean())


def test_the_median_of_two_delays_lies_between_them():
    assert judged([(300, 350, "a"), (600, 650, "a")], [(302, 310), (610, 620)]).median_delay_s == 6


def test_neither_an_always_alarmed_model_nor_a_silent_one_looks_good():
    truths = [(500, 550, "trip"), (800, 850, "leak")]
    alarmed, silent = judged(truths, [(100, 999)]), judged(truths, [])
    assert (alarmed.caught, alarmed.alarmed, [each.open_s for each in alarmed.incidents]) == (
        0,
        1,
        [400, 700],
    )
    assert "in alarm for 100%" in alarmed.cautions[0]
    assert (silent.caught, silent.median_delay_s) == (0, None)
    assert "missed 2 of 2" in silent.cautions[0]
    assert "nothing is known about what it would catch" in judged([], []).cautions[0]


def test_names_are_counted_as_right_wrong_or_out_of_place():
    truths = [(20, 40, "a"), (200, 220, "a"), (400, 420, "a"), (600, 620, "a"), (800, 820, "b")]
    alerts = [(22, 40, "a"), (202, 220, "a"), (402, 420, "b"), (602, 620), (950, 960, "a")]
    result = judged(truths, alerts, classes=["normal", "a", "b"])
    assert result.naming == [Naming("a", 3, 1, 1, 1), Naming("b", 1, 0, 0, 1)]
    labels = [None, "a", "a", "b", "normal", "a", "ignored", "b"]
    assert np.flatnonzero(first_cases(labels)).tolist() == [1, 2, 3]


@pytest.mark.parametrize(("raised", "count"), [(50, 0), (310, 0), (450, 1), (510, 1), (580, 1)])
def test_a_name_is_out_of_place_only_in_tested_time(raised, count):
    result = judged([(300, 350, "ignored"), (500, 550, "b")], [(raised, raised + 5, "a")], classes=["a"])
    assert result.naming == [Naming("a", 0, 0, 0, count)]


def test_times_are_kept_across_a_gap(monitor):
    frame = pump(3000, [(2500, 2600)], seed=1)
    whole, holed = (backtest(monitor, each) for each in (frame, frame.drop(frame.index[1000:2000])))
    assert [alert.raised for alert in holed.alerts] == [alert.raised for alert in whole.alerts] != []
    assert holed.quiet_s == 2000


@pytest.mark.parametrize("dated", [True, False])
def test_a_frame_is_judged_in_its_own_index(monitor, dated):
    frame = pump(2000, [(500, 700), (1000, 1200), (1500, 1700)], seed=1)
    frame = frame if dated else frame.reset_index(drop=True)
    labels, rows = pd.Series(None, frame.index, object), np.arange(2000)
    labels.iloc[500:700] = "trip"
    result = backtest(monitor, frame, labels, stopped=(rows >= 1500) & (rows < 1700))
    (trip,) = result.incidents
    assert (trip.start, trip.end, trip.called) == (frame.index[500], frame.index[699], "unknown")
    assert 0 < trip.delay_s <= monitor.k
    assert (result.false_events, result.quiet_s) == (1, 1540)
    with pytest.raises(InputError, match="one entry for each"):
        backtest(monitor, frame, labels[:5])


def test_a_long_shift_is_cautioned_against_whatever_the_index(monitor):
    frame = pump(4000, seed=1)
    frame["alone"] += np.linspace(0, 60, 4000).clip(max=12)
    rows = np.arange(4000)
    minutes = pd.date_range("2026-03-01", periods=4000, freq="min", tz="Europe/Oslo")
    dated, *others = (
        backtest(monitor, frame.set_axis(index), period_s=60)
        for index in (minutes, rows, rows[::-1], [f"row {row}" for row in rows])
    )
    assert dated.shifted_s == sum((shift.end - shift.start).total_seconds() for shift in dated.shifts)
    assert any("A shift stood" in caution for caution in dated.cautions)
    assert [other.cautions for other in others] == [dated.cautions] * 3


def test_the_map_tells_related_tags_from_lone_ones_and_its_sizes_are_real(monitor):
    history = pump(3000, seed=2)
    spots = {spot.tag: spot for spot in blind_spots(monitor, history).spots}
    assert history.equals(pump(3000, seed=2))
    flow, alone, mode = spots["flow"], spots["alone"], spots["mode"]
    assert flow.bias / flow.spread < alone.bias / alone.spread
    assert alone.replay_s is None
    assert (mode.spread, mode.freeze_s, mode.bias is None) == (0, None, False)
    for times, events in ((2, True), (0.2, False)):
        fresh = pump(700, seed=3)
        fresh.iloc[500:, 0] += times * flow.bias
        assert bool(monitor.events(fresh)) == events


def test_the_map_needs_quiet_history(monitor):
    for history in (pump(20), pump(3000, [(0, 3000)])):
        with pytest.raises(InputError, match="raises no event"):
            blind_spots(monitor, history)


def test_the_command_trains_on_a_stretch_and_tests_on_the_rest(tmp_path):
    pump(4000, [(2000, 2200), (3000, 3100)]).tz_localize(None).to_csv(file := tmp_path / "pump.csv")

    def run(*arguments):
        return CliRunner().invoke(plantwatch, ["backtest", str(file), *arguments], catch_exceptions=False)

    late = "--normal", "1", "1500", "--event", "trip", "2101", "2200"
    assert "missed: an event had been open for 0:01:" in run(*late).output
    said = run(*late, "--horizon-s", "120", "--budgets", "--blind-spots", "--role", "alone", "context").output
    for words in (
        "Caught 1 of 1",
        " early, as unknown (flow",
        "False events: 1 in 0.7 h",
        "In alarm: ",
        "alone (context)",
    ):
        assert words in said
    assert [line.split()[0] for line in said.splitlines()[-13:-8]] == ["0.1", "0.3", "1", "3", "10"]
    assert said.splitlines()[-5].startswith("flow")
    assert "False events: 0" in run("--normal", "1", "1500", "--stopped", "flow", "25.5").output
    twice = "--event", "trip", "2001", "2200", "--event", "trip", "3001", "3100"
    assert "Named 1 of 1 cases of trip" in run("--normal", "1", "1500", *twice, "--teach-first").output
    dirty = run("--normal", "1", "2900").output
    assert "since they look abnormal:\n  2027-01-15 08:33:" in dirty
    for arguments, message in (
        ([], "--normal"),
        (["--normal", "1", "1500", "--role", "flow", "boss"], "no role 'boss'"),
        (["--normal", "1", "9999"], "no row 9,999"),
        (["--normal", "2001-01-01", "2001-01-02"], "no rows from"),
        (["--normal", "1", "1500", "--stopped", "speed", "1"], "'speed'"),
    ):
        with pytest.raises(InputError, match=message):
            run(*arguments)


def test_one_shift_that_covers_most_of_the_time_is_pointed_out():
    brief, lasting = (judged([], [], shifts=[Period(200, end, "flow")]).cautions for end in (300, 999))
    assert ["A shift stood" in " ".join(each) for each in (brief, lasting)] == [False, True]


@pytest.mark.parametrize(
    ("alert", "horizon_s", "delay_s"),
    [
        ((490, 560), 0, None),
        ((490, 560), 30, -10),
        ((450, 560), 30, None),
        ((485, 495), 30, None),  # it was over before the incident began
        ((100, 999), 30, None),
    ],
)
def test_an_event_in_the_ignored_rows_before_a_label_is_an_early_warning(alert, horizon_s, delay_s):
    result = judged([(440, 499, "ignore"), (500, 550, "trip")], [alert], horizon_s)
    assert result.incidents[0].delay_s == delay_s


@pytest.mark.parametrize(
    ("between", "later", "delays_s"),
    [
        ("ignore", "trip", [5]),
        ("bad data", "trip", [5]),
        ("recovering", "trip", [5, None]),
        (None, "trip", [5, None]),
        ("ignore", "leak", [5, None]),
    ],
)
def test_only_ignored_rows_join_two_labels_of_a_name_into_one_incident(between, later, delays_s):
    truths = [(300, 399, "trip"), (400, 499, between), (500, 599, later)]
    assert [each.delay_s for each in judged(truths, [(305, 599)], chunk=7).incidents] == delays_s
    assert judged(truths, [(100, 999)]).caught == 0


def test_an_incident_whose_beginning_was_taught_is_not_tested():
    assert judged([(50, 90, "trip"), (91, 149, "ignore"), (150, 200, "trip")], [(150, 200)]).incidents == []


def test_a_name_is_neither_right_nor_wrong_where_the_label_is_in_other_words():
    truths, alerts = [(200, 220, "F17"), (400, 420, "b")], [(202, 220, "a"), (402, 420, "a"), (700, 720, "a")]
    result = judged(truths, alerts, classes=["a"], foreign={"F17"})
    assert result.naming == [Naming("a", 0, 0, 0, 2)]
    assert 'labels "F17" was named "a"' in " ".join(result.cautions)


@pytest.mark.parametrize(("before", "horizon_s", "wrong"), [("ignore", 0, 0), (None, 30, 0), (None, 0, 1)])
def test_the_right_name_is_in_place_on_a_warning_and_in_ignored_rows_before_it(before, horizon_s, wrong):
    result = judged([(480, 499, before), (500, 550, "a")], [(490, 560, "a")], horizon_s, classes=["a"])
    assert result.naming[0].out_of_place == wrong
