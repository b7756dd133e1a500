"""What training makes of a history: roles, curves, starts, upsets and the budget."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from plantwatch import InputError, Monitor, UpsetWarning, simulate
from support.signals import during, names, signals


def wander(random, rows, memory=0.9):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=rows))


METERS = {
    "a totaliser": lambda flow: (120_000 + flow.cumsum() / 6).round(1),
    "one that is reset later": lambda flow: flow.cumsum() - during(6000, 4500, 6000, flow[:4500].sum()),
    "one that rolls over": lambda flow: flow.cumsum() % 9999,
    "running hours": lambda flow: 800 + np.arange(len(flow)) / 60,
    "a coarse one": lambda flow: (flow.cumsum() / 70).round(),
}


@pytest.mark.parametrize("meter", METERS.values(), ids=METERS)
def test_a_counter_is_recognised_raises_nothing_and_hides_nothing(meter):
    frame = signals(6000, pressure=during(6000, 5500, 5560, 4))
    frame["total"] = meter(frame["flow"])
    monitor = Monitor().fit(frame.iloc[:2000])
    (event,) = monitor.events(frame.iloc[2000:])
    assert (monitor.roles["total"], event.tags[0], monitor.shifts(frame.iloc[2000:])) == (
        "counter",
        "pressure",
        [],
    )


def test_a_trend_that_a_historian_has_drawn_is_no_counter():
    frame = (
        signals(2000)
        .reset_index(drop=True)
        .assign(warming=np.interp(np.arange(2000), [0, 700, 2000], [3, 4, 9]))
    )
    assert Monitor().fit(frame).roles["warming"] == "watched"


@pytest.mark.parametrize(
    ("centre", "swing", "turn"), [(180, 30, 360), (0, 30, 360), (90, 200, 360), (0, 30, 2 * np.pi)]
)
def test_an_angle_gives_the_same_event_wherever_its_seam_is(centre, swing, turn):
    def turbine(seed, rows, error=0):
        random = np.random.default_rng(seed)
        wind = centre + swing * wander(random, rows, 0.98 if swing < 100 else 0.999)
        both = wind + 3 * random.normal(size=rows), wind + error + 2 * random.normal(size=rows)
        return pd.DataFrame({"wind": both[0] % 360, "nacelle": both[1] % 360}) * turn / 360

    monitor = Monitor().fit(turbine(0, 6000))
    events = monitor.events(turbine(1, 1500, during(1500, 700, 900, 45)))
    assert events[0].start == pytest.approx(700, abs=10)
    assert events[-1].end <= 915
    assert len(events) == 1 or swing > 100  # on a folded circle, an offset is invisible at the fold


def heating(rows, seed, cold=0.0, fault=0.0):
    random = np.random.default_rng(seed)
    outside = 10 + 3 * wander(random, rows, 0.98) - cold
    return pd.DataFrame(
        {"outside": outside, "power": 80 - 2 * outside + 0.3 * random.normal(size=rows) + fault}
    )


def test_a_context_tag_explains_others_and_raises_nothing():
    history, cold = heating(4000, 0), heating(900, 1, cold=during(900, 300, 900, 25))
    monitor = Monitor(roles={"outside": "context"}).fit(history)
    assert names(Monitor().fit(history).events(cold)) == ["unknown"]
    assert (monitor.events(cold), monitor.shifts(cold)) == ([], [])
    (event,) = monitor.events(heating(900, 1, fault=during(900, 300, 400, 5)))
    assert event.tags == ["power"]


def test_a_recorded_tag_is_ignored_even_when_it_is_dead(tmp_path):
    Monitor(roles={"speed": "recorded"}).fit(signals(2000)).save(tmp_path / "model")
    monitor, frame = Monitor.load(tmp_path / "model"), signals(500, 1, speed=during(500, 100, 200, 50))
    frame.iloc[300:, 3] = np.nan
    assert set(monitor.predict(frame)["label"]) == {"normal"}


@pytest.mark.parametrize(
    ("roles", "cause"),
    [
        ({"flow": "ignored"}, "no role"),
        ({"flwo": "context"}, "no such tag"),
        (["flow"], "mapping"),
        ({"flow": "context"}, "No tag is left"),
    ],
)
def test_bad_roles_are_named(roles, cause):
    with pytest.raises(InputError, match=cause):
        Monitor(roles=roles).fit(signals(100)[["flow"]])


@pytest.mark.parametrize(
    "law", [lambda a, b, c: a * b / c, lambda a, b, c: a * b, lambda a, b, c: a**2 * np.sqrt(b) / 30]
)
def test_a_broken_product_or_ratio_is_found(law):
    def rig(seed, rows):
        random = np.random.default_rng(seed)
        a, b, c = (10 + 2 * wander(random, rows) for _ in range(3))
        return pd.DataFrame({"a": a, "b": b, "c": c, "out": law(a, b, c) + 0.05 * random.normal(size=rows)})

    later = rig(1, 800)
    later.loc[400:600, "out"] *= 0.8
    (event,) = Monitor().fit(rig(0, 3000)).events(later)
    assert event.start == pytest.approx(400, abs=10)


def pump(seed, rows):
    random, on = np.random.default_rng(seed), 1.0 * (np.arange(rows) % 480 >= 200)
    flow, rush = lfilter([15], [1, -0.7], on), lfilter([60], [1, -0.4], np.diff(on, prepend=0) > 0)
    noise = random.normal(size=(4, rows)) * [[0.5], [0.3], [0.03], [0.2]]
    temperature = 25 + lfilter([0.9], [1, -0.97], on) + noise[3]
    pressure = 1 + 3 * (flow / 50) ** 2 + noise[2]
    return pd.DataFrame(
        {
            "flow": flow + on * noise[0],
            "amps": on * (20 + noise[1]) + rush,
            "pressure": pressure,
            "temperature": temperature,
            "run": on,
        }
    )


def test_starts_and_stops_raise_nothing_and_blind_nothing():
    monitor = Monitor().fit(pump(0, 7680))
    assert monitor.events(pump(1, 2000)) == []
    for tag, factor in ("flow", 0.9), ("flow", 0.6), ("amps", 1.25):
        later = pump(1, 960)
        later.loc[760:860, tag] *= factor
        (event,) = monitor.events(later)
        assert 760 <= event.start < 800
        assert event.end == pytest.approx(860, abs=12)


@pytest.mark.parametrize(
    "shape", [np.ones(30), np.ones(400), np.hanning(200)], ids=["short", "long", "smooth"]
)
def test_an_upset_is_left_out_and_pointed_out_until_it_is_confirmed(shape):
    def upset(rows, seed, start):
        return signals(rows, seed, pressure=np.pad(4 * shape, (start, rows - start - len(shape))))

    history, later = upset(5000, 0, 2000).reset_index(drop=True), upset(1000, 1, 500).reset_index(drop=True)
    with pytest.warns(UpsetWarning, match="pressure"):
        monitor = Monitor().fit(history)
    (found,) = monitor.report["upsets"]
    assert (found["first"], found["last"]) == pytest.approx((2000, 2000 + len(shape)), abs=35)
    assert names(monitor.events(later)) == ["unknown"]

    vouched = Monitor().fit(history, confirmed=during(5000, 2000, 2000 + len(shape)) > 0)
    assert (vouched.report["upsets"], vouched.events(later)) == ([], [])
    assert names(vouched.events(signals(500, 2, speed=during(500, 200, 250, 5)))) == ["unknown"]


def test_a_cluster_of_incidents_in_the_history_blinds_the_model_to_no_other():
    jolts = sum(during(30_000, start, start + 14, 20) for start in range(18_000, 21_600, 300))
    monitor = Monitor().fit(signals(30_000, speed=jolts), confirmed=False)
    assert names(monitor.events(signals(500, 1, pressure=during(500, 200, 206, 5)))) == ["unknown"]


def test_a_clean_history_has_no_upsets():
    assert Monitor().fit(simulate("two-tank", seed=0, rows=3000)).report["upsets"] == []


def restless(weeks, seed):
    """With about seven harmless jolts a week, of sizes with a long tail."""
    random, rows = np.random.default_rng(seed), weeks * 10_080
    values = random.normal(size=(rows, 3))
    for start in random.integers(rows, size=7 * weeks):
        values[start : start + 4] += random.normal(size=3) * 8 * (1 + random.pareto(2))
    return pd.DataFrame(values, pd.date_range("2025-01-01", periods=rows, freq="min"))


def test_the_budget_is_kept_on_later_time_and_by_thresholds_alone():
    monitor, later, rates = Monitor().fit(restless(12, 0)), restless(12, 1), []
    for budget in 1, 4:
        monitor.false_events_per_week = budget
        rates.append(len(monitor.events(later)) / 12)
        assert rates[-1] <= 1.75 * budget
        assert monitor.budget().k == 25
    assert rates[0] < rates[1] / 2
    assert monitor.budget().history_s == pytest.approx(4 * 604_800, rel=0.01)
    assert monitor.budget(50).promised


def test_a_short_history_promises_nothing():
    assert not Monitor().fit(signals(2000)).budget().promised
    assert Monitor().fit(signals(200)).budget().measured_per_week is None
