"""A monitor's file: its settings, its report and its model."""

import os
from typing import Any

import numpy as np

from plantwatch.core.detection.events.watch import Watch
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
    manifest, arrays, *_ = read_model(path, KIND)
    try:
        model = unpack(manifest["model"], arrays, Model | PaperModel)
        Watch(model).judge(np.nan_to_num(model.baseline.band))
        return manifest["settings"], manifest["report"], model
    except DAMAGE as error:
        raise InputError(f"{path} is damaged: its parts do not make a monitor.") from error
