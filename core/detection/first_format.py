"""Brings a model of the first file format into today's scorer.

Such a model keeps its limits, classes and classifier. It never measured how its plant changes from row to
row, and has no signatures, so it sees only gross changes and names by its classes' boxes
until it is retrained.
"""

from typing import Any

import numpy as np

from plantwatch.core.detection.budget import Calibration
from plantwatch.core.detection.fitting.signatures import without_examples
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.paper.model import PaperGate, PaperModel
from plantwatch.core.detection.paper.training import view_of
from plantwatch.core.detection.rules import DEFAULT
from plantwatch.core.detection.scoring.baseline import Baseline, Relations
from plantwatch.core.detection.scoring.changes import Changes
from plantwatch.core.detection.scoring.classes import Extents, Space
from plantwatch.core.detection.scoring.gate import Gate
from plantwatch.core.detection.scoring.gaussian import Gaussian
from plantwatch.core.detection.scoring.limits import Limits
from plantwatch.core.detection.scoring.lof import Lof, Reference
from plantwatch.core.detection.scoring.roles import Role, Roles
from plantwatch.core.detection.storage import unpack
from plantwatch.core.detection.view import View, labels_of
from plantwatch.core.learning.classifier import Arrays, Classifier
from plantwatch.core.states import SHIFTED

SETTINGS = ("method", "k", "li", "neighbours", "seed", "false_events_per_week")
RENAMED = f"{SHIFTED} (class)"
"""For a class that bore what is now a built-in label."""


def upgraded(manifest: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Model | PaperModel]:
    """The settings and the model."""
    settings, old = dict(zip(SETTINGS, manifest["settings"], strict=True)), _plain(manifest["model"], arrays)
    tags, gate, baseline = old["tags"], old["gate"], _baseline(old["baseline"])
    classes = [RENAMED if name == SHIFTED else name for name in old["classes"]]
    reference = Reference(**gate["reference"] | {"lof": Lof(**gate["reference"]["lof"])})
    roles, calibration = (
        Roles([str(Role.WATCHED)] * len(tags), []),
        Calibration.none(len(old["held_out_flags"]) or 1),
    )
    signatures = without_examples(len(tags), len(classes), DEFAULT)
    known = (
        tags,
        classes,
        old["period_s"],
        roles,
        DEFAULT,
        baseline,
        signatures,
        calibration,
        old["classifier"],
    )
    if settings["method"] == "paper":
        paper = PaperGate(reference, gate["origin"], gate["scale"], gate["spacing"])
        return settings, PaperModel(*known, view_of(paper, tags, classes), paper)

    space, extents = Space(**gate["space"]), Extents(**gate["extents"]) if gate["extents"] else None
    novelty = reference.factor(reference.places) / reference.limits[reference.codes]
    view = View.fit(reference.places, novelty, labels_of(reference.codes, classes), space.axes, tags)
    limits, gains = gate["energy_limits"], _gains(baseline.relations.static)
    scales = np.tile(np.sqrt(limits[0, : len(gains)]) / gains / 2, 2)
    changes = Changes(gate["jump_limits"] / gains, scales, np.empty((0, len(scales))))
    kept = Gate(
        reference, gate["windows"], space, extents, gate["needed"], gate["faint"], np.ones(len(classes), bool)
    )
    return settings, Model(*known, view, Limits(limits, np.ones(limits.shape[1])), changes, kept)


def _baseline(old: dict[str, Any]) -> Baseline:
    static = old["relations"]["static"]
    parts = {"relations": Relations(**old["relations"]), "tracking": static / _gains(static), "curves": None}
    parts |= {name: Gaussian(**old[name]) for name in ("sample", "lagged")}
    return Baseline(**{name: part for name, part in old.items() if name != "leap_limits"} | parts)


def _gains(static: np.ndarray) -> np.ndarray:
    """The weight of each level's and each mismatch's own tag."""
    return np.concatenate((static.diagonal(), static.diagonal(len(static))))


def _plain(packed: Any, arrays: Arrays) -> Any:
    match packed:
        case {"array": name}:
            return arrays[name]
        case {"classifier": _}:
            return unpack(packed, arrays, Classifier)
        case {"parts": parts}:
            return {name: _plain(part, arrays) for name, part in parts.items()}
    return packed
