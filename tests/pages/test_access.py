"""Who may do what, through the real application."""

import re
from unittest.mock import patch

import pytest
from dash import Input, Output
from playwright.sync_api import expect
from sqlalchemy.exc import OperationalError

from plantwatch import InputError
from plantwatch.app import create_app, run
from plantwatch.callbacks.shared.access import ROLES
from plantwatch.callbacks.shared.guard import Address
from plantwatch.core.service.site import accounts, audit
from plantwatch.core.service.site.throttle import Throttle, TooManyTries
from support.browser import assert_accessible, running_service, serving, visiting
from support.plants import Clock, by_hand

PASSWORD = "correct horse"
HTML = {"Accept": "text/html"}


@pytest.fixture
def app(workspace):
    with by_hand(workspace) as service:
        yield create_app(service, Address(public_url="http://plant.example"))


@pytest.fixture
def clients(app, workspace):
    """A signed-in client for each role, whose user has the role's name."""
    signed_in = {"public": app.server.test_client()}
    for role in reversed(accounts.ROLES):
        accounts.add_user(workspace, "test", role, role, PASSWORD)
        signed_in[role] = app.server.test_client()
        assert signed_in[role].post("/login", data={"name": role, "password": PASSWORD}).status_code == 303
    return signed_in


def below(role):
    return ROLES[: ROLES.index(role)]


def test_every_callback_names_a_role_and_refuses_those_below_it(app, clients, workspace):
    site, before = app.server.extensions["site"], len(audit.entries(workspace))
    served = {key: spec for key, spec in app.callback_map.items() if "callback" in spec}
    assert served.keys() == site.callback_roles.keys()
    for key, spec in served.items():
        body = {
            "output": key,
            "outputs": [] if spec.get("no_output") else output_list(spec["output"]),
            "inputs": [item | {"value": 1} for item in spec["inputs"]],
            "state": [item | {"value": 1} for item in spec["state"]],
            "changedPropIds": ["{id}.{property}".format(**spec["inputs"][0])],
        }
        assert clients["public"].post("/_dash-update-component", json=body).status_code == 401
        for role in below(site.callback_roles[key])[1:]:
            answer = clients[role].post("/_dash-update-component", json=body)
            assert f"needs the {site.callback_roles[key]} role" in answer.text, (key, role)
            assert not answer.json.get("response")
    assert len(audit.entries(workspace)) == before


def test_without_the_database_nobody_gets_in_and_all_are_told_why(clients, workspace, caplog):
    with patch.object(workspace.store.engine, "connect", side_effect=OperationalError("", (), OSError())):
        answers = [clients["public"].get("/livez"), clients["admin"].get("/admin", headers=HTML)]
    assert [(a.status_code, "cannot reach its database" in a.text) for a in answers] == 2 * [(503, True)]
    assert caplog.messages == []


def output_list(outputs):
    def described(output):
        return {"id": output.component_id_str(), "property": output.component_property}

    return [described(output) for output in outputs] if isinstance(outputs, list) else described(outputs)


def test_every_route_refuses_those_below_its_role(app, clients):
    site, open_to_all = app.server.extensions["site"], set()
    for rule in app.server.url_map.iter_rules():
        path = re.sub(r"<any\((\w+)[^>]*>", r"\1", rule.rule)
        path, role = re.sub(r"<[^>]+>", "1", path), site.route_roles.get(rule.endpoint, "viewer")
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            if clients["public"].open(path, method=method).status_code != 401:
                open_to_all.add(rule.rule)
            for lower in below(role)[1:]:
                assert clients[lower].open(path, method=method).status_code == 403, (rule, lower)
    assert open_to_all == {"/login", "/healthz", "/livez", "/assets/<path:filename>"}


def test_what_names_no_role_is_closed_even_to_an_admin(app):
    app.server.add_url_rule("/forgotten", "forgotten", lambda: "secret")
    app.callback(Output("a", "children"), Input("b", "value"))(lambda _: "secret")
    admin = app.server.test_client()
    assert admin.get("/admin/audit.csv").status_code == 200
    assert admin.get("/forgotten").status_code == 403
    assert admin.post("/_dash-update-component", json={"output": "a.children"}).status_code == 403


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "127.0.0.1:8050", "Origin": "http://127.0.0.1:8050"}, 200),
        ({"Host": "[::1]:8050"}, 200),
        ({"Host": "rebound.example"}, 400),
        ({"Host": "plant.example"}, 401),  # ours, but not loopback, so it needs an account
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:9999"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 200),
    ],
)
def test_host_and_origin_are_checked_without_accounts_too(app, headers, status):
    assert app.server.test_client().get("/_dash-layout", headers=headers).status_code == status


@pytest.mark.parametrize("options", [{"host": "0.0.0.0"}, {"public_url": "https://plant.example"}])
def test_it_stays_on_loopback_until_there_is_an_account(tmp_path, options):
    with pytest.raises(InputError, match="plantwatch user add"):
        run(**{"host": "127.0.0.1", "port": 0, "workspace": tmp_path} | options)


def test_removal_and_a_new_password_sign_out_and_a_new_role_holds_at_once(clients, workspace):
    accounts.remove_user(workspace, "test", "viewer")
    accounts.set_password(workspace, "test", "OPERATOR", "another one")
    accounts.set_role(workspace, "test", "expert", "admin")
    answers = [clients[role].get("/admin/audit.csv").status_code for role in ("viewer", "operator", "expert")]
    assert answers == [401, 401, 200]


