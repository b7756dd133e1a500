"""The state of a plant's training, for any page that wants to show it."""

from typing import Any

from plantwatch.callbacks.shared.access import allowed
from plantwatch.callbacks.shared.polling import Poll
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.shared import retraining
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.models import models
from plantwatch.core.store.schema import Plant


def status(site: Site, name: str) -> Poll:
    """A polled part under that name, whose view takes a plant's id."""
    workspace = site.service.workspace

    @site.poll(name, role="viewer", every_s=1)
    def shown(plant_id: int) -> Any:
        # In this order, a job that ends meanwhile cannot make its model look held back.
        recent, versions = (
            jobs.recent(workspace, plant_id, ("train", "demo")),
            models.versions(workspace, plant_id),
        )
        plant = workspace.store.get(Plant, plant_id)
        readable = models.live_model(workspace, plant) is not None
        return retraining.status(plant, recent, versions, readable=readable, may_cancel=allowed("expert"))

    return shown
