"""Hands pushed samples to a plant's stream."""

from collections.abc import Mapping, Sequence

import numpy as np
from sqlalchemy import select

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Block
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.sources.pushed import Pushed
from plantwatch.core.store.schema import Plant, Recording, Tag

MOST_VALUES = 1_000_000
EARLIEST = 946_684_800
"""The year 2000. An earlier time is a clock that was never set."""


def push(
    workspace: Workspace,
    monitoring: Monitoring,
    plant_id: int,
    samples: Sequence[tuple[float, Mapping[str, float | None]]],
) -> tuple[int, float | None]:
    """Each is a time, and values by tag name. Gives how many were taken, and the last stored row's time."""
    plant = workspace.store.get(Plant, plant_id)
    if plant_id not in monitoring.streams:
        monitoring.refresh()
    stream = monitoring.streams.get(plant_id)
    if not (stream and isinstance(stream.source, Pushed)):
        raise InputError(f"{plant.name} does not take pushed samples. An admin can set that up.")
    columns = {tag.name: column for column, tag in enumerate(stream.plant.tags)}
    if len(samples) * len(columns) > MOST_VALUES:
        raise InputError(f"Push at most {MOST_VALUES // len(columns):,} samples of this plant at a time.")
    block = Block(np.array([time for time, _ in samples]), np.full((len(samples), len(columns)), np.nan))
    if block.times.min() < EARLIEST:
        raise InputError("A sample is from before the year 2000. Check the sender's clock.")
    dropped = _dropped_names(workspace, plant_id)
    for row, (_, values) in zip(block.values, samples, strict=True):
        for name, value in values.items():
            if name in columns:
                row[columns[name]] = value
            elif name not in dropped:
                raise InputError(f'{plant.name} has no tag "{name[:80]}".')
    stored_to = workspace.store.get(Recording, stream.recording.id).end
    return stream.source.push(block, stored_to), stored_to


def _dropped_names(workspace: Workspace, plant_id: int) -> set[str]:
    """A sender that goes on sending a dropped tag must not lose the others."""
    with workspace.store.read() as db:
        return set(db.scalars(select(Tag.name).where(Tag.plant_id == plant_id, Tag.dropped)))
