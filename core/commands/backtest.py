"""`plantwatch backtest`: would it have caught what happened in a plant's history?"""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from plantwatch.core.errors import InputError
from plantwatch.core.positions import read_range
from plantwatch.core.progress import part
from plantwatch.core.states import NORMAL
from plantwatch.core.tables.flags import reading_options
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.terminal import progress_bar, say
from plantwatch.core.terminal_training import fit_and_remark, place, role_option

if TYPE_CHECKING:
    from plantwatch.core.detection.backtest import Backtest, Incident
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
@click.option("--horizon-s", type=float, default=0.0, help="How long before an event a warning counts.")
@click.option("--teach-first", is_flag=True, help="Teach each name's first case, and test on the later ones.")
@click.option("--false-events-per-week", type=float, help="The alert budget. Default: 1, or the model's.")
@click.option("--budgets", "with_curve", is_flag=True, help="Also try other alert budgets.")
@click.option("--blind-spots", "with_map", is_flag=True, help="Also find the least tampering that is caught.")
@role_option
@reading_options
def command(
    files: tuple[Path, ...],
    normal: tuple[tuple[str, str], ...],
    model: Path | None,
    event: tuple[tuple[str, str, str], ...],
    ignore: tuple[tuple[str, str], ...],
    stopped: tuple[str, float] | None,
    horizon_s: float,
    teach_first: bool,
    false_events_per_week: float | None,
    with_curve: bool,
    with_map: bool,
    roles: tuple[tuple[str, str], ...],
    options: ReadOptions,
) -> None:
    """Test a model on the time in one plant's FILES that it was not trained on.

    FROM and TO are times (2026-03-14 08:30), dates or row numbers. A label column gives events too.
    """
    import numpy as np

    from plantwatch.core.detection.backtest import (
        BUDGETS,
        EXCUSED,
        backtest,
        check_horizon,
        first_cases,
        is_incident,
    )
    from plantwatch.core.detection.blind_spots import blind_spots
    from plantwatch.core.detection.inputs import tag_values
    from plantwatch.core.detection.monitor import Monitor
    from plantwatch.core.detection.periods import clock_of, continuous, with_context
    from plantwatch.core.tables.caveats import caveats
    from plantwatch.core.tables.reading import inspect_table

    if bool(normal) == bool(model):
        raise InputError("Give either --normal FROM TO, to train on that stretch, or --model.")
    if model and (roles or teach_first):
        raise InputError("A saved model is not trained again, so --role and --teach-first need --normal.")
    check_horizon(horizon_s)
    budget: dict[str, Any] = (
        {} if false_events_per_week is None else {"false_events_per_week": false_events_per_week}
    )
    monitor, remarks = Monitor.load(model) if model else Monitor(roles=dict(roles), **budget), []
    with progress_bar() as progress:
        table = inspect_table(files, options, part(progress, 0, 0.2))
        frame, (times, period_s) = table.frame, clock_of(table.frame, table.period_s)

        def between(start: str, end: str) -> np.ndarray:
            first, last = read_range(start, end, table.zone, len(frame), lambda row: times[row])
            if not (rows := (times >= first) & (times <= last)).any():
                raise InputError(f"There are no rows from {start} to {end}.")
            return rows

        truth = np.full(len(frame), NORMAL, object)
        if table.labels is not None:
            truth = table.labels.astype(object).fillna(NORMAL).to_numpy(object, copy=True)
        seen, still = np.zeros(len(frame), bool), np.zeros(len(frame), bool)
        for start, end in normal:
            seen |= between(start, end)
        if marked := int((seen & is_incident(truth)).sum()):
            remarks.append(f"Not taught as normal, since the file labels them otherwise: {marked:,} rows.")
        for name, start, end in (*event, *((EXCUSED, *each) for each in ignore)):
            rows = between(start, end)
            truth[rows], seen[rows] = name, False
        if stopped:
            still = tag_values(frame, [stopped[0]])[:, 0] < stopped[1]
        seen &= ~still

        if not model:
            if not (taught := seen & (truth == NORMAL)).any():
                raise InputError("The stretch given as normal is all stopped, ignored or an event.")
            if teach_first:
                taught |= first_cases(truth) & ~still
            seen |= taught
            pieces = with_context(times, period_s, taught, still)
            runs = [frame.iloc[rows] for rows in pieces]
            labels = [np.where(taught[rows], truth[rows], np.array(None)) for rows in pieces]
            remarks += fit_and_remark(monitor, runs, labels, part(progress, 0.2, 0.4))
        tested = partial(
            backtest, monitor, frame, truth, seen=seen, stopped=still, horizon_s=horizon_s, period_s=period_s
        )
        progress(0.4, "Testing")
        own = monitor.false_events_per_week if false_events_per_week is None else false_events_per_week
        results = {each: tested(false_events_per_week=each) for each in sorted({own, *BUDGETS * with_curve})}

    say(*caveats([table]), *remarks, *_summary(results[own]))
    if with_curve:
        say("", *_curve(results))
    if with_map:
        monitor.false_events_per_week, usable = own, (truth == NORMAL) & ~seen & ~still
        history = [frame.iloc[rows] for rows in continuous(times, period_s, usable) if usable[rows.start]]
        with progress_bar() as progress:
            found = blind_spots(monitor, history, period_s=period_s, progress=progress)
        say("", *_map(found))


