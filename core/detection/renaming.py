"""Gives a trained model's classes other names."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from plantwatch.core.detection.model import Model
from plantwatch.core.detection.paper.model import PaperModel


def with_names(
    model: Model | PaperModel, report: Mapping[str, Any], names: Mapping[str, str]
) -> tuple[Model | PaperModel, dict[str, Any]]:
    """Copies of both. `names` has the new one for each that changes."""

    def listed(old: list[str]) -> list[str]:
        return [names.get(name, name) for name in old]

    def keyed(old: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(listed([*old]), old.values(), strict=True))

    scores = {
        part: report[part] | {"classes": listed(report[part]["classes"]), "roc": keyed(report[part]["roc"])}
        for part in ("train", "test")
        if part in report
    }
    view = replace(model.view, labels=listed(model.view.labels))
    return replace(model, classes=listed(model.classes), view=view), {
        **report,
        **scores,
        "rows": keyed(report["rows"]),
    }
