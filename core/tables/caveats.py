"""The findings about a file that anyone who uses its numbers should hear."""

from collections.abc import Iterable

from plantwatch.core.tables.table import Table

CAVEATS = ("assumed", "left out", "bad cells")


def caveats(tables: Iterable[Table]) -> list[str]:
    """What was assumed, left out or unreadable. `plantwatch inspect` tells the rest."""
    return [
        f"{table.understood[0].file}: {finding.message}" if len(table.understood) == 1 else finding.message
        for table in tables
        for finding in table.findings
        if finding.kind in CAVEATS
    ]
