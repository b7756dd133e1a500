"""A monitor's file: its settings, its report and its model."""

import os
from typing import Any

import numpy as np

from plantwatch.core.detection.events.watch import Watch
from plantwatch.core.detection.first_format import upgraded
from plantwatch.core.detection.model import Model
from plantwatch.core.detection.paper.model import PaperModel
from plantwatch.core.detection.storage import DAMAGE, pack, unpack
from plantwatch.core.errors import InputError
from plantwatch.core.learning.classifier import Arrays
from plantwatch.core.learning.files import read_model, write_model

KIND = "monitor"


def write_monitor(
    path: str | os.PathLike[str], settings: dict[str, Any], report: dict[str, Any], model: Model | PaperModel
) -> None:
    arrays: Arrays = {}
    write_model(path, KIND, {"settings": settings, "report": report, "model": pack(model, arrays)}, arrays)


def read_monitor(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Any], Model | PaperModel]:
    """The settings, the report and the model. A report with "upgraded" asks for a retraining."""
    from numba.core.errors import TypingError

    manifest, arrays, file_format = read_model(path, KIND)
    try:
        settings, report = manifest["settings"], manifest["report"]
        if file_format == 1:
            settings, model = upgraded(manifest, arrays)
            report["upgraded"] = True
        else:
            model = unpack(manifest["model"], arrays, Model | PaperModel)
        _require_sound(model, arrays)
    except (*DAMAGE, TypingError) as error:
        raise InputError(f"{path} is damaged: its parts do not make a monitor.") from error
    return settings, report, model


def _require_sound(model: Model | PaperModel, arrays: Arrays) -> None:
    """With a NaN among its weights or limits, a model could call everything normal."""
    baseline = model.baseline
    if any(
        array.dtype.kind == "f" and array is not baseline.band and np.isnan(array).any()
        for array in arrays.values()
    ):
        raise ValueError("NaN")
    far = baseline.mean + 1e3 * baseline.unit
    verdicts = Watch(model).judge(np.array([baseline.mean] * 3 + [far] * 3))
    if not np.isfinite(verdicts.novelty).all() or not verdicts.novelty[-1] > 1:
        raise ValueError("It does not tell far from near.")
