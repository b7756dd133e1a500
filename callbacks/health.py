"""/healthz, for supervisors and for the browser's own check of its connection."""

from typing import Any

from plantwatch.callbacks.site import Site


def register(site: Site) -> None:
    @site.route("/healthz", role="public")
    def health() -> tuple[dict[str, Any], int]:
        service = site.service
        arrivals = [feed.arrived_at for feed in service.monitoring.feeds.values() if feed.arrived_at]
        age = round(service.workspace.clock() - max(arrivals), 1) if arrivals else None
        return {"monitoring": service.healthy, "last_sample_age_s": age}, 200 if service.healthy else 503
