import json
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch import InputError, assess_loop
from plantwatch.core.loops.assessment import VERDICTS
from plantwatch.core.simulators.pid_loop import KINDS, PidLoop, draw_loop, run_loops

FLOW = PidLoop(drift=0.1)
TEMPERATURE = replace(FLOW, lag=30, second_lag=3, dead_time=3, controller_gain=1.5, integral_time=30)
LEVEL = replace(FLOW, lag=5_000, gain=100, controller_gain=3, integral_time=80, noise=0.02)
CASES = {
    "flow": (FLOW, "healthy"),
    "set point steps": (replace(TEMPERATURE, set_point_step=3), "healthy"),
    "cascade": (replace(FLOW, set_point_drift=2), "healthy"),
    "level": (LEVEL, "healthy"),
    "sticky flow": (replace(FLOW, stick_band=3, slip=0.6), "stiction"),
    "sticky level": (replace(LEVEL, stick_band=3, slip=0.6), "stiction"),
    "sticky temperature": (replace(TEMPERATURE, stick_band=3, slip=0.6, scans_per_row=3), "stiction"),
    "sticky cascade": (replace(FLOW, stick_band=3, slip=0.6, set_point_drift=2), "stiction"),
    "short and coarse": (replace(FLOW, stick_band=3, slip=0.8, rows=150, scans_per_row=4), "stiction"),
    "backlash": (replace(FLOW, stick_band=3, set_point_drift=2), "stiction"),
    "wave": (replace(FLOW, wave=3, wave_period=100), "oscillating"),
    "ringing": (replace(FLOW, controller_gain=0.9 * FLOW.ultimate_gain()[0]), "oscillating"),
    "unstable": (replace(FLOW, controller_gain=1.2 * FLOW.ultimate_gain()[0]), "oscillating"),
    "sluggish": (replace(FLOW, controller_gain=0.02, drift=1), "sluggish"),
    "saturated": (replace(FLOW, output_limit=50, drift=1, drift_time=100), "saturated"),
    "manual": (replace(FLOW, manual=True, set_point_step=2), "manual"),
}


@pytest.fixture(scope="module")
def records():
    return dict(zip(CASES, run_loops([loop for loop, _ in CASES.values()]), strict=True))


def assess(frame):
    return assess_loop(frame, pv="pv", op="op", sp="sp")


def timed(frame):
    return frame.set_axis(pd.date_range("2024-03-31", periods=len(frame), freq="6s", tz="Europe/Berlin"))


@pytest.mark.parametrize("sp", ["sp", None])
@pytest.mark.parametrize("case", CASES)
def test_each_condition_gets_its_verdict(records, case, sp):
    assert assess_loop(records[case], pv="pv", op="op", sp=sp).verdict == CASES[case][1]


def test_stiction_is_told_from_the_rest_across_a_random_family():
    rng = np.random.default_rng(5)
    truths = ["stiction", "limit cycle", "healthy", "tight", "disturbed"] * 5
    records = run_loops([draw_loop(kind, truth, rng) for kind in KINDS for truth in truths])
    verdicts = np.array([assess(record).verdict for record in records])
    found = verdicts == "stiction"
    sticky = np.isin(truths * len(KINDS), ["stiction", "limit cycle"])
    assert found[sticky].mean() > 0.55
    assert found[~sticky].mean() < 0.15
    assert np.mean(verdicts[np.array(truths * len(KINDS)) == "healthy"] == "healthy") > 0.7


def test_few_sticky_temperature_loops_pass_as_healthy():
    rng = np.random.default_rng(5)
    records = run_loops([draw_loop("temperature", truth, rng) for truth in ["stiction", "limit cycle"] * 15])
    assert np.mean([assess(record).verdict == "healthy" for record in records]) < 0.25


