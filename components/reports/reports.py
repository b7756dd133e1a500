"""Reports as single HTML files that need nothing else, from the templates in data/reports."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from plantwatch.components.alarms import alarm_load
from plantwatch.components.alarms.alarms import STATES, look
from plantwatch.components.reports import drawings
from plantwatch.components.reports.drawings import Axis, Trends, draw_trends
from plantwatch.components.review.notes import remarks
from plantwatch.components.shared import event, formats
from plantwatch.components.shared.badges import LOOKS
from plantwatch.components.shared.origin import origin_facts
from plantwatch.components.shared.trends import StateSpan, Trend
from plantwatch.core.service.alarms.alarm_load import GUIDE
from plantwatch.core.service.reports.past_events import VERDICTS
from plantwatch.core.service.reports.periods import MOST_LISTED, PeriodReport
from plantwatch.core.service.review.event_detail import EventDetail, Tampering
from plantwatch.core.service.review.notes import FollowUp, changes_in_words
from plantwatch.core.store.alarms import Alarm
from plantwatch.core.store.schema import Tag

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
"""No script runs in a report, and it asks for nothing."""
TAGS_DRAWN = 5


@dataclass(frozen=True)
class ReportLink:
    """Above a report that is read on the server. A saved or printed one has none."""

    title: str
    path: str


def event_report(
    detail: EventDetail, follow_up: FollowUp, comments: list[Alarm], made_at: float, links: list[ReportLink]
) -> str:
    found, plant = detail.event, detail.plant
    kind = detail.catalogue.kind_of(found)
    facts = [_text(part) for part in event.event_facts(detail).children]
    rows, shaded = (
        [_trend(detail, tag) for tag in detail.ranked_tags[:TAGS_DRAWN]],
        StateSpan(found.start, found.end, kind),
    )
    return (
        templates()
        .get_template("event.html")
        .render(
            detail=detail,
            kind=kind,
            follow_up=follow_up,
            remarks=remarks(follow_up, comments),
            facts=zip(facts[::2], facts[1::2], strict=True),
            trends=draw_trends(detail.rows.times, rows, plant.zone, shaded) if len(detail.rows) else None,
            origin=origin_facts(detail.finding),
            tampering=[
                (event.tampering_sentence(detail, t), _tampered(t, plant.zone)) for t in detail.tampering
            ],
            zone=plant.zone,
            made_at=made_at,
            links=links,
        )
    )


def period_report(period: PeriodReport, zone: str, links: list[ReportLink]) -> str:
    template = templates().get_template("period.html")
    return template.render(period=period, zone=zone, made_at=period.made_at, links=links)


def _trend(detail: EventDetail, tag: Tag) -> Trend:
    column, case, closest = detail.plant.tag_ids.index(tag.id), detail.example, detail.closest
    others = [(f"a case of {closest.name}", case.times, case.values[:, column])] if case and closest else []
    return Trend(tag.name, tag.unit, detail.rows.values[:, column], detail.normal.get(tag.id), others)


def _tampered(finding: Tampering, zone: str | None) -> Trends:
    original = finding.original
    rows = [
        Trend(
            tag.name,
            tag.unit,
            finding.rows.values[:, column],
            others=[("the earlier readings", original.times, original.values[:, column])] if original else (),
        )
        for column, tag in enumerate(finding.tags[: event.TAMPERED_TAGS_SHOWN])
    ]
    return draw_trends(finding.rows.times, rows, zone, StateSpan(finding.start, finding.end, "attack"))


def _text(part: Any) -> str:
    """The words of a piece of a page, so that a report says what the page says."""
    if isinstance(part, list):
        return " ".join(filter(None, map(_text, part)))
    return _text(part.children) if hasattr(part, "children") else str(part or "")


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("plantwatch", "data/reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(text=_text, look=look)
    environment.globals.update(
        formats=formats, events=event, alarms=alarm_load, drawings=drawings, Axis=Axis,
        LOOKS=LOOKS, POLICY=POLICY, GUIDE=GUIDE, MOST_LISTED=MOST_LISTED, VERDICTS=VERDICTS,
        ALARM_STATES=STATES, changes_in_words=changes_in_words,
    )  # fmt: skip
    return environment
