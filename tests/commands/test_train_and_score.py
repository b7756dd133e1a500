import re
from pathlib import Path

import pandas as pd
import pytest

from plantwatch import Monitor, simulate
from plantwatch.cli import main
from plantwatch.core.service.plants.stretches import as_frame
from support.plants import pump_rows


@pytest.fixture
def plantwatch(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder with a normal run and two leaks, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    simulate("two-tank", rows=1500).drop(columns="label").to_csv("normal.csv")
    simulate("two-tank", "F-2", 1, onset=200).to_csv("leak.csv")
    simulate("two-tank", "F-2", 2, onset=200).to_csv("today.csv")

    def run(line):
        monkeypatch.setattr("sys.argv", ["plantwatch", *line.split()])
        main()
        return capsys.readouterr().out

    return run


def test_a_model_of_normal_data_finds_an_unknown_event(plantwatch):
    assert "normal (1,200)" in plantwatch("train normal.csv --rows 1200 -o model --k 20 --li 60")
    assert "unknown" in plantwatch("score model today.csv -o samples.csv --events events.csv")
    samples, events = pd.read_csv("samples.csv", index_col="time"), pd.read_csv("events.csv")
    expected = Monitor.load("model").predict(simulate("two-tank", "F-2", 2, onset=200))
    assert list(samples["label"]) == list(expected["label"])
    assert events["label"][0] == "unknown"
    assert 200 <= samples.index.get_loc(events["start"][0]) <= 210


def test_a_label_column_teaches_its_names(plantwatch):
    assert "F-2 (40)" in plantwatch("train normal.csv leak.csv -o model")
    assert "  F-2  (" in plantwatch("score model today.csv")


def test_an_example_teaches_a_name_which_stays_text_in_a_spreadsheet(plantwatch):
    pd.read_csv("leak.csv")[200:240].drop(columns="label").to_csv("example.csv", index=False)
    plantwatch("train normal.csv --example =leak example.csv -o model")
    plantwatch("score model today.csv -o samples.csv")
    assert "'=leak" in set(pd.read_csv("samples.csv")["label"])


def test_roles_and_upsets_are_printed_and_raise_no_warning(plantwatch, recwarn):
    rows = as_frame(pump_rows(3000, [(1200, 1300)]), ["flow", "pressure", "current"])
    rows.to_csv("pump.csv")
    said = plantwatch("train pump.csv -o model --role current context")
    assert "Roles: current (context)" in said
    assert re.search(r"look abnormal:\n  2027-01-15 08:(19|20):.*: flow", said)
    assert "Trial on the last" in said
    assert Monitor.load("model").roles["current"] == "context"
    assert "look abnormal" not in plantwatch("train pump.csv -o model --overwrite --keep-upsets")
    assert [each for each in recwarn if "Left out" in str(each.message)] == []


def test_files_with_some_tags_each_can_be_joined(plantwatch):
    history = pd.read_csv("normal.csv", index_col="time")
    history.iloc[:, :4].to_csv("a.csv")
    history.iloc[:, 4:].to_csv("b.csv")
    assert "Tags: 8" in plantwatch("train a.csv b.csv --join -o model")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train absent.csv -o new", "absent.csv"),
        ("train normal.csv -o new --rows 5", "too few rows"),
        ("train normal.csv -o new --li 200", "Li"),
        ("train normal.csv -o absent/new", "folder does not exist"),
        ("train normal.csv -o model", "--overwrite"),
        ("train normal.csv -o normal.csv --overwrite", "given twice"),
        ("score today.csv normal.csv", "not a Plantwatch model"),
        ("score model today.csv --drop l1 -o new", "l1"),
        ("score model today.csv -o new --events new", "given twice"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(plantwatch, line, cause):
    plantwatch("train normal.csv -o model")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(SystemExit, match=cause) as stop:
        plantwatch(line)
    assert "\n" not in stop.value.code
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