@pytest.mark.parametrize("sp", ["sp", None])
@pytest.mark.parametrize("noise", [0.01, 0.1])
@pytest.mark.parametrize(
    ("lag", "dead_time", "gain", "integral", "load"),
    [(3, 1, 0.3, 3, 5), (30, 5, 1, 30, 5), (60, 20, 0.8, 60, 0), (10, 40, 0.2, 15, 0)],
)
def test_one_step_of_the_load_or_the_set_point_is_no_stiction(
    lag, dead_time, gain, integral, load, noise, sp
):
    level, reset, rows = 0.0, 0.0, [(0.0, 0.0, 0.0)] * dead_time
    for row, shock in enumerate(np.random.default_rng(0).normal(0, noise, 600)):
        pv, aim = level + shock, (5.0 - load) * (row >= 300)
        reset += gain * (aim - pv) / integral
        rows.append((pv, reset + gain * (aim - pv), aim))
        level += (rows[-1 - dead_time][1] + load * (row >= 300) - level) / lag
    result = assess_loop(pd.DataFrame(rows, columns=["pv", "op", "sp"]) + 50, "pv", "op", sp)
    assert result.verdict in ("healthy", "too little evidence")


def test_the_cause_of_an_oscillation_is_named(records):
    assert [assess(records[case]).cause for case in ("wave", "ringing", "unstable")] == [
        "disturbance",
        "tuning",
        "tuning",
    ]
    angle = np.arange(600) / 8
    follower = pd.DataFrame({"sp": np.sin(angle), "pv": np.sin(angle - 0.4), "op": np.sin(angle - 0.2)})
    assert assess(follower).cause == "set point"


def test_the_period_is_given_in_time_where_there_is_one(records):
    assert assess(records["wave"]).indices["period_rows"] == pytest.approx(100, rel=0.05)
    result = assess(timed(records["wave"]))
    assert result.indices["period_s"] == pytest.approx(600, rel=0.05)
    assert " min" in result.evidence[0]


def test_severity_orders_loops_by_verdict(records):
    results = sorted(map(assess, records.values()), key=lambda result: result.severity)
    ranks = [VERDICTS.index(result.verdict) for result in results]
    assert ranks == sorted(ranks)
    assert 0 <= results[0].severity < results[-1].severity <= 1


@pytest.mark.parametrize("case", ["flow", "sticky flow", "sticky level", "wave", "sluggish", "saturated"])
def test_units_and_direction_do_not_matter(records, case):
    frame = records[case]
    other = pd.DataFrame({"pv": frame.pv * 1e6 + 3e8, "sp": frame.sp * 1e6 + 3e8, "op": 1 - frame.op / 100})
    assert assess(other).severity == pytest.approx(assess(frame).severity, abs=1e-3)


