"""What is kept of a long table's rows while the rest of it is still being read."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from plantwatch.core.samples import Floats
from plantwatch.core.tables.times import Ints


@dataclass
class Texts:
    """The distinct texts of a column, numbered alike in all batches. A blank is 0."""

    numbers: dict[str, int] = field(default_factory=lambda: {"": 0})
    counts: Counter[str] = field(default_factory=Counter)

    def coded(self, which: Ints, texts: Sequence[str]) -> Ints:
        """`which` are positions in a batch's own `texts`."""
        for text, count in zip(texts, np.bincount(which, minlength=len(texts)).tolist(), strict=True):
            self.counts[text] += count
        return np.array([self.numbers.setdefault(text, len(self.numbers)) for text in texts], np.int32)[which]


class Packed:
    """Whole numbers that mostly advance evenly, as times and row numbers do. Their steps take little room."""

    def __init__(self, whole: Ints) -> None:
        self.shape, steps = whole.shape, whole.astype(np.int64)
        steps[..., 1:] -= whole[..., :-1]
        # Copied, since the codec leaves its result in a block as large as its input.
        self._bytes = pa.compress(steps.ravel().data, "lz4").to_pybytes()

    def unpacked(self) -> Ints:
        steps = pa.decompress(self._bytes, 8 * math.prod(self.shape), "lz4")
        return np.frombuffer(steps, np.int64).reshape(self.shape).cumsum(axis=-1)


class Pieces:
    """One tag's rows."""

    def __init__(self, measures: int) -> None:
        self._values = [bytearray() for _ in range(measures)]
        self._whole: list[Packed] = []

    def add(self, whole: Ints, values: Sequence[Floats]) -> None:
        """`whole` is (kinds, rows): times, row numbers and codes."""
        self._whole.append(Packed(whole))
        for kept, more in zip(self._values, values, strict=True):
            kept.extend(more.data)

    def joined(self) -> tuple[Ints, list[Floats]]:
        return np.hstack([each.unpacked() for each in self._whole]), list(map(np.frombuffer, self._values))
