"""`plantwatch simulate`, and the live sources against it."""

import io
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from plantwatch.core.commands.simulate import command
from plantwatch.core.errors import InputError
from plantwatch.core.simulators.runs import simulate
from plantwatch.core.sources.live import check_settings, probe
from support.broker import free_port


def run(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).stdout


@contextmanager
def serving(*arguments):
    """Gives what the command has said by the time it is ready."""
    program = [sys.executable, "-c", "from plantwatch.cli import main; main()", "simulate"]
    with subprocess.Popen([*program, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while "Ctrl+C" not in said:
                line = process.stdout.readline()
                assert line, "the command ended"
                said += line
            yield said
        finally:
            process.kill()


def test_a_file_holds_the_same_run_as_python_gives(tmp_path):
    expected = simulate("two-tank", "F-2", seed=1)
    run("two-tank", "--scenario", "F-2", "--seed", 1, "-o", tmp_path / "run.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "run.parquet"), expected, check_freq=False)
    with pytest.raises(InputError, match="exists"):
        run("-o", tmp_path / "run.parquet")
    run("--rows", 5, "-o", tmp_path / "run.parquet", "--overwrite")
    assert len(pd.read_parquet(tmp_path / "run.parquet")) == 5


def test_scenarios_begin_when_stated():
    labels = pd.read_csv(io.StringIO(run("--scenario", "F-1@10", "--scenario", "F-2@100"))).label.tolist()
    assert (labels.index("F-1"), labels.index("F-2")) == (10, 100)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--scenario F-99@5000", "F-99"),
        ("--scenario F-1@soon", "whole seconds"),
        ("--scenario F-1 --scenario F-2", "Say when"),
        ("--scenario F-1@5 --scenario F-2@5", "same sample"),
        ("--scenario F-1@50 --rows 20", "after the run"),
        ("-o run.xlsx", ".csv or .parquet"),
        ("--opcua http://127.0.0.1", "opc.tcp://"),
        ("--mqtt {nowhere} --speed 0", "speed"),
        ("--mqtt {nowhere}", "Nothing accepts connections"),
    ],
)
def test_bad_input(arguments, cause):
    with pytest.raises(InputError, match=cause):
        run(*arguments.format(nowhere=f"127.0.0.1:{free_port()}").split())


def test_both_sources_get_the_simulated_run_and_outlast_a_restart(tmp_path, broker, reading):
    url = f"opc.tcp://127.0.0.1:{free_port()}"
    arguments = ["--opcua", url, "--mqtt", broker.url, "--speed", 10, "--workspace", tmp_path]
    expected = simulate("two-tank", "F-1", onset=5).drop(columns="label")
    mqtt = {"kind": "mqtt", "url": broker.url}
    readers = [reading(mqtt | {"addresses": [f"plantwatch/two-tank#{tag}" for tag in expected]})]
    bare = reading(mqtt | {"addresses": ["plantwatch/two-tank/l1"]})
    with serving(*arguments, "--scenario", "F-1@5") as said:
        settings, secrets = check_settings({"kind": "opcua", "url": url}, {})
        certificate = probe(settings, secrets).certificate
        assert certificate.fingerprint in said
        settings["certificate"] = certificate.pem
        signals = probe(settings, secrets, probe(settings, secrets).signals[0].address).signals
        assert [signal.name for signal in signals] == list(expected)
        assert (signals[1].unit, signals[1].description) == ("m", "Level in tank 1")
        readers.append(reading(settings | {"addresses": [signal.address for signal in signals]}, secrets))
        for reader in [*readers, bare]:
            reader.until(lambda link, reader=reader: len(reader.rows) >= 15)

    samples = set(expected.itertuples(index=False, name=None))
    for reader in readers:
        assert len(samples & set(map(tuple, reader.rows.values))) >= 8
        reader.until(lambda link: not link.up)
    assert np.isin(bare.rows.values, expected.l1).all()

    with serving(*arguments):
        for reader in readers:
            before = len(reader.rows)
            reader.until(lambda link, reader=reader, before=before: link.up and len(reader.rows) > before + 3)
            assert np.diff(reader.rows.times).max() > 0.5
