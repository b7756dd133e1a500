import json

import pytest
from click.testing import CliRunner

from plantwatch import InputError
from plantwatch.core.commands.experiment import command
from plantwatch.core.experiments import paper1


@pytest.fixture(scope="module")
def rerun(tmp_path_factory):
    path = tmp_path_factory.mktemp("paper1") / "result.json"
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(paper1.REPEATS, "quick", 2)
        printed = CliRunner().invoke(command, ["paper1", "-o", str(path)], catch_exceptions=False).output
    return printed, json.loads(path.read_text())


@pytest.fixture(scope="module")
def tables(rerun):
    return {table["title"]: table["rows"] for part in rerun[1]["sections"] for table in part["tables"]}


def test_the_command_prints_every_table(rerun, tables):
    assert all(title in rerun[0] for title in tables)


def test_the_diamond_experiments_come_out_as_printed(tables):
    assert [row[1::2] for row in tables["Decisions"]] == [
        [20, "outliers (below Li)", 0],
        [60, "outliers (not dense)", 0],
        [100, "new class", 4],
    ]


def test_every_decision_on_the_tanks_agrees_with_the_paper(tables):
    assert [row[-1] for row in tables["Outliers or a new class"]] == ["2 of 2"] * 6
    assert all(row[3] >= 95 for row in tables["Cluster test (Table 4)"])


def test_accuracy_after_learning_reaches_the_papers(tables):
    assert all(row[1] >= 99 for row in tables["Accuracy"])
    assert len(tables["Accuracy (%)"]) == 12


def test_a_realistic_plant_is_harder(tables):
    assert dict(tables["Naming five states"])["Real instruments, random timing"] < 90


def test_an_unknown_budget_is_refused():
    with pytest.raises(InputError, match="endless"):
        paper1.run(budget="endless")
