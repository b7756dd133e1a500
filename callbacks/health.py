"""/healthz, for supervisors and for the browser's own check of its connection, and /metrics."""

from typing import Any

from flask import Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from sqlalchemy.exc import OperationalError

from plantwatch.callbacks.shared.site import Site
from plantwatch.core.service.metrics import ServiceCollector


def register(site: Site) -> None:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(ServiceCollector(site.service))

    @site.app.server.errorhandler(OperationalError)
    def without_database(_error: OperationalError) -> Response:
        """Every request looks up its user, so each would log what the service's chores have logged once."""
        text = "Plantwatch cannot reach its database. It carries on by itself once the database is back."
        return Response(text, 503, mimetype="text/plain")

    @site.route("/healthz", role="public")
    def health() -> tuple[dict[str, Any], int]:
        running = site.service.running
        return {"monitoring": running, "storing": not site.service.monitoring.storage_problem}, (
            200 if running else 503
        )

    @site.route("/metrics", role="viewer")
    def metrics() -> Response:
        return Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)
