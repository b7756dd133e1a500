"""A plant's Settings tab: its name, retention, source, tags, export and removal."""

from collections.abc import Callable
from typing import Any

from dash import ALL, MATCH, Input, Output, State, ctx, set_props
from flask import Response
from werkzeug.utils import secure_filename

from plantwatch.callbacks.shared import retraining
from plantwatch.callbacks.shared.access import actor, allowed
from plantwatch.callbacks.shared.confirming import attempt
from plantwatch.callbacks.shared.feedback import clicked, go_to, reload_page, toast
from plantwatch.callbacks.shared.routing import PLANT_ID
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.settings import historian_form, source_status, tag_list
from plantwatch.components.settings import settings as page
from plantwatch.components.shared.formats import count
from plantwatch.core.errors import InputError
from plantwatch.core.samples import TagInfo
from plantwatch.core.service.configuring import connections, first_model, past, plant_settings, tags
from plantwatch.core.service.configuring.removal import remove_plant
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.plants.classes import STALE
from plantwatch.core.service.review.teaching import Confirmed
from plantwatch.core.service.transfer.archive_export import archive_pieces
from plantwatch.core.sources.live import has_history
from plantwatch.core.store.schema import Plant


def register(site: Site) -> None:
    workspace, monitoring = site.service.workspace, site.service.monitoring
    training = retraining.status(site, "settings-training")

    @site.plant_tab("/settings", "Settings", role="expert", order=60)
    def settings_page(plant: Plant) -> Any:
        is_admin = allowed("admin")
        with workspace.store.read() as db:
            saved = connections.saved_settings(db, plant)
        source = source_status.source_panel(plant, saved, link_status.view(plant.id), is_admin=is_admin)
        listed = tag_list.layout(
            plant, tags.find_tags(workspace, plant.id), tags.roles_in_use(workspace, plant), is_admin=is_admin
        )
        steps = None
        if plant.source and not (plant.model_id or has_history(plant.source)):
            steps = source_status.first_steps(recorded.view(plant.id), training.view(plant.id))
        sources = [source]
        if has_history(plant.source):
            sources.insert(0, historian_form.history_panel(plant, fetched.view(plant.id)))
        return page.layout(plant, steps, sources, listed, training.view(plant.id), is_admin=is_admin)

    @site.poll("settings-history", role="expert", every_s=1)
    def fetched(plant_id: int) -> Any:
        return historian_form.history_status(plant_id, *past.latest(workspace, plant_id))

    @site.callback(
        Input(historian_form.FETCH, "n_clicks"),
        State(historian_form.PAST_DAYS, "value"),
        PLANT_ID,
        role="expert",
    )
    def fetch_history(_clicks: int, days: float, plant_id: int) -> None:
        clicked()
        past.fetch_history(workspace, actor(), plant_id, days)
        fetched.refresh()

    @site.poll("settings-link-status", role="expert", every_s=1)
    def link_status(plant_id: int) -> Any:
        plant, snapshot = monitoring.plants.get(plant_id), monitoring.snapshots().get(plant_id)
        if not (plant and plant.source):  # the service may not have heard of the source yet
            plant = workspace.store.get(Plant, plant_id)
        fresh = snapshot is not None and snapshot.state(workspace.clock()) != STALE
        problem = monitoring.problems.get(plant_id) or (snapshot.problem if snapshot else "")
        return source_status.link_status(
            plant, snapshot.link if snapshot else None, fresh=fresh, problem=problem
        )

    @site.poll("settings-recorded", role="expert", every_s=1)
    def recorded(plant_id: int) -> Any:
        plant = workspace.store.get(Plant, plant_id)
        queued = any(job.state in jobs.UNFINISHED for job in jobs.recent(workspace, plant_id, ("train",)))
        return source_status.recorded(plant, first_model.recorded(workspace, plant), training=queued)

    @site.callback(Input(source_status.NORMAL, "n_clicks"), PLANT_ID, role="expert")
    def call_normal(_clicks: int, plant_id: int) -> None:
        clicked()

        def change(confirmed: Confirmed) -> None:
            rows = first_model.call_normal(workspace, actor(), plant_id, confirmed)
            toast(f"{count(rows, 'row')} are labelled as normal.")
            recorded.refresh()
            training.refresh()

        attempt(change)

    @site.callback(Input(source_status.DISCONNECT, "n_clicks"), PLANT_ID, role="admin")
    def disconnect(_clicks: int, plant_id: int) -> None:
        connections.disconnect(workspace, actor(), plant_id)
        toast("The source is disconnected.")
        reload_page()

    @site.callback(
        Input(page.SAVE, "n_clicks"),
        State(page.NAME, "value"),
        State(page.ZONE, "value"),
        State(page.AREA, "value"),
        State(page.TYPE, "value"),
        PLANT_ID,
        role="expert",
    )
    def save(_clicks: int, name: str, zone: str, area: str, plant_type: str, plant_id: int) -> None:
        plant_settings.edit_plant(workspace, actor(), plant_id, name, zone)
        plant_settings.set_group(workspace, actor(), plant_id, area or "", plant_type or "")
        toast("Saved.")
        reload_page()

    @site.callback(
        Input(page.KEEP, "n_clicks"),
        State(page.DAYS, "value"),
        State(page.FOR_EVER, "value"),
        PLANT_ID,
        role="admin",
    )
    def keep(_clicks: int, days: float | None, for_ever: bool, plant_id: int) -> None:
        if days is None and not for_ever:
            raise InputError('Give a number of days, or tick "For ever".')
        plant_settings.set_retention(workspace, actor(), plant_id, None if for_ever else days)
        toast("Samples are kept for ever." if for_ever else f"Unlabelled samples are kept for {days:g} days.")

    @site.download(page.EXPORT_PATH, role="expert")
    def export(plant_id: int) -> Response:
        name = secure_filename(workspace.store.get(Plant, plant_id).name) or "plant"
        response = Response(archive_pieces(workspace, actor(), plant_id), mimetype="application/zip")
        response.headers.set("Content-Disposition", "attachment", filename=f"{name}.plantwatch.zip")
        return response

    @site.callback(Input(page.REMOVE, "n_clicks"), State(page.TYPED_NAME, "value"), PLANT_ID, role="admin")
    def remove(_clicks: int, typed_name: str, plant_id: int) -> None:
        remove_plant(workspace, actor(), plant_id, typed_name)
        toast(f"{typed_name} is being removed.")
        go_to("/")

    _register_tags(site, training.refresh)


