"""The Review page and an event's page, in a browser. The tests run the jobs, so they decide when one ends."""

import re
from contextlib import closing
from itertools import count

import pytest
from playwright.sync_api import expect
from sqlalchemy import delete

from plantwatch.callbacks.shared import access
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.plants.classes import Description
from plantwatch.core.service.plants.labels import standing_spans
from plantwatch.core.service.review import review
from plantwatch.core.service.review.event_labels import Pick
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Chunk, ModelVersion
from support.browser import assert_accessible
from support.reviews import AFTER, FIRST, Rig

numbers = count(1)


class Idle(Service):
    """Never started, yet the pages must not take it for dead."""

    running = True


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    with Workspace(folder) as workspace, closing(Idle(workspace, with_demos=False)) as idle:
        yield idle


@pytest.fixture
def rig(service):
    added = Rig.add(service.workspace, f"Pump {next(numbers)}")
    yield added
    for job in jobs.recent(service.workspace, added.id):
        if job.state == "queued":
            jobs.cancel(service.workspace, "test", job.id)


def press(page, name):
    page.get_by_role("button", name=name).last.click()


def visit(page, path):
    page.goto(path)
    expect(page.locator("#inspector-range")).to_contain_text("From")


def fill_in(page, choice, name):
    page.get_by_label(choice).check()
    page.get_by_label("Name", exact=True).fill(name)


def finish_preview(page, rig):
    expect(page.get_by_text("Training a trial model")).to_be_visible()
    rig.train()


def test_a_card_opens_by_itself_and_growing_never_wipes_the_form(page, rig):
    page.goto(f"/plants/{rig.id}/review")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    first = rig.add_event()
    expect(page.locator("#inspector-why tbody tr").first).to_contain_text("L/min")
    fill_in(page, "New attack", "<b>Theft</b>")
    page.get_by_label("Technique").fill("T0836 Modify Parameter")
    page.get_by_label("Priority").select_option("high")
    page.get_by_role("slider").first.press("ArrowRight")
    page.get_by_label("What to do").fill("Call")

    again, other = rig.add_event(), rig.add_event(1)
    expect(page.locator(".review-card")).to_have_count(2)
    expect(page.get_by_label("Only the event shown, not all 2")).to_be_visible()
    page.keyboard.type(" security.")
    expect(page.locator("#inspector-range")).to_contain_text("Trimmed")
    assert_accessible(page)
    press(page, "Confirm verdict")

    expect(page.locator("#inspector-title")).to_contain_text(f"Event {other.id}")
    expect(page.locator(".review-verdict").first).to_contain_text("<b>Theft</b>")
    assert [rig.name_of(event) for event in (first, again, other)] == ["<b>Theft</b>"] * 2 + ["unknown"]
    state = rig.catalogue.named("<b>Theft</b>")
    assert (state.advice, state.technique, state.priority) == (
        "Call security.",
        "T0836 Modify Parameter",
        "high",
    )
    expect(page.get_by_role("progressbar", name="Training")).to_be_visible()
    rig.train()
    expect(page.get_by_text("Model 2 is live.")).to_be_visible()

    page.locator(".review-verdict").first.get_by_role("button", name="Undo").click()
    page.get_by_role("dialog").get_by_role("button", name="Undo").click()
    expect(page.locator(".review-card")).to_have_count(2)


