"""The route behind the Monitor page."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from plantwatch.app import create_app
from plantwatch.callbacks.monitor.feed import SHOWN_ROWS, matrix_classes, page_key
from plantwatch.components.monitor.boundary import boundary_figure
from plantwatch.components.monitor.controls import injections
from plantwatch.core.detection.view import Boundary, View
from plantwatch.core.service.plants import demos
from plantwatch.core.service.plants.classes import TROUBLE, Description, catalogue
from plantwatch.core.service.review.class_editing import edit_class
from plantwatch.core.service.workspace import Workspace
from support.plants import Clock, add_two_tanks, advance, by_hand


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Workspace(tmp_path_factory.mktemp("workspace"), Clock()) as workspace:
        add_two_tanks(workspace)
        with by_hand(workspace) as service:
            advance(service, service.monitoring.streams[1], 1)
            yield service


@pytest.fixture(scope="module")
def ask(service):
    client = create_app(service).server.test_client()

    def ask(**query):
        answer = client.get("/plants/1/feed", query_string={"tag": [*range(1, 9)], **query})
        return json.loads(answer.text, parse_constant=pytest.fail), len(answer.data)

    return ask


def test_only_new_rows_follow_the_scene(service, ask):
    first, _ = ask()
    assert len(first["rows"]) == SHOWN_ROWS
    cursor = {"epoch": first["scene"]["epoch"], "after": first["rows"][-1][0]}
    assert {"scene", "rows"}.isdisjoint(ask(**cursor)[0])

    advance(service, service.monitoring.streams[1], 2)
    news, size = ask(**cursor)
    assert [row[0] - cursor["after"] for row in news["rows"]] == [1, 2]
    assert "scene" not in news
    assert size < 1500


def test_a_browser_that_has_fallen_behind_gets_one_window(service, ask):
    first, _ = ask()
    advance(service, service.monitoring.streams[1], 3 * SHOWN_ROWS)
    assert len(ask(epoch=first["scene"]["epoch"], after=first["rows"][-1][0])[0]["rows"]) == SHOWN_ROWS


def test_a_cursor_from_another_run_gets_the_scene_again(ask):
    again, _ = ask(epoch="before the restart", after=1e12)
    assert "scene" in again
    assert len(again["rows"]) == SHOWN_ROWS


def test_the_headline_comes_with_the_rows_and_a_part_is_redrawn_once_its_event_is_stored(service, ask):
    stream = service.monitoring.stream(1)
    before = stream.snapshot
    stream.inject("F-1")
    stream.skip(40)
    service.monitoring.tick()
    scored, _ = ask()
    assert (scored["headline"]["state"], scored["headline"]["kind"]) == ("F-1", "fault")
    service.monitoring.save()
    assert ask()[0]["parts"]["events"] != scored["parts"]["events"]
    assert (before.open, before.buffer.label[-1], before.rows) == ((), "normal", stream.snapshot.rows - 40)


def test_a_renamed_class_has_its_new_name_in_the_boundary_the_matrix_and_the_inject_list(service, ask):
    stream, workspace = service.monitoring.stream(1), service.workspace
    stream.inject("F-1")
    advance(service, stream, 40)
    before, _ = ask()
    for state in catalogue(workspace, 1).classes:
        if state.kind in TROUBLE:
            new_name = "Hole" if state.name == "F-1" else f"Hole {state.id}"
            edit_class(workspace, "eve", 1, state.id, Description(new_name, state.kind))
    advance(service, stream, 5)
    after, snapshot = ask()[0], stream.snapshot
    assert all("Hole" in names and "F-1" not in names for names in matrix_classes(snapshot))
    drawn = {each["text"].split()[0] for each in after["scene"]["boundary"]["layout"]["annotations"]}
    assert drawn == {"normal", "Hole"}
    assert page_key(snapshot) != before["page"]
    listed = str(injections(snapshot.scenarios, demos.renamed(snapshot.plant, snapshot.catalogue), False))
    assert "Strong('Hole')" in listed and "Strong('F-1')" not in listed


@pytest.mark.parametrize(
    ("names", "drawn"),
    [(["A", "B"], ["A", "B"]), (["A leak below the first tank", "Blocked outlet"], ["A leak below the…"])],
)
def test_a_name_on_the_map_takes_room_by_its_length(names, drawn):
    grid = np.linspace(0, 1, 3)
    view = Boundary(grid, grid, np.ones((3, 3)), np.array([[0.3, 0.3], [0.55, 0.3]]), names, ("", ""))
    figure = boundary_figure(
        SimpleNamespace(boundary=lambda: view, model=SimpleNamespace(view=View(*[[]] * 4)))
    )
    assert [each["text"] for each in figure["layout"]["annotations"]] == drawn
