"""The sample files in exports/: the table of clean.csv in many layouts, and others with habits of their own."""

# ruff: noqa: E501 (a line for each file reads best)

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from plantwatch import InputError, read_table, simulate
from plantwatch.core.commands.inspect import command
from plantwatch.core.tables.options import OptionNeeded
from plantwatch.core.tables.reading import inspect_table

EXPORTS = Path(__file__).parent / "exports"
CLEAN = pd.read_csv(EXPORTS / "clean.csv", index_col=0, parse_dates=True)


@pytest.mark.parametrize(
    "name",
    [
        "clean.csv",
        "epoch_ms_on_off.csv",
        "long_with_quality.csv",
        "pi_state_words.csv",
        "time_column_per_tag_utf16.csv",
        "title_rows_padded_names.xlsx",
        "units_row_newest_first.txt",
        "wincc_log.csv",
    ],
)
def test_every_layout_gives_the_same_table(name):
    pd.testing.assert_frame_equal(read_table(EXPORTS / name), CLEAN, check_exact=True)


def test_a_repeated_hour_needs_the_zone():
    with pytest.raises(OptionNeeded, match=r"Row 26.*2026-10-25 02:00") as error:
        read_table(EXPORTS / "clock_goes_back.csv")
    assert error.value.option == "zone"
    frame = read_table(EXPORTS / "clock_goes_back.csv", zone="Europe/Berlin")
    assert list(frame.index) == list(
        pd.date_range("2026-10-25 01:00", periods=40, freq="5min", tz="Europe/Berlin")
    )
    np.testing.assert_array_equal(frame, CLEAN)


def test_a_scan_of_registers_is_one_row_at_its_last_stamp():
    frame = read_table(EXPORTS / "numbered_registers.csv")
    assert list(frame) == ["40001", "40002", "40003", "40004"]
    assert frame.index.equals(CLEAN.index + pd.Timedelta("21ms"))
    np.testing.assert_array_equal(frame, CLEAN)


def test_an_ambiguous_date_needs_the_order():
    with pytest.raises(OptionNeeded, match=r"Row 2.*04/03/2026.*day_first") as error:
        read_table(EXPORTS / "day_or_month.csv")
    assert (error.value.option, error.value.choices) == ("day_first", [True, False])
    assert [
        read_table(EXPORTS / "day_or_month.csv", day_first=day).index[0].month for day in (True, False)
    ] == [3, 4]


def test_the_preview_says_what_was_understood():
    steps = []
    table = inspect_table(EXPORTS / "wincc_log.csv", progress=lambda done, step: steps.append(done))
    (read,) = table.understood
    assert (read.layout, read.delimiter, read.decimal, read.encoding) == ("long", ";", ",", "cp1252")
    assert (read.time_column, read.tag_column, read.quality_column) == ("TimeString", "VarName", "Validity")
    assert table.period_s == 60
    assert [finding.count for finding in table.findings if finding.kind == "bad cells"] == [3]
    assert any("$RT_OFF$" in finding.message for finding in table.findings)
    assert steps == sorted(steps) and steps[-1] == 1


def test_a_simulation_reads_back_with_its_labels_apart():
    run = simulate("two-tank", scenario="F-2", seed=1)
    table = inspect_table(run.to_csv().encode())
    np.testing.assert_array_equal(table.frame, run.drop(columns="label"))
    assert list(table.labels) == list(run["label"])


def test_the_command_prints_the_preview():
    path = str(EXPORTS / "units_row_newest_first.txt")
    text = CliRunner().invoke(command, [path]).output
    assert "40 rows from 2026-03-12 23:40:00" in text and "kg/h" in text and "newest row first" in text
    printed = CliRunner().invoke(command, [path, "--json", "--drop", "LT300", "--units", "P7_RUN=on"]).output
    assert [tag["unit"] for tag in json.loads(printed)["tags"]] == ["kg/h", "°C", "on"]


