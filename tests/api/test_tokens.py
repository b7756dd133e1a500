"""Who gets into the API, and what it says of itself."""

import re
import subprocess
import sys

from click.testing import CliRunner
from openapi_spec_validator import validate

from plantwatch.cli import plantwatch
from plantwatch.core.service.site import accounts, audit, tokens
from plantwatch.core.service.site.accounts import ROLES

NEW_PLANT = {"name": "Mill", "period_s": 1, "tags": [{"name": "flow"}]}


def test_every_endpoint_is_described_and_refuses_lesser_tokens(api, workspace):
    accounts.add_user(workspace, "test", "ann", "admin", "correct horse")
    secrets = {role: tokens.add_token(workspace, "ann", role, role) for role in ROLES}
    described = api.get("/openapi.json", token=secrets["viewer"])
    validate(described)
    operations = [
        (m.upper(), path, each) for path, by in described["paths"].items() for m, each in by.items()
    ]
    assert {each["operationId"] for *_, each in operations} == set(api.server.extensions["api"].endpoints)
    for method, path, operation in operations:
        path = re.sub(r"\{\w+\}", "1", path.removeprefix("/api/v1"))
        (needed,) = re.findall(r"Needs the (\w+) role", operation["description"])
        assert method == "GET" or needed != "viewer"
        api.send(method, path, 401, json={}, headers={"Accept": "text/html"})
        for role in ROLES[: ROLES.index(needed)]:
            assert needed in api.send(method, path, 403, secrets[role], json={})["error"]
    # A token opens no page.
    as_admin = {"Authorization": f"Bearer {secrets['admin']}"}
    assert api.client.get("/admin/audit.csv", headers=as_admin).status_code == 401


def test_a_token_is_kept_as_a_hash_and_is_refused_once_revoked(api, workspace):
    def command(*words):
        return CliRunner().invoke(plantwatch, ["token", *words, "--workspace", str(workspace.path)])

    secret = command("add", "Gateway", "--role", "admin").output.strip()
    assert "already" in str(command("add", "gateway").exception)
    assert command("list").output.split() == ["admin", "Gateway"]
    api.post("/plants", NEW_PLANT, 201, token=secret)
    assert audit.entries(workspace, "add live plant")[0][0].actor == "Gateway (token)"
    assert not any(secret.encode() in file.read_bytes() for file in workspace.path.rglob("plantwatch.db*"))
    assert command("revoke", "GATEWAY").exit_code == 0
    api.get("/plants", 401, token=secret)  # although there is no account, and it would do without one
    api.get("/plants")


def test_without_accounts_only_this_machine_gets_in_and_no_other_site(api, workspace):
    secret = tokens.add_token(workspace, "test", "Gateway", "admin")
    for status, options in (
        (401, {"environ_base": {"REMOTE_ADDR": "192.0.2.7"}}),
        (401, {"environ_base": {"REMOTE_ADDR": "192.0.2.7"}, "token": secret}),
        (400, {"headers": {"Host": "rebound.example"}}),
        (403, {"headers": {"Origin": "http://other.example"}}),
        (403, {"headers": {"Origin": "null"}}),
        (403, {"headers": {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}}),
    ):
        api.get("/plants", status, **options)
        api.post("/plants", NEW_PLANT, status, **options)
    for kind in ("text/plain", "application/x-www-form-urlencoded"):  # what a form can send
        api.send("POST", "/verdicts/1/undo", 415, data="{}", content_type=kind)
    assert api.get("/plants") == {"items": []}


def test_bad_input_gets_its_cause_as_json(api):
    for path, status, cause in (
        ("/nothing", 404, "openapi.json"),
        ("/plants/7", 404, "no such plant"),
        ("/events?plant_id=7", 404, "no such plant"),
        (f"/events/{2**70}/notes", 404, "no such event"),
        ("/events?limit=5000", 400, "limit"),
        ("/events?sinse=2027-01-01T00:00Z", 400, "sinse"),
        ("/events?since=2027-01-01T00:00", 400, "timezone"),
    ):
        assert cause in api.get(path, status)["error"]
    for body, status, cause in (
        ("{", 400, "JSON object"),
        ("[" * 100_000, 400, "JSON object"),
        ('{"name": "\\ud800"}', 400, "name"),
        ('{"name": "a", "period_s": NaN}', 400, "period_s"),
        ('{"name": "a", "period_s": 1, "tags": [{"name": "b"}], "zone": "Mars"}', 400, "Mars"),
        (" " * 9_000_000, 413, "8 MiB"),
    ):
        assert (
            cause in api.send("POST", "/plants", status, data=body, content_type="application/json")["error"]
        )
    api.send("DELETE", "/plants/1", 404)


def test_its_library_is_not_loaded_at_the_start():
    script = "import sys, plantwatch.callbacks.api.verdicts; sys.exit('spectree' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
