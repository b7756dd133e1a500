"""Retrains the plants whose live model comes from a release that learnt less than this one does."""

from sqlalchemy import select

from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.models import models
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.database import fetch
from plantwatch.core.store.schema import Job, ModelVersion, Plant, Verdict

ACTOR = "Plantwatch"
REASON = "Retrained after the upgrade"


class Upgrader:
    """Each plant gets one try. If that is cancelled, held back or rolled back, the experts decide."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._examined: set[int | None] = set()

    def retrain_old_models(self) -> None:
        with self._workspace.store.read() as db:
            live = dict(db.execute(select(Plant.model_id, Plant.id)).all())
        for model_id in live.keys() - self._examined:
            if model_id and self._is_old(model_id, live[model_id]):
                self._queue_once(live[model_id], model_id)
            self._examined.add(model_id)

    def _is_old(self, model_id: int, plant_id: int) -> bool:
        store = self._workspace.store
        has_todays_report = "trial" in store.get(ModelVersion, model_id).report
        if has_todays_report:  # which saves opening every file at each start
            return False
        live = models.live_model(self._workspace, store.get(Plant, plant_id))
        return bool(live and live.monitor.report.get("upgraded"))

    def _queue_once(self, plant_id: int, model_id: int) -> None:
        workspace, trainings = self._workspace, select(Job.params).where(Job.kind == "train")
        with workspace.store.read() as db:
            if any(params.get("upgrade") for params in db.scalars(trainings.where(Job.plant_id == plant_id))):
                return
        with workspace.store.change(ACTOR, "retrain", plant_id) as (db, entry):
            is_untouched = db.scalar(select(Verdict.id).where(Verdict.plant_id == plant_id).limit(1)) is None
            entry.detail, founding = REASON, is_untouched and fetch(db, ModelVersion, model_id).founding
            jobs.enqueue(db, workspace, ACTOR, "train", REASON, plant_id, upgrade=True, founding=founding)
