"""Random sequences of faults, of what people do and of restarts never spoil a live plant's record."""

import os
import shutil
from collections import Counter
from contextlib import ExitStack, suppress
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from plantwatch.components.shared import retraining
from plantwatch.core.errors import InputError, NeedsConfirmation
from plantwatch.core.service.alarms import journal
from plantwatch.core.service.configuring import connections, plant_settings
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.live.stream import Stream
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.classes import BUILT_IN, TROUBLE, Description, catalogue
from plantwatch.core.service.plants.labels import by_recording, flattened, standing_spans
from plantwatch.core.service.reports import periods
from plantwatch.core.service.review import class_editing, ongoing, review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.review.harmless import call_harmless
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.alarms import AlarmChange
from plantwatch.core.store.schema import Plant
from support.live import add_live_pump, live_service, run
from support.plants import START, Clock, events_of, run_jobs

SEQUENCES, SEED = int(os.environ.get("SEQUENCES", "6")), int(os.environ.get("SEED", "0"))
SOURCE = {"kind": "mqtt", "url": "mqtt://127.0.0.1"}
KINDS = {"Leak": "fault", "Wear": "fault", "Theft": "attack", "Night": "normal"}
DROPS = [(0, 0), (8, 0), (0, 1.6), (8, 1.6)]
"""Of the flow and of the pressure."""

names = st.sampled_from([*KINDS, "normal", "ignored"])
which = st.integers(0, 5)


def chosen(items, number):
    """Counted from the newest."""
    return items[-1 - number % len(items)]


def said(event):
    """What the model said of it, which stands once it has ended or another model has taken over."""
    return event.class_id, event.closest_id, event.confidence, event.signature, event.evidence


