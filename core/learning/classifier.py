"""What every classifier offers, and how one of any kind is stored and brought back."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from plantwatch.core.errors import InputError
from plantwatch.core.progress import Progress, silent
from plantwatch.core.samples import Floats

Ints = NDArray[np.integer[Any]]
Arrays = dict[str, NDArray[Any]]
Examples = tuple[Floats, Ints]
"""Standardised features (rows, features), and each row's class (rows,), counted from 0."""

# Named rather than imported, because some of them are built from classifiers themselves.
KINDS = {
    "mlp": "plantwatch.core.learning.evolved:EvolvedNetwork",
    "forest": "plantwatch.core.learning.forest:Forest",
    "gru": "plantwatch.core.experiments.gru:Gru",
    "dense": "plantwatch.core.experiments.dense:DenseNetwork",
    "single": "plantwatch.core.learning.single:SingleModel",
    "cascade": "plantwatch.core.learning.cascade:Cascade",
}


class Classifier(Protocol):
    kind: str
    report: dict[str, Any]
    """How the training went, ready for JSON."""

    def fit(
        self, x: Floats, y: Ints, *, validation: Examples, seed: int, progress: Progress = silent
    ) -> Self:
        """Learn from `x` and `y`. The validation rows steer the training, and may lack some classes."""

    def probabilities(self, x: Floats) -> Floats:
        """(rows, classes), computed in NumPy alone."""

    def state(self) -> tuple[dict[str, Any], Arrays]:
        """All that `restore` needs: settings ready for JSON, and arrays."""

    @classmethod
    def restore(cls, settings: dict[str, Any], arrays: Arrays) -> Self: ...


def dump(classifier: Classifier) -> tuple[dict[str, Any], Arrays]:
    """A trained classifier as a JSON description and arrays."""
    settings, arrays = classifier.state()
    return {"kind": classifier.kind, "settings": settings}, arrays


def revive(description: Mapping[str, Any], arrays: Arrays) -> Classifier:
    """The classifier that `dump` took apart."""
    try:
        return resolve_name(KINDS[description["kind"]]).restore(description["settings"], arrays)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"The model's classifier is damaged, or of an unknown kind ({error}).") from error
