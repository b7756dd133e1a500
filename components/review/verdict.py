"""The form for a verdict, and the preview of what it would do."""

from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.history.classes import description_fields, kind_options
from plantwatch.components.shared.event import event_link, harmless_label
from plantwatch.components.shared.formats import count, percent
from plantwatch.components.shared.widgets import button, field, hint, notice, panel, progress_bar, stack
from plantwatch.core.service.jobs.jobs import UNFINISHED, JobStatus
from plantwatch.core.service.review.previews import Preview

FORM = "verdict"
CHOICE = "verdict-choice"
EXISTING = "verdict-existing"
ONLY = "verdict-only"
ACCEPT = "verdict-accept"
CONFIRM = "verdict-confirm"
PROBLEM = "verdict-problem"
JOB = "verdict-job"
HARMLESS = "verdict-harmless"

CHOICES = {
    "fault": "New fault",
    "attack": "New attack",
    "normal": "New normal mode",
    "existing": "Existing class",
    "ignored": "Maintenance or bad data",
    "unsure": "Not sure yet",
}
"""A new class's choice is its kind."""


def form(preview: Any, *, under_review: bool, is_shift: bool) -> html.Section:
    choices = {key: label for key, label in CHOICES.items() if under_review or key != "unsure"}
    controls = [
        html.Legend("What is it?", className="visually-hidden"),
        dbc.RadioItems(kind_options(FORM, choices), id=CHOICE, name=CHOICE, class_name="review-choices"),
        description_fields(FORM),
        html.Div(
            field("Class", dbc.Select([], id=EXISTING, placeholder="Choose a class")),
            className="review-for-existing",
        ),
        html.Div(
            hint("The event is kept, and the model learns nothing from it."), className="review-for-ignored"
        ),
        html.Div(
            hint("The card stays under review, and gathers any recurrence."), className="review-for-unsure"
        ),
        dbc.Checkbox(id=ONLY, value=False, class_name="d-none"),
        html.Div(preview, className="review-preview", role="status"),
        dbc.Checkbox(id=ACCEPT, value=False, label="I have read the warning", class_name="review-accept"),
        html.Div(id=PROBLEM, role="alert", className="review-problem"),
        button("Confirm verdict", CONFIRM, "primary", "check-lg"),
    ]
    return panel(
        "Your verdict" if under_review else "Correct this event",
        dcc.Store(JOB),
        html.Fieldset(controls, className="pw-stack review-form"),
        actions=button(
            harmless_label(is_shift), HARMLESS, title="Ends it now, and teaches its samples as normal"
        ),
    )


def closed() -> html.Section:
    """In the form's place, for whoever may not use it."""
    return panel("Verdict", hint("An expert can name or correct this event."))


def scope(events: int) -> dict[str, Any]:
    """The properties of ONLY, for a card with so many events."""
    return {
        "label": f"Only the event shown, not all {events} on the card",
        "class_name": "" if events > 1 else "d-none",
    }


def preview(job: JobStatus, found: Preview | None, silences: bool) -> html.Div:
    """Whatever has the class review-warning must be acknowledged."""
    if job.state in UNFINISHED:
        wait = "This verdict waits for the check." if silences else "You need not wait for it."
        parts = [progress_bar(job.done, "Preview"), hint(f"Training a trial model. {wait}")]
    elif found is None:
        failure = f"There is no preview. {job.error or 'It was cancelled.'}"
        parts = [
            _warning(f"{failure} This might hide a known fault or attack.") if silences else hint(failure)
        ]
    else:
        parts = _findings(found, silences)
    return stack(html.H3("Preview"), parts)


def _findings(found: Preview, silences: bool) -> list[Any]:
    parts: list[Any] = []
    if found.hides:
        parts.append(_warning([html.Strong("This would hide known trouble. "), " ".join(found.hides)]))
    lines: list[Any] = ["It would hide no known fault or attack."] if silences and not found.hides else []
    mixed = ", ".join(f"{name} ({percent(share)} of samples)" for name, share in found.confused_with[:3])
    lines.append(f"It could be confused with {mixed}." if mixed else "No other class is confused with it.")
    if found.losses:
        lines.append(f"The new model would be held back. {' '.join(found.losses)}")
    if found.changes:
        changes = [
            html.Li(
                [event_link(change["event_id"], new_tab=True), f": {change['before']} → {change['after']}"]
            )
            for change in found.changes
        ]
        summary = f"{len(changes)} of {count(found.rescored, 'past event')} would change name:"
        lines.append([summary, html.Ul(changes, className="review-changes")])
    else:
        checked = count(found.rescored, "past event")
        lines.append(
            f"Of {checked}, none would change name." if found.rescored else "No past event to check it on."
        )
    return [*parts, html.Ul([html.Li(line) for line in lines])]


def _warning(text: Any) -> html.Div:
    return html.Div(notice(text, "problem"), className="review-warning")
