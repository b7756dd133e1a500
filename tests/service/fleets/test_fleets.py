"""Adding many plants from a table, and training and backtesting them in one action."""

import io
from unittest.mock import patch

import pandas as pd
import pytest
from click.testing import CliRunner

from plantwatch.cli import plantwatch
from plantwatch.components.reports.backtest_report import backtest_report
from plantwatch.core.errors import InputError
from plantwatch.core.service.backtests import backtests
from plantwatch.core.service.configuring import connections
from plantwatch.core.service.configuring.plant_settings import set_group
from plantwatch.core.service.configuring.removal import remove_plant
from plantwatch.core.service.configuring.wiring import Wire
from plantwatch.core.service.fleets import fleets
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.jobs.workers import Workers
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import Description, catalogue
from plantwatch.core.service.plants.plants import all_plants, recordings
from plantwatch.core.service.review import review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.transfer import plant_imports
from plantwatch.core.service.transfer.foreground import finish
from plantwatch.core.tables.roster import read_roster
from support.fleets import NORMAL, added, trained, write_fleet
from support.opcua_server import OpcUaServer, address
from support.plants import events_of, run_jobs


@pytest.fixture
def command(workspace):
    def run(*arguments):
        result = CliRunner().invoke(plantwatch, [*map(str, arguments), "--workspace", str(workspace.path)])
        assert isinstance(result.exception, InputError | None), result.exc_info
        return result.output + str(result.exception or "")

    return run


def test_from_a_table_to_one_table_of_results_and_a_name_that_all_know(workspace, command, tmp_path):
    assert command("fleet", "add", write_fleet(tmp_path)).count("added") == 3
    second = all_plants(workspace)[1]
    assert (second.name, second.type, second.area) == ("Pump 2", "Feed pump", "South")
    assert [(t.name, t.type_tag) for t in second.tags] == [
        ("F2", "flow"),
        ("P2", "pressure"),
        ("I2", "current"),
    ]
    assert "3 of 3 plants had a problem" in command("fleet", "train")

    said = command(
        "fleet", "train", "--type", "feed pump", "--normal", *NORMAL, "--out", tmp_path / "out.csv"
    )
    assert said.count("Less than a week") == said.count("3 plants: Less than a week") == 1
    table = pd.read_csv(tmp_path / "out.csv")
    assert table[["model", "incidents", "caught", "false_events"]].values.tolist() == [[1, 1, 1, 0]] * 3
    review.give_verdict(
        workspace, "ann", 1, [Pick(events_of(workspace, 1)[0].id)], Description("Low flow", "fault")
    )
    assert "Low flow, learned on Pump 1" in command("fleet", "types")

    # Pump 1 is tested without its own answer, and nobody else has named the fault.
    assert [(row["model"], row["named"]) for row in trained(workspace)] == [(2, 0), (2, 1), (2, 1)]
    assert len(review.recent_verdicts(workspace, 2)) == 1  # the period is not labelled twice
    for plant_id in (2, 3):
        (event,) = events_of(workspace, plant_id)
        assert (catalogue(workspace, plant_id).name(event.class_id), event.learned_on) == (
            "Low flow",
            "Pump 1",
        )
    found = backtests.findings(workspace, 2, recordings(workspace, 2)[0].id)
    assert "Low flow, learned on Pump 1" in backtest_report(found, 0, [])

    # Pump 1's fault lies in this period, and nobody is there to confirm that it is normal.
    first, third = trained(workspace, ("1", "900"), area="north")
    assert all("would be taught as normal" in row["problem"] for row in (first, third))
    assert len(review.recent_verdicts(workspace, 1)) == 2


def test_the_cards_of_earlier_backtests_follow_a_verdict_on_another_plant(workspace, tmp_path):
    added(workspace, write_fleet(tmp_path, 4))
    set_group(workspace, "ann", 4, None, "Fan")
    trained(workspace)

    def said():
        assert {job.error for job in run_jobs(workspace)} <= {None}
        events = [event for plant_id in (2, 3, 4) for event in events_of(workspace, plant_id)]
        cards = review.count_open_cards(workspace)
        return [(catalogue(workspace, e.plant_id).name(e.class_id), e.plant_id in cards) for e in events]

    def name(plant_id, answer):
        return review.give_verdict(
            workspace, "ann", plant_id, [Pick(events_of(workspace, plant_id)[0].id)], answer
        )

    unknown, named = ("unknown", True), ("Cavitation", False)
    verdict_id = name(1, Description("Cavitation", "fault"))
    assert said() == [named, named, unknown]
    assert review.names_to_check(workspace, None, 9).total == 2
    review.undo(workspace, "ann", 1, verdict_id)
    assert said() == [unknown] * 3
    name(1, Description("Cavitation", "fault"))
    said()
    set_group(workspace, "ann", 4, None, "Feed pump")
    assert said() == [named] * 3

    # The files call it "Low flow", which may or may not be the same.
    rows = trained(workspace, None)[1:]
    assert [(row["named"], row["misnamed"]) for row in rows] == [(0, 0)] * 3
    assert all('labels "Low flow" was named "Cavitation"' in row["note"] for row in rows)
    remove_plant(workspace, "ann", 1, "Pump 1")
    assert said() == [unknown] * 3


