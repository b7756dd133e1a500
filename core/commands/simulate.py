"""`plantwatch simulate`: a simulated plant as a file, an OPC UA server or an MQTT publisher."""

import asyncio
import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

import click

from plantwatch.core.errors import InputError
from plantwatch.core.options import workspace_option
from plantwatch.core.simulators import runs
from plantwatch.core.simulators.base import Simulator
from plantwatch.core.sources.live import MIN_PERIOD_S
from plantwatch.core.sources.settings import Connection, connection, read_url
from plantwatch.core.states import NORMAL
from plantwatch.core.terminal import check_outputs, overwrite_option

LIVE_ONSET_S = 60


@click.command()
@click.argument("plant", type=click.Choice(list(runs.PLANTS)), default="two-tank")
@click.option(
    "--scenario",
    "scenarios",
    multiple=True,
    metavar="NAME[@SECONDS]",
    help="Inject a scenario, at that many seconds of plant time. May be repeated.",
)
@click.option("--size", type=float, help="The scenario's size, where it has one.")
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--rows", type=click.IntRange(1, runs.MOST_ROWS), help="End after this many samples.")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .csv or .parquet file. Default: CSV on standard output.",
)
@overwrite_option
@click.option(
    "--opcua",
    is_flag=False,
    flag_value="opc.tcp://127.0.0.1:4840",
    metavar="[URL]",
    help="Serve the plant over OPC UA. Default: opc.tcp://127.0.0.1:4840.",
)
@click.option(
    "--mqtt",
    is_flag=False,
    flag_value="mqtt://127.0.0.1:1883",
    metavar="[URL]",
    help="Publish the plant to a broker. Default: mqtt://127.0.0.1:1883. "
    "A password comes from PLANTWATCH_MQTT_PASSWORD.",
)
@click.option("--mqtt-ca", type=click.File(errors="replace"), help="A PEM file to check the broker against.")
@click.option("--speed", type=float, default=1.0, show_default=True, help="Plant seconds per real second.")
@workspace_option
def command(
    plant: str,
    scenarios: tuple[str, ...],
    size: float | None,
    seed: int,
    rows: int | None,
    output: Path | None,
    overwrite: bool,
    opcua: str | None,
    mqtt: str | None,
    mqtt_ca: TextIO | None,
    speed: float,
    workspace: Path,
) -> None:
    """Write a run of a simulated plant, or offer it live."""
    running = runs.simulator(plant, seed)
    script = _script(scenarios, running, rows)
    for name in script.values():
        runs.simulator(plant, seed).inject(name, size)  # a mistake shows now, not an hour into the run
    if opcua is None and mqtt is None:
        _check_output(output, overwrite)
        if None in script or not script:
            frame = runs.simulate(plant, script.get(None, NORMAL), seed, rows=rows, size=size)
        else:
            timed = _timed(script, 0)
            frame = runs.record(running, rows or max(timed) + runs.PLANTS[plant].rows, timed, size)
        if output and output.suffix.lower() == ".parquet":
            frame.to_parquet(output)
        else:
            frame.to_csv(output or sys.stdout, lineterminator="\n")
        return

    if output:
        raise InputError("Give either --output, or --opcua and --mqtt.")
    fastest = running.period_s / MIN_PERIOD_S
    if not 0.001 <= speed <= fastest:
        raise InputError(f"The speed must be from 0.001 to {fastest:g}.")
    from plantwatch.core.sources.serving import serve

    asyncio.run(
        serve(
            plant,
            running,
            _timed(script, math.ceil(LIVE_ONSET_S / running.period_s)),
            size=size,
            rows=rows,
            period_s=running.period_s / speed,
            opcua_url=None if opcua is None else read_url(opcua, "opcua")["url"],
            identity_file=workspace / "simulator.pem",
            broker=None if mqtt is None else _broker(mqtt, mqtt_ca),
            say=click.echo,
        )
    )


def _script(scenarios: Sequence[str], running: Simulator, rows: int | None) -> dict[int | None, str]:
    """The scenarios by the row at which they begin. A lone scenario may leave that open, as None."""
    script: dict[int | None, str] = {}
    for scenario in scenarios:
        name, timed, seconds = scenario.partition("@")
        if not (seconds.isdecimal() and len(seconds) < 10 if timed else len(scenarios) == 1):
            raise InputError(f"Say when {name} begins, in whole seconds, as in {name}@120.")
        row = math.ceil(int(seconds) / running.period_s) if timed else None
        if row in script:
            raise InputError(f"{script[row]} and {name} would begin at the same sample.")
        if row is not None and row >= (rows or runs.MOST_ROWS):
            raise InputError(f"{scenario} would begin after the run has ended.")
        script[row] = name
    return script


def _timed(script: dict[int | None, str], default_row: int) -> dict[int, str]:
    return {default_row if row is None else row: name for row, name in script.items()}


def _check_output(output: Path | None, overwrite: bool) -> None:
    if output and output.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{output.name} must end in .csv or .parquet.")
    check_outputs([output], [], overwrite)


def _broker(url: str, authority: TextIO | None) -> Connection:
    settings = {"kind": "mqtt", "url": url, "certificate": authority.read() if authority else ""}
    return connection(settings, {"password": os.environ.get("PLANTWATCH_MQTT_PASSWORD")})
