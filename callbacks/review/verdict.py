"""Previewing, giving and undoing verdicts."""

from typing import Any

from dash import ALL, Input, Output, State
from dash.exceptions import PreventUpdate

from plantwatch.callbacks.shared.access import actor
from plantwatch.callbacks.shared.confirming import attempt
from plantwatch.callbacks.shared.feedback import clicked, reload_page, toast
from plantwatch.callbacks.shared.polling import Poll
from plantwatch.callbacks.shared.routing import PLANT_ID
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.history.classes import DESCRIBED, KINDS, UNDO
from plantwatch.components.review import inspector, verdict
from plantwatch.components.shared.event import HARMLESS
from plantwatch.components.shared.widgets import notice
from plantwatch.core.errors import InputError
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.plants.classes import IGNORED, Description, catalogue
from plantwatch.core.service.review import previews, review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.review.harmless import call_harmless
from plantwatch.core.service.review.review import Answer
from plantwatch.core.service.review.teaching import Confirmed
from plantwatch.core.store.schema import Event, Verdict

Form = dict[str, Any]

_QUESTION = {
    "choice": (verdict.CHOICE, "value"),
    "existing": (verdict.EXISTING, "value"),
    "members": (inspector.MEMBERS, "data"),
    "trims": (inspector.TRIMS, "data"),
    "shown": (inspector.SHOWN, "value"),
    "only": (verdict.ONLY, "value"),
}
"""What a preview depends on."""
_CONTEXT = {
    "plant_id": PLANT_ID,
    "anchor": State(inspector.ANCHOR, "data"),
    "job_id": State(verdict.JOB, "data"),
}
_FORM = {
    **_CONTEXT,
    **{key: State(*source) for key, source in _QUESTION.items()},
    **{key: State(f"{verdict.FORM}-{key}", "value") for key in DESCRIBED},
    "accepted": State(verdict.ACCEPT, "value"),
}


def install(site: Site) -> Poll:
    """Gives the preview's part of the form."""
    workspace = site.service.workspace

    @site.poll("verdict-preview", role="viewer", every_s=1)
    def preview(job_id: int | None, silences: bool) -> Any:
        return job_id and verdict.preview(
            jobs.status(workspace, job_id), previews.result(workspace, job_id), silences
        )

    @site.callback(
        output=[Output(verdict.JOB, "data"), Output(verdict.ACCEPT, "value")],
        inputs={"form": {key: Input(*source) for key, source in _QUESTION.items()} | _CONTEXT},
        role="expert",
    )
    def start_preview(form: Form) -> list[Any]:
        job_id, silences = None, False
        names_a_class = form["choice"] == "existing" and form["existing"]
        if form["choice"] in KINDS or names_a_class:
            job_id = previews.start(workspace, actor(), form["plant_id"], _picks(form), answer(form))
            silences = previews.silences(workspace, form["plant_id"], answer(form))
        if job_id == form["job_id"]:
            raise PreventUpdate
        preview.refresh(job_id, silences)
        return [job_id, False]

    @site.callback(
        output=Output(verdict.PROBLEM, "children"),
        inputs={"_clicks": Input(verdict.CONFIRM, "n_clicks"), "form": _FORM},
        role="expert",
        running=[(Output(verdict.CONFIRM, "disabled"), True, False)],
    )
    def confirm(_clicks: int, form: Form) -> Any:
        try:
            if form["choice"] == "unsure":
                set_aside(form)
            else:
                give(form, answer(form))
        except previews.NotSeenError as error:  # this passes, so it does not stay in the form
            toast(str(error), "problem")
        except InputError as error:
            return notice(str(error), "problem")
        return None

    site.clientside(
        "shell.blank",
        Output(verdict.PROBLEM, "children", allow_duplicate=True),
        *(Input(control, "value") for control in (verdict.CHOICE, verdict.EXISTING, f"{verdict.FORM}-name")),
    )

    @site.callback(
        inputs={
            "_clicks": Input(inspector.EXAMPLE, "n_clicks"),
            "form": _FORM,
            "view": State(inspector.VIEW, "data"),
        },
        role="expert",
    )
    def add_example(_clicks: int, form: Form, view: dict[str, Any]) -> None:
        give(form, view["example_of"])

    @site.callback(
        inputs={"_clicks": Input(verdict.HARMLESS, "n_clicks"), "form": _FORM},
        role="expert",
        running=[(Output(verdict.HARMLESS, "disabled"), True, False)],
    )
    def call_card_harmless(_clicks: int, form: Form) -> None:
        harmless(_picks(form))

    @site.callback(Input({"type": HARMLESS, "event": ALL, "place": ALL}, "n_clicks"), role="expert")
    def call_event_harmless(_clicks: list[int]) -> None:
        harmless([Pick(clicked()["event"])])

    @site.callback(
        Input({"type": UNDO, "verdict": ALL, "reload": ALL, "place": ALL}, "n_clicks"),
        PLANT_ID,
        role="expert",
    )
    def undo(_clicks: list[int], plant_id: int) -> None:
        button = clicked()

        def change(confirmed: Confirmed) -> None:
            review.undo(workspace, actor(), plant_id, button["verdict"], confirmed)
            toast("The verdict is undone.")
            if button["reload"]:
                reload_page()

        attempt(change)

    def answer(form: Form) -> Answer:
        if form["choice"] in KINDS:
            described = {"name": ""} | {key: form[key] for key in DESCRIBED if key in form}
            return Description(kind=form["choice"], **described)
        if form["choice"] == IGNORED:
            return catalogue(workspace, form["plant_id"]).built_in(IGNORED).id
        if form["choice"] == "existing" and form["existing"]:
            return int(form["existing"])
        raise InputError("Choose a class." if form["choice"] else "Choose what this event is.")

    def give(form: Form, said: Answer) -> None:
        plant_id, picks = form["plant_id"], _picks(form)

        def change(confirmed: Confirmed) -> None:
            verdict_id = previews.give_previewed(
                workspace,
                actor(),
                plant_id,
                picks,
                said,
                form["job_id"],
                accepted=bool(form["accepted"]),
                confirmed=confirmed,
            )
            given = workspace.store.get(Verdict, verdict_id)
            toast(f'Saved as "{catalogue(workspace, plant_id).name(given.class_id)}".')
            reload_page()

        attempt(change)

    def harmless(picks: list[Pick]) -> None:
        def change(confirmed: Confirmed) -> None:
            call_harmless(workspace, site.service.monitoring, site.service.alarms, actor(), picks, confirmed)
            toast("Taught as normal. Undo is on the Review tab.")
            reload_page()

        attempt(change)

    def set_aside(form: Form) -> None:
        card_id = workspace.store.get(Event, form["anchor"]["event_id"]).card_id
        review.set_aside(workspace, actor(), form["plant_id"], card_id or 0)
        toast("The card is set aside. It stays under review.")
        reload_page()

    return preview


def _picks(form: Form) -> list[Pick]:
    anchor = form["anchor"]
    event_ids = [int(form["shown"])] if form["only"] else form["members"] or [anchor["event_id"]]
    return [Pick(i, anchor["verdict_id"], *form["trims"].get(str(i), ())) for i in event_ids]
