"""`plantwatch backtest`: would it have caught what happened in a plant's history?"""

from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from plantwatch.core.errors import InputError
from plantwatch.core.positions import read_range
from plantwatch.core.progress import part
from plantwatch.core.states import NORMAL
from plantwatch.core.tables.flags import reading_options
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.terminal import progress_bar, say

if TYPE_CHECKING:
    from plantwatch.core.detection.backtest import Alert, Backtest
    from plantwatch.core.detection.blind_spots import BlindSpots

RANGE = "FROM TO"
FALSE_EVENTS_SHOWN = 100


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--normal", multiple=True, nargs=2, metavar=RANGE, help="A good stretch to train on.")
@click.option("--model", type=click.Path(path_type=Path), help="Or a model that was trained on other files.")
@click.option("--event", multiple=True, nargs=3, metavar=f"NAME {RANGE}", help="Something to be caught.")
@click.option("--ignore", multiple=True, nargs=2, metavar=RANGE, help="Maintenance or bad data.")
@click.option("--stopped", type=(str, float), metavar="TAG LIMIT", help="Downtime: the tag is below it.")
@click.option("--horizon-s", type=float, help="How long before an event a warning may end. Default: k rows.")
@click.option("--blind-spots", "with_map", is_flag=True, help="Also find the least tampering that is caught.")
@reading_options
def command(
    files: tuple[Path, ...],
    normal: tuple[tuple[str, str], ...],
    model: Path | None,
    event: tuple[tuple[str, str, str], ...],
    ignore: tuple[tuple[str, str], ...],
    stopped: tuple[str, float] | None,
    horizon_s: float | None,
    with_map: bool,
    options: ReadOptions,
) -> None:
    """Test a model on the time in one plant's FILES that it was not trained on.

    FROM and TO are times (2026-03-14 08:30), dates or row numbers. A label column gives events too.
    """
    import numpy as np

    from plantwatch.core.detection.backtest import EXCUSED, backtest
    from plantwatch.core.detection.blind_spots import blind_spots
    from plantwatch.core.detection.inputs import tag_values
    from plantwatch.core.detection.monitor import Monitor
    from plantwatch.core.detection.periods import clock_of, continuous
    from plantwatch.core.tables.caveats import caveats
    from plantwatch.core.tables.reading import inspect_table

    if bool(normal) == bool(model):
        raise InputError("Give either --normal FROM TO, to train on that stretch, or --model.")
    with progress_bar() as progress:
        table = inspect_table(files, options, part(progress, 0, 0.2))
        frame, (times, period_s) = table.frame, clock_of(table.frame, table.period_s)
        truth = np.full(len(frame), NORMAL, object)
        if table.labels is not None:
            truth = table.labels.fillna(NORMAL).to_numpy(object, copy=True)
        chosen = np.zeros(len(frame), bool)
        ranges = [*((NORMAL, *each) for each in normal), *event, *((EXCUSED, *each) for each in ignore)]
        for name, start, end in ranges:
            first, last = read_range(start, end, table.zone, len(frame), lambda row: times[row])
            if not (rows := (times >= first) & (times <= last)).any():
                raise InputError(f"There are no rows from {start} to {end}.")
            truth[rows], chosen[rows] = name, name == NORMAL
        still = np.zeros(len(frame), bool)
        if stopped:
            still = tag_values(frame, [stopped[0]])[:, 0] < stopped[1]
        seen = chosen & ~still

        def runs(mask: np.ndarray) -> list:
            return [frame.iloc[rows] for rows in continuous(times, period_s, mask) if mask[rows.start]]

        if not (model or seen.any()):
            raise InputError("The stretch given as normal is all stopped, ignored or an event.")
        monitor = (
            Monitor.load(model) if model else Monitor().fit(runs(seen), progress=part(progress, 0.2, 0.4))
        )
        progress(0.4, "Testing")
        result = backtest(
            monitor, frame, truth, seen=seen, stopped=still, horizon_s=horizon_s, period_s=period_s
        )

    def behind(alert: "Alert") -> str:
        first, last = frame.index.searchsorted([alert.start, alert.raised])
        return ", ".join(reason.tag for reason in monitor.explain(frame, first, last)[:3])

    say(*caveats([table]), *_summary(result, behind, dated=frame.index.dtype.kind == "M"))
    if with_map:
        with progress_bar() as progress:
            history = runs((truth == NORMAL) & ~seen & ~still)
            found = blind_spots(monitor, history, period_s=period_s, progress=progress)
        say("", *_map(found))


def _summary(result: "Backtest", behind: Callable[["Alert"], str], dated: bool) -> Iterator[str]:
    def at(place: int) -> str:
        return str(place) if dated else f"row {place + 1}"

    def line(alert: "Alert") -> str:
        return f"{at(alert.start)} to {at(alert.end)}: {alert.label} ({behind(alert)})"

    yield f"Caught {result.caught} of {len(result.incidents)} labelled events"
    for incident in result.incidents:
        if incident.called is None:
            outcome = "missed"
        elif incident.delay_s is None:
            outcome = "an event was still open"
        else:
            timing = "early" if incident.delay_s < 0 else "after its start"
            outcome = (
                f"raised {timedelta(seconds=round(abs(incident.delay_s)))} {timing}, as {incident.called}"
            )
        yield f"  {incident.name}, {at(incident.start)} to {at(incident.end)}: {outcome}"
    yield from (f"  by {line(alert)}" for alert in result.alerts if alert.outcome == "caught")
    rate = "" if result.false_events_per_week is None else f", {result.false_events_per_week:,.1f} a week"
    yield f"False events: {result.false_events:,} in {result.quiet_s / 3600:,.1f} h{rate}"
    for alert in [alert for alert in result.alerts if alert.outcome == "false"][:FALSE_EVENTS_SHOWN]:
        yield f"  {line(alert)}"
    if result.false_events > FALSE_EVENTS_SHOWN:
        yield f"  and {result.false_events - FALSE_EVENTS_SHOWN:,} more"
    yield from result.cautions


def _map(found: "BlindSpots") -> Iterator[str]:
    yield f"The least that is caught within {found.trial_s:,.0f} s (- for nothing):"
    width = max(len(spot.tag) for spot in found.spots)
    yield " " * width + "".join(f"{name:>12}" for name in ("bias", "drift", "freeze, s", "replay, s"))
    for spot in found.spots:
        sizes = spot.bias, spot.drift, spot.freeze_s, spot.replay_s
        yield spot.tag.ljust(width) + "".join(f"{'-' if s is None else f'{s:.4g}':>12}" for s in sizes)
