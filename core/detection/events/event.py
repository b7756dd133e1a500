"""One open event: how it stands, and what it is called. Rows count those that have passed the intake."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from plantwatch.core.detection.events.episodes import Episode
from plantwatch.core.detection.events.explanation import explain
from plantwatch.core.detection.events.hold import Hold
from plantwatch.core.detection.events.rows import Row
from plantwatch.core.detection.events.shared import LENT
from plantwatch.core.detection.events.signature import CLEAR, Departure, Onset, clearest
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.rules import Rules
from plantwatch.core.detection.scoring.baseline import CHANNELS
from plantwatch.core.detection.scoring.features import WINDOWS
from plantwatch.core.detection.scoring.scorer import Scored
from plantwatch.core.samples import Floats, Marks
from plantwatch.core.states import NORMAL, RECOVERING, UNKNOWN


@dataclass(eq=False)
class OpenEvent:
    episode: Episode
    onset: Onset
    hold: Hold | None
    """None if it has crept in."""
    began: int
    active: int
    """Its first and its last abnormal row."""
    firm: int = 0
    """The last row at which it was still itself, and not a faint remainder."""
    greatest: float = 0.0
    """Of its departure."""
    usual: float = 0.0
    """The mean of `greatest` over its life."""
    is_raised: bool = False
    is_familiar: bool = False
    """Whether it is named, or resembles a class."""
    tags: list[int] = field(default_factory=list)
    """Those that it has moved."""
    claims: dict[str, int] = field(default_factory=dict)
    closest: dict[str, int] = field(default_factory=dict)
    sureness: dict[str, float] = field(default_factory=dict)
    """Over its first rows: how many each class has claimed or been closest to, and with what confidence."""
    overruled: str | None = None
    """The plant's own class for it, while it bears the name of a lent case that is more like it."""

    added = ("overruled",)

    @property
    def own_name(self) -> str:
        """By which it is followed, so that the same events are raised whatever is lent."""
        return self.overruled or self.episode.label

    @property
    def is_named(self) -> bool:
        """By its own plant. A lent name must not keep any other event from being raised."""
        return self.own_name != UNKNOWN and not self.own_name.startswith(LENT)

    def origin(self, model: Model) -> Floats:
        """(tags,) where the plant came from. What has crept in, or was always there, came from normal."""
        return self.hold.origin if self.hold else model.baseline.mean

    def may_settle(self, since: int) -> bool:
        """A named fault stays an event for as long as it lasts."""
        return self.episode.label == UNKNOWN or self.firm < since

    def may_go_this_way(self, row: Row, has_moved: Marks, rules: Rules) -> bool:
        """While a familiar fault unfolds, what its own tags do is its course. So is the end of a false
        reading, which had broken a relation and moved no level."""
        if row.counted - self.began >= rules.ages[-1] or row.counted - self.active > rules.fast:
            return False
        relations = self.hold.tracks - len(has_moved) if self.hold else np.empty(0, int)
        is_indirect = bool((relations >= 0).all())
        is_revealed = is_indirect and len(relations) > 0 and has_moved[relations].all()
        may_be_known = self.is_familiar or (is_indirect and self.episode.closest != NORMAL)
        return bool(is_revealed or (may_be_known and has_moved[self.tags].any()))

    def patience(self, k: int, rules: Rules) -> int:
        """The normal rows after which it is over. What has crept in may hover, and the longer the more."""
        if self.hold:
            return max(k, rules.reference + 2 * rules.fast)
        is_marginal = self.greatest < 2 and not self.is_named
        return (
            rules.patience * k
            if is_marginal
            else min(max(self.active - self.began + 1, k), rules.patience * k)
        )

    def own_rows(self, rules: Rules) -> int:
        """Its length without the way back and the echo, which an example may or may not hold."""
        rows, echo = self.active - self.began + 1, self.active - self.hold.held if self.hold else 0
        return max(rows - rules.fast - (echo if 0 <= echo <= WINDOWS[1] else 0), min(rows, 2))

    def count(self, claim: str | None, closest: str, confidence: float) -> None:
        self.claims[claim or UNKNOWN] = self.claims.get(claim or UNKNOWN, 0) + 1
        self.closest[closest] = self.closest.get(closest, 0) + 1
        self.sureness[closest] = self.sureness.get(closest, 0) + confidence

    def rename(self, model: Model, recent: Scored | None, offset: Floats) -> None:
        """For a new model, which has scored the latest rows."""
        self.claims, self.closest, self.sureness = {}, {}, {}
        if self.hold:
            self.hold.renew(model)
        if recent:
            is_own = (recent.rows >= self.episode.first) & (recent.rows <= self.episode.last)
            for row in np.flatnonzero(is_own & (recent.claim != model.recovering))[: model.rules.ages[-1]]:
                claim = model.names[recent.claim[row]] if recent.claim[row] else None
                self.count(claim, model.names[recent.closest[row]], float(recent.confidence[row]))
        self.name(model, offset)

    def name(self, model: Model, offset: Floats) -> None:
        self.describe(model, self.choose_name(model, offset))

    def describe(self, model: Model, departure: Departure) -> None:
        self.episode.signature = departure.signature().tolist()
        self.episode.evidence = explain(model, self.onset, departure)

    def choose_name(self, model: Model, offset: Floats) -> Departure:
        """By its own plant, unless that has no name for it, or a lent case is clearly more like it.

        A borrowed name is given once, since another would raise a second alarm.
        """
        episode, lent = self.episode, model.lent
        borrowed = (episode.label, episode.confidence) if episode.label.startswith(LENT) else None
        departure = self._choose_own_name(model, offset)
        own, self.overruled = episode.label, None
        if own == UNKNOWN:
            borrowed = borrowed or lent.likest(model, self.onset, offset)
        elif borrowed := lent.overrule(own, borrowed, model, self.onset, offset):
            self.overruled = own
        if borrowed:
            episode.label, episode.confidence = borrowed
        return departure

    def _choose_own_name(self, model: Model, offset: Floats) -> Departure:
        """By the class that claims most of its rows, or else by the example that its signature is like."""
        episode, signatures = self.episode, model.signatures
        departures = signatures.departures(model.baseline, model.rules, self.onset, offset)
        departure, match = clearest(departures), signatures.likest(departures)
        moved = departure.magnitudes.reshape(CHANNELS, -1).max(axis=0) + departure.frozen
        self.tags = np.flatnonzero(moved >= min(moved.max() / 2, CLEAR)).tolist()

        claimed = Counter(self.claims or {UNKNOWN: 1}).most_common(1)[0][0]
        self.is_familiar = match.likeness >= model.rules.named or bool(self.claims.keys() - {UNKNOWN})
        if claimed == UNKNOWN and match.is_close:
            episode.label = episode.closest = model.classes[match.code]
            episode.confidence = match.likeness
            return departure
        votes = self.closest or {model.classes[0]: 1}
        likeliest = max(votes, key=lambda name: (name != RECOVERING, votes[name]))
        if match.likeness >= model.rules.named:
            likeliest = model.classes[match.code]
        episode.label, episode.closest = claimed, likeliest if claimed == UNKNOWN else claimed
        rows = sum(votes.values()) if claimed == UNKNOWN else votes.get(claimed, 1)
        episode.confidence = self.sureness.get(episode.closest, 0.0) / rows
        return departure
