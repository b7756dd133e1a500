"""What a verdict would do, worked out in the background by preview_job.py before it is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import update

from plantwatch.core.errors import InputError
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.plants.classes import SILENT, Description, catalogue
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.review.review import Answer, give_verdict
from plantwatch.core.service.review.teaching import Confirmed
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Job, Plant

KIND = "preview"
PROPOSED = "this new class"
"""Stands for a class that has no name yet, so that typing one does not start the preview again."""


class NotSeenError(InputError):
    """The verdict must wait until its preview has been seen."""


@dataclass(frozen=True)
class Preview:
    rescored: int = 0
    """How many past events were scored again."""
    changes: list[dict[str, Any]] = field(default_factory=list)
    """Those that the candidate names differently: event_id, start, before and after."""
    confused_with: list[tuple[str, float]] = field(default_factory=list)
    """Classes, and the share of samples that the candidate takes for the other. Worst first."""
    hides: list[str] = field(default_factory=list)
    """A sentence for each sign that a known fault or attack would go unnoticed."""
    losses: list[str] = field(default_factory=list)
    """Why the new model would be held back."""


def start(workspace: Workspace, actor: str, plant_id: int, picks: Sequence[Pick], answer: Answer) -> int:
    """Queue a preview in place of this expert's waiting ones, and give its job's id. It decides nothing."""
    with workspace.store.write() as db:
        params = _question(picks, answer) | {"revision": fetch(db, Plant, plant_id).revision}
        job = jobs.ask(db, workspace, actor, KIND, "Preview of a verdict", plant_id, **params)
        others = Job.kind == KIND, Job.plant_id == plant_id, Job.actor == actor, Job.id != job.id
        waiting = update(Job).where(*others, Job.state == "queued")
        db.execute(waiting.values(state="cancelled", finished_at=workspace.clock()))
        return job.id


def result(workspace: Workspace, job_id: int) -> Preview | None:
    """None unless the job is done."""
    job = workspace.store.get(Job, job_id)
    return Preview(**job.result) if job.kind == KIND and job.result else None


def silences(workspace: Workspace, plant_id: int, answer: Answer) -> bool:
    """Whether the verdict teaches the model to raise no event."""
    state = answer if isinstance(answer, Description) else catalogue(workspace, plant_id)[answer]
    return state.kind in SILENT


def give_previewed(
    workspace: Workspace,
    actor: str,
    plant_id: int,
    picks: Sequence[Pick],
    answer: Answer,
    job_id: int | None,
    *,
    accepted: bool,
    confirmed: Confirmed = (),
) -> int:
    """`give_verdict` from a card. One that `silences` needs its preview, with any warning `accepted`."""
    if silences(workspace, plant_id, answer):
        confirmed = [*confirmed, *_seen_warnings(workspace, job_id, picks, answer, accepted)]
    return give_verdict(workspace, actor, plant_id, picks, answer, confirmed)


def _seen_warnings(
    workspace: Workspace, job_id: int | None, picks: Sequence[Pick], answer: Answer, accepted: bool
) -> list[str]:
    job = None if job_id is None else workspace.store.get(Job, job_id)
    is_of_this_verdict = job is not None and _question(picks, answer).items() <= job.params.items()
    if job is None or job.state in jobs.UNFINISHED or not is_of_this_verdict:
        raise NotSeenError("Wait for the preview: it checks that this would hide no known fault or attack.")
    failed_or_warns = not job.result or job.result["hides"]
    if failed_or_warns and not accepted:
        raise NotSeenError("Read the preview's warning, and tick the box if you still want this verdict.")
    return job.result["hides"] if job.result else []


def _question(picks: Sequence[Pick], answer: Answer) -> dict[str, Any]:
    return {
        "picks": [[pick.event_id, pick.start, pick.end] for pick in picks],
        "answer": answer.kind if isinstance(answer, Description) else answer,
    }
