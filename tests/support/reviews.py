"""A pump with events to review, and what a test does with them."""

from dataclasses import dataclass

from plantwatch.core.service.live.assessor import Assessor
from plantwatch.core.service.live.events import record
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import Description, catalogue
from plantwatch.core.service.plants.plants import add_recording
from plantwatch.core.service.review import review
from plantwatch.core.service.review.event_detail import event_detail
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store import samples
from plantwatch.core.store.schema import Plant
from support.plants import add_pump, events_of, pump_rows, run_jobs

FIRST, AFTER = 300, 400
"""The rows of the event in each of `Rig.add_event`'s recordings."""


@dataclass
class Rig:
    workspace: Workspace
    id: int

    @classmethod
    def add(cls, workspace, name="Pump"):
        return cls(workspace, add_pump(workspace, pump_rows(2000), name, normal_rows=2000)[0])

    @property
    def plant(self):
        return self.workspace.store.get(Plant, self.id)

    @property
    def catalogue(self):
        return catalogue(self.workspace, self.id)

    @property
    def model(self):
        return models.live_model(self.workspace, self.plant)

    @property
    def events(self):
        return events_of(self.workspace, self.id)

    @property
    def cards(self):
        return [[event.id for event in events] for _, events in review.open_cards(self.workspace, self.id)]

    def add_event(self, tag=0, spoil=None):
        """A recording in which one tag drops, put through the live model. `spoil` may change its values."""
        before = len(self.events)
        block = pump_rows(700, seed=before + 1)
        block.times[:] += 86400 * (before + 1)
        block.values[FIRST:AFTER, tag] -= (8, 0.8, 1.6)[tag]
        if spoil:
            spoil(block.values)
        assessor = Assessor(self.plant, self.catalogue, self.model)
        assessor.push(block)
        assessor.finish()
        with self.workspace.store.write() as db:
            recording = add_recording(db, self.id, f"Day {before + 1}", "file")
            samples.append(db, recording.id, assessor.plant.tag_ids, block)
            longest = max(assessor.take_detections(), key=lambda seen: seen.end - seen.start)
            return record(db, assessor.plant, recording.id, "replay", longest)

    def name(self, event, name, kind="fault", actor="ann", **trim):
        """Gives the verdict's id, once the model has been trained on it."""
        known = self.catalogue.named(name)
        pick = Pick(event.id, self.now(event).verdict_id, **trim)
        answer = known.id if known else Description(name, kind)
        verdict_id = review.give_verdict(self.workspace, actor, self.id, [pick], answer)
        self.train()
        return verdict_id

    def teach_twins(self):
        """Two more names for the usual event, which no model can tell from its first name."""
        for event in (self.add_event(), self.add_event()):
            twin = Description(f"Twin {event.id}", "fault")
            review.label_range(
                self.workspace, "ann", self.id, event.recording_id, event.start, event.end, twin
            )
        self.train()

    def train(self):
        assert not any(job.error for job in run_jobs(self.workspace))

    def now(self, event):
        return next(other for other in self.events if other.id == event.id)

    def name_of(self, event):
        return self.catalogue.name(self.now(event).named_id)

    def detail(self, event):
        return event_detail(self.workspace, event.id)
