import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plantwatch import InputError, find_similar
from plantwatch.core.similar import scan

ROWS = 40
RAMP = np.linspace(0, 12, ROWS)


def history(rows=6000, seed=0):
    noise = np.random.default_rng(seed).normal(size=(rows, 6))
    return pd.DataFrame(noise * [1, 1, 1, 1, 1e-4, 1e4] + [0, 50, 1e6, 3, 1, 0], columns=list("abcdef"))


def put(frame, first, shape, **strengths):
    for tag, strength in strengths.items():
        frame.loc[first : first + len(shape) - 1, tag] += strength * shape


def starts(frame, first=500, rows=ROWS, **options):
    return [match.start for match in find_similar(frame, first, first + rows - 1, **options)]


@pytest.fixture
def frame():
    """The range at row 500 recurs at 2,000 and 4,000."""
    made = history()
    for first, strength in ((500, 1), (2000, 1.2), (4000, 2.5)):
        put(made, first, strength * RAMP, a=1, e=-1e-4)
    return made


def test_recurrences_at_another_level_and_strength_come_before_lookalikes(frame):
    frame.loc[3500:, "a"] += 300
    put(frame, 1000, RAMP, a=1)
    put(frame, 1500, RAMP, a=1, e=1e-4)
    put(frame, 2500, RAMP, b=1, c=-1)
    put(frame, 3000, RAMP, a=1, e=-1e-4, b=9, c=9, d=9)
    matches = find_similar(frame, 500, 539)
    assert sorted((match.start, match.end) for match in matches[:2]) == [(2000, 2039), (4000, 4039)]
    assert matches[2].score < matches[1].score - 0.05
    assert all(
        match.score < 0.4 for match in matches if min(abs(match.start - at) for at in (1500, 2500)) < 9
    )
    assert sorted(starts(frame, tags="a", top=5)) == [1000, 1500, 2000, 3000, 4000]


@pytest.mark.parametrize("rows", [1, 5, 300])
def test_a_copy_scores_1_wherever_it_lies_in_a_block(rows, monkeypatch):
    monkeypatch.setattr(scan, "BLOCK_STEPS", 256)
    frame = history(9000)
    put(frame, 500, np.full(rows, 20), b=1)
    for first in (2000, 3217, 4460, 8000):
        frame.iloc[first - 200 : first + 400] = frame.iloc[300:900].to_numpy() + first
    matches = find_similar(frame, 500, 499 + rows, top=4)
    assert sorted(match.start for match in matches) == [2000, 3217, 4460, 8000]
    assert [match.score for match in matches] == pytest.approx([1] * 4, abs=1e-4)


@pytest.mark.parametrize("kind", ["noise", "oscillation", "freeze"])
def test_what_never_takes_the_same_shape_twice(kind):
    frame, random = history(), np.random.default_rng(1)
    for first, speed in ((500, 0.9), (2000, 1.1), (4000, 1.3)):
        shapes = {
            "noise": 6 * random.normal(size=100),
            "oscillation": 8 * np.sin(speed * np.arange(100) + first),
            "freeze": 50 - frame["b"].to_numpy()[first : first + 100],
        }
        put(frame, first, shapes[kind], b=1)
    assert sorted(starts(frame, rows=100, top=2)) == pytest.approx([2000, 4000], abs=25)


def test_holes_constant_tags_wild_values_and_text_change_nothing(frame):
    frame = frame.mask(np.random.default_rng(2).random(frame.shape) < 0.1)
    frame.loc[[100, 1800, 5000], "a"] = [np.inf, 1e38, -1e12]
    frame.loc[2600:3500] = np.nan
    frame = frame.assign(still=0.1, dead=np.nan, label="normal", on=True, d=frame["d"].astype("Float64"))
    assert sorted(starts(frame, top=2)) == pytest.approx([2000, 4000], abs=1)


def test_missing_rows_are_a_gap_and_not_a_jump():
    frame = history()
    put(frame, 500, np.full(200, 10), a=1)
    put(frame, 4000, np.full(200, 10), a=1)
    frame.loc[2000:, "a"] += 10
    frame.index += 10**9 * (frame.index >= 2000)
    best, second = find_similar(frame.drop(range(10**9 + 3990, 10**9 + 3995)), 500, 539, top=2)
    assert best.start - 10**9 == pytest.approx(4000, abs=1)
    assert second.score < 0.5


def test_times_are_read_in_the_zone_of_the_index(frame):
    frame.index = pd.date_range("2026-10-24 12:00", periods=len(frame), freq="min", tz="Europe/Berlin")
    found = find_similar(frame, "2026-10-24 20:20", "2026-10-24 20:59", top=2)
    assert found == find_similar(frame, pd.Timestamp("2026-10-24 18:20Z"), "2026-10-24T14:59-04:00", top=2)
    assert sorted(match.start for match in found) == [frame.index[2000], frame.index[4000]]
    (day,) = find_similar(frame, "2026-10-25", "2026-10-25", top=1)
    assert day.end - day.start == pd.Timedelta(hours=25, minutes=-1)
    with pytest.raises(InputError, match="skips or repeats"):
        find_similar(frame, "2026-10-25 02:30", "2026-10-25 04:00")
    with pytest.raises(InputError, match="times have none"):
        find_similar(frame.tz_convert(None), frame.index[5], frame.index[9])
    with pytest.raises(InputError, match="values of the index, such as 2026"):
        find_similar(frame, 500, 539)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": 600}, "no rows from 600 to 539"),
        ({"start": 7000, "end": 8000}, "goes from 0 to 5999"),
        ({"start": "noon"}, "values of the index"),
        ({"end": None}, "values of the index"),
        ({"top": 0}, "top must be a whole number"),
        ({"tags": ["a", "z"]}, "lacks the tags 'z'"),
        ({"tags": []}, "no tag to compare"),
        ({"frame": history().assign(z="on"), "tags": ["z"]}, "not numbers"),
        ({"frame": history().set_axis(list("aabcde"), axis=1)}, "several columns"),
        ({"frame": history()[::-1]}, "Sort them"),
        ({"frame": history()[:0]}, "no rows"),
        ({"frame": history() * 0 + 0.1}, "No tag moves"),
        ({"frame": history() * np.nan}, "No tag moves"),
        ({"frame": history().drop(range(501, 5000)), "end": 5000}, "mostly a gap"),
        ({"frame": [1, 2]}, "Expected a DataFrame"),
    ],
)
def test_bad_arguments_are_named(change, message):
    with pytest.raises(InputError, match=message):
        find_similar(**{"frame": history(), "start": 500, "end": 539} | change)


@given(st.integers(2, 400), st.floats(0, 1), st.floats(0, 1), st.floats(0, 0.5), st.integers(1, 30))
@settings(derandomize=True, max_examples=60, deadline=None)
def test_matches_are_in_order_and_overlap_nothing(rows, at, share, holes, top):
    frame = history(rows, seed=rows).cumsum()
    frame = frame[(np.random.default_rng(top).random(rows) >= holes) | (frame.index < 2)]
    first = int(at * (len(frame) - 2))
    own = frame.index[first], frame.index[first + 1 + int(share**3 * (len(frame) - first - 2))]
    matches = find_similar(frame, *own, top=top)
    scores = [match.score for match in matches]
    assert len(scores) <= top
    assert scores == sorted(scores, reverse=True)
    assert all(0 < score <= 1 for score in scores)
    taken = np.concatenate([frame.loc[a:b].index for a, b in [own, *((m.start, m.end) for m in matches)]])
    assert len(set(taken)) == len(taken)
