"""Taking files in: the routes that receive them, the preview, and the import."""

from typing import Any

from dash import ALL, Input, State, ctx
from flask import request

from plantwatch.callbacks.shared.access import actor, allowed
from plantwatch.callbacks.shared.feedback import clicked, go_to, toast
from plantwatch.callbacks.shared.routing import PLANT_ID
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.importing import plant_import, read_options
from plantwatch.components.importing import uploads as view
from plantwatch.components.shared import frame
from plantwatch.components.shared.jobs import job_progress
from plantwatch.core.errors import InputError
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.transfer import file_imports, plant_imports, uploads
from plantwatch.core.store.schema import Plant

LARGEST_ANNOUNCEMENT_BYTES = 2**20
_FORM = (
    State(view.JOB, "data"),
    State(view.NAME, "value"),
    State({"type": read_options.OPTION, "name": ALL, "coded": ALL}, "value"),
)


def register(site: Site) -> None:
    workspace = site.service.workspace

    @site.route("/uploads", role="expert", methods=["POST"])
    def announce() -> dict[str, Any]:
        request.max_content_length = LARGEST_ANNOUNCEMENT_BYTES
        try:
            return {"key": uploads.announce(workspace, request.get_json()), "piece": uploads.PIECE_BYTES}
        except InputError as error:
            return {"refusal": str(error)}

    @site.route("/uploads/<key>/<int:number>/<int:offset>", role="expert", methods=["PUT"])
    def receive(key: str, number: int, offset: int) -> str:
        uploads.receive(workspace, key, number, offset, request.stream)
        return ""

    @site.page("/plants/new", "Add a plant", role="expert")
    def new_plant() -> Any:
        return view.new_plant(is_admin=allowed("admin"))

    @site.callback(Input(view.NEW_PLANT, "data"), role="expert")
    def preview_plant(key: str) -> None:
        clicked()
        job = plant_imports.start_new_plant(workspace, actor(), key)
        go_to(f"{plant_import.PATH if job.kind == plant_imports.ARCHIVE else '/imports'}/{job.id}")

    @site.callback(Input(view.NEW_RECORDING, "data"), PLANT_ID, role="expert")
    def preview_recording(key: str, plant_id: int) -> None:
        clicked()
        go_to(f"/imports/{file_imports.start_preview(workspace, actor(), key, plant_id)}")

    @site.page("/imports/<int:job_id>", "Import", role="expert")
    def page(job_id: int) -> Any:
        job = file_imports.upload_job(workspace, job_id)
        plant = workspace.store.get(Plant, job.plant_id) if job.plant_id else None
        if job.state in jobs.UNFINISHED:
            return view.waiting(job, progress.view(job_id))
        start = f"/plants/{plant.id}/data" if plant else "/plants/new"
        if job.state != "done":
            return view.stopped(
                job, f"/imports/{job.params['preview']}" if "preview" in job.params else start
            )
        if job.kind == file_imports.IMPORT:
            return frame.redirect("/plants/{plant_id}/data?recording={recording_id}".format(**job.result))
        try:
            return view.preview(job, uploads.find(workspace, job.params["upload"]).title, plant)
        except uploads.UploadGone:
            return view.gone(job, file_imports.imported_into(workspace, job), start)

    @site.poll("upload-progress", role="expert", every_s=0.4)
    def progress(job_id: int) -> Any:
        job = jobs.status(workspace, job_id)
        shown = job_progress(job.id, job.title, job.state, job.done, job.step, may_cancel=True)
        return shown if job.state in jobs.UNFINISHED else [shown, frame.outdated()]

    @site.callback(Input(view.READ_AGAIN, "n_clicks"), *_FORM, role="expert")
    def read_again(_clicks: int, job_id: int, name: str, _values: list[str]) -> None:
        clicked()
        job = file_imports.upload_job(workspace, job_id)
        key, options = job.params["upload"], read_options.chosen_options(ctx.states_list[2])
        go_to(f"/imports/{file_imports.start_preview(workspace, actor(), key, job.plant_id, options, name)}")

    @site.callback(Input(view.IMPORT, "n_clicks"), *_FORM, role="expert")
    def start_import(clicks: int, job_id: int, name: str, values: list[str]) -> None:
        clicked()
        previewed = file_imports.upload_job(workspace, job_id).params["options"]
        if read_options.chosen_options(ctx.states_list[2]) == previewed:
            go_to(f"/imports/{file_imports.start_import(workspace, actor(), job_id, name)}")
        else:
            read_again(clicks, job_id, name, values)
            toast("The options have changed, so the file is read again. Check it, then import.")
