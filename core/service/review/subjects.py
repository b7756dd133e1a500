"""What each verdict was about, also after it has been undone or corrected."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import CompoundSelect, select, union

from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Event, Label, Recording, Verdict


@dataclass(frozen=True)
class Subject:
    event_ids: list[int]
    recording: str | None
    """The name of the one that it has labelled."""


def subjects(workspace: Workspace, verdicts: Sequence[Verdict]) -> dict[int, Subject]:
    """By verdict id."""
    ids = [verdict.id for verdict in verdicts]
    named: CompoundSelect[Any, Any] = union(
        select(Event.verdict_id, Event.id).where(Event.verdict_id.in_(ids)),
        select(Label.verdict_id, Label.event_id).where(
            Label.verdict_id.in_(ids), Label.event_id.is_not(None)
        ),
    )
    labelled = select(Label.verdict_id, Recording.name).join(Recording).where(Label.verdict_id.in_(ids))
    events = defaultdict(list)
    with workspace.store.read() as db:
        for verdict_id, event_id in db.execute(named):
            events[verdict_id].append(event_id)
        recordings = dict(db.execute(labelled.distinct()).all())
    return {key: Subject(sorted(events[key]), recordings.get(key)) for key in ids}
