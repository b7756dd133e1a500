"""A dashboard on a real server, and a real browser to look at it.

The fixtures `service` and `dashboard` last for a module; override `service` to prepare other plants.
`page` fails its test on an error in the console and on a request to any other host.
"""

import gc
import logging
import shutil
import threading
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest

from .broker import PATIENCE_S

BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
"""The shell is Chromium's engine without its windows, and opens a page with much less work."""


@contextmanager
def serving(service, port=0, public_url=None):
    """Serves the dashboard on loopback, and gives its address."""
    from waitress import wasyncore

    from plantwatch.app import Address, create_server, listen

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    sockets = {}
    gc.disable()  # tests serve a service whose threads run already: see create_app
    try:
        server = create_server(
            service, listen("127.0.0.1", port), Address(public_url=public_url), map=sockets
        )
    finally:
        gc.enable()
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.effective_port}"
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(sockets))
        thread.join()


@contextmanager
def running_service(folder, **options):
    from plantwatch.core.service.service import Service
    from plantwatch.core.service.workspace import Workspace

    with closing(Workspace(folder)) as workspace, Service(workspace, **options) as service:
        yield service


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        pytest.skip("Chromium is not on the PATH")
    expect.set_options(timeout=1000 * PATIENCE_S)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def visiting(browser, address, *, tolerate=(), **options):
    """A tab whose `goto` takes paths. Console errors with a text from `tolerate` are let through."""
    problems = []

    def requested(request):
        if urlsplit(request.url).hostname not in (None, urlsplit(address).hostname):
            problems.append(f"Asked another host: {request.url}")

    settings = {"viewport": {"width": 1366, "height": 768}, "base_url": address, **options}
    with browser.new_context(**settings) as context:
        context.set_default_timeout(1000 * PATIENCE_S)
        context.on("request", requested)
        context.on(
            "console", lambda message: problems.append(message.text) if message.type == "error" else None
        )
        context.on("weberror", lambda failure: problems.append(str(failure.error)))
        yield context.new_page()
        assert [problem for problem in problems if not any(text in problem for text in tolerate)] == []


def assert_accessible(page):
    """axe finds nothing serious or critical."""
    from axe_playwright_python.sync_playwright import Axe

    violations = Axe().run(page).response["violations"]
    serious = [found for found in violations if found["impact"] in ("serious", "critical")]
    assert [
        (found["id"], node["html"], node["failureSummary"]) for found in serious for node in found["nodes"]
    ] == []


@pytest.fixture(scope="module")
def browser():
    # Not for the session: while Playwright's event loop runs, no other test could start one.
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("workspace")) as running:
        yield running


@pytest.fixture(scope="module")
def dashboard(service):
    with serving(service) as address:
        yield address


@pytest.fixture
def page(browser, dashboard):
    with visiting(browser, dashboard) as tab:
        yield tab