def test_a_range_is_trimmed_by_dragging_and_by_keyboard(page, rig):
    event = rig.add_event()
    visit(page, f"/plants/{rig.id}/review")
    box = page.locator("#inspector-plot .nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + 0.4 * box["width"], box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 10, steps=5)
    page.mouse.up()
    shown = page.locator("#inspector-range")
    expect(shown).to_contain_text("Trimmed")
    dragged = shown.inner_text()
    page.get_by_role("slider").last.press("ArrowLeft")
    expect(shown).not_to_have_text(dragged)
    times = re.findall(r"(\d\d):(\d\d):(\d\d)", shown.inner_text())

    fill_in(page, "New fault", "Leak")
    press(page, "Confirm verdict")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    with rig.workspace.store.read() as db:
        (span,) = [s for s in standing_spans(db, rig.id) if rig.catalogue.name(s.class_id) == "Leak"]
    assert [span.start % 86400, span.end % 86400] == [
        int(h) * 3600 + int(m) * 60 + int(s) for h, m, s in times
    ]
    assert event.start + 15 < span.start < span.end < event.end - 15


def test_bad_names_and_a_quicker_expert_get_a_message_and_the_form_stays(page, rig):
    rig.name(rig.add_event(1), "Slack")
    event = rig.add_event()
    visit(page, f"/plants/{rig.id}/review")
    problem = page.locator("#verdict-problem")
    press(page, "Confirm verdict")
    expect(problem).to_have_text("Choose what this event is.")
    for name, message in (("  ", "Give the class a name."), ("slack", 'already a class "Slack"')):
        fill_in(page, "New fault", name)
        press(page, "Confirm verdict")
        expect(problem).to_contain_text(message)

    fill_in(page, "New fault", "Mine")
    expect(problem).to_be_empty()
    review.give_verdict(rig.workspace, "bob", rig.id, [Pick(event.id)], Description("His", "fault"))
    expect(page.locator("#inspector-news")).to_contain_text('bob has just named this "His"')
    press(page, "Confirm verdict")
    expect(problem).to_contain_text("That verdict stands")
    expect(page.get_by_label("Name", exact=True)).to_have_value("Mine")
    assert rig.name_of(event) == "His"


def test_a_diagnosis_is_corrected_to_normal_only_after_the_warning(page, rig):
    rig.name(rig.add_event(), "Theft", "attack")
    event = rig.add_event()
    visit(page, f"/events/{event.id}")
    expect(page.locator("#inspector-title")).to_contain_text("consistent with Theft")
    expect(page.get_by_role("link", name="Report", exact=True)).to_have_attribute(
        "href", f"/events/{event.id}/report"
    )
    fill_in(page, "New normal mode", "Night shift")
    press(page, "Confirm verdict")
    expect(page.locator("#frame-toasts")).to_contain_text("Wait for the preview")
    finish_preview(page, rig)
    expect(page.locator(".review-warning")).to_contain_text('the attack "Theft"')
    press(page, "Confirm verdict")
    expect(page.locator("#frame-toasts")).to_contain_text("Read the preview's warning")
    assert_accessible(page)
    page.get_by_label("I have read the warning").check()
    press(page, "Confirm verdict")
    expect(page.locator("#inspector-title")).to_contain_text("Night shift")


def test_the_other_verdicts_and_one_click_for_the_closest_class(page, rig):
    def frozen(values):
        values[FIRST:AFTER, 2] = 5

    first, second, third, other = rig.add_event(), rig.add_event(), rig.add_event(), rig.add_event(1, frozen)
    visit(page, f"/plants/{rig.id}/review")
    expect(page.locator("#inspector-tampering")).to_contain_text("current stood still")
    page.get_by_label("Not sure yet").check()
    page.get_by_role("link", name="Signs of tampering").click()
    expect(page.locator("#inspector-tampering")).to_be_in_viewport()
    press(page, "Confirm verdict")
    expect(page.locator(".review-card").last).to_contain_text("not sure")

    page.get_by_label("Event shown", exact=False).first.select_option(str(first.id))
    expect(page.locator("#inspector-title")).to_contain_text(f"Event {first.id}")
    page.get_by_label("Only the event shown").check()
    fill_in(page, "New fault", "Leak")
    finish_preview(page, rig)
    expect(page.locator(".review-preview")).to_contain_text(f"Event {second.id}: unknown → this new class")
    press(page, "Confirm verdict")
    expect(page.locator(".review-card").first).to_contain_text("2 events")

    page.get_by_label("Only the event shown").check()
    page.get_by_label("Existing class").check()
    page.locator("#verdict-existing").select_option(label="Leak (fault)")
    press(page, "Confirm verdict")
    expect(page.locator("#inspector-title")).to_contain_text(f"Event {second.id}")
    press(page, "Add as a further example of Leak")
    expect(page.locator("#inspector-title")).to_contain_text(f"Event {other.id}")
    page.get_by_label("Maintenance or bad data").check()
    press(page, "Confirm verdict")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert [rig.name_of(event) for event in (first, second, third, other)] == ["Leak"] * 3 + ["ignored"]


def test_a_viewer_sees_an_event_whose_samples_have_expired_and_cannot_judge_it(page, rig, monkeypatch):
    monkeypatch.setattr(access, "current_role", lambda: "viewer")
    event = rig.add_event()
    with rig.workspace.store.write() as db:
        db.execute(delete(Chunk).where(Chunk.recording_id == event.recording_id))
    page.goto(f"/events/{event.id}")
    expect(page.locator("#inspector-closest")).to_have_text("Its samples are no longer stored.")
    expect(page.locator("#inspector-why")).to_contain_text("flow")
    expect(page.get_by_text("An expert can name")).to_be_visible()
    expect(page.get_by_label("New fault")).to_have_count(0)


@pytest.mark.parametrize(("role", "replays"), [("viewer", 0), ("operator", 1)])
def test_those_below_an_expert_look_at_an_event_without_a_refusal(page, rig, monkeypatch, role, replays):
    monkeypatch.setattr(access, "current_role", lambda: role)
    page.goto(f"/events/{rig.add_event().id}")
    expect(page.get_by_role("link", name="Report", exact=True)).to_be_visible()
    assert page.get_by_role("link", name="Replay").count() == replays
    page.get_by_role("link", name="History").click()
    expect(page.get_by_role("link", name="Under review")).to_be_visible()
    assert page.get_by_role("link", name="Replay").count() == replays
    assert page.locator(".pw-toast").all_inner_texts() == []  # a refusal would have come by now


def test_history_filters_and_exports_and_classes_are_renamed_and_merged(page, rig):
    rig.name(rig.add_event(0), "Low flow")
    rig.name(rig.add_event(1), "Slack")
    page.goto(f"/plants/{rig.id}/history")
    names = page.locator("#history-events .pw-badge")
    expect(names).to_have_text(["Slack", "Low flow"])
    page.get_by_label("Class").select_option(label="Slack (fault)")
    expect(names).to_have_text(["Slack"])
    assert_accessible(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert [line.split(",")[5] for line in download.value.path().read_text().splitlines()] == [
        "name",
        "Slack",
    ]
    assert page.request.get(f"/plants/{rig.id}/events.csv?from=soon").status == 400

    page.get_by_role("link", name="Historical database").click()
    page.get_by_role("link", name="Slack").click()
    page.get_by_label("Name").fill("Worn seal")
    press(page, "Save")
    expect(page.get_by_role("heading", name="Worn seal")).to_be_visible()
    assert_accessible(page)
    page.get_by_label("Merge into").select_option(label="Low flow (fault)")
    press(page, "Merge")
    page.get_by_role("dialog").get_by_role("button", name="Merge").click()
    expect(page.get_by_role("heading", name="Low flow")).to_be_visible()
    press(page, "Take back")
    expect(page.get_by_text("was merged into it")).to_have_count(0)
    assert [rig.name_of(event) for event in rig.events] == ["Low flow", "Worn seal"]


def test_a_model_whose_file_is_lost_is_not_called_live(page, rig):
    with rig.workspace.store.write() as db:
        db.get(ModelVersion, rig.plant.model_id).file = "lost.npz"
    page.goto(f"/plants/{rig.id}/models")
    expect(page.get_by_text("damaged or missing. Nothing is monitored")).to_be_visible()


def test_models_are_activated_shown_rolled_back_and_retrained(page, rig):
    rig.name(rig.add_event(), "Leak")
    rig.teach_twins()
    page.goto(f"/plants/{rig.id}/review")
    expect(page.locator("#review-training")).to_contain_text(re.compile('Model 3 was held back.*"Leak"'))
    page.get_by_role("link", name="Compare and decide").click()
    expect(page.locator("#models-report")).to_contain_text("If you accept the loss, press Activate")
    press(page, "Activate")
    page.get_by_role("dialog").get_by_role("button", name="Activate").click()
    expect(page.get_by_role("heading", name="Model 3 live")).to_be_visible()
    page.goto(f"/plants/{rig.id}/models")
    expect(page.get_by_role("figure", name=re.compile("ROC|loss|Neighbours"))).to_have_count(3)
    expect(page.locator("#models-report")).to_contain_text("of the classifier alone")
    expect(page.locator(".pw-matrix")).to_have_count(2)
    assert_accessible(page)
    press(page, "Roll back")
    page.get_by_role("dialog").get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("heading", name="Model 1 live")).to_be_visible()

    page.get_by_role("combobox", name="Classifier").select_option("cascade")
    press(page, "Retrain now")
    page.locator(".pw-job").get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("Training was cancelled. Model 1 goes on")).to_be_visible()
    press(page, "Retrain now")
    expect(page.locator(".pw-job")).to_be_visible()
    rig.train()
    expect(page.locator("#models-report")).to_contain_text("Cascade")


