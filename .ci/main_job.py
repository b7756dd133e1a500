"""The main job on an installed Plantwatch: meet a new event, name it, retrain, recognise it."""

import time
from contextlib import closing
from importlib.metadata import files
from tempfile import TemporaryDirectory

from plantwatch.app import create_app
from plantwatch.core.service.plants.classes import Description
from plantwatch.core.service.review import review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def run_through(stream, scenario):
    """Gives the labels of the scenario and the ten minutes after it."""
    rows = stream.rows + 600
    stream.inject(scenario)
    stream.skip(600)
    wait_for(lambda: stream.rows >= rows)
    return list(stream.buffer.label[-600:])


folders = {file.parts[0].split("-")[0] for file in files("plantwatch")}
assert folders == {"plantwatch", ".."}, f"The wheel puts {folders} into site-packages"  # ".." is its command

with TemporaryDirectory() as folder, Workspace(folder) as workspace, closing(Service(workspace)) as service:
    web = create_app(service).server.test_client()
    service.start()
    for path in ("/", "/healthz", "/_dash-layout", "/assets/bootstrap/bootstrap.min.css"):
        assert web.get(path).status_code == 200, path
    wait_for(lambda: (snapshot := service.monitoring.snapshot(1)) and snapshot.model)
    stream = service.monitoring.stream(1)
    run_through(stream, "normal")
    run_through(stream, "F-2")
    ((_, events),) = wait_for(lambda: review.open_cards(workspace, 1))
    review.give_verdict(workspace, "test", 1, [Pick(events[0].id)], Description("Leak", "fault"))
    wait_for(lambda: stream.assessor.model.version == 2)
    assert run_through(stream, "F-2").count("Leak") >= 30
print("The installed package runs the main job.")
