import io
from datetime import datetime

import pandas as pd
import pytest

from plantwatch import InputError
from plantwatch.core.tables.incidents import read_incidents

ZONE = "Europe/Berlin"


def read(content, zone=ZONE, **options):
    listed = read_incidents(content.encode() if isinstance(content, str) else content, zone, **options)
    return [
        (*(f"{pd.Timestamp(at, unit='s', tz=zone):%m-%d %H:%M}" for at in (each.start, each.end)), each.name)
        for each in listed
    ]


@pytest.mark.parametrize(
    "text",
    [
        "start,end,name\n2026-03-04 08:30,2026-03-04 09:00,Trip\n",
        "Known incidents\n\nNr;Ereignis;Beginn;Ende\n1;Trip;04.03.2026 08:30;04.03.2026 09:00\n;;;\n",
        "Date,From,To,Description,Cause\n4 Mar 2026,8:30 AM,9:00 AM,It stopped,Trip\n",
        "Start date\tStart time\tEnd date\tEnd time\tIncident\n2026/03/04\t08:30\t2026/03/04\t09:00\tTrip\n",
        "label,started_at,ended_at\nTrip,2026-03-04T07:30:00Z,2026-03-04T08:00:00Z\n",
        "start,end,name\n1772609400,1772611200,Trip\n",
        "start;end;name\n46085,3541666667;46085,375;Trip\n",
    ],
)
def test_lists_as_people_keep_them(text):
    assert read(text) == [("03-04 08:30", "03-04 09:00", "Trip")]


def test_a_workbook_with_midnights_and_whole_days():
    starts, ends = [datetime(2026, 3, 4, 22), datetime(2026, 3, 6)], [datetime(2026, 3, d) for d in (5, 7)]
    pd.DataFrame({"Name": ["Trip", "Leak"], "Start": starts, "End": ends}).to_excel(book := io.BytesIO())
    assert read(book.getvalue()) == [
        ("03-04 22:00", "03-05 00:00", "Trip"),
        ("03-06 00:00", "03-07 23:59", "Leak"),
    ]


def test_the_order_of_day_and_month_is_never_guessed():
    text = "start,end,name\n03/04/2026 08:30,03/04/2026 09:00,Trip\n"
    with pytest.raises(InputError, match=r"Row 2.*day first or the month first"):
        read(text)
    assert read(text, day_first=True)[0][0] == "04-03 08:30"
    assert read(text + "03/25/2026 08:30,03/25/2026 09:00,Trip\n")[0][0] == "03-04 08:30"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "1 to 900 incidents"),
        ("1,2,Trip\n" * 2000, "1 to 900 incidents"),
        ("2026-03-04 08:30,,Trip", "Row 2 has no end"),
        ("2026-03-04 08:30,2026-03-04 09:00,", "Row 2 has no name"),
        ("2026-03-04 08:30,soon,Trip", "Row 2: .soon. is not a date"),
        ("08:30,09:00,Trip", "is not a date"),
        ("2026-03-04 08:30,2026-03-04 08:00,Trip", "ends before it starts"),
        ("2026-10-25 02:30,2026-10-25 04:00,Trip", "repeated by the clock"),
    ],
    ids=range(8),
)
def test_a_bad_row_is_named(rows, message):
    with pytest.raises(InputError, match=message):
        read(f"start,end,name\n{rows}\n")
