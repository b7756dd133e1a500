import csv

import pandas as pd

from plantwatch.core.spreadsheets import write_csv


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    notes = ["=1+1", " @SUM(A1)", "leak\r=2", None]
    frame = pd.DataFrame({"+tag": [-1.5, 0, 1, 2], "note": notes, "kind": pd.Categorical(["-a"] * 4)})
    write_csv(frame.set_axis(pd.Index(["=x", "b", "c", "d"], name="time")), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["time", "'+tag", "note", "kind"],
            ["'=x", "-1.5", "'=1+1", "'-a"],
            ["b", "0.0", "' @SUM(A1)", "'-a"],
            ["c", "1.0", "leak\r=2", "'-a"],
            ["d", "2.0", "", "'-a"],
        ]
    assert frame["note"][0] == "=1+1"


def test_every_one_of_many_different_cells_is_made_safe(tmp_path):
    cells = [cell for number in range(50_000) for cell in (f"={number}", number)]
    write_csv(pd.DataFrame({"cell": cells}, [7] * len(cells)), tmp_path / "out.csv", index=False)
    written = (tmp_path / "out.csv").read_text().split()
    assert written == ["cell", *(f"'{cell}" if isinstance(cell, str) else str(cell) for cell in cells)]