def test_an_incident_within_the_normal_period_is_not_counted_as_misnamed(workspace, tmp_path):
    added(workspace, write_fleet(tmp_path, 2, rows=1200))
    trained(workspace, area="north")
    trained(workspace, ("1", "1000"), area="south")
    review.give_verdict(
        workspace, "ann", 1, [Pick(events_of(workspace, 1)[0].id)], Description("Low flow", "fault")
    )
    (row,) = trained(workspace, None, area="south")
    found = backtests.findings(workspace, 2, recordings(workspace, 2)[0].id)
    assert "Low flow, learned on Pump 1" in backtest_report(found, 0, [])
    assert (row["incidents"], row["misnamed"]) == (0, 0)


def test_a_bad_row_stops_no_other_and_the_table_can_be_given_again(workspace, tmp_path):
    table = write_fleet(tmp_path, 4)
    good = table.read_text("utf-8-sig")
    table.write_text(good.replace("P2;", "P22;").replace("pump3.csv", "pump33.csv").replace("pump4.csv", ""))
    problems = [row.get("problem") for row in added(workspace, table)]
    assert problems[0] is None
    for problem, words in zip(
        problems[1:],
        (
            "Row 3: 'pump2.csv' has no tag 'P22', which the table gives for 'pressure'",
            "No such file",
            "either",
        ),
        strict=True,
    ):
        assert words in problem
    assert [plant.name for plant in all_plants(workspace)] == ["Pump 1"]
    table.write_text(good.replace("North", "East"))
    assert [row["outcome"] for row in added(workspace, table)] == ["was there", "added", "added", "added"]
    assert [(p.area, len(recordings(workspace, p.id))) for p in all_plants(workspace)] == [
        ("East", 1),
        ("South", 1),
    ] * 2


def test_a_row_that_cannot_be_meant_stops_no_other(workspace, tmp_path):
    table = write_fleet(tmp_path, 1)
    problems = {
        "A,pump1.csv,,F1,F1": "Row 2: It gives 'F1' for two tags.",
        ",pump1.csv,,F1,P1": "Row 3: It names no plant.",
        "B,pump1.csv,x,F1,P1": "Row 4: It has 'x' in a column without a name.",
        "C,pump1.csv,,F1,P1,I1": "Row 5: It has more cells than the table has columns.",
        "D,pump1.csv,,F1,P1": "Row 6: The table lists 'D' more than once.",
        " d ,pump1.csv,,F1,I1": "Row 7: The table lists 'd' more than once.",
        "E,pump1.csv,,F1,P1": None,
    }
    table.write_text("\n".join(["plant,file,,flow,pressure", *problems]))
    assert [row.get("problem") for row in added(workspace, table)] == list(problems.values())
    assert [plant.name for plant in all_plants(workspace)] == ["E"]


def test_the_results_spell_types_and_areas_as_the_plants_have_them(workspace, tmp_path):
    table = write_fleet(tmp_path, 2)
    table.write_text(table.read_text("utf-8-sig").replace("Feed pump;South", "feed  pump;north"))
    assert [(row["type"], row["area"]) for row in added(workspace, table)] == [("Feed pump", "North")] * 2


def test_an_upload_reaches_no_file_of_the_server(workspace, tmp_path):
    table = write_fleet(tmp_path, 2)
    table.write_text(table.read_text("utf-8-sig").replace("pump2.csv", str(tmp_path / "pump2.csv")))
    key = plant_imports.upload_files(workspace, [tmp_path / "pump1.csv", table])
    first, second = finish(workspace, fleets.add_from_upload(workspace, "ann", key, is_admin=False))
    assert first["outcome"] == "added"
    assert "is not among the files" in second["problem"]


