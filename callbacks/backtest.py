"""The Backtest tab: starting a backtest or a blind-spot map, and showing the latest of each."""

from collections.abc import Callable
from typing import Any

from dash import ALL, Input, State

from plantwatch.callbacks.data.browser import asked_recording
from plantwatch.callbacks.shared.access import actor, allowed
from plantwatch.callbacks.shared.feedback import clicked, toast
from plantwatch.callbacks.shared.routing import PLANT_ID
from plantwatch.callbacks.shared.site import Site
from plantwatch.components.backtest import backtest, comparison
from plantwatch.components.backtest.blind_spots import blind_spot_map
from plantwatch.components.shared.jobs import job_failure, job_progress
from plantwatch.components.shared.widgets import panel, stack
from plantwatch.core.service.backtests import backtests
from plantwatch.core.service.backtests.backtests import BACKTEST, BLIND_SPOTS
from plantwatch.core.service.jobs import jobs
from plantwatch.core.service.plants import plants
from plantwatch.core.service.plants.classes import catalogue
from plantwatch.core.service.recordings import recordings
from plantwatch.core.service.review import review
from plantwatch.core.store.schema import Plant

_WHERE = PLANT_ID, State(backtest.RECORDING, "data")


def register(site: Site) -> None:
    workspace = site.service.workspace

    @site.plant_tab("/backtest", "Backtest", role="viewer", order=35)
    def page(plant: Plant) -> Any:
        listed = plants.recordings(workspace, plant.id)
        if not (listed and backtests.has_normal(workspace, plant.id)):
            return backtest.not_ready(plant)
        recording = asked_recording(listed)
        parts = (poll.view(plant.id, recording.id) for poll in (outcome, blind_spots))
        return backtest.layout(recording, listed, *parts, may_run=allowed("expert"))

    def latest(plant_id: int, recording_id: int, kind: str, show: Callable[[Plant, Any], list[Any]]) -> Any:
        """The newest job's progress, failure or result. None if there has been none."""
        plant = workspace.store.get(Plant, plant_id)
        job = backtests.latest(workspace, plant_id, recording_id, kind)
        if job is None:
            return None
        if job.state == "failed":
            return job_failure(job.title, job.error)
        if job.state in jobs.UNFINISHED:
            now = jobs.status(workspace, job.id)
            return panel(
                None,
                job_progress(job.id, job.title, job.state, now.done, now.step, may_cancel=allowed("expert")),
            )
        if kind == BACKTEST and not backtests.is_comparable(job.result):
            return backtest.counted_differently()
        stale = backtests.is_outdated(workspace, plant, job.result)
        return stack(stale and backtest.outdated(), *show(plant, job.result))

    @site.poll("backtest-outcome", role="viewer", every_s=1)
    def outcome(plant_id: int, recording_id: int) -> Any:
        def show(plant: Plant, result: Any) -> list[Any]:
            recording = recordings.get(workspace, plant_id, recording_id)
            cards = review.count_open_cards(workspace).get(plant_id, 0)
            comparisons = [
                comparison.budgets(plant, result, may_set=allowed("expert")),
                comparison.earlier_runs(plant, backtests.runs(workspace, plant_id, recording_id)),
            ]
            return backtest.outcome(
                plant, recording, catalogue(workspace, plant_id), result, cards, comparisons
            )

        return latest(plant_id, recording_id, BACKTEST, show) or backtest.not_run()

    @site.poll("backtest-blind-spots", role="viewer", every_s=1)
    def blind_spots(plant_id: int, recording_id: int) -> Any:
        return latest(plant_id, recording_id, BLIND_SPOTS, blind_spot_map)

    @site.callback(
        Input(backtest.RUN, "n_clicks"),
        State(backtest.HORIZON, "value"),
        State(backtest.TEACH_FIRST, "value"),
        *_WHERE,
        role="expert",
    )
    def run(_clicks: int, minutes: float | None, teach_first: bool, plant_id: int, recording_id: int) -> None:
        horizon_s = minutes * 60 if isinstance(minutes, int | float) else 0
        backtests.start(
            workspace,
            actor(),
            plant_id,
            recording_id,
            BACKTEST,
            horizon_s=horizon_s,
            teach_first=bool(teach_first),
        )
        outcome.refresh()

    @site.callback(Input(comparison.COMPARE, "n_clicks"), *_WHERE, role="expert")
    def compare(_clicks: int, plant_id: int, recording_id: int) -> None:
        clicked()
        backtests.compare_budgets(workspace, actor(), plant_id, recording_id)
        outcome.refresh()

    @site.callback(
        Input({"type": comparison.USE_BUDGET, "millionths": ALL}, "n_clicks"), PLANT_ID, role="expert"
    )
    def use_budget(_clicks: list[int], plant_id: int) -> None:
        budget = clicked()["millionths"] / 1e6
        plants.set_budget(workspace, actor(), plant_id, budget)
        toast(f"The alert budget is now {budget:g} a week.")
        outcome.refresh()

    @site.callback(Input(backtest.MAP, "n_clicks"), *_WHERE, role="expert")
    def run_map(_clicks: int, plant_id: int, recording_id: int) -> None:
        backtests.start(workspace, actor(), plant_id, recording_id, BLIND_SPOTS)
        blind_spots.refresh()
