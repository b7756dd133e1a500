"""What the public interface promises, for both methods."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch import InputError, Monitor
from plantwatch.core.learning.files import read_model, write_model
from plantwatch.core.learning.forest import Forest
from support.signals import TAGS, during, names, signals

RUNS = [signals(1000), signals(200, 1, level=-4), signals(200, 2, speed=4)]
LABELS = ["normal", "leak", "race"]


@pytest.fixture(scope="module", params=["default", "paper"])
def monitor(request):
    return Monitor(request.param).fit(RUNS, LABELS)


@pytest.fixture(scope="module")
def eventful():
    """A known fault, an unknown one, a spike, a dead tag, a blank row and coarse rounding."""
    frame = signals(700, 3, level=during(700, 100, 180, -4), pressure=during(700, 400, 480, 5))
    frame.iloc[[50, 120], 0] = 90
    frame.iloc[300:330, 3] = frame.iloc[550] = frame.iloc[600, 1] = np.nan
    return frame.round({"flow": 1})


def test_known_and_unknown_events_are_found_with_their_rows_and_tags(monitor, eventful):
    leak, new = monitor.events(eventful)
    assert (leak.label, new.label) == ("leak", "unknown")
    assert (leak.tags[0], new.tags[0]) == ("level", "pressure")
    assert eventful.index.get_indexer([leak.start, new.start]) == pytest.approx([100, 400], abs=12)
    assert eventful.index.get_indexer([leak.end, new.end]) == pytest.approx([179, 479], abs=15)


def test_an_event_that_is_still_open_ends_at_its_last_abnormal_row(monitor, eventful):
    assert monitor.events(eventful.iloc[:460])[-1].end == eventful.index[459]


def test_unknown_means_a_novelty_above_one(monitor, eventful):
    result = monitor.predict(eventful)
    assert result.index.equals(eventful.index)
    assert ((result["novelty"] > 1) == (result["label"] == "unknown")).all()
    assert set(result["closest"]) <= set(LABELS)
    assert result["confidence"].between(0, 1).all()


def test_step_agrees_with_predict_and_is_left_alone_by_it(monitor, eventful, tmp_path):
    monitor.save(tmp_path / "model")
    live, expected, stepped = Monitor.load(tmp_path / "model"), monitor.predict(eventful), []
    for number, (_, row) in enumerate(eventful.iterrows()):
        stepped.append(live.step(row.to_numpy() if number % 2 else row.iloc[::-1].to_dict()))
        if number == 150:
            live.predict(eventful), live.events(eventful)
    pd.testing.assert_frame_equal(pd.DataFrame(stepped, eventful.index), expected, rtol=1e-8)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 700), max_size=12))
def test_any_split_into_pushes_gives_the_same(monitor, eventful, cuts):
    whole, split = monitor.watch(), monitor.watch()
    expected = whole.push(eventful.to_numpy())
    parts = [split.push(part) for part in np.split(eventful.to_numpy(), sorted(cuts))]
    assert np.concatenate([part.label for part in parts]).tolist() == expected.label.tolist()
    for name in "novelty", "aop", "view":
        np.testing.assert_allclose(
            np.concatenate([getattr(p, name) for p in parts]), getattr(expected, name), atol=1e-6
        )
    spans = [[(e.first, e.last, e.label) for e in watch.take_closed()] for watch in (whole, split)]
    assert spans[0] == spans[1]


def test_one_pass_finds_what_three_do(monitor, eventful):
    findings = monitor.findings(eventful)
    pd.testing.assert_frame_equal(findings.samples(), monitor.predict(eventful))
    assert findings.samples()["label"].tolist() == monitor.watch().push(eventful.to_numpy()).label.tolist()
    assert findings.events() == monitor.events(eventful) != []


def test_a_normal_stream_remembers_no_more_for_the_rows_of_an_unfinished_block():
    frame = signals(1000).reset_index(drop=True)  # as seconds, so that a block has 256 rows
    watch = Monitor().fit(frame).watch()
    sizes = []
    for row in frame[490:].to_numpy():
        watch.push(row[None])
        sizes.append(len(watch.snapshot()))
    assert max(sizes[300:]) < 1.1 * min(sizes[300:])


def test_a_verdict_does_not_depend_on_later_rows(monitor, eventful):
    for rows in 1, 3, 20, 121, 310:
        pd.testing.assert_frame_equal(
            monitor.predict(eventful.iloc[:rows]), monitor.predict(eventful).iloc[:rows]
        )


def test_fit_is_repeatable_and_blind_to_units(monitor, eventful):
    def converted(frame):
        return frame * [1e6, 1e-6, -3, 1] + [0, 5, 273, 1e4]

    expected = monitor.predict(eventful)
    assert Monitor(monitor.method).fit(RUNS, LABELS).predict(eventful).equals(expected)
    other = Monitor(monitor.method).fit([converted(run) for run in RUNS], LABELS).predict(converted(eventful))
    assert (other["label"] == expected["label"]).all()
    np.testing.assert_allclose(other["novelty"], expected["novelty"], rtol=1e-3)


def test_columns_are_matched_by_name(monitor, eventful):
    assert monitor.predict(eventful[TAGS[::-1]].assign(note="x")).equals(monitor.predict(eventful))


def test_no_rows_give_no_verdicts(monitor, eventful):
    assert monitor.predict(eventful.iloc[:0]).empty
    assert monitor.events(eventful.iloc[:0]) == []


def test_the_report_is_json_and_holds_a_real_sweep(monitor):
    report = json.loads(json.dumps(monitor.report, allow_nan=False))
    assert report["rows"] == {"normal": 1000, "leak": 200, "race": 200}
    assert report["test"]["macro_f1"] > 0.95
    sweep = report["neighbours"]
    assert len(sweep["tried"]) > 1
    assert sweep["scores"][sweep["tried"].index(sweep["chosen"])] == pytest.approx(
        max(sweep["scores"]), abs=1e-3
    )


def test_unknown_samples_are_drawn_outside_the_boundary(monitor, eventful):
    scores, boundary = monitor.watch().push(eventful.to_numpy()), monitor.boundary()
    columns = np.abs(scores.view[:, :1] - boundary.x).argmin(axis=1)
    rows = np.abs(scores.view[:, 1:] - boundary.y).argmin(axis=1)
    outside = boundary.novelty[rows, columns] > 1
    assert outside[scores.label == "unknown"].all()
    assert outside[:100].mean() < 0.1


def test_rows_without_a_label_are_not_taught():
    run = signals(1200, level=during(1200, 1000, 1200, 4))
    monitor = Monitor().fit(run, pd.Series(["normal"] * 1000 + [None] * 200))
    assert monitor.classes == ["normal"]
    assert names(monitor.events(run)) == ["unknown"]


def test_one_short_run_is_enough_for_a_class():
    monitor = Monitor().fit([RUNS[0], RUNS[1].iloc[:20]], LABELS[:2])
    assert names(monitor.events(signals(400, 5, level=during(400, 100, 160, -4)))) == ["leak"]


def test_another_classifier_takes_the_slot_and_keeps_it(eventful):
    first = Monitor(classifier=Forest(10)).fit(RUNS, LABELS)
    second = Monitor().fit(RUNS, LABELS, previous=first)
    assert second.classifier.kind == "forest"
    assert names(second.events(eventful)) == ["leak", "unknown"]


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize("tags", [1, 2])
def test_one_or_two_tags_are_enough(method, tags):
    monitor = Monitor(method).fit(RUNS[0].iloc[:, :tags])
    assert names(monitor.events(signals(300, 5, flow=during(300, 100, 200, 6)))) == ["unknown"]
    assert np.isfinite(monitor.boundary().novelty).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Monitor("best"), "no method"),
        (lambda: Monitor(k=0), "k must"),
        (lambda: Monitor(li=101), "Li must"),
        (lambda: Monitor(neighbours=2.5), "neighbours must"),
        (lambda: Monitor(false_events_per_week=float("nan")), "budget"),
        (lambda: Monitor().predict(RUNS[0]), "not been trained"),
        (lambda: Monitor().fit([]), "needs a DataFrame"),
        (lambda: Monitor().fit(RUNS[0].iloc[:10]), "too few rows"),
        (lambda: Monitor().fit(RUNS[0].iloc[:0]), "no rows"),
        (lambda: Monitor().fit(RUNS[0] * np.nan), "no rows"),
        (lambda: Monitor().fit(RUNS[0].iloc[::-1]), "time order"),
        (lambda: Monitor().fit(RUNS[0].assign(note="x")), "'note'"),
        (lambda: Monitor().fit(RUNS[0][["flow", "flow"]]), "several columns"),
        (lambda: Monitor().fit([RUNS[0], RUNS[1][TAGS[:3]]]), "'speed'"),
        (lambda: Monitor().fit(RUNS, LABELS[:2]), "3 runs but 2 labels"),
        (lambda: Monitor().fit(RUNS, 3), "labels"),
        (lambda: Monitor().fit(RUNS[0], pd.Series(["normal"])), "1 labels"),
        (lambda: Monitor().fit(RUNS, ["normal", " ", "race"]), "not empty"),
        (lambda: Monitor().fit(RUNS, ["normal", "Unknown", "race"]), "reserved"),
        (lambda: Monitor().fit([RUNS[0], RUNS[1] * np.nan], LABELS[:2]), "'leak'"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_wrong_samples_are_named(monitor):
    for sample, cause in ([1, 2], "2 values"), ({"flow": 1}, "'level'"), (["a"] * 4, "not numbers"):
        with pytest.raises(InputError, match=cause):
            monitor.step(sample)
    with pytest.raises(InputError, match="'speed'"):
        monitor.predict(RUNS[0][TAGS[:3]])


@pytest.mark.parametrize(
    "means", [np.zeros(9), np.zeros(2), np.zeros((1, 4))], ids=["long", "short", "table"]
)
def test_a_model_whose_parts_do_not_fit_is_refused(monitor, tmp_path, means):
    monitor.save(tmp_path / "model")
    manifest, arrays, _ = read_model(tmp_path / "model", "monitor")
    write_model(tmp_path / "model", "monitor", manifest, arrays | {"array_0": means})
    with pytest.raises(InputError, match="damaged"):
        Monitor.load(tmp_path / "model")