DAMAGE = {
    "missing values": lambda f: f.mask(np.random.default_rng(0).random(f.shape) < 0.2),
    "long gaps": lambda f: f.mask(pd.Series(f.index % 350 < 40), axis=0),
    "shuffled, with rows lost": lambda f: timed(f).sample(frac=0.7, random_state=0),
    "a year's pause": lambda f: f.set_axis(pd.to_datetime(f.index + (f.index > 500) * 3e7, unit="s")),
    "newest first, stamped by the minute": lambda f: f.set_axis(timed(f).index.floor("min"))[::-1],
    "repeated rows": lambda f: f.loc[f.index.repeat(5)],
    "straight lines": lambda f: f.set_axis(f.index * 8).reindex(range(8 * len(f))).interpolate(),
    "rounded": lambda f: f.round(1),
    "spikes": lambda f: f.assign(pv=f.pv.mask(f.index % 300 == 77, -9999)),
    "set point logged once": lambda f: f.assign(sp=f.sp.where(f.index == 3)),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("case", ["level", "sticky flow", "wave"])
def test_the_verdict_survives_a_historian(records, case, damage):
    is_rounded_away = (case, damage) == ("level", "rounded")  # it hardly moves by more than a step
    expected = "too little evidence" if is_rounded_away else CASES[case][1]
    assert assess(DAMAGE[damage](records[case])).verdict == expected


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_historian_gives_a_quiet_loop_no_fault(records, damage):
    assert assess(DAMAGE[damage](records["flow"])).verdict in ("healthy", "too little evidence")


def test_a_cycle_far_longer_than_a_window_is_found(records):
    fine = np.arange(0, 999, 0.005)
    frame = records["sticky flow"].apply(lambda tag: np.interp(fine, tag.index, tag))
    frame["pv"] += np.random.default_rng(0).normal(0, 0.1, len(fine))
    result = assess(frame)
    assert result.verdict == "stiction"
    assert len(result.plot["pv"]) <= 2_000


def test_an_output_that_moves_to_no_effect_is_stiction_and_the_plot_shows_where():
    rows = np.arange(600)
    pv = 50 + 2 * (rows > 500) + np.random.default_rng(0).normal(0, 0.1, 600)
    frame = pd.DataFrame({"pv": pv, "sp": 52.0, "op": 30 + np.minimum(rows, 500) / 100})
    result = assess(frame)
    first, last = result.plot["stuck"]
    assert result.verdict == "stiction"
    assert last - first > 300
    assert last <= 500
    assert result.plot["op"] == pytest.approx(frame.op.iloc[result.plot["row"]].tolist())


def test_a_dead_measurement_is_never_healthy(records):
    frame = records["flow"]
    assert assess(frame.assign(pv=49.0)).verdict == "too little evidence"
    assert "frozen" in assess(frame.assign(pv=frame.pv.where(frame.index < 300).ffill())).evidence[0]
    wound_up = assess(frame.assign(pv=49.0, op=frame.index / 20))
    assert wound_up.verdict == "stiction"
    assert "transmitter" in wound_up.advice


def test_a_cycle_between_two_steps_of_a_coarse_sensor_is_not_stiction():
    level, op, rows = 0.0, 0.0, []
    for shock in np.random.default_rng(0).normal(0, 0.03, 1_000):
        pv = np.round(level + shock)
        op += 0.02 * (0.4 - pv)
        level += 0.1 * (op - level)
        rows.append((pv, op, 0.4))
    assert assess(pd.DataFrame(rows[200:], columns=["pv", "op", "sp"])).verdict != "stiction"


def test_two_cycles_are_too_few_to_call_a_loop_healthy(records):
    assert assess(records["wave"][:260]).verdict == "too little evidence"


def test_an_output_that_never_leaves_full_scale_is_saturated(records):
    assert assess(records["flow"].assign(op=100.0, sp=55.0)).verdict == "saturated"


@pytest.mark.parametrize("rows", [0, 1, 59])
def test_a_short_record_is_too_little_evidence(records, rows):
    assert assess(timed(records["sticky flow"][:rows])).verdict == "too little evidence"


@pytest.mark.parametrize(
    ("change", "tags", "cause"),
    [
        (lambda f: f, ("pv", "FV_1"), "no tag 'FV_1'"),
        (lambda f: f, ("pv", "pv"), "different tags"),
        (lambda f: f.assign(op="open"), ("pv", "op"), "'op' does not hold numbers"),
        (lambda f: f[["pv", "op", "op"]], ("pv", "op"), "More than one column"),
        (lambda f: f.to_numpy(), ("pv", "op"), "DataFrame"),
    ],
)
def test_bad_input_names_its_cause(records, change, tags, cause):
    with pytest.raises(InputError, match=cause):
        assess_loop(change(records["flow"]), *tags)


PIECES = st.lists(
    st.tuples(
        st.sampled_from([0, 1, 100, np.nan, np.inf]), st.sampled_from([0, 0.01]), st.sampled_from([0, 0, 1])
    ),
    min_size=4,
    max_size=4,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(PIECES, PIECES, PIECES, st.integers(1, 90), st.sampled_from(["sp", None]))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_mix_of_steps_ramps_noise_and_holes_gives_plain_data(pv, op, aim, rows, sp):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            tag: np.concatenate([a + b * np.arange(rows) + c * rng.normal(size=rows) for a, b, c in pieces])
            for tag, pieces in {"pv": pv, "op": op, "sp": aim}.items()
        }
    )
    before = frame.copy()
    result = assess_loop(frame, "pv", "op", sp)
    assert json.loads(json.dumps(asdict(result), allow_nan=False))["verdict"] in VERDICTS
    assert result.evidence
    assert frame.equals(before)
