"""Where an event comes from, and whom to call."""

from typing import Any

from dash import html

from plantwatch.components.shared.widgets import facts, hint, stack
from plantwatch.core.detection.origin.finding import OriginFinding


def origin_facts(finding: OriginFinding) -> list[tuple[str, str]]:
    pairs = [("For", finding.supporting), ("Against", finding.against), ("To be sure", finding.check)]
    return pairs if finding.origin else []


def origin(finding: OriginFinding) -> Any:
    if not finding.origin:
        return hint(finding.sentence)
    return stack(html.Strong(finding.sentence), facts(origin_facts(finding)))
