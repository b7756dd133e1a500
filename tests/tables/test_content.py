"""Labels, words, findings, workbooks, bad input and limits."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlwt
from openpyxl import Workbook

from plantwatch import InputError, read_table
from plantwatch.core.tables import limits, text
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.reading import inspect_table

NAN = np.nan


def table_of(**columns):
    frame = pd.DataFrame(columns)
    return frame.set_index(pd.date_range("2026-03-13", periods=len(frame), freq="min", name="time"))


def file_of(sep=",", **columns):
    return table_of(**columns).to_csv(sep=sep, lineterminator="\n").encode()


def workbook(**sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "cells", "labels"),
    [
        ("anomaly", [0.0, 1.0, 0.0], ["normal", "anomaly", "normal"]),
        ("ATT_FLAG", [-999, 1, 0], [None, "attack", "normal"]),
        ("Normal/Attack", ["Normal", "Attack", "A ttack"], ["normal", "Attack", "Attack"]),
        ("Attack LABLE (1:No Attack, -1:Attack)", [1, -1, 1], ["normal", "attack", "normal"]),
        ("faultNumber", [0, 4, 11], ["normal", "fault 4", "fault 11"]),
        ("EVENT", [False, True, False], ["normal", "event", "normal"]),
        ("is_incident", [0, 1, 0], ["normal", "incident", "normal"]),
        ("label", ["normal", "leak", None], ["normal", "leak", None]),
    ],
)
def test_labels_are_never_tags(name, cells, labels):
    table = inspect_table(file_of(a=[1.5, 2.5, 0.5], **{name: cells}))
    assert list(table.frame) == ["a"] and list(table.labels) == labels


def test_the_user_decides_what_is_a_label():
    file = file_of(a=[1.5, 2.5], fault=[0, 1], verdict=["fine", "leak"])
    assert list(read_table(file, label_column="")) == ["a", "fault"]
    assert list(inspect_table(file, ReadOptions(label_column="verdict")).labels) == ["fine", "leak"]


def test_labels_among_the_tags_of_a_long_file():
    long = table_of(a=[1.5, 2.5], anomaly=[0, 1]).melt(ignore_index=False)
    table = inspect_table(long.to_csv().encode())
    assert list(table.frame) == ["a"] and list(table.labels) == ["normal", "anomaly"]


def test_tags_that_only_sound_like_something_else_stay():
    columns = {"P1": [1.5, 2.5], "P1_STATUS": [1, 2], "Quality": [5.5, 6.5], "Target": [80, 85], "NO": [7, 3]}
    assert list(read_table(file_of(**columns, **{"Run time": [3.5, 4.5]}))) == [*columns, "Run time"]


def test_a_dead_sensor_is_judged_by_the_codes_of_the_others():
    frame = read_table(file_of(**{"A": [1.5, 2.5], "A.Q": [192, 192], "B": [3.5, 3.5], "B.Q": [0, 0]}))
    np.testing.assert_array_equal(frame.T, [[1.5, 2.5], [NAN, NAN]])


def test_state_words():
    file = file_of(mode=["MAN", "Auto", "CAS"], flow=[5.5, "Off", 6.5], step=["Fill", "Heat", "Fill"])
    np.testing.assert_array_equal(read_table(file).T, [[0, 1, 2], [5.5, NAN, 6.5]])
    assert list(read_table(file, states={"fill": 1, "heat": 2})["step"]) == [1, 2, 1]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "−2.5", "(3.5)", "4.5-", "1e3"], [1234.5, -2.5, -3.5, -4.5, 1000]),
        (["1.234,5", "1\u00a0234,5", "1.234", "0,5"], [1234.5, 1234.5, 1234, 0.5]),
        (["5.5 kW", "6.5 kW", "900 W", "7 bar", "0"], [5.5, 6.5, 0.9, NAN, 0]),
        (["950", "1.01 K", "2.5 Mil", "1.1K"], [950, 1010, 2.5e6, 1100]),
        (["295.1 K", "296.2 K", "0"], [295.1, 296.2, 0]),
        (["800 ms", "950 ms", "1.5 s", "2 min"], [800, 950, 1500, 120_000]),
        (["4.5", "0", "7.1E+17", "-2E+24", "5.5", "6.5"], [4.5, 0, NAN, NAN, 5.5, 6.5]),
        (["5.1E+12", "0", "5.2E+12"], [5.1e12, 0, 5.2e12]),
        (["4.5", "-6999", "65535", "-9999", "-99999"], [4.5, NAN, NAN, NAN, NAN]),
        (["5.5", "inf", "-9999", "about 5", "1-2"], [5.5, NAN, NAN, NAN, NAN]),
    ],
)
def test_spellings_of_numbers(cells, numbers):
    np.testing.assert_array_equal(read_table(file_of(";", a=cells))["a"], numbers)


def test_ailing_tags_and_gaps_are_reported():
    noise = np.random.default_rng(0).normal(size=200)
    rows = np.arange(200)
    frame = table_of(
        fine=noise,
        pump=np.where(rows < 100, 0, noise + 9),
        stuck=np.where((rows > 50) & (rows < 120), 0.3, noise),
        flat=1.0,
        total=np.cumsum(np.abs(noise)),
        dead="Bad",
    )
    found = {f.kind: f for f in inspect_table(frame.drop(frame.index[10:20]).to_csv().encode()).findings}
    expected = {"frozen": ("stuck",), "constant": ("flat",), "counter": ("total",), "empty": ("dead",)}
    assert {kind: found[kind].tags for kind in expected} == expected
    assert "00:09:00 to 2026-03-13 00:20" in found["gaps"].message


def test_sheets_that_continue_each_other_are_joined():
    def day(number):
        return [["Time", "a"], *([pd.Timestamp(2026, 3, number, hour), hour + 0.5] for hour in range(3))]

    file = workbook(Notes=[["Read me"]], Friday=day(13), Saturday=day(14))
    table = inspect_table(file)
    assert len(table.frame) == 6 and any("'Notes'" in finding.message for finding in table.findings)
    assert len(read_table(file, sheet="Saturday")) == 3
    with pytest.raises(OptionNeeded) as error:
        read_table(file, sheet="Sunday")
    assert "Friday" in error.value.choices


def test_a_workbook_with_typed_text_among_its_numbers():
    rows = [
        [None, None, None],
        [None, "a", "b"],
        [None, 1.234, "2,5"],
        [None, " 7,25", True],
        [None, "Total", 3],
    ]
    np.testing.assert_array_equal(read_table(workbook(Data=rows))["a"], [1.234, 7.25])


GOOD = file_of(a=[1.5, 2.5, 3.5, 4.5, 5.5], b=[6.5, 7.5, 8.5, 9.5, 0.5])


@pytest.mark.parametrize(
    ("file", "message", "option"),
    [
        (GOOD.replace(b"13 00:02", b"43 00:02"), "Row 4: '2026-03-43 00:02:00'", "skip_bad_rows"),
        (GOOD.replace(b"2026-03-13 00:02:00", b""), "Row 4: values have no time", "skip_bad_rows"),
        (GOOD.replace(b"3.5", b"3,5"), "Row 4 has more cells", "skip_bad_rows"),
        (GOOD.replace(b".", b","), "Row 2 has 5 cells", "header_row"),
        (file_of(";", a=["1.400", "900"]), "'1.400'.*thousands", "decimal"),
        (file_of("\t", a=["1,234", "2,345"]), "Row 2: '1,234'", "decimal"),
        (
            b"t,tag,value,status\n2026-03-13,a,1,3\n2026-03-14,a,2,7\n",
            "unclear which is good",
            "good_quality",
        ),
        (GOOD.replace(b"8.5", b'"8.5'), "Row 4.*quote", None),
        (GOOD + GOOD.replace(b"a,b", b"b,a"), "Row 7 starts a second table", None),
        (b"", "empty", None),
        (b"time,a,b\n", "no rows", None),
        (b"PK\3\4 and no more", "damaged", None),
        (b"PAR1 and no more", "damaged", None),
        (bytes(range(256)) * 9, "text", "encoding"),
        ("no such file.csv", "no such file.csv.*cannot be read", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_the_cause_and_the_option(file, message, option):
    with pytest.raises(InputError, match=message) as error:
        read_table(file)
    assert getattr(error.value, "option", None) == option
    if option == "skip_bad_rows":
        assert list(read_table(file, skip_bad_rows=True)["a"]) == [1.5, 2.5, 4.5, 5.5]


@pytest.mark.parametrize(
    "options",
    [
        {"timezone": "UTC"},
        {"zone": "Mars"},
        {"drop": "a"},
        {"drop": ["c"]},
        {"layout": "tall"},
        {"zone": "../etc"},
        {"encoding": "klingon"},
        {"delimiter": ";;"},
        {"delimiter": "§"},
        {"header_row": -1},
        {"period_s": NAN},
        {"period_s": 0},
        {"missing": [NAN]},
        {"states": {"Fill": "full"}},
        {"day_first": "no"},
        {"sheet": ["a"]},
        {"time_column": "c"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        read_table(GOOD, **options)


def test_appended_exports_and_a_cut_last_row():
    assert read_table(GOOD + GOOD + b"2026-03-1").equals(read_table(GOOD))


def test_options_survive_json():
    options = ReadOptions(zone="Europe/Berlin", drop=["a"], states={"Fill": 1}, day_first=False)
    assert ReadOptions(**json.loads(json.dumps(options.model_dump()))) == options


def test_blocks_may_end_anywhere(monkeypatch):
    flow = np.arange(300) + 0.5
    file = file_of(
        a=[*flow[:250], "Bad", *flow[251:]], note=["one\ntwo °C" if i % 7 else "" for i in range(300)]
    )
    monkeypatch.setattr(text, "BLOCK_BYTES", 101)
    for encoding in ("utf-8-sig", "utf-16"):
        frame = read_table(file.decode().encode(encoding))
        np.testing.assert_array_equal(frame["a"], np.where(flow == 250.5, NAN, flow))


def test_a_huge_file_is_refused_from_its_first_rows(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.write((b"1," * 99 + b"1\n") * 25_000)
        file.truncate(limits.MAX_CELLS * 4)
    with pytest.raises(InputError, match=r"Too large.*cells"):
        read_table(tmp_path / "huge.csv")


def test_workbook_bombs_are_refused(monkeypatch):
    book = Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(sparse := io.BytesIO())
    with pytest.raises(InputError, match=r"Too large.*cells"):
        read_table(sparse)
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 10**6)
    with zipfile.ZipFile(padded := io.BytesIO(workbook(Data=[[1]])), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 10**6)
    with pytest.raises(InputError, match=r"Too large.*unpacked"):
        read_table(padded)


@pytest.mark.parametrize("uses", [1, 3000])
def test_a_long_shared_text_is_measured_before_it_is_copied(uses):
    note = "x" * 30_000
    frame = table_of(a=np.arange(3000) + 0.5, note=[note] * uses + ["-"] * (3000 - uses))
    plain = zipfile.ZipFile(
        io.BytesIO(workbook(Data=[["a", "note"], *([n + 0.5, "@"] for n in range(3000))]))
    )
    with zipfile.ZipFile(book := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in set(plain.namelist()) - {"xl/sharedStrings.xml"}:
            text = plain.read(name).decode()
            archive.writestr(name, text.replace('t="inlineStr"><is><t>@</t></is>', 't="s"><v>1</v>', uses))
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>-</t></si><si><t>{note}</t></si></sst>")
    for file in (book.getvalue(), frame.to_parquet()):
        if uses == 1:
            assert len(read_table(file)) == 3000
        else:
            with pytest.raises(InputError, match=r"Too large.*long texts"):
                read_table(file)


def old_workbook(*sheets):
    """An xls file. Each sheet has its cells by row and column."""
    book = xlwt.Workbook()
    for number, cells in enumerate(sheets):
        sheet = book.add_sheet(f"Sheet {number}")
        for place, cell in cells.items():
            (sheet.write_rich_text if isinstance(cell, list) else sheet.write)(*place, cell)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("uses", [1, 3000])
def test_a_long_shared_text_in_an_xls_file_is_measured_too(uses):
    earlier = ["ž" * 9000, ["partly ", ("bold" * 3000, xlwt.easyfont("bold on"))], *map(str, range(2000))]
    notes = {(row, 0): text for row, text in enumerate(earlier)}
    data = {(0, 0): "a", (0, 1): "note"}
    for row in range(1, 3001):
        data |= {(row, 0): row + 0.5, (row, 1): "x" * 30_000 if row <= uses else "-"}
    file = old_workbook(notes, data)
    if uses == 1:
        assert read_table(file, sheet="Sheet 1")["a"].tolist() == [row + 0.5 for row in range(1, 3001)]
    else:
        with pytest.raises(InputError, match="Too large: 90,021,007 characters of long texts"):
            read_table(file)


def test_an_xls_file_with_far_cells_or_cut_short_is_refused():
    file = old_workbook(*2 * [{(0, 0): "a", (65_535, 255): 1.5}])
    with pytest.raises(InputError, match="Too large: 33,554,432 cells"):
        read_table(file)
    for length in (8, 600, len(file) // 2):
        with pytest.raises(InputError, match="damaged"):
            read_table(file[:length])


@pytest.mark.parametrize(
    ("cells", "unit"),
    [
        (["$30", "$1,250.50", "-$4.25", "($7.00)", "$ 0.5"], "$"),
        (["R$ 30,00", "R$ 1.250,50", "R$ -4,25", "-R$ 7,00", "R$ 0,50"], "R$"),
        (["30,00 €", "1.250,50 €", "-4,25 €", "-7 €", "0,5 €"], "€"),
    ],
)
def test_money_is_a_number_with_a_unit(cells, unit):
    file = file_of(flow=[1, 2, 3, 4, 6], price=cells)
    assert read_table(file)["price"].tolist() == [30, 1250.5, -4.25, -7, 0.5]
    assert inspect_table(file).tags[1].unit == unit


def test_a_label_is_one_however_its_accents_are_encoded():
    file = file_of(flow=[1.5, 2.5, 3.5, 4.5], label=["normal", "D\u00e9faut", "De\u0301faut", "leak"])
    assert inspect_table(file).labels.tolist() == ["normal", "Défaut", "Défaut", "leak"]


def test_a_name_has_a_limit():
    with pytest.raises(InputError, match="10,000 characters"):
        read_table(file_of(**{"x" * 10_000: [1.5, 2.5]}))


def test_a_pivot_that_would_explode_asks_for_a_period():
    random = np.random.default_rng(0)
    times = pd.Timestamp("2026-03-13") + pd.to_timedelta(np.arange(30_000), "s")
    file = pd.DataFrame({"Tag": random.integers(1000, size=30_000), "Value": 1.5}, times).to_csv().encode()
    with pytest.raises(OptionNeeded, match="Too large") as error:
        read_table(file)
    assert error.value.option == "period_s"
    assert read_table(file, period_s=600).shape == (51, 1000)


def test_a_far_off_negative_number_in_a_measurement_is_a_placeholder():
    moving = [2.5, 3.1, -200, 2.8, 2.9, 3.3, 2.2, -200]
    cold = [-150, -160, -200, -170, -180, -155, -165, -190]
    content = file_of(a=moving, b=moving[::-1], cold=cold)
    table = inspect_table(content)
    assert table.frame.isna().sum().to_dict() == {"a": 2, "b": 2, "cold": 0}
    assert any("'-200' (4)" in finding.message for finding in table.findings)
    assert read_table(content, keep=["a", "b"]).notna().all(axis=None)
    assert list(read_table(file_of(a=moving, setpoint=[0, -200] * 4)).isna().sum()) == [2, 0]


def test_valves_that_move_to_99_keep_their_values_and_are_pointed_out():
    valve = [12.5, 13.1, 99, 99, 99, 12.8, 12.9, 13.3]
    table = inspect_table(file_of(a=valve, b=valve[::-1]))
    assert table.frame.notna().all(axis=None)
    assert [finding.tags for finding in table.findings if finding.option == "missing"] == [("a", "b")]


def test_a_table_has_no_more_tags_than_a_model_watches():
    file = file_of(**{f"T{number}x": [1.5, 2.5] for number in range(1001)})
    with pytest.raises(OptionNeeded, match=r"1,001 tags.*1,000"):
        read_table(file)
    assert read_table(file, drop=["T0x"]).shape == (2, 1000)
