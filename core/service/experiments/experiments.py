"""Starts the papers' experiments as jobs, and finds their results."""

from sqlalchemy import select
from sqlalchemy.orm import defer

from plantwatch.core.errors import InputError
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Job

PAPERS = {"paper1": "Paper 1: new events", "paper2": "Paper 2: controller health"}
BUDGETS = ("quick", "full")


def start(workspace: Workspace, actor: str, paper: str, budget: str) -> int:
    if paper not in PAPERS or budget not in BUDGETS:
        raise InputError("Choose a paper, and the quick or the full budget.")
    title = f"{PAPERS[paper]}, {budget} budget"
    return jobs.submit(workspace, actor, "experiment", title, None, paper=paper, budget=budget)


def runs(workspace: Workspace, paper: str) -> list[Job]:
    """A paper's jobs, newest first, without their results."""
    query = select(Job).options(defer(Job.result)).where(Job.kind == "experiment").order_by(Job.id.desc())
    with workspace.store.read() as db:
        return [job for job in db.scalars(query) if job.params["paper"] == paper]
