"""From the gate's claims to the rows' labels: unknown, shifted, or named after their event."""

from plantwatch.core.compiled import compiled
from plantwatch.core.detection.model import SHIFTED_CODE, UNKNOWN_CODE
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats, Marks


@compiled
def survey(
    outside: Floats, claim: Ints, change: Floats, deadband: float, sudden: float, is_unexplained: Marks
) -> tuple[bool, int]:
    """Whether all rows are plainly normal, and how many it marks: unclaimed ones near the limits."""
    is_quiet, unexplained = True, 0
    for row in range(len(claim)):
        is_near, is_claimed = outside[row] > deadband, claim[row] > 0
        is_quiet &= not (is_near or is_claimed or change[row] > sudden)
        is_unexplained[row] = is_near and not is_claimed
        unexplained += is_unexplained[row]
    return is_quiet, unexplained


@compiled
def label_unclaimed(
    outside: Floats,
    novelty: Floats,
    deadband: float,
    edge: float,
    near: float,
    departures: Floats,
    departure: Floats,
    label: Ints,
) -> None:
    """A row is shifted if it is beyond the `edge` of what was taught, and `near` the recent level.

    `departures` from that level count only for unclaimed rows, and are filled in for the others: what a class
    claims is no creep, so it is held against what was taught. `departure` gets the greatest of each row.
    """
    for row in range(len(label)):
        own, is_near = departures[row], outside[row] > deadband
        if label[row] > 0 or not is_near:
            own[:] = departure[row] = outside[row] if is_near else 0.0
            continue
        greatest = 0.0
        for size in own:
            greatest = max(greatest, size)
        departure[row] = greatest
        if outside[row] > edge and greatest <= near:
            label[row] = SHIFTED_CODE
        elif novelty[row] > 1:
            label[row] = UNKNOWN_CODE


@compiled
def label_as_events(codes: Ints, label: Ints, closest: Ints, novelty: Floats) -> None:
    """`codes` are those of the rows' events, or 0.

    The event decides on which side of 1 a row's novelty lies, and the gate how far.
    """
    for row in range(len(label)):
        code, own = codes[row], novelty[row]
        if code == 0 or label[row] > 0:
            continue
        label[row] = code
        if code > 0:
            closest[row], novelty[row] = code, min(own, 1 - 0.1 / max(own, 1.0))
        else:
            novelty[row] = max(own, 1 + own / 10)