class Site(RuleBasedStateMachine):
    def __init__(self, folder, done):
        super().__init__()
        self.done, self.closing, self.running = done, ExitStack(), ExitStack()
        self.workspace = self.closing.enter_context(Workspace(folder, Clock()))
        self.closing.enter_context(self.running)
        self.service = self.running.enter_context(live_service(self.workspace))
        self.events, self.journal, self.reports, self.verdicts = [], [], {}, []
        self.labels_of_model = {self.plant.model_id: self.row_labels()}
        self.drops, self.faulty_s, self.judging = (0, 0), 0, {}
        self.wait(100)
        self.inject((8, 0), 100)
        self.check_record()

    def teardown(self):
        self.closing.close()

    @property
    def plant(self):
        return self.workspace.store.get(Plant, 1)

    @property
    def known(self):
        return catalogue(self.workspace, 1)

    def row_labels(self):
        """What the standing labels teach of each row."""
        with self.workspace.store.read() as db:
            spans, known = by_recording(standing_spans(db, 1)), self.known
        return [
            (span.recording_id, span.start, span.end, state.id if state.kind in TROUBLE else state.kind)
            for own in spans.values()
            for span in flattened(own)
            if (state := known[span.class_id]).kind != "ignored"
        ]

    def answer(self, name):
        state = self.known.named(name)
        return state.id if state else Description(name, KINDS[name])

    def attempt(self, what, change, confirm):
        """As an expert on a page. A change that is refused leaves nothing behind."""
        before, warnings = self.row_labels(), ()
        for _ in range(1 + confirm):
            try:
                result = change(warnings)
            except NeedsConfirmation as stop:
                warnings = stop.warnings
            except InputError:
                break
            else:
                self.done[what] += 1
                self.wait(1)
                return result
        assert self.row_labels() == before
        return None

    def wait(self, seconds):
        self.service.monitoring.refresh()
        stream = self.service.monitoring.streams.get(1)
        if stream:
            wire = stream.source
            wire.flow_drop, wire.pressure_drop = self.drops
            wire._last = wire._last or int(self.workspace.clock())
        run(self.service, seconds, min(seconds, 25))
        ongoing.teach_ended(self.workspace)
        is_seen = stream and stream.source.link.up and any(self.drops)
        self.faulty_s = self.faulty_s + seconds if is_seen else 0

    @rule(drops=st.sampled_from(DROPS), seconds=st.sampled_from([25, 100, 200]))
    def inject(self, drops, seconds):
        if drops != self.drops:
            self.drops, self.faulty_s = drops, 0
        self.wait(seconds)

    @rule(number=which, name=names, whole_card=st.booleans(), confirm=st.booleans(), train=st.booleans())
    def give_verdict(self, number, name, whole_card, confirm, train):
        event = chosen(self.events, number)
        others = review.card_of(self.workspace, event) if whole_card and not event.verdict else [event]
        picks = [Pick(other.id, event.verdict_id) for other in others]
        place, answer = (self.workspace, "eve", 1), self.answer(name)
        self.taught("verdict", lambda ok: review.give_verdict(*place, picks, answer, ok), confirm, train)

    @rule(number=which, confirm=st.booleans(), train=st.booleans())
    def call_false_alarm(self, number, confirm, train):
        event, service = chosen(self.events, number), self.service
        place = self.workspace, service.monitoring, service.alarms, "eve"
        picks = [Pick(event.id, event.verdict_id)]
        self.taught("false alarm", lambda ok: call_harmless(*place, picks, ok), confirm, train)

    @rule(ago=st.integers(0, 400), name=names, confirm=st.booleans(), train=st.booleans())
    def label_range(self, ago, name, confirm, train):
        end, answer = self.workspace.clock() - ago, self.answer(name)
        place = self.workspace, "eve", 1, self.events[0].recording_id, end - 80, end
        self.taught("range", lambda ok: review.label_range(*place, answer, ok), confirm, train)

    @precondition(lambda self: self.verdicts)
    @rule(number=which, confirm=st.booleans(), train=st.booleans())
    def undo(self, number, confirm, train):
        verdict = chosen(self.verdicts, number)
        self.taught("undo", lambda ok: review.undo(self.workspace, "eve", 1, verdict, ok), confirm, train)

    @precondition(lambda self: len(self.known.by_id) > len(BUILT_IN))
    @rule(number=which, into=which, confirm=st.booleans(), train=st.booleans())
    def merge_or_split(self, number, into, confirm, train):
        state = chosen([each for each in self.known.by_id.values() if each.name not in BUILT_IN], number)
        place = self.workspace, "eve", 1, state.id
        if state.merged_into:
            self.taught("split", lambda ok: class_editing.split_merged(*place, ok), confirm, train)
        else:
            other = chosen([each for each in self.known.classes if each.id != state.id], into)
            self.taught("merge", lambda ok: class_editing.merge_classes(*place, other.id, ok), confirm, train)

    @rule(number=which)
    def rename(self, number):
        """The plant, and one of its classes. A free name is then a new class's."""
        self.done["rename"] += 1
        new_name = f"Name {self.done['rename']}"
        plant_settings.edit_plant(self.workspace, "ann", 1, new_name, None)
        if own := [state for state in self.known.classes if state.name not in BUILT_IN]:
            state = chosen(own, number)
            class_editing.edit_class(self.workspace, "eve", 1, state.id, Description(new_name, state.kind))
        self.wait(1)

    def taught(self, what, change, confirm, train):
        if verdict := self.attempt(what, change, confirm):
            self.verdicts.append(verdict)
        if train:
            self.train()

    @rule()
    def train(self):
        for job in run_jobs(self.workspace):
            assert "unexpectedly" not in (job.error or "")
            self.done["failed training" if job.error else "training"] += 1
            if not job.error:
                self.labels_of_model[job.result["model_id"]] = self.row_labels()
        self.wait(25)

    @precondition(lambda self: self.service.alarms.board.standing)
    @rule(number=which, action=st.sampled_from(["acknowledge", "acknowledge", "shelve"]))
    def answer_alarm(self, number, action):
        alarms = self.service.alarms
        alarm = chosen(alarms.board.standing, number)
        with suppress(InputError):
            if action == "shelve":
                alarms.shelve("olga", alarm.alarm_id, 120)
            else:
                alarms.acknowledge("olga", alarm.call)
            self.done[action] += 1
        self.wait(1)

    @rule(is_crash=st.booleans(), down_s=st.sampled_from([0, 5, 600]))
    def restart(self, is_crash, down_s):
        self.wait(1)
        before = self.standing()
        with patch.object(Stream, "checkpoint", (lambda _: None) if is_crash else Stream.checkpoint):
            self.running.close()
        self.workspace.clock.now += down_s
        self.service = self.running.enter_context(live_service(self.workspace))
        self.service.alarms.check()
        assert self.standing() == before
        self.done["restart"] += 1
        self.wait(1)

    def standing(self):
        """The events that go on, and their alarms, except those that a shelf's end may call again."""
        shelved = {row.alarm_id for row in self.journal if row.change == AlarmChange.SHELVED}
        alarms = [a for a in self.service.alarms.board.live if a.occurrence and a.alarm_id not in shelved]
        going_on = [event.id for event in events_of(self.workspace, 1) if event.open]
        return going_on, {alarm.call: alarm.state for alarm in alarms}

    @rule(by_hand=st.booleans(), seconds=st.sampled_from([5, 100]))
    def disconnect(self, by_hand, seconds):
        wire = self.service.monitoring.streams[1].source
        if by_hand:
            connections.disconnect(self.workspace, "ann", 1)
        else:
            wire.cut()
        self.wait(seconds)
        self.check_record()
        self.check_reports()
        if by_hand:
            connect(self.workspace)
        else:
            wire.mend()
        self.done["disconnection"] += 1
        self.wait(25)

    @invariant()
    def check_record(self):
        events = events_of(self.workspace, 1)
        with self.workspace.store.read() as db:
            rows = journal.rows(db)
        assert rows[: len(self.journal)] == self.journal
        assert [event.id for event in events[: len(self.events)]] == [event.id for event in self.events]
        for old, new in zip(self.events, events, strict=False):
            assert (new.start, new.raised, new.model_id) == (old.start, old.raised, old.model_id)
            assert old.open or (new.open, new.end) == (False, old.end)
            if not (old.open and self.judging[old.id] == old.model_id):
                assert said(new) == said(old)
        model = (snapshot := self.service.monitoring.snapshot(1)) and snapshot.model
        self.events, self.journal = events, rows
        self.judging = {event.id: model and model.id for event in events}

    @invariant()
    def check_cards(self):
        on_cards = [member.id for _, members in review.open_cards(self.workspace, 1) for member in members]
        assert sorted(on_cards) == [event.id for event in events_of(self.workspace, 1) if not event.named_id]

    @invariant()
    def check_model(self):
        plant, snapshot = self.plant, self.service.monitoring.snapshot(1)
        assert (snapshot.model and snapshot.model.id) == plant.model_id
        recent, versions = jobs.recent(self.workspace, 1, ("train",)), models.versions(self.workspace, 1)
        page = str(retraining.status(plant, recent, versions, may_cancel=False))
        if self.labels_of_model.get(plant.model_id) != self.row_labels():
            assert any(why in page for why in ("Training", "held back", "withdrawn")), page

    @invariant()
    def check_alarms(self):
        """The stream's open events are stored as open, and each has its alarm unless it is harmless."""
        known, board = self.known, self.service.alarms.board
        stored = [event for event in events_of(self.workspace, 1) if event.open]
        assert {event.raised for event in stored} == {
            each.raised for each in self.service.monitoring.snapshot(1).detections
        }
        alarmed = {alarm.event_id for alarm in board.standing if alarm.active}
        assert alarmed - {None} <= {event.id for event in stored}
        for event in stored:
            if known.kind_of(event) in (*TROUBLE, "unknown") and not board.silenced:
                assert event.id in alarmed

    @invariant()
    def check_fault_is_raised(self):
        """Unless the live model was taught that live rows are harmless, or an expert says that they are."""
        live_id, known = self.events[0].recording_id, self.known
        taught = [*self.row_labels(), *self.labels_of_model.get(self.plant.model_id, [])]
        is_excused = any(span[0] == live_id and span[3] in ("normal", "recovering") for span in taught)
        events = events_of(self.workspace, 1)
        self.faulty_s *= not is_excused
        if self.faulty_s >= 100:
            assert any(event.open for event in events), [known.kind_of(event) for event in events]

    @invariant()
    def check_reports(self):
        for end in {*list(self.reports)[:1], *list(self.reports)[-2:], self.workspace.clock() - 50}:
            report = periods.period(self.workspace, START, end)
            (part,) = report.plants
            facts = {
                "alarms": (report.calls, report.silences, report.load.times.tolist(), report.load.frequent),
                "verdicts": [(entry.at, entry.actor, entry.detail) for entry in part.verdicts],
                "plant": (part.name, part.events, part.shifts, part.spells),
            }
            earlier = self.reports.setdefault(end, {})
            for name, fact in facts.items():
                assert earlier.setdefault(name, fact) == fact, name


def connect(workspace):
    with workspace.store.change("ann", "connect source", 1) as (db, _):
        db.get(Plant, 1).source = SOURCE


def test_no_sequence_spoils_the_record(tmp_path):
    with Workspace(tmp_path / "first", Clock()) as workspace:
        add_live_pump(workspace, trained=True)
        connect(workspace)
    done = Counter()

    @seed(SEED)
    def site():
        done["sequence"] += 1
        return Site(shutil.copytree(tmp_path / "first", tmp_path / str(done["sequence"])), done)

    options = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    run_state_machine_as_test(
        site,
        settings=settings(max_examples=SEQUENCES, stateful_step_count=25, phases=[Phase.generate], **options),
    )
    print(dict(done))
    assert {"verdict", "range", "undo", "merge", "acknowledge", "restart", "disconnection"} <= done.keys()
