import numpy as np
import pandas as pd
import pytest

from plantwatch import InputError
from plantwatch.core.tables.public import _facts, read_public


def table(name, rows):
    tags = [row["name"] for row in _facts("tags", name)]
    return pd.DataFrame(np.arange(rows * len(tags)).reshape(rows, -1) / 4, columns=tags)


def test_tennessee_eastman(tmp_path):
    values = table("tep", 200).to_numpy()
    np.savetxt(tmp_path / "d00.dat", values.T, "%16.7e")
    for name in ("d04.dat", "d04_te.dat"):
        np.savetxt(tmp_path / name, values, "%16.7e")
    data = read_public("tep", tmp_path)
    assert (len(data.tags), len(data.states), data.tags[8].unit) == (52, 21, "°C")
    assert all(np.array_equal(run.frame, values) for run in data.runs.values())
    assert {name: (run.training_rows, dict(run.truth.value_counts())) for name, run in data.runs.items()} == {
        "d00": (200, {"normal": 200}),
        "d04": (200, {"fault 4": 200}),
        "d04_te": (0, {"normal": 160, "fault 4": 40}),
    }


def test_skab_as_its_repository_has_it(tmp_path):
    frame = table("skab", 500).set_axis(pd.date_range("2020-03-09", periods=500, freq="s", name="datetime"))
    labelled = frame.assign(anomaly=(np.arange(500) >= 450) * 1.0, changepoint=0.0)
    for name in ("anomaly-free/anomaly-free", "valve1/0", "other/10", "other/5"):
        path = tmp_path / "SKAB" / "data" / f"{name}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        (frame if "free" in name else labelled).to_csv(path, sep=";")
    runs = read_public("skab", tmp_path).runs
    assert [(name, run.training_rows, run.truth.iloc[-1]) for name, run in runs.items()] == [
        ("anomaly-free", 500, "normal"),
        ("valve1/0", 400, "inlet valve closed"),
        ("other/5", 400, "rotor imbalance"),
        ("other/10", 400, "water added"),
    ]
    assert list(runs["valve1/0"].frame) == list(frame)


def test_batadal_takes_its_truth_from_the_table_of_attacks(tmp_path):
    for name, start in (("03", "2014-01-06"), ("04", "2016-09-12")):
        times = pd.date_range(start, periods=200, freq="h").strftime("%d/%m/%y %H").rename("DATETIME")
        text = table("batadal", 200).set_axis(times).assign(ATT_FLAG=-999).to_csv(lineterminator="\n")
        (tmp_path / f"BATADAL_dataset{name}.csv").write_text(text.replace(",", ", "))
    data = read_public("batadal", tmp_path)
    assert dict(data.runs["dataset04"].truth.value_counts()) == {"normal": 150, "attack 1": 50}
    assert data.runs["dataset03"].frame.shape == (200, 43)
    assert "L_T7" in data.states["attack 1"].targets


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b"\xff\xfe\x00\x81", b"1 2 3\n"])
@pytest.mark.parametrize(("name", "file"), [("tep", "d00.dat"), ("batadal", "BATADAL_dataset03.csv")])
def test_a_wrong_folder_or_file_is_named(tmp_path, name, file, content):
    with pytest.raises(InputError, match=f"no {file} was found"):
        read_public(name, tmp_path)
    (tmp_path / file).write_bytes(content)
    with pytest.raises(InputError, match=file):
        read_public(name, tmp_path)