def _summary(result: "Backtest") -> Iterator[str]:
    delay = "" if result.median_delay_s is None else f", in the median {_timing(result.median_delay_s)}"
    yield f"Caught {result.caught} of {len(result.incidents)} labelled events{delay}"
    if result.quiet_s:
        hours = f"{result.quiet_s / 3600:,.1f} h"
        yield f"False events: {result.false_events:,} in {hours}, {result.false_events_per_week:,.2f} a week"
        yield f"In alarm: {result.alarmed:.1%} of that time"
        yield f"Shifts: {len(result.shifts):,}, {result.shifts_per_week:,.2f} a week"
    for each in result.naming:
        yield (
            f"Named {each.named} of {each.cases} cases of {each.name}; {each.misnamed} got another name, "
            f"and its name was out of place {each.out_of_place} times"
        )
    yield from result.cautions

    false = [alert for alert in result.alerts if alert.outcome == "false"]
    lists: dict[str, list[tuple[Any, str]]] = {
        "Labelled events": [(each, f"{each.name}, {_outcome(each)}") for each in result.incidents],
        "False events": [(a, f"{a.label} ({', '.join(a.tags)})") for a in false[:FALSE_EVENTS_SHOWN]],
        "Shifts": [(shift, shift.name) for shift in result.shifts],
    }
    for title, items in lists.items():
        if items:
            yield from ("", title)
            yield from (f"  {place(item.start)} to {place(item.end)}: {text}" for item, text in items)
        if title == "False events" and len(false) > len(items):
            yield f"  and {len(false) - len(items):,} more"


def _outcome(incident: "Incident") -> str:
    if incident.delay_s is not None:
        return f"raised {_timing(incident.delay_s)}, as {incident.called} ({', '.join(incident.tags)})"
    if incident.open_s is not None:
        return f"missed: an event had been open for {timedelta(seconds=round(incident.open_s))}"
    return "missed"


def _timing(delay_s: float) -> str:
    return f"{timedelta(seconds=round(abs(delay_s)))} {'early' if delay_s < 0 else 'after the start'}"


def _curve(results: Mapping[float, "Backtest"]) -> Iterator[str]:
    yield "".join(f"{name:>14}" for name in ("budget", "caught", "false a week", "in alarm"))
    for budget, each in results.items():
        rates = (f"{each.false_events_per_week:,.2f}", f"{each.alarmed:.1%}") if each.quiet_s else "--"
        yield "".join(f"{cell:>14}" for cell in (f"{budget:g}", each.caught, *rates))


def _map(found: "BlindSpots") -> Iterator[str]:
    yield f"The least that is caught within {found.trial_s:,.0f} s (- for nothing):"
    width = max(len(spot.tag) for spot in found.spots)
    yield " " * width + "".join(f"{name:>12}" for name in ("bias", "drift", "freeze, s", "replay, s"))
    for spot in found.spots:
        sizes = spot.bias, spot.drift, spot.freeze_s, spot.replay_s
        yield spot.tag.ljust(width) + "".join(f"{'-' if s is None else f'{s:.4g}':>12}" for s in sizes)
