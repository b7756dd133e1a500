"""/healthz, for supervisors and for the browser's own check of its connection, and /metrics."""

from typing import Any

from flask import Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest

from plantwatch.callbacks.site import Site
from plantwatch.core.service.metrics import ServiceCollector


def register(site: Site) -> None:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(ServiceCollector(site.service))

    @site.route("/healthz", role="public")
    def health() -> tuple[dict[str, Any], int]:
        running = site.service.running
        return {"monitoring": running, "storing": not site.service.monitoring.storage_problem}, (
            200 if running else 503
        )

    @site.route("/metrics", role="viewer")
    def metrics() -> Response:
        return Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)
