"""Notes, owners and work orders, and what the next shift reads of them."""

import re
from dataclasses import replace

import pytest

from plantwatch import InputError
from plantwatch.app import create_app
from plantwatch.components.reports.reports import period_report
from plantwatch.core.service.plants.classes import Description
from plantwatch.core.service.reports import periods
from plantwatch.core.service.review import history, notes, review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.review.notes import add_note
from plantwatch.core.service.site import audit
from plantwatch.core.service.transfer import plant_imports
from plantwatch.core.service.transfer.archive_export import export_plant
from plantwatch.core.store.schema import Plant
from support.live import add_live_pump, live_service, run, sight
from support.plants import START, events_of, run_jobs

MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def service(any_workspace):
    """With the unknown event 1, whose alarm waits."""
    add_live_pump(any_workspace, trained=True)
    with live_service(any_workspace) as running:
        run(running, 1)
        run(running, 30, step=30)
        sight(running, 1, None, START + 10, START + 20)
        running.alarms.check()
        yield running


def standing(workspace, event_id=1):
    found = notes.of_events(workspace, [event_id])[event_id]
    return found.status, found.owner, found.work_order


def report(workspace, start, end):
    return period_report(replace(periods.period(workspace, start, end), made_at=0), "UTC", [])


def section(text, heading):
    return "".join(re.findall(f"<h2>{heading}</h2>(.*?)<h2>", text, re.S))


def test_a_note_changes_only_what_it_names(service, tmp_path):
    workspace = service.workspace
    revision, unfinished = (
        workspace.store.get(Plant, 1).revision,
        history.Filter(status="follow-up not closed"),
    )
    add_note(workspace, "olga", 1, "Looked at it.")
    assert standing(workspace) == ("", "", "")
    add_note(workspace, "olga", 1, owner=" Instru\u200bments\n")
    add_note(workspace, "otto", 1, work_order="WO-7")
    assert standing(workspace) == ("open", "Instruments", "WO-7")
    assert history.find_events(workspace, 1, unfinished).total == 1
    for wrong, cause in (
        ({"owner": "Instruments", "text": " "}, "Write a note"),
        ({"status": "done"}, "status is one of"),
        ({"text": "x" * 4001}, "4,000"),
        ({"work_order": "7" * 81, "text": "Kept?"}, "work order has 81"),
    ):
        with pytest.raises(InputError, match=cause):
            add_note(workspace, "otto", 1, **wrong)
    add_note(workspace, "otto", 1, "Mended.", status="closed", owner="")
    assert standing(workspace) == ("closed", "", "WO-7")
    assert history.find_events(workspace, 1, unfinished).total == 0
    logged = audit.entries(workspace, "add note")
    assert (len(logged), logged[0][0].detail) == (4, "Event 1: Status: closed. Owner: none. Mended.")
    assert workspace.store.get(Plant, 1).revision == revision

    with workspace.store.write() as db:
        db.get(Plant, 1).source = None
    export_plant(workspace, "ann", 1, tmp_path / "pump.zip")
    plant_imports.start_archive(workspace, "ann", tmp_path / "pump.zip")
    assert [job.error for job in run_jobs(workspace)] == [None]
    assert standing(workspace, events_of(workspace, 2)[0].id) == standing(workspace)


def test_each_report_has_what_was_open_at_its_end_and_never_changes(service):
    workspace, ends, first_made = service.workspace, [START], []

    def end_shift():
        run(service, 60, step=60)
        ends.append(workspace.clock() - 30)
        first_made.append(report(workspace, *ends[-2:]))

    add_note(workspace, "olga", 1, f"Seal drips {MARKUP}", owner="Fitters", work_order="WO-7")
    end_shift()
    service.alarms.acknowledge("otto", service.alarms.board.live[0].call, f"Rang them {MARKUP}")
    end_shift()
    review.give_verdict(workspace, "eve", 1, [Pick(1)], Description("Leak", "fault"))
    add_note(workspace, "otto", 1, "New seal.", status="closed", owner="Nights", work_order="WO-8")
    end_shift()

    assert [report(workspace, *ends[n : n + 2]) for n in range(3)] == first_made
    assert not any("<script" in text for text in first_made)
    first, second, third = (section(text, "Still open at the end") for text in first_made)
    for text in (first, second):
        assert all(word in text for word in ("Unknown event", "Fitters", "WO-7", "Seal drips"))
    assert "Returned, unacknowledged" in first and "Alarms" not in second
    assert "no follow-up was open" in third
    assert ["Rang them" in section(text, "Alarms") for text in first_made] == [False, True, False]
    written = [section(text, "Notes") for text in first_made]
    assert "Seal drips" in written[0] and not written[1] and "Leak" in written[2] and "WO-8" in written[2]
    assert "Comment: Rang them" in audit.entries(workspace, "acknowledge")[0][0].detail

    of_event = create_app(service).server.test_client().get("/events/1/report").text
    assert re.findall("Seal drips|Rang them|New seal", of_event) == ["Seal drips", "Rang them", "New seal"]
    assert "<script" not in of_event
