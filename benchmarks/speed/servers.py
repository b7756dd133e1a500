"""Servers to time: Plantwatch as users start it, and a plain Dash app as the peer."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.support.broker import free_port

PLANTWATCH = [sys.executable, "-P", "-c", "from plantwatch.cli import main; main()"]
DRAWN = "[...document.querySelectorAll('.js-plotly-plot')].some((plot) => plot.data?.[0]?.x?.length)"
"""For a browser: whether a graph shows data."""


@contextmanager
def plantwatch(workspace: Path, **environment: str) -> Iterator[tuple[str, psutil.Process]]:
    """Its address and process, once it listens."""
    command = [*PLANTWATCH, "serve", "--workspace", workspace, "--port"]
    with _running(command, environment) as server:
        yield server


@contextmanager
def plain_dash() -> Iterator[tuple[str, psutil.Process]]:
    with _running([sys.executable, "-m", "benchmarks.speed.plain_dash"], {}) as server:
        yield server


def cpu_s_of(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


@contextmanager
def _running(command: list, environment: dict[str, str]) -> Iterator[tuple[str, psutil.Process]]:
    """The command takes the port last."""
    port = free_port()
    with subprocess.Popen(
        [*command, str(port)], env=os.environ | environment, stdout=subprocess.PIPE
    ) as process:
        try:
            if not process.stdout.readline():
                raise RuntimeError("The server did not start.")
            yield f"http://127.0.0.1:{port}", psutil.Process(process.pid)
        finally:
            process.terminate()
