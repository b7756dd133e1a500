"""Tables for export. A spreadsheet that opens one shows users' text as text, and runs none of it."""

import os
from typing import IO, Any

import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def safe_text(cell: Any) -> Any:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front. All else is kept."""
    if isinstance(cell, str) and (
        cell.startswith(("\t", "\r", "\n")) or cell.lstrip().startswith(FORMULA_STARTS)
    ):
        return f"'{cell}"
    return cell


def write_csv(frame: pd.DataFrame, target: str | os.PathLike[str] | IO[str], *, index: bool = True) -> None:
    """Write comma-separated UTF-8, with every name and every cell of text made safe."""
    table = frame.reset_index(allow_duplicates=True) if index else frame.copy(deep=False)
    for position, dtype in enumerate(table.dtypes):
        column = table.iloc[:, position]
        if dtype.kind in "OU" and any(safe_text(cell) is not cell for cell in column.unique()):
            table.isetitem(position, pd.Series(map(safe_text, column), table.index, object))
    # With both characters in the line ending, a cell that holds either of them is quoted.
    table.rename(columns=safe_text).to_csv(target, index=False, lineterminator="\r\n")
