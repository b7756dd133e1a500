import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from plantwatch import InputError, Monitor
from plantwatch.cli import plantwatch
from plantwatch.core.detection.backtest import Alert, Ledger, backtest
from plantwatch.core.detection.blind_spots import blind_spots
from plantwatch.core.service.plants.stretches import as_frame
from support.plants import pump_rows


def pump(rows, faults=(), seed=0):
    frame = as_frame(pump_rows(rows, faults, seed), ["flow", "pressure", "current"])
    return frame.assign(alone=np.random.default_rng(seed + 100).normal(size=rows), mode=1.0)


@pytest.fixture(scope="module")
def monitor():
    return Monitor().fit(pump(3000))


def judged(truths, alerts, horizon_s=10, chunk=1000):
    """A thousand rows, of which the first hundred were trained on."""
    times, truth, ledger = np.arange(1000.0), np.full(1000, None), Ledger(1.0)
    for first, last, name in truths:
        truth[first : last + 1] = name
    for rows in (slice(first, first + chunk) for first in range(0, 1000, chunk)):
        at = times[rows]
        ledger.add(at, np.ones((len(at), 1)), truth[rows], at < 100, at < 0)
    return ledger.judge([Alert(start, end, start + 5, "unknown") for start, end in alerts], horizon_s)


@pytest.mark.parametrize(
    ("alert", "delay_s"),
    [((500, 560), 5), ((400, 520), -95), ((450, 490), -45), ((450, 489), None), ((551, 600), None)],
)
def test_an_event_catches_what_it_overlaps_or_just_precedes(alert, delay_s):
    result = judged([(500, 550, "trip")], [alert])
    assert (result.incidents[0].delay_s, result.caught) == (delay_s, delay_s is not None)
    assert result.false_events == (delay_s is None)


def test_only_unseen_unexcused_time_counts_however_it_is_chunked():
    truths = [(300, 399, "ignored"), (500, 549, "trip"), (550, 599, "recovering")]
    alerts = [(10, 40), (90, 109), (310, 330), (500, 520), (530, 545), (560, 580), (800, 859)]
    result = judged(truths, alerts)
    assert [a.outcome for a in result.alerts] == ["false", "ignored", "caught", "caught", "ignored", "false"]
    assert (result.quiet_s, result.alarmed) == (700, pytest.approx(0.1))
    assert result.false_events_per_week == pytest.approx(2 * 604800 / 700)
    assert judged(truths, alerts, chunk=7) == result


def test_a_model_that_is_always_alarmed_is_not_praised():
    result = judged([(500, 550, "trip"), (800, 850, "leak")], [(100, 999)])
    assert [incident.delay_s for incident in result.incidents] == [-395, None]
    assert "Events cover 100%" in result.cautions[0]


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
    assert (result.false_events, result.quiet_s) == (1, 1600)
    with pytest.raises(InputError, match="one entry for each"):
        backtest(monitor, frame, labels[:5])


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

    said = run("--normal", "1", "1500", "--event", "trip", "2101", "2200", "--blind-spots").output
    assert "Caught 1 of 1" in said
    assert " early, as unknown" in said
    assert "False events: 1 in 0.7 h" in said
    assert said.splitlines()[-5].startswith("flow")
    assert "False events: 0" in run("--normal", "1", "1500", "--stopped", "flow", "25.5").output
    for arguments, message in (
        ([], "--normal"),
        (["--normal", "1", "9999"], "no row 9,999"),
        (["--normal", "2001-01-01", "2001-01-02"], "no rows from"),
        (["--normal", "1", "1500", "--stopped", "speed", "1"], "'speed'"),
    ):
        with pytest.raises(InputError, match=message):
            run(*arguments)
