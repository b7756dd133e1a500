"""The page that imports a plant archive or a public data set. It takes uploads, never a path."""

from typing import Any

from dash import Input

from plantwatch.callbacks.shared.access import actor
from plantwatch.callbacks.shared.feedback import clicked, go_to
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.importing import plant_import as page
from plantwatch.components.shared import retraining
from plantwatch.core.service.configuring import connections
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.models import models
from plantwatch.core.service.transfer import plant_imports
from plantwatch.core.store.schema import Plant


def register(site: Site) -> None:
    workspace = site.service.workspace

    @site.page(page.PATH, page.TITLE, role="expert")
    def choose() -> Any:
        return page.layout()

    @site.callback(Input(page.UPLOAD, "data"), role="expert")
    def start(key: str) -> None:
        clicked()
        go_to(f"{page.PATH}/{plant_imports.start_upload(workspace, actor(), key)}")

    @site.page(f"{page.PATH}/<int:job_id>", page.TITLE, role="expert")
    def follow(job_id: int) -> Any:
        return page.following(status.view(job_id))

    @site.poll("plant-import-status", role="expert", every_s=0.5)
    def status(job_id: int) -> Any:
        shown, job = jobs.status(workspace, job_id), plant_imports.import_job(workspace, job_id)
        if shown.state != "done":
            return page.status(shown, None, None, has_source=False)
        recent = jobs.recent(workspace, job.result["plant_id"], ("train",))
        versions = models.versions(workspace, job.result["plant_id"])
        plant = workspace.store.get(Plant, job.result["plant_id"])
        with workspace.store.read() as db:
            is_off = not plant.source and connections.saved_settings(db, plant) is not None
        return page.status(
            shown, plant, retraining.status(plant, recent, versions, may_cancel=True), has_source=is_off
        )
