import subprocess
from math import nan

import pytest
import urllib3

from plantwatch.core.errors import InputError
from plantwatch.core.sources.live import probe
from support.broker import free_port, program, wait_for
from support.historians import T0, fetched, same

SECRETS = {"password": "hunter2"}
CONFIGURATION = """
bind-address = "127.0.0.1:{backups}"
reporting-disabled = true
reporting-enabled = false
[meta]
dir = "{folder}/meta"
[data]
dir = "{folder}/data"
wal-dir = "{folder}/wal"
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:{port}"
auth-enabled = true
max-row-limit = 100
"""
POINTS = [
    f"pump,unit=P1 target=7 {T0 - 1e7:.0f}",
    *(f"pump,unit=P1 flow={n},running={n > 0} {T0 + n:.0f}" for n in range(250)),
    f'pump,unit=P2 flow=-2,note="x" {T0:.0f}',
    f"pump,unit=P1,spare=yes flow=-3 {T0 + 1:.0f}",
    rf'a\ "b"\,c,k\=\ #=it\'s\,\ # v\ "1"#=5i {T0:.0f}',
]


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    """Of a real InfluxDB that holds the points, and cuts an answer off after 100 rows."""
    folder, port = tmp_path_factory.mktemp("influx"), free_port()
    (folder / "conf").write_text(CONFIGURATION.format(folder=folder, port=port, backups=free_port()))
    login = urllib3.make_headers(basic_auth="ann:hunter2")

    def post(path, **more):
        try:
            return (
                urllib3.request("POST", f"http://127.0.0.1:{port}/{path}", retries=False, **more).status < 300
            )
        except urllib3.exceptions.NewConnectionError:
            return False

    command = [program("influxd"), "-config", folder / "conf"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            admin = "CREATE USER ann WITH PASSWORD 'hunter2' WITH ALL PRIVILEGES"
            wait_for(lambda: post("query", fields={"q": admin}))
            assert post("query", fields={"q": "CREATE DATABASE site"}, headers=login)
            assert post("write?db=site&precision=s", body="\n".join(POINTS), headers=login)
            url = f"http://127.0.0.1:{port}/site"
            yield {"kind": "influx", "url": url, "username": "ann", "allow_unencrypted": True}
        finally:
            server.kill()


def read(settings, addresses, last):
    return fetched(settings, addresses, T0, T0 + last, password="hunter2")


def test_series_and_fields_are_searched(settings):
    found = {
        one.address: (one.name, one.value, one.readable) for one in probe(settings, SECRETS, "p2").signals
    }
    assert found["pump,unit=P2#flow"] == ("P2.flow", -2, True)
    assert not found["pump,unit=P2#note"][2]
    assert all("P2" in address for address in found)


def test_each_series_keeps_to_itself_and_answers_that_are_cut_off_lose_nothing(settings):
    addresses = ["pump,unit=P1#flow", "pump,unit=P1#running", "pump,unit=P1#target", "pump,unit=P2#flow"]
    block = read(settings, [*addresses, "pump#flow", "no field"], 999)
    same(block, [[n, n, n > 0, 7, -2, nan, nan] for n in range(250)])


def test_names_stay_names(settings):
    (odd,) = probe(settings, SECRETS, '"b"').signals
    same(read(settings, [odd.address, "pump,unit=' OR 1\\=1 --#flow"], 9), [[0, 5, nan]])


def test_what_goes_wrong_is_named(settings):
    with pytest.raises(InputError, match="refused the user name or password"):
        probe(settings, {"password": "hunter3"})
    with pytest.raises(InputError, match="database not found"):
        probe(settings | {"url": settings["url"] + "x"}, SECRETS)
    with pytest.raises(InputError, match="Nothing accepts connections"):
        probe(settings | {"url": f"http://127.0.0.1:{free_port()}/site"}, SECRETS)
