"""Servers to time: Plantwatch as users start it, and a plain Dash app as the peer."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.support.broker import free_port

PLANTWATCH = [sys.executable, "-P", "-c", "from plantwatch.cli import main; main()"]
DRAWN = "[...document.querySelectorAll('.js-plotly-plot')].some((plot) => plot.data?.[0]?.x?.length)"
"""For a browser: whether a graph shows data."""


@contextmanager
def plantwatch(workspace: Path) -> Iterator[tuple[str, psutil.Process]]:
    """Its address and process, once it listens."""
    with _running(lambda port: [*PLANTWATCH, "serve", "--port", port, "--workspace", workspace]) as server:
        yield server


@contextmanager
def plain_dash() -> Iterator[tuple[str, psutil.Process]]:
    with _running(lambda port: [sys.executable, "-m", "benchmarks.speed.plain_dash", port]) as server:
        yield server


def cpu_s_of(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


@contextmanager
def _running(command: Callable[[str], list]) -> Iterator[tuple[str, psutil.Process]]:
    port = free_port()
    with subprocess.Popen(command(str(port)), stdout=subprocess.PIPE) as process:
        try:
            if not process.stdout.readline():
                raise RuntimeError("The server did not start.")
            yield f"http://127.0.0.1:{port}", psutil.Process(process.pid)
        finally:
            process.terminate()
