"""Events, alarms, notes and verdicts through the API."""

from plantwatch.core.service.site import audit
from support.live import add_live_pump, add_trouble, run, sight
from support.plants import START, run_jobs
from support.reviews import Rig


def pages(api, path):
    after, more = 0, True
    while more:
        page = api.get(f"{path}&after={after}")
        after, more = page["next"], page["more"]
        yield page["items"]


def test_events_and_alarms_are_paged_answered_and_noted(api, workspace):
    add_live_pump(workspace, trained=True)
    spoof = add_trouble(workspace, 1, "Spoof", "attack", technique="T0832 Manipulation of View")
    run(api.service, 1)
    run(api.service, 100, step=100)
    for start in (10, 30, 50):
        sight(api.service, 1, None, START + start, START + start + 5)
    sight(api.service, 1, spoof, START + 70)
    api.service.alarms.check()

    assert [[event["id"] for event in page] for page in pages(api, "/events?limit=2")] == [[1, 2], [3, 4]]
    assert api.get("/events?after=4") == {"items": [], "next": 4, "more": False}
    assert api.get("/shifts")["items"] == api.get("/events?mode=replay")["items"] == []
    for since, ids in (("2027-01-15T09:00:35%2B01:00", [2, 3, 4]), ("2027-01-16T00:00Z", [4])):
        assert [event["id"] for event in api.get(f"/events?since={since}")["items"]] == ids
    expected = {"class": "Spoof", "kind": "attack", "start": "2027-01-15T08:01:10Z", "origin": None}
    assert expected.items() <= api.get("/events/4").items()
    assert api.get("/events/4")["technique"].startswith("T0832")

    (alarm,) = [alarm for alarm in api.get("/alarms?plant_id=1")["items"] if alarm["event_id"] == 4]
    answer = {"call": alarm["call"], "comment": "Rang security"}
    assert "acknowledged" in [each["state"] for each in api.post("/alarms/acknowledge", answer)["items"]]
    assert "already" in api.post("/alarms/acknowledge", answer, 400)["error"]
    rows = [row for page in pages(api, "/alarms/journal?limit=3") for row in page]
    assert rows == api.get("/alarms/journal")["items"] and len(rows) > 3
    assert (rows[-1]["change"], rows[-1]["reason"]) == ("acknowledged", "Rang security")
    assert api.get("/alarms/journal?since=2027-01-16T00:00Z")["items"] == []

    note = api.post("/events/2/notes", {"text": "Raised by the CMMS", "work_order": "WO-7"}, 201)
    assert api.get("/events/2/notes")["items"] == [note]
    (event,) = api.get("/events?unfinished=true")["items"]
    assert (event["id"], event["status"], event["work_order"], event["owner"]) == (2, "open", "WO-7", None)


def test_a_verdict_passes_the_same_guards_as_on_the_page(api, workspace):
    rig = Rig.add(workspace)
    path = f"/events/{rig.add_event().id}"
    assert "either" in api.post(f"{path}/verdict", {}, 400)["error"]
    event = api.post(f"{path}/verdict", {"new_class": {"name": "Theft", "kind": "attack"}})
    assert (event["class"], event["tags"][0]["name"], event["tags"][0]["unit"]) == ("Theft", "flow", "L/min")
    rig.train()
    classes = {state["name"]: state["id"] for state in api.get("/plants/1/classes")["items"]}
    normal, correction = {"class_id": classes["normal"]}, {"replaces": event["verdict"]["id"]}

    assert "That verdict stands" in api.post(f"{path}/harmless", {}, 400)["error"]
    refusal = api.post(f"{path}/harmless", correction, 409)
    assert "Theft" in refusal["warnings"][0]
    assert "Wait for the preview" in api.post(f"{path}/verdict", normal | correction, 400)["error"]
    preview = api.post(f"{path}/previews", normal, 202)
    run_jobs(workspace)
    assert api.get(f"/previews/{preview['id']}")["hides"] and preview["hides"] is None
    api.get("/previews/1", 404)  # a job of another kind
    previewed = normal | correction | {"preview_id": preview["id"]}
    assert "preview's warning" in api.post(f"{path}/verdict", previewed, 400)["error"]
    assert api.get(path)["class"] == "Theft"

    event = api.post(
        f"{path}/verdict", previewed | {"accept_preview": True, "confirmed": refusal["warnings"]}
    )
    assert event["class"] == "normal" and "Confirmed" in audit.entries(workspace, "give verdict")[0][0].detail
    assert api.post(f"/verdicts/{event['verdict']['id']}/undo", {})["undone"]
    assert api.get(path)["class"] == "Theft"
