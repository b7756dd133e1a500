"""What a recording itself says was true: a file's label column, or a simulator's state. No model sees it."""

from math import inf

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from plantwatch.core.detection.periods import Period, Runs
from plantwatch.core.service.plants.classes import IGNORED, TAKEN_NAMES, TROUBLE, Catalogue
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Chunk, Recording


def has_truth(db: Session, recording_id: int) -> bool:
    first = select(Chunk.truth).where(Chunk.recording_id == recording_id).order_by(Chunk.end).limit(1)
    return db.scalar(first) is not None


def truth_periods(db: Session, recording_id: int, start: float = -inf, end: float = inf) -> list[Period]:
    """By name, those that touch the range. Only chunks in which the name changes have to be read."""
    chunks = select(Chunk.start, Chunk.end, Chunk.truth).where(Chunk.recording_id == recording_id)
    runs = Runs(inf)
    for first, last, truth in db.execute(
        chunks.where(Chunk.end >= start, Chunk.start <= end).order_by(Chunk.end)
    ).all():
        names, rows = zip(*truth or [(None, 1)], strict=True)
        texts = np.array([name or "" for name in names], dtype=object)
        if len(names) == 1:
            runs.add(np.array([first, last]), np.repeat(texts, 2))
        else:
            runs.add(samples.read(db, recording_id, [], first, last).times, np.repeat(texts, rows))
    return [period for period in runs.periods if period.name and period.start <= end and period.end >= start]


def kind_in_file(catalogue: Catalogue, name: str) -> str:
    """The kind of state that a file's label stands for."""
    if state := catalogue.named(name):
        return state.kind
    if name.casefold() in (*TAKEN_NAMES, "ignore"):
        return IGNORED
    return "attack" if "attack" in name.casefold() else "fault"


def incidents(
    db: Session, catalogue: Catalogue, recording: Recording, start: float, end: float
) -> list[Period]:
    """The faults and attacks that a user's file marks in a range."""
    periods = truth_periods(db, recording.id, start, end) if recording.kind == "file" else []
    is_trouble = {name: kind_in_file(catalogue, name) in TROUBLE for name in {p.name for p in periods}}
    return [period for period in periods if is_trouble[period.name]]
