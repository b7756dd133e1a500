"""/healthz for those who watch the server, /livez for the browser's check of its connection, and /metrics."""

from contextlib import suppress
from typing import Any

from flask import Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from sqlalchemy.exc import DBAPIError, OperationalError

from plantwatch.callbacks.shared.access import allowed
from plantwatch.callbacks.shared.site import Site
from plantwatch.core.service.metrics import ServiceCollector
from plantwatch.core.service.site.accounts import any_user

NO_DATABASE = "Plantwatch cannot reach its database. It carries on by itself once the database is back."


def register(site: Site) -> None:
    service, registry = site.service, CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(ServiceCollector(service))

    @site.app.server.errorhandler(OperationalError)
    def without_database(_error: OperationalError) -> Response:
        """Every request looks up its user, so each would log what the service's chores have logged once."""
        return Response(NO_DATABASE, 503, mimetype="text/plain")

    @site.route("/healthz", role="public")
    def health() -> tuple[dict[str, Any], int]:
        """Names and causes, which may hold a source's address, are only for those who could see the plant."""
        outages, plants, may_see = service.outages, service.monitoring.plants, False
        with suppress(DBAPIError):
            may_see = bool(outages) and allowed("viewer")
        listed = []
        for outage in outages:
            plant = plants.get(outage.plant_id or 0)
            private = {"plant": plant.name if plant else None, "cause": outage.cause} if may_see else {}
            listed.append({"failing": outage.duty, "plant_id": outage.plant_id, **private})
        failing = {outage.duty for outage in outages}
        answer = {
            "monitoring": "judging" not in failing,
            "storing": "storing" not in failing,
            "outages": listed,
            "lost_rows": service.lost_rows,
        }
        return answer, 503 if outages else 200

    @site.route("/livez", role="public")
    def alive() -> Response:
        """Whether the pages are up to date, whatever they have to say."""
        try:
            any_user(service.workspace)
        except OperationalError as error:
            return without_database(error)
        return Response(status=204 if service.running else 503)

    @site.route("/metrics", role="viewer")
    def metrics() -> Response:
        return Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)
