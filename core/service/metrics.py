"""The service's state, for Prometheus."""

import shutil
from collections.abc import Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from plantwatch.core.service.plants.classes import STALE
from plantwatch.core.service.review.review import count_open_cards
from plantwatch.core.service.service import Service
from plantwatch.core.store.schema import Job


class ServiceCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service, workspace = self._service, self._service.workspace
        now = workspace.clock()
        streams = {snapshot.plant.name: snapshot for snapshot in service.monitoring.snapshots().values()}
        outages, free = service.outages, shutil.disk_usage(workspace.path).free
        failing = {outage.duty for outage in outages}
        judging, storing = "judging" not in failing, "storing" not in failing
        yield GaugeMetricFamily("plantwatch_monitoring", "1 while samples are being scored", judging)
        yield GaugeMetricFamily("plantwatch_storing", "1 while samples are being stored", storing)
        yield GaugeMetricFamily("plantwatch_disk_free_bytes", "Room on the workspace's disk", free)

        plants, affected = service.monitoring.plants, {outage.plant_id for outage in outages}
        healthy = {plant.name: affected.isdisjoint({None, plant.id}) for plant in plants.values()}
        yield _gauge("healthy", "0 while /healthz fails for the plant", healthy)
        lost = CounterMetricFamily("plantwatch_lost_rows", "Rows that could not be stored", labels=["plant"])
        for plant in plants.values():
            lost.add_metric([plant.name], service.lost_rows[plant.id])
        yield lost

        stale = {name: snapshot.state(now) == STALE for name, snapshot in streams.items()}
        ages = {
            name: now - snapshot.arrived_at
            for name, snapshot in streams.items()
            if snapshot.arrived_at is not None
        }
        cards = count_open_cards(workspace)
        reviews = {plant.name: cards.get(plant.id, 0) for plant in plants.values()}
        yield _gauge("stale", "1 while the plant's data is missing or out of date", stale)
        yield _gauge("sample_age_seconds", "Since the latest sample arrived", ages)
        yield _gauge("event_open", "1 during an event", {n: bool(s.open) for n, s in streams.items()})
        sizes = {name: (s.shift and s.shift.size) or 0.0 for name, s in streams.items()}
        yield _gauge("shift_size", "How far out a shift has been, in limits. 0 without one", sizes)
        yield _gauge("open_reviews", "Cards that wait for an expert", reviews)

        rows = CounterMetricFamily("plantwatch_samples", "Rows received", labels=["plant"])
        messages = CounterMetricFamily(
            "plantwatch_messages", "Live messages by fate", labels=["plant", "fate"]
        )
        for name, snapshot in streams.items():
            rows.add_metric([name], snapshot.rows)
            for fate, count in snapshot.link.counts.items():
                messages.add_metric([name, fate], count)
        yield from (rows, messages)

        with workspace.store.read() as db:
            jobs = dict(db.execute(select(Job.state, func.count()).group_by(Job.state)).all())
        yield _gauge("jobs", "Background jobs by state", jobs, label="state")


def _gauge(name: str, meaning: str, values: Mapping[str, float], label: str = "plant") -> Metric:
    gauge = GaugeMetricFamily(f"plantwatch_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
