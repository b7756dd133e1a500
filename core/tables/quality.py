"""Quality columns: which rows they call bad."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.tables import words
from plantwatch.core.tables.columns import Column, named
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.pieces import Texts
from plantwatch.core.tables.table import Finding, listed, quoted

_ONE_IS_GOOD = words.Names(r"\w*valid(ity)? \w*good")
_STILL_GOOD = words.Names(
    r"\w*alarm warning (hi|high|lo|low){1,2} manual substituted interpolated calculated raw"
)


def name_qualities(columns: list[Column], options: ReadOptions, findings: list[Finding]) -> None:
    """Take for quality the unnamed columns that mostly say Good, OK or 192, and otherwise say bad."""
    for column in columns:
        cells = [cell for cell in column.sample if cell]
        if column.written or column.name in options.keep or options.quality_column is not None:
            continue
        good = sum(words.plain(cell).startswith("good") or cell in ("OK", "192") for cell in cells)
        known = all(
            cell in words.GOOD or cell in words.BAD or words.quality_code(cell) in range(256)
            for cell in cells
        )
        if known and 2 * good > len(cells):
            column.written = "Quality"
            message = f"{quoted(column.name)} has no name, and holds qualities."
            findings.append(Finding("assumed", message, option="quality_column"))


def quality_columns(columns: list[Column], options: ReadOptions) -> dict[Column, Column]:
    """For each column of a wide table that has one, its quality column."""
    if options.quality_column == "":
        return {}
    contents = {column: words.split_suffix(column.written) for column in columns}
    chosen = named(columns, options.quality_column, "quality_column") if options.quality_column else None
    found = [
        column
        for column, (_, content) in contents.items()
        if column is chosen
        or (content == "quality" and column.name not in options.keep and _holds_quality(column))
    ]
    # A dead sensor's column never says "good", but its name ends like the others'.
    endings = {(column.written[len(contents[column][0]) :], column.kind) for column in found}
    found += [
        column
        for column, (base, content) in contents.items()
        if content == "quality"
        and (column.written[len(base) :], column.kind) in endings
        and column not in found
        and column.name not in options.keep
    ]
    tags = [column for column in columns if column not in found]
    by_name = {contents[tag][0]: tag for tag in tags} | {tag.written: tag for tag in tags}
    owners = {}
    for quality in found:
        base, at = contents[quality][0], columns.index(quality)
        if base and base in by_name and by_name[base] is not quality:
            owners[by_name[base]] = quality
        elif quality is chosen or (not base and len(found) == 1):
            owners = dict.fromkeys(tags, quality) | owners
        elif not base and at:
            owners[columns[at - 1]] = quality
    return owners


def _holds_quality(column: Column) -> bool:
    """Whether a column of a wide table holds qualities. A pump's status and a product's quality are tags."""
    cells = {cell for cell in column.sample if cell}
    if re.fullmatch(r"sts\d+", words.plain(column.written)):
        return True
    if column.kind != "number":
        says_good = "{ok}" in cells or any(
            words.plain(cell).startswith(("good", "bad", "gut")) for cell in cells
        )
        return says_good or (
            "OK" in cells and all(t in words.GOOD or t in words.BAD for t in column.categories[1] if t)
        )
    codes = {words.quality_code(cell) for cell in cells}
    outright = re.search(r"quality|valid|statuscode|confidence", words.plain(column.written))
    return (
        None not in codes
        and len(codes) <= 8
        and (192 in codes or bool(outright and codes & {0, 1, 100, 128}))
    )


def bad_rows(columns: list[Column], options: ReadOptions, findings: list[Finding]) -> list[NDArray[np.bool_]]:
    """For each of some columns that use the same codes."""
    seen = Texts()
    coded = [seen.coded(*column.categories) for column in columns]
    good = good_qualities(columns[0], seen.counts, options, findings) if columns else set()
    bad = np.array([text not in good for text in seen.numbers])
    return [bad[codes] for codes in coded]


def good_qualities(
    column: Column, counts: Counter[str], options: ReadOptions, findings: list[Finding]
) -> set[str]:
    """Of the texts that a quality column holds so often. A blank is good, and uncertain is bad."""
    seen = {text: count for text, count in counts.items() if text and count}
    if options.good_quality or not seen:
        wanted = {words.plain(text) for text in options.good_quality}
        return {"", *(text for text in seen if words.plain(text) in wanted)}
    return {"", *_good(column, seen, counts[""], findings)}


def _convention(name: str, codes: set[int]) -> Callable[[int], bool] | None:
    """The test for a good code, where the column's name or its codes tell whose they are."""
    if name in _ONE_IS_GOOD:
        return lambda code: code == 1
    if "questionable" in name.lower():
        return lambda code: code == 0
    if "confidence" in name.lower() and 100 in codes:
        return lambda code: code == 100
    if any(code == 128 or 192 <= code < 256 for code in codes):
        return words.is_classic_good
    if any(abs(code) >= words.UA_UNCERTAIN for code in codes):
        return lambda code: 0 <= code < words.UA_UNCERTAIN
    return None


def _good(column: Column, seen: dict[str, int], blanks: int, findings: list[Finding]) -> set[str]:
    codes = {text: code for text in seen if (code := words.quality_code(text)) is not None}
    good = {text for text in seen if text not in codes and (text in words.GOOD or text in _STILL_GOOD)}
    if not codes and (good or blanks or all(text in words.BAD for text in seen)):
        return good
    if is_good := _convention(column.written, set(codes.values())):
        return good | {text for text, code in codes.items() if is_good(code)}
    commonest = max(seen, key=seen.__getitem__)
    if seen[commonest] < 0.8 * sum(seen.values()) or codes.get(commonest, 0) not in (0, 1, 100):
        problem = (
            f"The column {quoted(column.name)} holds {listed(list(seen))}, and it is unclear which is good."
        )
        raise OptionNeeded(problem, "good_quality", [[text] for text in list(seen)[:8]])
    message = f"Under {quoted(column.name)}, {quoted(commonest)} means good, since most rows have it."
    findings.append(Finding("assumed", message, option="good_quality"))
    return (
        good | {commonest} | {text for text, code in codes.items() if code == 133}
    )  # Wonderware: a first value