def test_the_command_names_the_flag_in_one_line():
    arguments = ["inspect", str(EXPORTS / "day_or_month.csv")]
    script = "from plantwatch.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "--day-first" in done.stderr
    with pytest.raises(InputError, match="--zone"):
        CliRunner().invoke(command, [str(EXPORTS / "clock_goes_back.csv")], catch_exceptions=False)


@pytest.mark.parametrize(
    ("pattern", "rows", "period_s", "tags"),
    [
        ("machines_own*", 24, 60, {"P1.speed": (1400, 1404), "P1.bearing": (70, 72), "P2.speed": (900, 904), "P2.bearing": (45, 47)}),
        ("ha_one*", 24, 60, {"sensor.flow_temp": (40, 46), "sensor.pump_power": (900, 906)}),
        ("ha_one*temp.csv", 12, 60, {"sensor.flow_temp": (40, 46)}),
        ("recorder*", 12, 60, {"KILN-T": (70, 73), "KILN-P": (3, 3.2), "FEED": (1000, 1010), "Message": (0, 0)}),
        ("grafana*", 12, 60, {"Oven temp": (70, 73), "Fan speed": (960, 1070)}),
        ("garbage*", 12, 60, {"ROOF_KW": (1.8, 8.2)}),
        ("toa5_7999*", 12, 60, {"Batt_Min": (12, 12.2), "Water_Avg": (9, 9.3), "Level_Avg": (1, 1.4)}),
        ("labview_x*", 3, 0.5, {"Pressure": (3, 3.2), "OilTemp": (60, 60.2)}),
        ("labview_no*", 12, 0.5, {"Pressure": (3, 3.2), "OilTemp": (60, 60.3)}),
        ("wincc_blank*", 12, 60, {"T1": (70.5, 74.5), "P1": (3.5, 7.5)}),
    ],
)  # fmt: skip
def test_files_with_habits_of_their_own(pattern, rows, period_s, tags):
    table = inspect_table(sorted(EXPORTS.glob(pattern)))
    assert (len(table.frame), table.period_s) == (rows, period_s)
    assert {tag: (values.min(), values.max()) for tag, values in table.frame.items()} == tags


@pytest.mark.parametrize(
    ("name", "units"),
    [
        ("toa5_units_lost.dat", ["Volts", "meters/second", "meters/second"]),
        ("inverter_units_row.csv", ["Wh", "Hz", "W"]),
        ("phase_letter_as_unit.csv", ["Wh", "Wh"]),
        ("labview_x_per_channel.lvm", ["bar", "degC"]),
    ],
)
def test_units(name, units):
    assert [tag.unit for tag in inspect_table(EXPORTS / name).tags] == units


def test_phases_are_no_units():
    file = b"Time,Volts (A),Volts (B),Volts (C),Current (A),Oil (C)\n2026-03-13,1,2,3,4,5\n"
    assert [tag.unit for tag in inspect_table(file).tags] == ["", "", "", "A", "C"]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace("Date,Time,Depth,Temp,Cond", "Timestamp,Clock,Level,Heat,Cond"),
        lambda text: re.sub(r",(Cond,Batt|5\d\d,6.1)", "", text.replace("\nDate,Time,Depth", "\nDay,Time,Flow")).replace("\nDay", "\nTime"),
        lambda text: re.sub(r"(?m)^[^,\n]*,[^,\n]*,", "", text),
    ],
    ids=["wider", "other names", "as wide", "without times"],
)  # fmt: skip
def test_a_second_table_is_named_by_its_row(change):
    text = change((EXPORTS / "second_table_wrong_row.csv").read_text())
    with pytest.raises(InputError, match="Row 7 starts a second table"):
        read_table(text.encode(), skip_bad_rows=True)


def test_a_header_that_returns_gives_no_values():
    text = (EXPORTS / "labview_no_x.lvm").read_text()
    frame = read_table((text + text[text.index("Channels") :]).encode())
    assert frame.shape == (24, 2) and frame.max().tolist() == [3.2, 60.3]
