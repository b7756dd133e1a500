import json
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

from benchmarks.speed.measuring import Figure
from benchmarks.speed.report import PARTS, table

ROOT = Path(__file__).parents[2]


def test_the_command_measures_the_parts_that_it_is_given(tmp_path):
    output = tmp_path / "figures.json"
    arguments = ["scoring", "alarms", "--scale", "0.01", "--json", output]
    printed = subprocess.check_output([sys.executable, "-m", "benchmarks.speed", *arguments], cwd=ROOT)
    results = json.loads(output.read_text())
    assert list(results) == ["scoring", "alarms"]
    assert [figure["work"] for figure in results["scoring"]] == ["`step`", "`predict`", "`events`"]
    assert b"| `step` | 20 stand-in rows |" in printed


@pytest.mark.parametrize("part", PARTS)
def test_every_part_loads_and_has_its_section_in_the_manual(part):
    assert callable(resolve_name(f"benchmarks.speed.{PARTS[part]}"))
    manual = (ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8")
    assert f"\n## {part.replace('-', ' ').capitalize()}\n" in manual


def test_a_table_says_which_targets_are_missed():
    figures = [
        Figure("Read", "small", 2, "s", peer=10, times=5),
        Figure("Lost", "small", 1200, "rows", most=0),
        Figure("Read", "large", 30, "s", peer=100, times=5),
    ]
    assert table(figures).splitlines()[2:] == [
        "| Read | small | 2 s | 10 | 5 × | 5 ×: met |",
        "| Read | large | 30 s | 100 | 3.3 × | 5 ×: **missed** |",
        "| Lost | small | 1,200 rows |  |  | 0: **missed** |",
    ]
