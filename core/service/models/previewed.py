"""The monitor that a plant's latest preview has fitted, kept for the training that follows its verdict.

It is used only for the very same material, so nothing that happens in between can make it a wrong one.
Without its file, the training fits one itself.
"""

from contextlib import suppress
from pathlib import Path

from plantwatch.core.detection.monitor import Monitor
from plantwatch.core.errors import InputError
from plantwatch.core.service.models.material import Material
from plantwatch.core.service.plants.classes import Catalogue
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Plant


def keep(
    workspace: Workspace, plant: Plant, catalogue: Catalogue, material: Material, monitor: Monitor
) -> None:
    monitor.report["previewed"] = {"digest": material.digest(plant, catalogue), "names": material.names}
    with suppress(InputError, OSError):  # as on a full disk
        monitor.save(_file(workspace, plant.id))
    del monitor.report["previewed"]


def fitted(workspace: Workspace, plant: Plant, catalogue: Catalogue, material: Material) -> Monitor | None:
    """With its classes under today's names."""
    try:
        monitor = Monitor.load(_file(workspace, plant.id))
    except InputError:
        return None
    record = monitor.report.pop("previewed", {})
    if record.get("digest") != material.digest(plant, catalogue):
        return None
    return monitor.renamed(dict(zip(record["names"], material.names, strict=True)))


def discard(workspace: Workspace, plant_id: int) -> None:
    _file(workspace, plant_id).unlink(missing_ok=True)


def _file(workspace: Workspace, plant_id: int) -> Path:
    return workspace.folder("previews") / f"{plant_id}.npz"
