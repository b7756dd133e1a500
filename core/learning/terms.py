"""Causal features written as data, so that a model file can carry its own.

A term is a tag's name, a number, or a tuple of an operation and its arguments:
`("spread", ("change", "F", 1), 20)` is the standard deviation of F's last 20 changes. A term looks only
backwards, and at the start of a run it uses the rows that there are.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from plantwatch.core.errors import InputError
from plantwatch.core.samples import Floats

Term = str | float | tuple[Any, ...]

_BLOCK_ROWS = 4096
"""Long runs are taken in blocks, which bounds the memory for intermediate terms."""
_LARGEST = 1e30  # fits single precision
STEPS = 20
"""The rows of each signal that a recurrent network reads."""


def _lag(x: Floats, rows: int) -> Floats:
    return x[np.maximum(np.arange(len(x)) - rows, 0)]


def _mean(x: Floats, rows: int) -> Floats:
    """Each window is summed afresh: a running sum would carry one wild value's rounding error for good."""
    return np.convolve(x, np.ones(rows))[: len(x)] / np.minimum(np.arange(1, len(x) + 1), rows)


def _covariance(x: Floats, y: Floats, rows: int) -> Floats:
    x, y = (v - np.partition(v, len(v) // 2)[len(v) // 2] for v in (x, y))  # an offset would cost precision
    products = _mean(x * y, rows)
    covariance = products - _mean(x, rows) * _mean(y, rows)
    return np.where(np.abs(covariance) > 1e-13 * np.abs(products), covariance, 0.0)


def _ratio(x: Floats, y: Floats) -> Floats:
    return np.divide(x, y, out=np.zeros(len(x)), where=y != 0)


_OF_TERMS: dict[str, Callable[..., Floats]] = {
    "abs": np.abs,
    "asinh": np.arcsinh,
    "max": np.maximum,
    "minus": np.subtract,
    "times": np.multiply,
    "over": _ratio,
    "within": lambda x, limit: np.where(np.abs(x) < limit, x, 0.0),
}
# The last argument of these is a number of rows.
_OVER_ROWS: dict[str, Callable[..., Any]] = {
    "lag": _lag,
    "change": lambda x, rows: x - _lag(x, rows),
    "mean": _mean,
    "ramp": lambda x, rows: np.convolve(x, np.arange(rows, 0, -1))[: len(x)],  # weighs the newest row most
    "covariance": _covariance,
    "spread": lambda x, rows: np.sqrt(np.abs(_covariance(x, x, rows))),
}


def slope(y: Term, x: Term, rows: int, least: float = 0) -> Term:
    """The least-squares slope of y on x. It fades to 0 where x spreads by less than `least`."""
    return ("over", ("covariance", y, x, rows), ("max", ("covariance", x, x, rows), least**2))


def correlation(y: Term, x: Term, rows: int) -> Term:
    return ("over", ("covariance", y, x, rows), ("times", ("spread", y, rows), ("spread", x, rows)))


def general_terms(tags: Sequence[str]) -> list[Term]:
    """Features for a plant of which nothing is known: each tag's level, spread and roughness."""
    terms: list[Term] = list(tags)
    for rows in (5, 20, 100):
        for tag in tags:
            terms += [("mean", tag, rows), ("spread", tag, rows), ("spread", ("change", tag, 1), rows)]
    return terms


def as_term(stored: Any) -> Term:
    """A term that has been through JSON."""
    return tuple(map(as_term, stored)) if isinstance(stored, list | tuple) else stored


@cache
def reach(term: Term) -> int:
    """At most how many earlier rows a term depends on."""
    if not isinstance(term, tuple):
        return 0
    return max(map(reach, term[1:])) + (term[-1] if term[0] in _OVER_ROWS else 0)


def compute(terms: Sequence[Term], tags: Sequence[str], values: Floats) -> Floats:
    """(rows, terms) from the values (rows, tags) of one continuous stretch."""
    context = max(map(reach, terms), default=0)
    features = np.empty((len(values), len(terms)), dtype=np.float32)
    for start in range(0, len(values), _BLOCK_ROWS):
        first = max(start - context, 0)
        block = np.asarray(values[first : start + _BLOCK_ROWS], dtype=float).clip(-_LARGEST, _LARGEST)
        known: dict[Term, Floats] = dict(zip(tags, block.T, strict=True))
        columns = np.array([_value(term, known, len(block)) for term in terms]).reshape(-1, len(block))
        features[start : start + _BLOCK_ROWS] = columns.T[start - first :].clip(-_LARGEST, _LARGEST)
    return features


def _value(term: Term, known: dict[Term, Floats], rows: int) -> Floats:
    if (value := known.get(term)) is not None:
        return value
    if isinstance(term, str):
        raise InputError(f"The features need the tag {term!r}, which the data does not have.")
    if not isinstance(term, tuple):
        value = np.full(rows, float(term))
    elif term[0] in _OVER_ROWS:
        value = _OVER_ROWS[term[0]](*(_value(part, known, rows) for part in term[1:-1]), term[-1])
    else:
        value = _OF_TERMS[term[0]](*(_value(part, known, rows) for part in term[1:]))
    known[term] = value
    return value


def sequence_of(signals: Sequence[Term]) -> list[Term]:
    """The features that a GRU takes: the signals at each of the last STEPS rows, oldest row first."""
    return [("lag", signal, lag) for lag in reversed(range(STEPS)) for signal in signals]
