"""The one shape of an experiment's result, ready for JSON. One page and one command show any of them."""

from collections.abc import Iterable, Mapping, Sequence
from textwrap import fill
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Json = dict[str, Any]
WIDTH = 110


def result(title: str, sections: Sequence[Json], notes: Sequence[str] = ()) -> Json:
    return {"title": title, "sections": list(sections), "notes": list(notes)}


def section(
    title: str,
    text: str,
    *,
    tables: Sequence[Json] = (),
    matrices: Sequence[Json] = (),
    charts: Sequence[Json] = (),
) -> Json:
    return {"title": title, "text": text, "tables": [*tables], "matrices": [*matrices], "charts": [*charts]}


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Json:
    """Cells are text or numbers, rounded as they should be shown."""
    cells = [[cell.item() if isinstance(cell, np.generic) else cell for cell in row] for row in rows]
    return {"title": title, "columns": list(columns), "rows": cells}


def matrix(title: str, classes: Sequence[str], values: ArrayLike) -> Json:
    """A confusion matrix of counts or of shares: a row for each true class."""
    return {"title": title, "classes": list(classes), "values": np.asarray(values).round(3).tolist()}


def chart(
    title: str, x_title: str, y_title: str, kind: str, series: Mapping[str, tuple[ArrayLike, ArrayLike]]
) -> Json:
    """`kind` is "line", "bar" or "scatter". Each series is its x and its y."""
    drawn = [
        {"name": name, "x": np.asarray(x).tolist(), "y": np.asarray(y).tolist()}
        for name, (x, y) in series.items()
    ]
    return {"title": title, "x_title": x_title, "y_title": y_title, "kind": kind, "series": drawn}


def as_text(outcome: Json) -> str:
    """A result for a terminal, in Markdown, without its charts."""
    blocks = [f"# {outcome['title']}"]
    for part in outcome["sections"]:
        blocks += [f"## {part['title']}", fill(part["text"], WIDTH)]
        for shown in part.get("tables", []):
            blocks += [shown["title"], _grid([shown["columns"], *shown["rows"]])]
        for shown in part.get("matrices", []):
            rows = [[name, *row] for name, row in zip(shown["classes"], shown["values"], strict=True)]
            blocks += [shown["title"], _grid([["True \\ found", *shown["classes"]], *rows])]
    if outcome["notes"]:
        blocks += [
            "## Notes",
            "\n".join(fill(f"- {n}", WIDTH, subsequent_indent="  ") for n in outcome["notes"]),
        ]
    return "\n\n".join(block for block in blocks if block)


def _grid(rows: Sequence[Sequence[Any]]) -> str:
    cells = [[f"{cell:g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)
