"""The main job on an installed Plantwatch: meet a new event, name it, retrain, recognise it."""

import time
from importlib.metadata import files
from tempfile import TemporaryDirectory

from plantwatch.app import create_app
from plantwatch.core.service.knowledge.classes import Description
from plantwatch.core.service.reviewing import review
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def run_through(feed, scenario):
    """Gives the labels of the scenario and the ten minutes after it."""
    rows = feed.rows + 600
    feed.inject(scenario)
    feed.pace.skip(600)
    wait_for(lambda: feed.rows >= rows)
    return list(feed.tape.label[-600:])


folders = {file.parts[0].split("-")[0] for file in files("plantwatch")}
assert folders == {"plantwatch", ".."}, f"The wheel puts {folders} into site-packages"  # ".." is its command

with TemporaryDirectory() as folder, Workspace(folder) as workspace, Service(workspace) as service:
    web = create_app(service).server.test_client()
    for path in ("/", "/healthz", "/_dash-layout", "/assets/bootstrap/bootstrap.min.css"):
        assert web.get(path).status_code == 200, path
    feed = wait_for(lambda: service.monitoring.feeds.get(1))
    run_through(feed, "normal")
    run_through(feed, "F-2")
    ((_, events),) = wait_for(lambda: review.open_cards(workspace, 1))
    review.give_verdict(workspace, "test", 1, [review.Pick(events[0].id)], Description("Leak", "fault"))
    wait_for(lambda: feed.assessor.model.version == 2)
    assert run_through(feed, "F-2").count("Leak") >= 30
print("The installed package runs the main job.")