def test_live_plants_take_the_connection_of_one_that_is_set_up(workspace, tmp_path):
    (table := tmp_path / "plants.csv").write_text(
        f"plant,type,source,level\nSecond,Tank,first,{address('Flow')}"
    )
    with OpcUaServer() as server:
        access = connections.Access({"kind": "opcua", "url": server.url, "allow_unencrypted": True})
        connections.add_live_plant(
            workspace, "ann", "First", access, [Wire("level", address("Level"), "m")], 2.0
        )
        key = plant_imports.upload_files(workspace, [table])
        (row,) = finish(workspace, fleets.add_from_upload(workspace, "ann", key, is_admin=False))
        assert "Only an admin" in row["problem"]
        assert [row["outcome"] for row in added(workspace, table)] == ["added"]
    first, second = all_plants(workspace)
    assert (second.source, second.period_s, second.type) == (first.source, 2.0, "Tank")
    assert [(tag.name, tag.address, tag.unit) for tag in second.tags] == [("level", address("Flow"), "m")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name,flow\nA,F1", "No row names the columns"),
        ("plant,type\n", "lists no plant"),
        ("plant,type,flow,Flow\nA,x,1,2", "two columns"),
        ("plant,type\n" + "".join(f"{n},x\n" for n in range(5001)), "at most 5,000"),
    ],
    ids=range(4),
)
def test_a_table_that_cannot_be_meant_is_refused_whole(text, words):
    with pytest.raises(InputError, match=words):
        read_roster(text.encode())


def test_remarks_are_no_tags():
    (pump,) = read_roster(b"plant,type,Description,flow,Notes\nA,Pump,spare,F1,spare")
    assert pump.tags == {"flow": "F1"}


def test_a_long_workbook_with_a_title_and_numbers_for_names_is_read_as_written():
    rows = [
        ["Our pumps", None, None],
        [None] * 3,
        ["Plant", "Type", "flow"],
        *([n, "Pump", 40000 + n] for n in range(1, 1201)),
    ]
    pd.DataFrame(rows, dtype=object).to_excel(file := io.BytesIO(), header=False, index=False)
    last = read_roster(file.getvalue())[-1]
    assert (last.row, last.plant, last.tags) == (1203, "1200", {"flow": "41200"})


def test_plant_normal_takes_imported_history_without_its_incidents(workspace, command, tmp_path):
    added(workspace, write_fleet(tmp_path, 2))
    assert "Trained Pump 1 on a normal period of 900 rows" in command("plant", "normal", "Pump 1")
    assert "has a model already" in command("plant", "normal", "Pump 1")
    assert "Only 0 rows lie in that period" in command(
        "plant", "normal", "2", "--period", "2020-01-01", "2020-01-02"
    )
    assert "Trained Pump 2 on a normal period of 500 rows" in command(
        "plant", "normal", "2", "--period", "1", "500"
    )
    taught = [(end - start + 1) for _, start, end in models.load(workspace, 1).trained_on]
    assert taught == [700, 120]
    assert "type Fan | area North" in command("plant", "edit", "1", "--type", "Fan")


def test_a_stretch_that_training_leaves_out_is_reported_for_its_plant(workspace, command, tmp_path):
    table = write_fleet(tmp_path, 3, rows=3000)
    for name in ("pump1.csv", "pump3.csv"):
        pd.read_csv(tmp_path / name).drop(columns="label").to_csv(tmp_path / name, index=False)
    added(workspace, table)
    assert "unlike the rest: 1 stretch." in command("plant", "normal", "Pump 3")
    rows = trained(workspace, ("1", "2500"))
    assert ["unlike the rest: 1 stretch." in row["note"] for row in rows] == [True, False, True]


def test_workers_leave_a_job_to_the_fleet_until_that_has_ended(workspace, tmp_path):
    added(workspace, write_fleet(tmp_path, 1))
    fleet_id = fleets.train(workspace, "ann")
    own_id = jobs.submit(workspace, "ann", "train", "Retrained", 1)
    assert jobs.adopt(workspace, fleet_id, 1, "train") == own_id
    with patch("plantwatch.core.service.jobs.workers.Worker"), patch.object(Workers, "_start") as start:
        Workers(workspace).dispatch()
        jobs.cancel(workspace, "ann", fleet_id)
        Workers(workspace).dispatch()
    assert [call.args for call in start.call_args_list] == [(fleet_id,), (own_id,)]
