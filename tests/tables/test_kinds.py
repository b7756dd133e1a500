"""One small table, as many systems write it."""

# ruff: noqa: E501 (a line for each system reads best)

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest

from plantwatch import read_table
from plantwatch.core.errors import InputError
from plantwatch.core.tables.reading import inspect_table

TIMES = pd.date_range("2026-03-13 11:58", periods=6, freq="min")
FLOW = [1250.5, 1251.25, np.nan, 1249.75, 1248.5, 1252.5]
TEMP = [81.5, 81.25, 80.75, 80.5, 81.75, 82.5]


def export(top, row, bottom="", *, bad="", good="", poor="", comma=False):
    """`row` is written for each time; with {tag}, for each tag too. A bad value has the quality `poor`."""

    def number(value):
        return bad if np.isnan(value) else str(value).replace(".", "," if comma else ".")

    lines = []
    for n, (t, a, b) in enumerate(zip(TIMES, FLOW, TEMP, strict=True), 1):
        cells = {"n": n, "t": t, "s": t.value // 10**9, "a": number(a), "b": number(b), "good": good}
        cells["days"] = f"{t.value / 864e11 + 25569:.6f}"
        cells["datenum"] = f"{t.value / 864e11 + 719529:.7f}"
        cells |= {"ticks": t.value // 100 + 621355968 * 10**9, "filetime": t.value // 100 + 116444736 * 10**9}
        for tag, value in [("FT1", a), ("TT2", b)] if "{tag}" in row else [("", a)]:
            lines.append(row.format(**cells, tag=tag, v=number(value), q=poor if np.isnan(value) else good))
    return "\n".join(filter(None, [top, *lines, bottom])) + "\n"


KINDS = {
    "PI DataLink": export(",FT1,TT2", "{t:%d-%b-%y %H:%M:%S},{a},{b}", bad="Scan Off"),
    "PI compressed": export("FT1,,TT2,\nNumber of Values:,6,Number of Values:,6", "{t},{a},{t},{b}", bad="Shutdown"),
    "PI names over values": export(",FT1,,,TT2", "{t},{a},,{t},{b}", bad="Comm Fail"),
    "PI Vision": export("Data Source,Time,Value", "{tag},{t:%m/%d/%Y %I:%M:%S %p},{v}", bad="No Data"),
    "PI OLEDB": export("tag,time,value,svalue,status,flags", "{tag},{t},{v},,{q},", bad="0", good="0", poor="-248"),
    "PI Web API": export("Name,Timestamp,Value,Good,Questionable,Substituted", "{tag},{t},{v},{q},False,False", bad="0", good="True", poor="False"),
    "IP.21": export("NAME IP_TREND_TIME IP_TREND_VALUE IP_TREND_QSTATUS".replace(" ", "\t"), "{tag}\t{t:%d-%b-%y %H:%M:%S}.0\t{v}\t{q}", bad="0", good="Good", poor="Bad"),
    "SQLplus columns": export("TS                    FT1      TT2\n-------------------- ------ -----", "{t:%d-%b-%y %H:%M:%S}.0  {a:>8} {b:>8}", bad="??????"),
    "Wonderware": export("DateTime,TagName,Value,vValue,Quality,QualityDetail", "{t}.0000000,{tag},{v},{v},{q}", "\n(12 rows affected)", bad="NULL", good="0,192", poor="1,24"),
    "InTouch": export("$Date,$Time,FT1,TT2", "{t:%m/%d/%y,%H:%M:%S},{a},{b}"),
    "Ignition": export("tagpath,intvalue,floatvalue,stringvalue,dataintegrity,t_stamp", "{tag},NULL,{v},NULL,{q},{s}000", bad="0", good="192", poor="500"),
    "Ignition dates": export('"t_stamp","FT1","TT2"', '"{t:%a %b %d %H:%M:%S} UTC 2026","{a}","{b}"', bad="null"),
    "Perspective": export("t_stamp,FT1,TT2", '"{t:%b %d, %Y, %I:%M:%S %p}",{a},{b}'),
    "FactoryTalk": export(";Date,Time,Millitm,Tagname,Value,Status,Marker", "{t:%m/%d/%Y,%H:%M:%S},0,{tag},{v},{q},", bad="0", poor="E"),
    "FactoryTalk wide": export(";Date,Time,Millitm,Marker,FT1,Sts_00,TT2,Sts_01", "{t:%m/%d/%Y,%H:%M:%S},0,,{a},{q},{b},", bad="0", poor="E"),
    "WinCC Unified": export("Name;Time stamp;Value;Quality code", "{tag};{t:%d.%m.%Y %H:%M:%S},000;{v};{q}", bad="0", good="0x80", poor="0x18", comma=True),
    "DeltaV": export("Timestamp,FT1 Value,FT1 Status,TT2 Value,TT2 Status", "{t},{a},{q},{b},{good}", bad="0", good="Good NonCascade", poor="Bad NoComm"),
    "Honeywell PHD": export("Tagname,Timestamp,Value,Confidence,Units", "{tag},{t},{v},{q},kg/h", bad="0", good="100", poor="-1"),
    "Experion": export("Date,Time,FT1,Date,Time,TT2", "{t:%d/%m/%Y,%H:%M:%S},{a},{t:%d/%m/%Y,%H:%M:%S},{b}", bad="NaN"),
    "Yokogawa": export("DAQSTANDARD,R9\nStart Time,2026/03/13,11:58:00\nSample Interval,60,s\n\n,Ch.,CH001,CH002\n,Tag,FT1,TT2\n,Unit,kg/h,C\nDate,Time,,", "{t:%Y/%m/%d,%H:%M:%S},{a},{b}", bad="+OVER"),
    "Citect": export("Date\tTime\tFT1\tTT2", "{t:%d/%m/%Y\t%I:%M:%S %p}\t{a}\t{b}", bad="<NA>"),
    "Kepware": export("id,_NAME,_NUMERICID,_VALUE,_TIMESTAMP,_QUALITY", "{n},{tag},0,{v},{t},{q}", bad="0", good="192", poor="24"),
    "OPC UA": export("NodeId,SourceTimestamp,ServerTimestamp,Value,StatusCode", "{tag},{t:%FT%T}Z,{t:%FT%T}.2Z,{v},{q}", bad="0", good="0", poor="2150694912"),
    "Grafana": export('sep=,\n"Time","FT1","TT2"', "{t},{a},{b} °C", bad="undefined"),
    "Grafana series": export("Series;Time;Value", '"{tag}";"{t:%FT%T}+00:00";{v}', bad="null"),
    "Influx": export("#group,false,false,true,true,false,false,true,true\n#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string\n#default,_result,,,,,,,\n,result,table,_start,_stop,_time,_value,_field,_measurement", ",,0,2026-03-01T00:00:00Z,2026-04-01T00:00:00Z,{t:%FT%T}Z,{v},{tag},plant"),
    "Influx 1": export("name,time,FT1,TT2", "plant,{s}000000000,{a},{b}"),
    "Campbell": export('"TOA5","Site","CR1000","1234","Std.32","CPU:x.CR1","555","Min"\n"TIMESTAMP","RECORD","FT1","TT2"\n"TS","RN","kg/h","Deg C"\n"","","Avg","Smp"', '"{t}",{n},{a},{b}', bad='"NAN"'),
    "unknown units under a second time": export('TIMESTAMP,FT1,TT2\nTS,Kübel,Stufen\n,Avg,Smp', "{t},{a},{b}"),
    "HOBO": export('"Plot Title: Line 3"\n"#","Date Time, GMT+00:00","FT1","TT2","Stopped"', "{n},{t:%m/%d/%y %I:%M:%S %p},{a},{b},", "7,03/13/26 12:03:00 PM,,,Logged"),
    "SWaT": export(",P1,,\n Timestamp,FT1, TT2,Normal/Attack", " {t:%d/%m/%Y %I:%M:%S %p},{a},{b},Normal"),
    "WADI": export("Created: 10/9/2017 6:05:57.359 PM\nNumber of rows: 6\nInterpolation interval: 1 seconds\n\nRow,Date,Time,FT1,TT2", "{n},{t:%m/%d/%Y,%I:%M:%S.000 %p},{a},{b}"),
    "HAI": export("time;FT1;TT2;attack;attack_P1", "{t};{a};{b};0;0"),
    "Kaggle": export(",timestamp,FT1,TT2,machine_status", "{n},{t},{a},{b},NORMAL"),
    "UCI": export("Date;Time;FT1;TT2;;", "{t:%d/%m/%Y;%H.%M.%S};{a};{b};;", ";;;;;\n;;;;;", bad="?", comma=True),
    "calendar": export("No,year,month,day,hour,minute,FT1,TT2", "{n},{t:%Y,%m,%d,%H,%M},{a},{b}", bad="NA"),
    "day numbers": export("Date,FT1,TT2", "{days},{a},{b}", bad="#N/A"),
    "compact": export("stamp,FT1,TT2", "{t:%Y%m%d%H%M%S},{a},{b}", bad="-9999"),
    "compact apart": export("DATE,TIME,FT1,TT2", "{t:%Y%m%d,%H%M%S},{a},{b}", bad="3.4E+38"),
    "German": export("Datum;Uhrzeit;FT1;TT2\n;;[kg/h];[°C]", "{t:%d}. Mrz 2026;{t:%H:%M};{a};{b}", "Summe;;6252,5;488,25", comma=True),
    "Chinese": export("时间,FT1,TT2", "{t:%Y年%m月%d日 %H:%M:%S},{a},{b}", bad="--"),
    "SAS": export("when|FT1|TT2", "{t:%d%b%Y:%H:%M:%S}|{a}|{b}", bad="."),
    "time first": export("FT1,TT2,Logged", "{a},{b},{t:%H:%M:%S %d/%m/%Y}"),
    "two times": export("Local time,UTC,FT1,TT2", "{t:%FT%T}+00:00,{t:%FT%T}Z,{a},{b}"),
    "tags over roles": export("FT1,,,TT2,,\nTime,Value,Quality,Time,Value,Quality", "{t},{a},{q},{t},{b},Good", bad="0", good="Good", poor="Bad"),
    "descriptions": export("Time,FT1,TT2\n,Feed flow to unit,Reactor top temperature\n,kg/h,degC", "{t},{a},{b}"),
    "descriptions first": export(",Feed flow to unit,Reactor top temperature\nTime,FT1,TT2", "{t},{a},{b}"),
    "summary rows": export("Time,FT1,TT2\nMin,1248.5,80.5\nMax,1252.5,82.5", "{t},{a},{b}", "Average,1250.5,81.4\nEnd of report"),
    "comments": export("# exported 2026-03-14 08:00\n# time FT1 TT2", "{t:%FT%T} {a} {b}", bad="nan"),
    "ragged": export("Time,TT2,FT1", "{t},{b},{a}").replace(",\n", "\n"),
    "notes": export("Time,FT1,TT2,Comment", "{t},{a},{b},").replace("80.5,", '80.5,"filter changed,\nsee log"'),
    "long without names": export("", "{tag},{t},{v}"),
    "long with odd names": export("Wann,Was,Wieviel", "{t},{tag},{v}"),
    "long with ids": export("id,tag_id,tag_name,ts,value", "{n},{n},{tag},{t},{v}"),
    "spaces and quotes": export('"Time", "FT1", "TT2"', '"{t}", "{a}", "{b}"'),
    "Graphtec": export("Vendor,GRAPHTEC\nCH,Signal name,Input,Range,Filter\nCH1,CH 1,TEMP,TC_K,Off\nData\nNumber,Date&Time,ms,FT1,TT2\nNO.,Time,ms,kg/h,degC", "{n},{t:%Y/%m/%d %H:%M:%S},0,+ {a},+ {b}", bad="BURNOUT"),
    "R": export('"date","FT1","TT2"', '"{n}","{t}",{a},{b}', bad="NA"),
    "Logix trend": export('"Trend Name:","T"\n"Start Time:",03/13/2026,11:58:00;000\n\nHeader:,Date,Time,"FT1","TT2"', "Data,{t:%m/%d/%Y,%T};000,{a},{b}"),
    "descriptions below units": export(",FT1,TT2\n,kg/h,degC\n,Feed,Reactor", "{t},{a},{b}"),
    "short descriptions": export(",FT1,TT2\n,Feed flow,Top temperature\n,kg/h,degC", "{t},{a},{b}"),
    ".NET ticks": export("Timestamp,FT1,TT2", "{ticks},{a},{b}", bad="99999"),
    "Windows file times": export("Timestamp,FT1,TT2", "{filetime},{a},{b}", bad="-32768"),
    "MATLAB days": export("time,FT1,TT2", "{datenum},{a},{b}", bad="32767"),
    "Niagara": export("Timestamp,FT1,Status,TT2,Status", "{t},{a},{q},{b},{good}", bad="0", good="{ok}", poor="{down}"),
    "names once": export("Tag,Time,Value", ",{t},{a}").replace("\n,", "\nFT1,", 1) + "TT2" + export("", ",{t},{b}"),
    "Wonderware fast load": export("ASCII\n|\nuser|1|Server Local|10|0", "{tag}|0|{t:%Y/%m/%d|%T}.000|0|{v}|{q}", bad="0", good="192", poor="24"),
    "unnamed quality codes": export("", "{tag},{t},{v},{q}", bad="0", good="192", poor="0"),
    "unnamed quality words": export("", "{t};{tag};{q};{v}", bad="0", good="Good", poor="Bad"),
    "NDBC": export("#YY  MM DD hh mm FT1 TT2\n#yr  mo dy hr mn m/s degC", "{t:%Y %m %d %H %M} {a} {b}", bad="MM"),
    "calendar and clock": export("YY,MM,DD,Time,FT1,TT2", "{t:%y,%m,%d,%H:%M},{a},{b}"),
    "day of year": export("Year,DOY,HHMM,FT1,TT2", "{t:%Y,%j,%H%M},{a},{b}"),
    "day of year and hours": export("Year,Day of year,Hour,Minute,FT1,TT2", "{t:%Y,%j,%H,%M},{a},{b}"),
    "ordinal dates": export("Time,FT1,TT2", "{t:%Y-%jT%T},{a},{b}"),
    "rounded second time": export("Timestamp,Logged,FT1,TT2", "1.77E+12,{t},{a},{b}"),
    "blocks with titles": export("Tag: FT1\nTime,Value", "{t},{a}") + export("\nTag: TT2\nTime,Value", "{t},{b}"),
    "blocks with bare titles": export("FT1\nTime,Value,Quality", "{t},{a},Good") + export("TT2\nTime,Value,Quality", "{t},{b},Good"),
    "blocks with names": export("Time;FT1", "{t};{a}") + export("Time;TT2", "{t};{b}"),
    "quoted rows": export('"Time,FT1,TT2"', '"{t},{a},{b}"'),
    "quoted rows with quotes": export("Time,FT1,TT2", '"{t},""{a}"",""{b}"""', comma=True),
    "Fortran": export("Time FT1 TT2", "{t:%FT%T} {a}D+00 {b}0d-00", bad="NaN"),
    "times across": pd.DataFrame({"FT1": FLOW, "TT2": TEMP}, TIMES).T.to_csv(),
}  # fmt: skip


def check(frame):
    assert list(frame.columns.sort_values()) == ["FT1", "TT2"]
    np.testing.assert_array_equal(frame[["FT1", "TT2"]].to_numpy().T, [FLOW, TEMP])
    assert list(frame.index.tz_localize(None)) == list(TIMES)


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_of_export(kind):
    check(inspect_table(KINDS[kind].encode()).frame)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(encoding, line_end):
    text = export("Zeit;FT1;TT2\n;m³/h;°C", "{t};{a};{b}").replace("\n", line_end)
    table = inspect_table(text.encode(encoding))
    check(table.frame)
    assert [tag.unit for tag in table.tags] == ["m³/h", "°C"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gbk", ["给水流量", "主汽温度"]),
        ("cp932", ["給水流量", "タンク温度"]),
        ("cp949", ["급수유량", "증기압력"]),
        ("cp1251", ["Расход воды", "Температура"]),
        ("cp1252", ["Füllstand m³", "Température"]),
    ],
)
def test_code_pages(encoding, names):
    assert list(read_table(export(";".join(["Time", *names]), "{t};{a};{b}").encode(encoding))) == names


def test_names_with_spaces_above_aligned_columns():
    text = export("Date        Time      Feed flow   Top temperature", "{t}   {a:>9}   {b:>9}", bad="NaN")
    check(read_table(text.encode()).rename(columns={"Feed flow": "FT1", "Top temperature": "TT2"}))


def test_a_long_file_without_its_tag_column_is_not_one_tag():
    with pytest.raises(InputError, match="different tags"):
        read_table(export("Time,Value", "{t},{a}\n{t},{b}", bad="1250").encode())


def test_unnamed_codes_in_a_long_file_are_asked_about():
    content = export("", "{tag},{t},{v},{q}", bad="0", good="0", poor="1").encode()
    with pytest.raises(InputError, match="qualities or values"):
        read_table(content)
    check(read_table(content, quality_column="column 4"))
    assert read_table(content, quality_column="").shape == (6, 4)


def test_unnamed_qualities_in_a_wide_file():
    frame = read_table(export("", "{t},{a},{q},{b},OK", bad="0", good="OK", poor="BAD").encode())
    check(frame.set_axis(["FT1", "TT2"], axis=1))


def test_named_blocks_may_follow_in_time_and_return():
    blocks = (
        f"Tag: {tag}\nTime,Value\n{TIMES[i]},1.5\n{TIMES[i + 1]},2.5\n"
        for i, tag in ((0, "A"), (2, "B"), (4, "A"))
    )
    frame = read_table("".join(blocks).encode(), hold=False)
    assert frame.count().to_dict() == {"A": 4, "B": 2}


def test_pages_of_one_tag_are_not_blocks():
    rows = export("", "{t},{b}").splitlines(keepends=True)
    pages = ["Page 1\nTime,Value\n", *rows[:4], "Page 2\nTime,Value\n", *rows[4:]]
    assert list(read_table("".join(pages).encode())["Value"]) == TEMP


def test_one_quoted_column_of_decimal_commas_is_not_split():
    assert list(read_table(export("TT2", '"{b}"', comma=True).encode())["TT2"]) == TEMP


def test_a_web_page_called_xls_is_named_for_what_it_is():
    with pytest.raises(InputError, match="HTML"):
        read_table(export("<html><table>", "<tr><td>{t}</td><td>{a}</td></tr>").encode())


def test_packed_and_open_files():
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/trend.csv", KINDS["HAI"])
    check(read_table(packed.getvalue()))
    for packer in (gzip, bz2, lzma):
        content = packer.compress(KINDS["HAI"].encode())
        check(read_table(content))
        with pytest.raises(InputError, match=r"damaged|cannot be read"):
            read_table(content[:30] + bytes(20) + content[50:])
    check(read_table(io.StringIO(KINDS["HAI"])))


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_parquet(zone):
    frame = pd.DataFrame({"FT1": FLOW, "TT2": np.float32(TEMP)}, TIMES.tz_localize(zone))
    check(read_table(frame.to_parquet(), zone=zone))
    long = frame.rename_axis("ts").reset_index().melt("ts", var_name="tag").astype({"tag": "category"})
    check(read_table(long.to_parquet(), zone=zone))