def test_an_edit_saves_only_what_was_changed_on_its_form_and_all_of_it_or_nothing(workspace):
    for name in ("ann", "bob"):
        accounts.add_user(workspace, "test", name, "admin", PASSWORD)
    ann, bob = accounts.all_users(workspace)
    accounts.set_role(workspace, "ann", "bob", "viewer")
    accounts.edit_user(workspace, "cy", bob, "admin", "a new password")
    assert accounts.authenticate(workspace, "bob", "a new password").role == "viewer"
    with pytest.raises(InputError, match="has made bob viewer"):
        accounts.edit_user(workspace, "cy", bob, "expert", "another password")
    for role, password, cause in (
        ("viewer", "another password", "must be an admin"),
        ("expert", "x", "8 to"),
    ):
        with pytest.raises(InputError, match=cause):
            accounts.edit_user(workspace, "cy", ann, role, password)
    assert accounts.authenticate(workspace, "ann", PASSWORD).role == "admin"
    accounts.edit_user(workspace, "cy", accounts.Person("bob", "viewer"), "expert", "another password")
    assert accounts.authenticate(workspace, "bob", "another password").role == "expert"


def test_there_is_always_an_admin(workspace):
    with pytest.raises(InputError, match="must be an admin"):
        accounts.add_user(workspace, "test", "first", "viewer", PASSWORD)
    accounts.add_user(workspace, "test", "first", "admin", PASSWORD)
    with pytest.raises(InputError, match="already"):
        accounts.add_user(workspace, "test", " First ", "admin", PASSWORD)
    with pytest.raises(InputError, match="must be an admin"):
        accounts.remove_user(workspace, "test", "first")
    with pytest.raises(InputError, match="must be an admin"):
        accounts.set_role(workspace, "test", "first", "expert")
    assert accounts.all_users(workspace) == [("first", "admin")]


def test_signing_in(clients):
    stranger, right = clients["public"], {"name": "admin", "password": PASSWORD}
    assert stranger.get("/admin?a=1", headers=HTML).location == "/login?next=/admin?a%3D1"
    assert "plantwatch_monitoring" in stranger.get("/metrics", auth=("viewer", PASSWORD)).text
    assert stranger.get("/metrics", auth=("viewer", "wrong")).status_code == 401
    for target, reached in (("/admin", "/admin"), ("//other.example", "/"), ("/\\other.example", "/")):
        assert clients["admin"].post("/login", query_string={"next": target}, data=right).location == reached
    assert "<b>" not in stranger.post("/login", data={"name": '"><b>', "password": "x"}).text
    answers = [stranger.post("/login", data=right | {"password": "x"}).status_code for _ in range(7)]
    assert answers[0] == 403 and answers[-1] == 429


def test_the_wait_doubles_and_only_for_the_guesser():
    throttle = Throttle(clock := Clock(0))
    tries = []
    for second in range(40):
        clock.now = second
        with pytest.raises((KeyError, TooManyTries)), throttle.attempt("Admin ", "127.0.0.2"):
            tries.append(second)
            raise KeyError
    assert tries == [0, 1, 2, 3, 4, 6, 10, 18, 34]
    with throttle.attempt("admin", "127.0.0.3"):
        pass


def test_accounts_in_a_browser(browser, tmp_path):
    with (
        running_service(tmp_path, with_demos=False) as service,
        serving(service) as address,
        visiting(browser, address, tolerate=["401", "403"]) as page,
    ):

        def add(name):
            page.get_by_role("button", name="Add an account").click()
            page.get_by_role("dialog").get_by_label("Name").fill(name)
            page.get_by_role("dialog").get_by_label("Password").fill(PASSWORD)
            page.get_by_role("button", name="Add", exact=True).click()

        def sign_in(name, password):
            expect(page).to_have_title("Sign in · Plantwatch")
            page.get_by_label("Name").fill(name)
            page.get_by_label("Password").fill(password)
            page.keyboard.press("Enter")

        page.goto("/admin")
        add("chief")
        expect(page).to_have_title("Sign in · Plantwatch")
        page.goto("/admin")
        sign_in("chief", "wrong")
        expect(page.get_by_role("alert")).to_contain_text("wrong")
        assert_accessible(page)
        sign_in("chief", PASSWORD)
        add('<i>"night.shift"</i>')
        row = page.get_by_role("row", name="night.shift").first
        row.get_by_role("button", name="Edit").click()
        page.get_by_role("dialog").get_by_label("Role").select_option("operator")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("cell", name="from viewer to operator")).to_be_visible()
        assert_accessible(page)
        page.get_by_title("Your account").click()
        page.get_by_role("button", name="Sign out", exact=True).click()
        sign_in('<i>"night.shift"</i>', PASSWORD)
        expect(page.get_by_text("Signed in as operator")).to_be_visible()
        page.goto("/admin")
        expect(page.get_by_text("This needs the admin role")).to_be_visible()
        accounts.remove_user(service.workspace, "test", '<i>"night.shift"</i>')
        page.evaluate("void fetch('/_dash-layout')")
        expect(page).to_have_title("Sign in · Plantwatch")
