"""Stretches that were labelled as normal, and that training left out because they look abnormal."""

from plantwatch.core.errors import InputError
from plantwatch.core.service.models.models import Upset, upsets_of
from plantwatch.core.service.plants.classes import Catalogue, catalogue
from plantwatch.core.service.plants.labels import LabelSpan, by_recording, flattened, standing_spans
from plantwatch.core.service.review import review
from plantwatch.core.service.review.teaching import Confirmed
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import NORMAL
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import ModelVersion


def unanswered(workspace: Workspace, plant_id: int, model_id: int | None) -> dict[int, Upset]:
    """By their number in the model: those that are still under a plain normal label, and under no other."""
    if model_id is None:
        return {}
    with workspace.store.read() as db:
        if not (upsets := upsets_of(fetch(db, ModelVersion, model_id, plant_id))):
            return {}
        known, spans = Catalogue(db, plant_id), by_recording(standing_spans(db, plant_id))
    flat = {each: flattened(spans.get(each, [])) for each in {upset.recording_id for upset in upsets}}

    def is_open(upset: Upset) -> bool:
        over = [s for s in flat[upset.recording_id] if s.start <= upset.end and s.end >= upset.start]
        return bool(over) and all(map(is_plain_normal, over))

    def is_plain_normal(span: LabelSpan) -> bool:
        return known[span.class_id].kind == NORMAL and not span.is_confirmed

    return {number: upset for number, upset in enumerate(upsets) if is_open(upset)}


def remark(workspace: Workspace, plant_id: int, model_id: int) -> str | None:
    """For whoever has trained the model without seeing the plant's pages."""
    if not (stretches := len(unanswered(workspace, plant_id, model_id))):
        return None
    what = "1 stretch" if stretches == 1 else f"{stretches:,} stretches"
    return f"Left out of normal operation, as unlike the rest: {what}. See the plant's Data tab."


def call_normal(
    workspace: Workspace, actor: str, plant_id: int, model_id: int, number: int, confirmed: Confirmed = ()
) -> int:
    """The expert's word that it is normal all the same. Gives the verdict's id."""
    if (upset := unanswered(workspace, plant_id, model_id).get(number)) is None:
        raise InputError("That stretch has just been labelled by someone else.")
    where = upset.recording_id, upset.start, upset.end
    normal_id = catalogue(workspace, plant_id).built_in(NORMAL).id
    return review.label_range(workspace, actor, plant_id, *where, normal_id, confirmed, vouched=True)
