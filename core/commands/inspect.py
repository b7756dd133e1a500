"""`plantwatch inspect`: how files are read, and what is odd about them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from plantwatch.core.tables.flags import reading_options
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.terminal import say


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print the preview as JSON.")
@reading_options
def command(files: tuple[Path, ...], as_json: bool, options: ReadOptions) -> None:
    """Show how one plant's FILES are read, and what is odd about them."""
    from plantwatch.core.tables.preview import preview_of
    from plantwatch.core.tables.reading import inspect_table

    preview = preview_of(inspect_table(files, options))
    say(*(json.dumps(preview, indent=2).splitlines() if as_json else _lines(preview)))


def _lines(preview: dict[str, Any]) -> Iterator[str]:
    for understood in preview["understood"]:
        yield understood["file"]
        for name, value in understood.items():
            if name not in ("file", "columns", "sheets") and value is not None:
                shown = repr(value) if name in ("delimiter", "decimal") else value
                yield f"  {name.replace('_', ' '):16}{shown}"
    span = (
        f"from {preview['start']} to {preview['end']}" if preview["start"] else "in file order, without dates"
    )
    yield ""
    yield f"{preview['rows']:,} rows {span}"
    yield f"Period: {preview['period_s']:g} s" if preview["period_s"] else "Period: not known"
    if preview["start"]:
        yield f"Time zone: {preview['zone'] or 'not stated'}"
    if preview["labels"]:
        counts = [f"{name} ({count:,})" for name, count in preview["labels"].items()]
        yield f"Labels: {', '.join(counts[:20])}"
    table = [[f"{len(preview['tags']):,} tags", "unit", "missing", "min", "mean", "max"]]
    for tag in preview["tags"]:
        figures = ["" if tag[name] is None else f"{tag[name]:.6g}" for name in ("min", "mean", "max")]
        table.append([tag["name"], tag["unit"], f"{tag['missing']:,}", *figures])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    yield ""
    for row in table:
        cells = enumerate(zip(row, widths, strict=True))
        yield "  ".join(
            cell.ljust(width) if i < 2 else cell.rjust(width) for i, (cell, width) in cells
        ).rstrip()
    if preview["findings"]:
        yield ""
    for finding in preview["findings"]:
        flag = f" (--{finding['option'].replace('_', '-')})" if finding["option"] else ""
        yield f"{finding['kind'].capitalize()}: {finding['message']}{flag}"
