"""Products with weights of which nearly all are zero, as each tag is predicted from only a few others."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.compiled import compiled
from plantwatch.core.learning.classifier import Ints
from plantwatch.core.samples import Floats

Places = NDArray[np.uint32]
Entries = tuple[Floats, Ints, Ints]
"""The weights that are not zero, with their rows and columns."""


class Sparse(NamedTuple):
    """The weights that are not zero, a column after another."""

    weights: Floats
    inputs: Places
    ends: Places
    """(columns,)"""

    @classmethod
    def of(cls, *tables: Floats) -> Self:
        """Tables (inputs, columns) side by side. A shorter one takes only the first inputs."""
        firsts, entries = np.cumsum([0, *(table.shape[1] for table in tables)]), []
        for first, table in zip(firsts, tables, strict=False):
            weights, inputs, columns = entries_of(table)
            entries.append((weights, inputs, first + columns))
        return cls.of_entries(entries, firsts[-1])

    @classmethod
    def of_entries(cls, entries: Iterable[Entries], width: int) -> Self:
        weights, inputs, columns = map(np.concatenate, zip(*entries, strict=True))
        order, ends = np.lexsort((inputs, columns)), np.bincount(columns, minlength=width).cumsum()
        return cls(weights[order].astype(float), inputs[order].astype(np.uint32), ends.astype(np.uint32))

    def applied(self, rows: Floats) -> Floats:
        """(rows, columns) for (rows, inputs)."""
        products = np.empty((len(rows), len(self.ends)))
        _multiply(np.ascontiguousarray(rows, float), self.weights, self.inputs, self.ends, products)
        return products


def entries_of(table: Floats) -> Entries:
    places = np.flatnonzero(table != 0)
    return table.take(places), *np.divmod(places, table.shape[1])


@compiled
def _multiply(rows: Floats, weights: Floats, inputs: Places, ends: Places, products: Floats) -> None:
    """Four rows share each look at a weight. The last row stands in for those that are lacking."""
    last = len(rows) - 1
    for a in range(0, len(rows), 4):
        b, c, d, start = min(a + 1, last), min(a + 2, last), min(a + 3, last), np.uint32(0)
        row_a, row_b, row_c, row_d = rows[a], rows[b], rows[c], rows[d]
        for column, end in enumerate(ends):
            sum_a = sum_b = sum_c = sum_d = 0.0
            for at in range(start, end):
                weight, given = weights[at], inputs[at]
                sum_a, sum_b = sum_a + weight * row_a[given], sum_b + weight * row_b[given]
                sum_c, sum_d = sum_c + weight * row_c[given], sum_d + weight * row_d[given]
            products[a, column], products[b, column] = sum_a, sum_b
            products[c, column], products[d, column], start = sum_c, sum_d, end
