"""One tag's cells as floats: state words become numbers, and whatever marks a bad value becomes NaN."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.samples import Floats
from plantwatch.core.tables import words
from plantwatch.core.tables.numbers import Cells
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.tables.records import Record
from plantwatch.core.tables.table import Finding, counted, listed, quoted

_PLACEHOLDERS = (
    *(-999.0, -999.25, -999.9, -999.99, -9999.0, -9999.9, -9999.99, -99999.0, -999999.0),
    *(-32768.0, -32767.0, 32767.0, 9999.0, 9999.9, 9999.99, 99999.0, 999999.0),
)
_OVERFLOW = 1e30


@dataclass
class ValueReader:
    """Reads tags, and keeps count for the preview."""

    options: ReadOptions
    bad: Counter[str] = field(default_factory=Counter)
    """Cells by what marked them bad."""
    bad_tags: dict[str, None] = field(default_factory=dict)
    states: dict[str, float] = field(default_factory=dict)
    state_tags: dict[str, None] = field(default_factory=dict)
    text: dict[str, list[str]] = field(default_factory=dict)
    """Columns that are no tags, with some of their words."""
    far_off: dict[float, dict[str, bool]] = field(default_factory=lambda: defaultdict(dict))
    """Numbers that may be placeholders: the tags that have each, and whether they otherwise move."""

    def read(self, tag: str, cells: Cells, bad_quality: NDArray[np.bool_] | None = None) -> Floats | None:
        """None if the cells are text with no known meaning. Changes the cells' numbers in place."""
        values = self._with_states(tag, cells)
        if values is None:
            return None
        if bad_quality is not None:
            values = self._without(tag, values, bad_quality & ~np.isnan(values), "bad quality")
        low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        if low <= -_OVERFLOW or high >= _OVERFLOW:
            values = self._without(tag, values, np.abs(values) >= _OVERFLOW, "overflow")
            low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        missing = list(self.options.missing)
        for end in () if tag in self.options.keep else (min(low, 0), max(high, 0)):
            suspect = end in _PLACEHOLDERS or end in (99, 999) or (end <= -99 and end % 1 == 0)
            if not suspect or ((values != end) & (values / end > 0.5)).any():
                continue
            if end in _PLACEHOLDERS:
                missing.append(end)
            else:
                self.far_off[end][tag] = len(np.unique(values[:100_000])) > 5
        for number in missing:
            values = self._without(tag, values, values == number, f"{number:g}")
        return values

    def drop_shared_placeholders(self, records: list[Record]) -> None:
        """Two moving measurements do not jump to the very same far-off number, such as -200."""
        for number, tags in self.far_off.items():
            for record in records if sum(tags.values()) > 1 else ():
                for tag in filter(tags.__contains__, record.values):
                    self._without(tag, record.values[tag], record.values[tag] == number, f"{number:g}")

    def _without(self, tag: str, values: Floats, bad: NDArray[np.bool_], why: str) -> Floats:
        if not bad.any():
            return values
        self.bad[why] += int(bad.sum())
        self.bad_tags[tag] = None
        values[bad] = np.nan
        return values

    def _with_states(self, tag: str, cells: Cells) -> Floats | None:
        counts = cells.word_counts()
        if not counts or cells.codes is None:
            return cells.numbers
        numbers = np.count_nonzero(~np.isnan(cells.numbers))
        binary = numbers == np.count_nonzero((cells.numbers == 0) | (cells.numbers == 1))
        given = {words.plain(word): number for word, number in self.options.states.items()}
        # Among measurements, "Off" says that the instrument was.
        known = words.STATES | given if binary else given
        meaning = np.full(len(cells.words), np.nan)
        for code in counts:
            meaning[code] = known.get(words.plain(cells.words[code]), np.nan)
        unread = {cells.words[code]: count for code, count in counts.items() if np.isnan(meaning[code])}
        strange = [word for word in unread if words.plain(word) and word not in words.BAD]
        understood = numbers + sum(counts.values()) - sum(unread.values())
        if sum(unread[word] for word in strange) > (20 if numbers else 1) * understood:
            self.text[tag] = strange
            return None
        if unread:
            self.bad.update(unread)
            self.bad_tags[tag] = None
        if len(unread) == len(counts):
            return cells.numbers
        self.states |= {cells.words[code]: meaning[code] for code in counts if not np.isnan(meaning[code])}
        self.state_tags[tag] = None
        return np.where(cells.codes > 0, meaning[cells.codes], cells.numbers)

    def findings(self) -> list[Finding]:
        found = [
            Finding(
                "left out", f"{quoted(tag)} holds text, such as {listed(texts[:3])}.", (tag,), option="states"
            )
            for tag, texts in self.text.items()
        ]
        if self.states:
            meanings = ", ".join(f"{quoted(word)} is {number:g}" for word, number in self.states.items())
            tags = tuple(self.state_tags)
            found.append(Finding("states", f"In {listed(tags)}: {meanings}.", tags, option="states"))
        if self.bad:
            causes = ", ".join(f"{quoted(why)} ({count:,})" for why, count in self.bad.most_common(8))
            total, tags = self.bad.total(), tuple(self.bad_tags)
            message = f"{counted(total, 'cell')} in {counted(len(tags), 'tag')} read as missing: {causes}."
            found.append(Finding("bad cells", message, tags, total))
        return found
