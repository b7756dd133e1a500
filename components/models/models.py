"""The Models page: a plant's versions, and the controls of its training."""

from collections.abc import Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from plantwatch.components.shared.badges import pill
from plantwatch.components.shared.formats import moment
from plantwatch.components.shared.widgets import attributes, button, confirm, field, hint, panel, row, stack
from plantwatch.core.service.models.models import caution
from plantwatch.core.store.schema import ModelVersion, Plant

RETRAIN = "models-retrain"
CLASSIFIER = "models-classifier"
ACTIVATE = "models-activate"
ASKED = "models-asked"
REPORT = "models-report"

CLASSIFIERS = {"network": "One neural network", "cascade": "Yes-or-no steps (cascade)"}


def layout(
    plant: Plant, asked_id: int | None, training: Any, upsets: Any, versions: Any, *, may_train: bool
) -> html.Div:
    options: Any = [{"value": key, "label": label} for key, label in CLASSIFIERS.items()]
    controls = panel(
        "Training",
        training,
        field(
            "Classifier",
            dbc.Select(options, plant.classifier, id=CLASSIFIER, disabled=not may_train),
            "What puts a name to a sample. The network weighs all classes at once. The cascade asks "
            "yes-or-no questions in turn, such as whether anything is wrong, and then what.",
        ),
        button("Retrain now", RETRAIN, symbol="cpu", disabled=not may_train),
    )
    return html.Div(
        [
            dcc.Store(ASKED, data=asked_id),
            stack(controls, upsets, versions),
            html.Div(id=REPORT, className="pw-stack"),
        ],
        className="review review-models",
    )


def versions(
    plant: Plant, stored: Sequence[ModelVersion], shown_id: int | None, *, may_activate: bool
) -> Any:
    def entry(version: ModelVersion) -> html.Li:
        words = [
            row(html.Strong(f"Model {version.version}"), standing(plant, version)),
            html.Span(version.reason),
            hint(moment(version.trained_at, plant.zone or "UTC")),
        ]
        return html.Li(
            [
                dcc.Link(words, f"/plants/{plant.id}/models?version={version.id}"),
                _activation(plant, version) if may_activate and version.id != plant.model_id else None,
            ],
            className="review-card",
            **attributes(aria_current="true" if version.id == shown_id else None),
        )

    if not stored:
        return None
    return panel(
        "Versions", html.Ul([entry(v) for v in stored], className="review-list review-cards"), flush=True
    )


def standing(plant: Plant, version: ModelVersion) -> html.Span | None:
    if version.id == plant.model_id:
        return pill("live", strong=True)
    return pill("held back") if version.held else None


def _activation(plant: Plant, version: ModelVersion) -> html.Span:
    older = plant.model_id is not None and version.id < plant.model_id
    return confirm(
        "Roll back" if older else "Activate",
        {"type": ACTIVATE, "model": version.id},
        f"Put model {version.version} live?",
        f"It takes over at once, and monitoring goes on. {caution(plant, version)}",
        "primary",
    )
