"""Calling an event a false alarm, or accepting a shift as normal: one verdict that takes effect at once."""

from collections.abc import Sequence

from plantwatch.core.service.alarms.alarms import Alarms
from plantwatch.core.service.live.monitoring import Monitoring
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.review.review import give_verdict
from plantwatch.core.service.review.teaching import Confirmed
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.states import NORMAL
from plantwatch.core.store.schema import Event


def call_harmless(
    workspace: Workspace,
    monitoring: Monitoring,
    alarms: Alarms,
    actor: str,
    picks: Sequence[Pick],
    confirmed: Confirmed = (),
) -> int:
    """Teach them as normal, end those that go on, and withdraw their alarms. Gives the verdict's id."""
    first = workspace.store.get(Event, picks[0].event_id)
    normal = catalogue(workspace, first.plant_id).built_in(NORMAL)
    verdict_id = give_verdict(workspace, actor, first.plant_id, picks, normal.id, confirmed)
    monitoring.refresh()
    monitoring.save()
    reason = "Accepted as normal." if first.is_shift else "A false alarm."
    alarms.withdraw(actor, first.plant_id, reason, {pick.event_id for pick in picks})
    return verdict_id
