"""A backtest on a page or two, for a reader who has not seen Plantwatch."""

from collections.abc import Iterable
from functools import partial
from statistics import median

from plantwatch.components.backtest import backtest as page
from plantwatch.components.backtest.blind_spots import blind_spot_table
from plantwatch.components.backtest.comparison import Result, figures
from plantwatch.components.data.sweep import place
from plantwatch.components.reports.drawings import Axis
from plantwatch.components.reports.reports import ReportLink, templates
from plantwatch.components.shared.badges import LOOKS
from plantwatch.components.shared.figures import SERIES
from plantwatch.components.shared.formats import count, duration, percent, rate
from plantwatch.core.service.backtests.backtests import BacktestFindings
from plantwatch.core.service.recordings.recordings import is_dated
from plantwatch.core.states import SHIFTED, UNKNOWN

FALSE_EVENTS_LISTED = 20


def backtest_report(found: BacktestFindings, made_at: float, links: list[ReportLink]) -> str:
    plant, result = found.plant, found.job.result
    false = [alert for alert in result["alerts"] if alert["outcome"] == "false"]
    longest = sorted(false, key=lambda alert: alert["start"] - alert["end"])[:FALSE_EVENTS_LISTED]
    periods, template = result["periods"], templates().get_template("backtest.html")
    return template.render(
        **vars(found),
        result=result,
        figures=figures(result, result),
        summary=[_catches(result), _burden(result, plant.period_s), _borrowed(result)],
        cautions=[*found.outdated, *result["cautions"], *_undrawn(result)],
        axis=periods and Axis(periods[0]["start"], periods[-1]["end"], plant.zone),
        lanes=_lanes(result, false),
        dated=is_dated(found.recording),
        false_events=sorted(longest, key=lambda alert: alert["start"]),
        blind=found.blind_spots and blind_spot_table(plant, found.blind_spots),
        place=partial(place, plant=plant, recording=found.recording),
        page=page,
        zone=plant.zone,
        made_at=made_at,
        links=links,
    )


def _borrowed(result: Result) -> str:
    names = [f"{name}, learned on {plant}" for name, plant in result.get("borrowed", ())]
    return f"Names from other plants of its type: {'; '.join(names)}." if names else ""


def _catches(result: Result) -> str:
    incidents = result["incidents"]
    delays = [each["delay_s"] for each in incidents if each["called"]]
    if not incidents:
        return ""
    said = (
        f"Of {count(len(incidents), 'known incident')}, it would have caught {len(delays):,} "
        f"and missed {len(incidents) - len(delays):,}."
    )
    if early := [-delay for delay in delays if delay < 0]:
        said += (
            f" It raised {len(early):,} before the incident's recorded start, typically by "
            f"{duration(median(early))}. Any event up to {duration(result['horizon_s'])} before was counted "
            "as a warning of it."
        )
    if delays and max(delays) >= 0:
        said += f" The slowest took {duration(max(delays))}."
    return said


def _burden(result: Result, period_s: float) -> str:
    if not result["quiet_s"]:
        return ""
    said = (
        f"In {duration(result['quiet_s'])} of normal operation that it had not been taught, it would have "
        f"raised {count(result['false_events'], 'false event')}, or {rate(result['false_events_per_week'])} "
        f"a week against a budget of {result['budget']:g}, and been in alarm for "
        f"{percent(result['alarmed'], 1)} of the time."
    )
    if shifts := result["shifts"]:
        lasting_s = sum(shift["end"] - shift["start"] + period_s for shift in shifts)
        said += (
            f" Besides, it would have reported {count(len(shifts), 'shift')}, a slow or lasting move away "
            f"from normal, for {duration(lasting_s)} in all."
        )
    return said


def _undrawn(result: Result) -> list[str]:
    drawn = len(result["alerts"])
    words = f"The timeline has only {drawn:,} of the {result['events']:,} events that were raised."
    return [words] if drawn < result["events"] else []


def _lanes(result: Result, false: list[Result]) -> dict[str, list[tuple[float, float, str]]]:
    def bars(items: Iterable[Result], colour: str) -> list[tuple[float, float, str]]:
        return [(item["start"], item["end"], colour) for item in items]

    incidents = result["incidents"]
    return {
        "Tested": bars(
            (each for each in result["periods"] if each["name"] == "tested"), LOOKS["normal"].colour
        ),
        "Caught": bars((each for each in incidents if each["called"]), SERIES[0]),
        "Missed": bars((each for each in incidents if not each["called"]), LOOKS["attack"].colour),
        "False": bars(false, LOOKS[UNKNOWN].colour),
        "Shifts": bars(result["shifts"], LOOKS[SHIFTED].colour),
    }
