"""/healthz, for supervisors and for the browser's own check of its connection."""

from typing import Any

from plantwatch.callbacks.site import Site


def register(site: Site) -> None:
    @site.route("/healthz", role="public")
    def health() -> tuple[dict[str, Any], int]:
        running = site.service.running
        return {"monitoring": running}, 200 if running else 503
