"""Trains a candidate on a proposed verdict, and scores the past with it. It does not go live from here."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from plantwatch.core.progress import Progress, part
from plantwatch.core.samples import Block
from plantwatch.core.service.jobs.worker import Task
from plantwatch.core.service.live.assessor import Assessor
from plantwatch.core.service.models import models, previewed, safety, training
from plantwatch.core.service.models.material import Material
from plantwatch.core.service.models.models import PlantModel
from plantwatch.core.service.plants.classes import SILENT, TROUBLE, Catalogue
from plantwatch.core.service.review.event_labels import Pick, as_class, verdict_labels
from plantwatch.core.service.review.history import Filter, event_batches
from plantwatch.core.service.review.previews import PROPOSED, Preview
from plantwatch.core.service.review.taught import Taught, silenced
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import NORMAL, RECOVERING
from plantwatch.core.store import samples
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Event, Plant, PlantClass

RESCORED_EVENTS = 200
RESCORED_ROWS = 1000
"""Of each event, the first."""
NO_EVENT = "no event"


def run(task: Task) -> dict[str, Any]:
    workspace, answer = task.workspace, task.params["answer"]
    picks = [Pick(event_id, None, start, end) for event_id, start, end in task.params["picks"]]
    picked = {pick.event_id for pick in picks}
    task.progress(0.02, "Reading the historical database")
    proposed = verdict_labels(workspace, task.plant_id, picks)
    with workspace.store.read() as db:
        plant, catalogue = fetch(db, Plant, task.plant_id), Catalogue(db, task.plant_id)
        state = _propose(catalogue, answer) if isinstance(answer, str) else catalogue[answer]
        before = Taught.read(db, plant, catalogue)
        spans = [span for span in before.spans if span.event_id not in picked] + as_class(proposed, state)
        hides = silenced(db, catalogue, before, replace(before, spans=spans))
        live = models.live_model(workspace, plant)
        material = Material.read(db, workspace, plant, catalogue, spans, live)
    candidate = material.train(plant, catalogue, live, part(task.progress, 0.05, 0.7))
    previewed.keep(workspace, plant, catalogue, material, candidate.monitor)
    task.progress(0.7, "Checking it on the old classes")
    outcomes = training.outcomes(plant, catalogue, material.checked, live, candidate)

    past = [e for e in next(event_batches(workspace, plant.id, Filter()), []) if e.id not in picked]
    past = [event for event in past if not event.is_shift][:RESCORED_EVENTS]
    changes = list(_changes(workspace, plant, catalogue, past, live, candidate, part(task.progress, 0.8, 1)))
    if state.kind in SILENT:
        hides += _hidden(catalogue, outcomes, changes)
    confused = _confusions(outcomes, catalogue, str(catalogue.taught_as(state.id)))
    with workspace.store.read() as db:
        losses = (
            safety.lost(db, plant, catalogue, live, candidate) + training.losses(outcomes, live)
            if live
            else []
        )
    return asdict(Preview(len(past), changes, confused, hides, losses))


def _propose(catalogue: Catalogue, kind: str) -> PlantClass:
    """A class that only this catalogue knows."""
    name = PROPOSED
    while catalogue.named(name):
        name += "'"
    state = PlantClass(id=max(catalogue.by_id) + 1, name=name, kind=kind)
    catalogue.by_id[state.id] = state
    return state


def _changes(
    workspace: Workspace,
    plant: Plant,
    catalogue: Catalogue,
    events: Sequence[Event],
    live: PlantModel | None,
    candidate: PlantModel,
    progress: Progress,
) -> Iterator[dict[str, Any]]:
    """Where the candidate departs from an event's name, unless the live model says the same already."""
    assessor = Assessor(plant, catalogue, candidate)
    present = Assessor(plant, catalogue, live)
    lead_s = (candidate.monitor.memory + (assessor.k or 0)) * plant.period_s
    for done, event in enumerate(events):
        progress(done / len(events), "Scoring past events")
        end = min(event.end + lead_s, event.start + RESCORED_ROWS * plant.period_s)
        with workspace.store.read() as db:
            block = samples.read(db, event.recording_id, plant.tag_ids, event.start - lead_s, end)
        if not len(block.between(event.start, event.end)):
            continue
        before, after = catalogue.name(event.named_id), _name(assessor, block, event)
        meant_silent = event.named_id is not None and catalogue[event.named_id].kind not in TROUBLE
        agrees = after == (NO_EVENT if meant_silent else before)
        if not agrees and after != _name(present, block, event):
            yield {"event_id": event.id, "start": event.start, "before": before, "after": after}


def _name(assessor: Assessor, block: Block, event: Event) -> str:
    """What a model raises over the range of an event."""
    assessor.push(block)
    assessor.finish()
    overlaps = {
        min(seen.end, event.end) - max(seen.start, event.start): seen for seen in assessor.take_detections()
    }
    longest = max(overlaps, default=-1)
    return NO_EVENT if longest < 0 else assessor.catalogue.name(overlaps[longest].class_id)


def _confusions(outcomes: pd.DataFrame, catalogue: Catalogue, label: str) -> list[tuple[str, float]]:
    """Of the class itself only new samples count, or a few would be lost among thousands of normal ones."""
    rows = outcomes[(outcomes["truth"] != label) | ~outcomes["old"]]
    shares = pd.crosstab(rows["truth"], rows["after"], normalize="index").stack()
    others = {catalogue.taught_as(state.id) for state in catalogue.classes} - {None, label, RECOVERING}
    mixed = [
        (str(other), float(max(shares.get((label, other), 0), shares.get((other, label), 0))))
        for other in others
    ]
    return sorted((pair for pair in mixed if pair[1] > training.TOLERANCE), key=lambda pair: -pair[1])


def _hidden(catalogue: Catalogue, outcomes: pd.DataFrame, changes: Sequence[dict[str, Any]]) -> Iterator[str]:
    for state in catalogue.classes:
        if state.kind not in TROUBLE:
            continue
        what = f'the {state.kind} "{state.name}"'
        rows = outcomes[outcomes["truth"] == state.name]
        before, after = ((rows[column] == NORMAL).mean() for column in ("before", "after"))
        if after > before + training.TOLERANCE:
            yield f"{after:.0%} of the samples of {what} would pass as normal, up from {before:.0%}."
        if missed := sum((change["before"], change["after"]) == (state.name, NO_EVENT) for change in changes):
            yield f"{missed} of the past events of {what} would not have been raised."
