"""What the commands that work on a workspace's plants share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from plantwatch.core.errors import NeedsConfirmation
from plantwatch.core.options import workspace_option
from plantwatch.core.service.configuring import plant_settings
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.plants import recordings
from plantwatch.core.service.review import upsets
from plantwatch.core.service.transfer.foreground import finish_training
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Plant
from plantwatch.core.tables.table import counted
from plantwatch.core.terminal import progress_bar, say

Command = Callable[..., None]


def in_workspace(function: Command) -> Command:
    """Gives a command the open workspace, and the `Plant` if it has a PLANT argument."""

    @workspace_option
    @wraps(function)
    def opened(workspace: Path, **given: Any) -> None:
        with Workspace(workspace) as held:
            if "plant" in given:
                given["plant"] = plant_settings.find_plant(held, given["plant"])
            function(held, **given)

    return opened


def confirming(change: Callable[..., Any]) -> Any:
    """Make a change, after asking if it could hide known trouble."""
    try:
        return change()
    except NeedsConfirmation as refusal:
        say(*refusal.warnings)
        click.confirm("Do it anyway?", abort=True)
        return change(confirmed=refusal.warnings)


def retrain(workspace: Workspace, plant_id: int) -> None:
    with progress_bar() as progress:
        finish_training(workspace, plant_id, progress)
    for newest in models.versions(workspace, plant_id)[:1]:
        if newest.held and newest.id != workspace.store.get(Plant, plant_id).model_id:
            say(f"Model {newest.version} is held back. {newest.held} Decide on the plant's Models tab.")
        if left_out := upsets.remark(workspace, plant_id, newest.id):
            say(left_out)


def summary(workspace: Workspace, plant: Plant) -> str:
    rows = sum(recording.rows for recording in recordings(workspace, plant.id))
    source = plant.source["url"] if plant.source else "simulated" if plant.demo else "no live source"
    sizes = f"{counted(len(plant.tags), 'tag')}, {counted(rows, 'row')} at {plant.period_s:g} s"
    group = plant.type and f"type {plant.type}", plant.area and f"area {plant.area}"
    return line(str(plant.id), plant.name, sizes, "trained" if plant.model_id else "no model", source, *group)


def line(*parts: Any) -> str:
    return " | ".join(filter(None, parts))