def _register_tags(site: Site, show_training: Callable[[], None]) -> None:
    workspace = site.service.workspace
    view = State(tag_list.SEARCH, "value"), State(tag_list.SHOWN_PAGE, "data"), PLANT_ID

    def listing(search: str | None, number: int, plant_id: int) -> Any:
        found = tags.find_tags(workspace, plant_id, search or "")
        plant = workspace.store.get(Plant, plant_id)
        return tag_list.listing(plant, found, tags.roles_in_use(workspace, plant), number)

    @site.callback(
        Output(tag_list.LIST, "children"),
        Input(tag_list.SEARCH, "value"),
        Input({"type": tag_list.PAGE, "page": ALL}, "n_clicks"),
        PLANT_ID,
        role="expert",
    )
    def show(search: str | None, _clicks: list[int], plant_id: int) -> Any:
        return listing(search, 0 if ctx.triggered_id == tag_list.SEARCH else clicked()["page"], plant_id)

    @site.callback(
        Input({"type": tag_list.SAVE, "tag": MATCH}, "n_clicks"),
        *(State({"type": kind, "tag": MATCH}, "value") for kind in tag_list.FIELDS),
        *view,
        role="expert",
    )
    def save(
        _clicks: int, name: str, unit: str, description: str, search: str, number: int, plant_id: int
    ) -> None:
        info = TagInfo(name, unit, description)
        if (tag_id := clicked()["tag"]) == tag_list.NEW:
            tags.add_tag(workspace, actor(), plant_id, info)
            for kind in tag_list.FIELDS:
                set_props({"type": kind, "tag": tag_id}, {"value": ""})
        else:
            tags.edit_tag(workspace, actor(), plant_id, tag_id, info)
        toast(f"The tag {name} is saved.")
        set_props(tag_list.LIST, {"children": listing(search, number, plant_id)})

    @site.callback(Input({"type": tag_list.DROP, "tag": ALL, "drop": ALL}, "n_clicks"), *view, role="expert")
    def drop(_clicks: list[int], search: str, number: int, plant_id: int) -> None:
        asked = clicked()

        def change(confirmed: Confirmed) -> None:
            tags.set_dropped(workspace, actor(), plant_id, [asked["tag"]], bool(asked["drop"]), confirmed)
            toast("The tag is dropped." if asked["drop"] else "The tag is watched again.")
            set_props(tag_list.LIST, {"children": listing(search, number, plant_id)})
            show_training()

        attempt(change)

    @site.callback(Input({"type": tag_list.ROLE, "tag": MATCH}, "value"), *view, role="expert")
    def set_role(role: str, search: str, number: int, plant_id: int) -> None:
        tag_id = ctx.triggered_id["tag"]

        def change(confirmed: Confirmed) -> None:
            try:
                given = None if role == tags.AUTOMATIC else role
                tags.set_role(workspace, actor(), plant_id, [tag_id], given, confirmed)
            finally:  # a role that is refused must not stay on show
                set_props(tag_list.LIST, {"children": listing(search, number, plant_id)})
            toast("The role is saved.")
            show_training()

        attempt(change)
