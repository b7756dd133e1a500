"""The `plantwatch` program as a site's admin uses it, away from the checkout."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.request import HTTPBasicAuthHandler, HTTPPasswordMgrWithPriorAuth, ProxyHandler, build_opener

import psutil
import pytest

from support.broker import wait_for

PROGRAM = Path(sys.executable).with_name("plantwatch")


@pytest.fixture
def plantwatch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PLANTWATCH_WORKSPACE", str(tmp_path / "a site's 100% workspace"))

    def run(*arguments, typed=""):
        return subprocess.run([PROGRAM, *arguments], input=typed, capture_output=True, text=True)

    return run


@contextmanager
def server():
    with subprocess.Popen([PROGRAM, "--port", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
            workers = psutil.Process(process.pid).children(recursive=True)
        finally:
            process.terminate()
    assert psutil.wait_procs(workers, 30)[1] == []


def refusal(finished):
    assert finished.returncode != 0
    (line,) = finished.stderr.splitlines()
    return line


def test_a_site_from_its_first_start_to_a_restored_backup(plantwatch):
    assert "plantwatch user add" in refusal(plantwatch("serve", "--host", "0.0.0.0"))
    assert "8 to 1,000" in refusal(plantwatch("user", "add", "chief", typed="short\n"))
    assert plantwatch("user", "add", "chief", typed="long enough\n").stdout == "Added chief as admin.\n"
    with server() as address:
        passwords = HTTPPasswordMgrWithPriorAuth()
        passwords.add_password(None, address, "chief", "long enough", is_authenticated=True)
        web = build_opener(ProxyHandler({}), HTTPBasicAuthHandler(passwords))
        assert web.open(f"{address}healthz").status == 200
        watching = b'plantwatch_stale{plant="Two tanks"} 0.0'
        wait_for(lambda: watching in web.open(f"{address}metrics").read())
        assert "Another Plantwatch is running" in refusal(plantwatch("--port", "0"))
        assert plantwatch("backup", "site.zip").returncode == 0
    assert "exists" in refusal(plantwatch("backup", "site.zip"))
    assert "nothing is overwritten" in refusal(plantwatch("restore", "site.zip"))
    assert plantwatch("restore", "site.zip", "--workspace", "new").returncode == 0
    assert plantwatch("user", "list", "--workspace", "new").stdout.split() == ["admin", "chief"]
    assert "No such command" in refusal(plantwatch("sevre"))
