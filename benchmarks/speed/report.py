"""The list of parts, and their figures as a table."""

from collections.abc import Sequence
from pkgutil import resolve_name

import pytest

from benchmarks.speed.measuring import Figure, Setup

PARTS = {
    "scoring": "method:scoring",
    "fit": "method:fit",
    "largest": "method:largest",
    "search": "learning:search",
    "retraining": "learning:retraining",
    "verdict": "verdict:measure",
    "live-page": "live_page:measure",
    "site": "site:measure",
    "launch": "pages:launch",
    "pages": "pages:opening",
    "many-plants": "many_plants:measure",
    "week": "week:measure",
    "files": "files:measure",
    "historian": "historian:measure",
    "your-data": "your_data:measure",
    "similar": "similar:measure",
    "commands": "commands:measure",
    "library": "library:measure",
    "api": "api:measure",
    "alarms": "alarms:measure",
    "reactor": "reactor:measure",
}


def figures_of(part: str, setup: Setup) -> list[Figure]:
    try:
        return list(resolve_name(f"{__package__}.{PARTS[part]}")(setup))
    except pytest.skip.Exception as missing:  # the tests' helpers found no Chromium or mosquitto
        raise RuntimeError(missing.msg) from None


def medians(runs: Sequence[Sequence[Figure]]) -> list[Figure]:
    """Of each figure, the run with the middle ratio to its peer, or else value. Of two, the worse."""

    def cost(figure: Figure) -> float:
        return figure.value / (figure.peer or 1)

    return [sorted(each, key=cost)[len(each) // 2] for each in zip(*runs, strict=True)]


def table(figures: Sequence[Figure]) -> str:
    """In Markdown, without the columns that are empty. The sizes of one work follow each other."""
    works = [figure.work for figure in figures]
    rows = [_cells(figure) for figure in sorted(figures, key=lambda figure: works.index(figure.work))]
    titles = [title for title in (rows[0] if rows else ()) if any(row[title] for row in rows)]
    lines = [titles, ["---"] * len(titles), *([row[title] for title in titles] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else "No figures."


def _cells(figure: Figure) -> dict[str, str]:
    target = f"{figure.times:.2g} ×" if figure.most is None and figure.times else ""
    if figure.most is not None:
        target = f"≤ {_number(figure.most)}" if figure.most else "0"
    return {
        "Work": figure.work,
        "Size": figure.size,
        "Plantwatch": f"{_number(figure.value)} {figure.unit}".strip(),
        "Peer": "" if figure.peer is None else _number(figure.peer),
        "Peer ÷ ours": f"{_number(figure.ratio, 2)} ×" if figure.ratio else "",
        "Target": {None: "", True: f"{target}: met", False: f"{target}: **missed**"}[figure.met],
    }


def _number(value: float, digits: int = 3) -> str:
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"
