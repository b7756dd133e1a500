"""How much is read. Larger input is refused before the work starts, wherever its size can be known."""

from plantwatch.core.errors import InputError
from plantwatch.core.samples import MOST_TAGS
from plantwatch.core.tables.options import OptionNeeded

MAX_BYTES = 4 * 2**30
MAX_WORKBOOK_BYTES = 2**30
"""Unpacked."""
MAX_ROW_BYTES = 2**20
MAX_COLUMNS = 15_000
"""Also of a long table's names. It leaves room for times, qualities and tags that are then dropped."""
MAX_LONG_TEXT = 2**26
"""Of texts that are longer than a name may be, in all the cells of a workbook or a batch of Parquet."""
LONGEST_NAME = 300
MAX_ROWS = 50_000_000
MAX_CELLS = 250_000_000
MAX_WORKBOOK_CELLS = 25_000_000


def check(amount: float, limit: int, what: str) -> None:
    if amount > limit:
        raise InputError(
            f"Too large: {amount:,.0f} {what}; the limit is {limit:,}. Export a shorter time or fewer tags."
        )


def check_tags(count: int) -> None:
    if count > MOST_TAGS:
        raise OptionNeeded(f"There are {count:,} tags, and a model watches at most {MOST_TAGS:,}.", "drop")


def check_shape(rows: float, columns: int) -> None:
    check(columns, MAX_COLUMNS, "columns")
    check(rows, MAX_ROWS, "rows")
    check(rows * columns, MAX_CELLS, "cells")
