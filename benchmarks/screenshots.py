"""Takes the README's screenshots of the demo plants: python -m benchmarks.screenshots"""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Page, expect

from plantwatch.core.service.demos.steps import script
from plantwatch.core.service.live.stream import Stream
from tests.support.broker import wait_for
from tests.support.browser import chromium, running_service, serving, visiting

IMAGES = Path(__file__).parents[1] / "docs" / "images"
DRAWN_WITHIN_MS = 2000


def run_on(stream: Stream, rows: int, scenario: str | None = None) -> None:
    if scenario:
        stream.inject(scenario)
    until = stream.rows + rows
    stream.skip(rows)
    wait_for(lambda: stream.rows >= until, 120)


def save(page: Page, name: str) -> None:
    page.wait_for_timeout(DRAWN_WITHIN_MS)
    picture = Image.open(BytesIO(page.screenshot(caret="hide"))).convert("RGB")
    path = IMAGES / f"{name}.png"
    picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE).save(
        path, optimize=True
    )
    print(f"{path.name}: {path.stat().st_size / 1000:.0f} kB")


def photograph(page: Page, tanks: Stream, reactor: Stream) -> None:
    page.goto(f"/plants/{tanks.plant.id}")
    run_on(tanks, 1500, "F-1")
    page.get_by_role("button", name="Acknowledge").click()
    page.mouse.move(0, 0)
    run_on(tanks, 35, "A-3")
    expect(page.locator(".monitor-event").get_by_role("link", name="Review")).to_be_visible()
    save(page, "monitor")

    run_on(tanks, 600)
    page.get_by_role("button", name="Acknowledge").click()
    page.goto(f"/plants/{tanks.plant.id}/review")
    verdict = script().verdict
    page.get_by_label("New attack").check()
    for label, text in {
        "Name": verdict.name,
        "Technique": verdict.technique,
        "What to do": verdict.advice,
    }.items():
        page.locator(".review-description").get_by_label(label).fill(text)
    page.get_by_label("Priority").select_option(verdict.priority)
    page.locator(".review-preview h3").click()
    expect(page.locator(".review-preview li").first).to_be_visible(timeout=120_000)
    save(page, "review")

    run_on(reactor, 200, "stiction")
    page.emulate_media(color_scheme="dark")
    page.goto(f"/plants/{reactor.plant.id}/loops")
    expect(page.locator(".pw-path-verdict")).to_contain_text("stiction")
    expect(page.locator(".pw-controller .js-line").first).to_be_attached()
    save(page, "loops")


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    with TemporaryDirectory() as folder, running_service(folder) as service:
        wait_for(lambda: len(service.monitoring.streams) == 2, 600)
        with serving(service) as address, chromium() as browser, visiting(browser, address) as page:
            photograph(page, *(stream for _, stream in sorted(service.monitoring.streams.items())))


if __name__ == "__main__":
    main()
