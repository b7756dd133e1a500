"""The Data tab: labelling ranges, the stopped rule, and a plant's recordings."""

from typing import Any

from dash import ALL, Input, Output, State, no_update, set_props

from plantwatch.callbacks.data.browser import asked_range, asked_recording, opened
from plantwatch.callbacks.shared import retraining, upsets
from plantwatch.callbacks.shared.access import actor, allowed
from plantwatch.callbacks.shared.confirming import attempt
from plantwatch.callbacks.shared.feedback import clicked, reload_page, toast
from plantwatch.callbacks.shared.routing import PLANT_ID
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.data import data, incidents, labelling
from plantwatch.components.data.sweep import typed
from plantwatch.components.shared import frame
from plantwatch.core.service.backtests import backtests
from plantwatch.core.service.plants import plants, truth
from plantwatch.core.service.plants.classes import TROUBLE, catalogue
from plantwatch.core.service.recordings import novelty, recordings
from plantwatch.core.service.review import review
from plantwatch.core.service.review.teaching import Confirmed
from plantwatch.core.store.schema import Plant, Recording

_RECORDING = State(data.RECORDING, "data")


def register(site: Site) -> None:
    workspace = site.service.workspace
    training = retraining.status(site, "data-training")
    left_out = upsets.listing(site, "data-upsets")

    def has_truth(recording: Recording) -> bool:
        with workspace.store.read() as db:
            return recording.kind == "file" and truth.has_truth(db, recording.id)

    @site.plant_tab("/data", "Data", role="viewer", order=30)
    def page(plant: Plant) -> Any:
        listed, may_edit = plants.recordings(workspace, plant.id), allowed("expert")
        listing = data.listing(plant, listed, may_replay=allowed("operator"), may_edit=may_edit)
        if not listed:
            return [first_data.view(plant.id), listing]
        recording = asked_recording(listed)
        selected, view = asked_range(plant, recording)
        ends = [typed(at, plant, recording) for at in selected]
        side = [
            data.labeller(
                plant,
                recording,
                catalogue(workspace, plant.id),
                ends,
                may_edit=may_edit,
                has_truth=has_truth(recording),
            ),
            training.view(plant.id),
            left_out.view(plant.id),
            labelled.view(plant.id, recording.id),
            may_edit and incidents.importer(plant),
            data.stopped_rule(plant, may_edit=may_edit),
        ]
        top = guide.view(plant.id, recording.id) if may_edit else None
        scoring, scored = (
            novelty_status.view(plant.id, recording.id),
            novelty.scored_rows(workspace, plant, recording),
        )
        return data.layout(top, data.browser(plant, recording, listed, view, scoring, scored), side, listing)

    @site.poll("data-novelty", role="viewer", every_s=1)
    def novelty_status(plant_id: int, recording_id: int) -> Any:
        plant, recording = opened(workspace, plant_id, recording_id)
        job = novelty.keep_up(workspace, actor(), plant, recording)
        is_behind = plant.model_id is not None and novelty.is_behind(workspace, plant, recording)
        scored = novelty.scored_rows(workspace, plant, recording)
        return data.novelty_status(job, scored, is_behind=is_behind, may_cancel=allowed("expert"))

    @site.callback(Input(data.SCORE, "n_clicks"), PLANT_ID, _RECORDING, role="viewer")
    def score(_clicks: int, plant_id: int, recording_id: int) -> None:
        clicked()
        novelty.keep_up(workspace, actor(), *opened(workspace, plant_id, recording_id), asked=True)
        novelty_status.refresh()

    @site.callback(
        Output(data.SCORED, "data"),
        novelty_status.changed,
        State(data.SCORED, "data"),
        PLANT_ID,
        _RECORDING,
        role="viewer",
    )
    def follow_novelty(_status: str, drawn: int, plant_id: int, recording_id: int) -> Any:
        """Progress alone must not draw the chart again: that would end a drag."""
        scored = novelty.scored_rows(workspace, *opened(workspace, plant_id, recording_id))
        return no_update if scored == drawn else scored

    @site.poll("data-first", role="viewer")
    def first_data(plant_id: int) -> Any:
        if listed := plants.recordings(workspace, plant_id):
            return frame.redirect(f"/plants/{plant_id}/data?recording={listed[0].id}")
        return data.no_recording(workspace.store.get(Plant, plant_id))

    @site.poll("data-guide", role="expert")
    def guide(plant_id: int, recording_id: int) -> Any:
        known, spans = catalogue(workspace, plant_id), recordings.labels(workspace, plant_id, recording_id)
        is_labelled = has_truth(recordings.get(workspace, plant_id, recording_id))
        has_event = is_labelled or any(known[span.class_id].kind in TROUBLE for span in spans)
        return data.next_step(
            plant_id, recording_id, has_normal=backtests.has_normal(workspace, plant_id), has_event=has_event
        )

    @site.poll("data-labels", role="viewer", every_s=1)
    def labelled(plant_id: int, recording_id: int) -> Any:
        recording = recordings.get(workspace, plant_id, recording_id)
        return data.labels(
            workspace.store.get(Plant, plant_id),
            recording,
            catalogue(workspace, plant_id),
            recordings.labels(workspace, plant_id, recording_id),
            may_edit=allowed("expert"),
            has_truth=has_truth(recording),
        )

    @site.callback(
        Output(labelling.CLASS, "options"),
        Output(data.REDRAW, "data"),
        labelled.changed,
        left_out.changed,
        PLANT_ID,
        role="viewer",
    )
    def follow_labels(labels: str, stretches: str, plant_id: int) -> tuple[Any, str]:
        return labelling.answers(catalogue(workspace, plant_id)), labels + stretches

    @site.callback(Output(labelling.NAMING, "hidden"), Input(labelling.CLASS, "value"), role="viewer")
    def ask_for_name(answer: str) -> bool:
        return answer not in labelling.NEW_CLASSES

    @site.callback(
        Input(data.LABEL, "n_clicks"),
        *(
            State(control, "value")
            for control in (data.START, data.END, labelling.CLASS, labelling.NAME, data.SPARE)
        ),
        PLANT_ID,
        _RECORDING,
        role="expert",
    )
    def label(
        _clicks: int,
        start: str,
        end: str,
        choice: str,
        name: str,
        spare: bool,
        plant_id: int,
        recording_id: int,
    ) -> None:
        plant = workspace.store.get(Plant, plant_id)
        first, last = recordings.typed_range(
            workspace, plant, recordings.get(workspace, plant_id, recording_id), start, end
        )
        answer = labelling.answer_in(choice, name)

        def change(confirmed: Confirmed) -> None:
            review.label_range(
                workspace,
                actor(),
                plant_id,
                recording_id,
                first,
                last,
                answer,
                confirmed,
                spare_incidents=bool(spare),
            )
            toast("The range is labelled.")
            guide.refresh()
            labelled.refresh()
            training.refresh()
            for control in (
                data.START,
                data.END,
                labelling.CLASS,
                labelling.NAME,
            ):  # or the next click would repeat it
                set_props(control, {"value": ""})

        attempt(change)

    @site.callback(Input(data.ADOPT, "n_clicks"), PLANT_ID, _RECORDING, role="expert")
    def adopt(_clicks: int, plant_id: int, recording_id: int) -> None:
        clicked()

        def change(confirmed: Confirmed) -> None:
            names = recordings.adopt_truth(workspace, actor(), plant_id, recording_id, confirmed)
            toast(f"Taught: {', '.join(names)}.")
            labelled.refresh()

        attempt(change)

    @site.callback(
        Input(data.STOP_SAVE, "n_clicks"),
        State(data.STOP_TAG, "value"),
        State(data.STOP_BELOW, "value"),
        PLANT_ID,
        role="expert",
    )
    def set_stopped(clicks: int, tag: str, below: float | None, plant_id: int) -> None:
        tag_id = None if tag == data.NO_RULE else int(tag)

        def change(confirmed: Confirmed) -> None:
            recordings.set_stopped(workspace, actor(), plant_id, tag_id, below, confirmed)
            toast("The rule for downtime is saved.")
            set_props(data.REDRAW, {"data": clicks})

        attempt(change)

    @site.callback(Input({"type": data.REMOVE, "recording": ALL}, "n_clicks"), PLANT_ID, role="expert")
    def remove(_clicks: list[int | None], plant_id: int) -> None:
        recording_id, monitoring = clicked()["recording"], site.service.monitoring
        shown = monitoring.snapshot(plant_id, replay=True)
        if shown and shown.mode == "replay" and shown.recording.id == recording_id:
            monitoring.stop_replay(plant_id)
            monitoring.save()

        def change(confirmed: Confirmed) -> None:
            recordings.remove(workspace, actor(), plant_id, recording_id, confirmed)
            toast("The recording is removed.")
            reload_page()

        attempt(change)