def test_a_range_or_a_class_is_made_normal_only_after_the_warning(page, rig):
    event = rig.add_event()
    rig.name(event, "Theft", "attack")
    dialog = page.get_by_role("dialog", name="This could hide known trouble")

    page.goto(f"/plants/{rig.id}/history?class={rig.catalogue.named('Theft').id}")
    page.get_by_label("Normal mode").check()
    press(page, "Save")
    expect(dialog).to_contain_text('Nothing would be raised for the attack "Theft"')
    dialog.get_by_role("button", name="Cancel").click()
    assert rig.catalogue.named("Theft").kind == "attack"

    page.goto(f"/plants/{rig.id}/data?recording={event.recording_id}")
    page.get_by_label("From", exact=True).fill(str(FIRST))
    page.get_by_label("To", exact=True).fill(str(AFTER))
    page.get_by_label("Label as").select_option(label="normal")
    press(page, "Label range")
    expect(dialog).to_contain_text('labelled as the attack "Theft" would be taught as normal')
    assert_accessible(page)
    press(page, "Do it anyway")
    expect(page.locator("#frame-toasts")).to_contain_text("The range is labelled.")
    expect(page.get_by_label("Label as")).to_have_value("")
    rig.train()
    expect(page.locator("#data-training")).to_contain_text("was held back")
