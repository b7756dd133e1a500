"""What the commands that train a model share."""

import warnings
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import click

from plantwatch.core.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

    from plantwatch.core.detection.monitor import Monitor

role_option = click.option(
    "--role",
    "roles",
    multiple=True,
    nargs=2,
    metavar="TAG ROLE",
    help="watched, context, counter, angle or recorded. Counters and angles are recognised untold.",
)


def fit_and_remark(
    monitor: "Monitor",
    runs: Sequence["pd.DataFrame"],
    labels: Sequence[Any],
    progress: Progress,
    *,
    sources: Sequence[str] = (),
    keep_upsets: bool = False,
) -> list[str]:
    """Train, and give lines on what the training decided. `sources` says where each run is from."""
    from plantwatch.core.detection.monitor import UpsetWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UpsetWarning)
        monitor.fit(runs, labels, confirmed=keep_upsets or None, progress=progress)
    return list(_remarks(monitor, runs, sources))


def place(index_value: Any) -> str:
    """A row's time, or else its number from 1."""
    return f"row {int(index_value) + 1}" if isinstance(index_value, Integral) else str(index_value)


def _remarks(monitor: "Monitor", runs: Sequence["pd.DataFrame"], sources: Sequence[str]) -> Iterator[str]:
    if special := [f"{tag} ({role})" for tag, role in monitor.roles.items() if role != "watched"]:
        yield f"Roles: {', '.join(special)}"
    if upsets := monitor.report.get("upsets"):
        yield "Left out of normal operation, since they look abnormal:"
    for upset in upsets or ():
        first, last = (place(runs[upset["run"]].index[upset[end]]) for end in ("first", "last"))
        source = f"{sources[upset['run']]}, " if sources else ""
        yield f"  {source}{first} to {last}: {', '.join(upset['tags'])}"
