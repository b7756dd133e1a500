"""The Models page."""

from typing import Any

from dash import ALL, Input, Output, State

from plantwatch.callbacks.shared import retraining, upsets
from plantwatch.callbacks.shared.access import actor, allowed
from plantwatch.callbacks.shared.feedback import clicked, toast
from plantwatch.callbacks.shared.routing import PLANT_ID, query
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.models import models as page
from plantwatch.components.models.model_report import report
from plantwatch.components.shared.widgets import empty_state, panel
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.plants.plants import recordings
from plantwatch.core.store.schema import ModelVersion, Plant


def register(site: Site) -> None:
    workspace = site.service.workspace
    training = retraining.status(site, "models-training")
    left_out = upsets.listing(site, "models-upsets")

    @site.plant_tab("/models", "Models", role="viewer", order=40)
    def models_page(plant: Plant) -> Any:
        own = {str(version.id): version.id for version in models.versions(workspace, plant.id)}
        asked_id = own.get(query().get("version", ""))
        listed = versions.view(plant.id, asked_id)
        return page.layout(
            plant,
            asked_id,
            training.view(plant.id),
            left_out.view(plant.id),
            listed,
            may_train=allowed("expert"),
        )

    @site.poll("models-versions", role="viewer")
    def versions(plant_id: int, asked_id: int | None) -> Any:
        plant, stored = workspace.store.get(Plant, plant_id), models.versions(workspace, plant_id)
        return page.versions(plant, stored, asked_id or plant.model_id, may_activate=allowed("expert"))

    @site.callback(
        Output(page.REPORT, "children"),
        versions.changed,
        State(page.ASKED, "data"),
        PLANT_ID,
        role="viewer",
        prevent_initial_call=False,
    )
    def show_report(_versions: str, asked_id: int | None, plant_id: int) -> Any:
        plant = workspace.store.get(Plant, plant_id)
        if (model_id := asked_id or plant.model_id) is None:
            return panel(
                None, empty_state("No model is live", "Its scores and curves appear here.", symbol="cpu")
            )
        names = {recording.id: recording.name for recording in recordings(workspace, plant_id)}
        return report(
            plant, catalogue(workspace, plant_id), workspace.store.get(ModelVersion, model_id), names
        )

    @site.callback(Input({"type": page.ACTIVATE, "model": ALL}, "n_clicks"), PLANT_ID, role="expert")
    def activate(_clicks: list[int], plant_id: int) -> None:
        model_id = clicked()["model"]
        models.activate(workspace, actor(), plant_id, model_id, confirmed=True)  # in the button's dialog
        toast(f"Model {workspace.store.get(ModelVersion, model_id).version} has taken over.")
        versions.refresh()
        training.refresh()

    @site.callback(Input(page.RETRAIN, "n_clicks"), State(page.CLASSIFIER, "value"), PLANT_ID, role="expert")
    def retrain(_clicks: int, classifier: str, plant_id: int) -> None:
        models.retrain(workspace, actor(), plant_id, classifier)
        training.refresh()
