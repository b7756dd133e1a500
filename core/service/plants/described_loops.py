"""The control loops of a plant."""

from dataclasses import dataclass

from plantwatch.core.loops.naming import LoopTags, find_loops
from plantwatch.core.store.schema import Plant


@dataclass(frozen=True)
class Loop:
    """Its measurement, output and set point, as tag ids."""

    name: str
    pv: int
    op: int
    sp: int | None = None

    @property
    def tag_ids(self) -> list[int]:
        return [self.pv, self.op] if self.sp is None else [self.pv, self.op, self.sp]


def described(plant: Plant) -> list[Loop]:
    """Until the user has said otherwise, those that the tags' names give away."""
    if plant.loops is not None:
        return [loop for fields in plant.loops if set((loop := Loop(**fields)).tag_ids) <= set(plant.tag_ids)]
    ids = {tag.name: tag.id for tag in plant.tags}
    return [Loop(loop.name, ids[loop.pv], ids[loop.op], ids.get(loop.sp or "")) for loop in find_loops(ids)]


def by_tag_id(plant: Plant) -> list[LoopTags]:
    """For rows whose columns are named by their tags' ids."""
    return [
        LoopTags(loop.name, str(loop.pv), str(loop.op), None if loop.sp is None else str(loop.sp))
        for loop in described(plant)
    ]
