import gc
import os

import pytest

pytest_plugins = ["support.browser", "support.historians", "support.plants", "support.prepared"]

for variable in ("PLANTWATCH_DATABASE_URL", "PLANTWATCH_WORKSPACE", "PLANTWATCH_CLUSTER"):
    os.environ.pop(variable, None)  # the tests must never reach a real site
os.environ.setdefault("OMP_NUM_THREADS", "1")  # several processes share the cores
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(20_000)  # one process imports every library, which makes a full collection slow


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _no_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _no_skip_in_ci((yield))


def _no_skip_in_ci(report):
    """A test skips where a program or an extra is missing. CI installs them all."""
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report
