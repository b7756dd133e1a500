"""One tag's cells as floats: state words become numbers, and whatever marks a bad value becomes NaN."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.samples import Floats
from plantwatch.core.tables import words
from plantwatch.core.tables.numbers import Cells
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.tables.table import Finding, counted, listed, quoted
from plantwatch.core.tables.units import common_unit

_PLACEHOLDER = re.compile(r"-?(999+(\.9+)?|[67]999|3276\.?[78]|6553\.?5|214748364[78]|4294967295)|-999\.25")
"""A display full of nines, or the end of an integer's range."""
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
    far_off: dict[str, float] = field(default_factory=dict)
    """Tags that leap to one far-off number, which may be true or a placeholder."""

    def read(
        self, tag: str, cells: Cells, unit: str, bad_quality: NDArray[np.bool_] | None = None
    ) -> tuple[Floats, str] | None:
        """The values and their unit, or None for text with no known meaning. Changes the cells in place."""
        unit = _in_one_unit(cells, unit)
        values = self._with_states(tag, cells)
        if values is None:
            return None
        if bad_quality is not None:
            self._without(tag, values, bad_quality & ~np.isnan(values), "bad quality")
        for number in self.options.missing:
            self._without(tag, values, values == number, f"{number:g}")
        if max(-np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)) >= 1e9:
            least = _OVERFLOW if tag in self.options.keep else _least_garbage(np.abs(values))
            self._without(tag, values, np.abs(values) >= least, "overflow")
        for extreme in () if tag in self.options.keep else (np.fmin, np.fmax):
            while self._is_placeholder(tag, values, end := float(extreme.reduce(values, initial=0))):
                self._without(tag, values, values == end, f"{end:.10g}")
        return values, unit

    def _is_placeholder(self, tag: str, values: Floats, end: float) -> bool:
        """Of a tag's highest or lowest value. No measurement may come halfway to it."""
        if abs(end) < 99 or not all(map(_is_code, values[(values != end) & (values / end > 0.5)])):
            return False
        code = _is_code(end)
        if code and end != 999:
            return True
        moves, repeated = len(np.unique(values[values != end][:100_000])) > 4, np.sum(values == end) > 2
        # A valve does move to 99, and a drive to -100. Hardly anything leaps to exactly -200.
        is_round = end % 100 == 0 or end == -99
        is_negative_marker = end < 0 and end != -100 and (repeated or is_round)
        if moves and (code or is_negative_marker):
            return True
        if moves and repeated and end not in (100, -100):
            self.far_off[tag] = end
        return False

    def _without(self, tag: str, values: Floats, bad: NDArray[np.bool_], why: str) -> None:
        if bad.any():
            self.bad[why] += int(bad.sum())
            self.bad_tags[tag] = None
            values[bad] = np.nan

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
        if self.far_off:
            leaps = listed([f"{tag[:40]}: {end:.10g}" for tag, end in self.far_off.items()])
            message = f"Leaps to one far-off number are read as measured, not as placeholders: {leaps}."
            found.append(Finding("assumed", message, tuple(self.far_off), option="missing"))
        if self.bad:
            causes = ", ".join(f"{quoted(why)} ({count:,})" for why, count in self.bad.most_common(8))
            total, tags = self.bad.total(), tuple(self.bad_tags)
            message = f"{counted(total, 'cell')} in {counted(len(tags), 'tag')} read as missing: {causes}."
            found.append(Finding("bad cells", message, tags, total))
        return found


def _is_code(number: float) -> bool:
    return bool(_PLACEHOLDER.fullmatch(f"{number:.10g}"))


def _in_one_unit(cells: Cells, stated: str) -> str:
    """Convert numbers that have a unit after them, and give the unit. Those that do not fit become words."""
    numbers, codes = cells.numbers, cells.codes
    if codes is None or not (own := codes[~np.isnan(numbers)]).any():
        return stated
    sizes = np.abs(numbers[~np.isnan(numbers)])
    counts = np.bincount(own[(own > 0) | (sizes > 0)])  # a bare 0 is the same in any unit
    suffixes = Counter({cells.words[code]: int(counts[code]) for code in np.flatnonzero(counts)})
    if (
        suffixes.keys() == {"", "K"}
        and 0.5 < np.median(sizes[own == 0]) / (np.median(sizes[own > 0]) or 1) < 2
    ):
        stated = stated or "K" * (suffixes["K"] > 9 * suffixes[""])  # kelvin, and no thousands
    unit, factors = common_unit(suffixes, stated)
    scale = np.array([factors.get(word, np.nan if word else 1.0) for word in cells.words])[codes]
    converted = np.flatnonzero((scale != 1) & ~np.isnan(numbers))
    numbers[converted] *= scale[converted]
    digits = 10.0 ** (12 - np.ceil(np.log10(np.abs(numbers[converted]).clip(1e-30))))
    numbers[converted] = np.round(numbers[converted] * digits) / digits  # 1010, not 1009.9999999999999
    cells.codes = np.where(np.isnan(numbers), codes, 0)
    return unit


def _least_garbage(sizes: Floats) -> float:
    """Bits that were never a measurement make huge numbers, many orders of magnitude above the real ones."""
    orders = np.sort(sizes[sizes < _OVERFLOW]).clip(1)
    for at in np.flatnonzero((orders[1:] > 1e6 * orders[:-1]) & (orders[1:] > 1e10)):
        if orders[at + 1] >= 1e20 or 2 * at >= len(orders) - 1:  # else a large total with a few zeros
            return float(orders[at + 1])
    return _OVERFLOW
