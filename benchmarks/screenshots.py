"""Takes the manual's pictures, of simulated data: python -m benchmarks.screenshots [first-hour] [demos]"""

import subprocess
import sys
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
TRAINED_WITHIN_MS = 180_000
PRACTICE = "simulate two-tank --rows 14400 --scenario F-2@9000 --scenario F-2@12600 -o export.csv"
"""The command in docs/guide/first-hour.md."""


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
    expect(page.locator(".review-preview li").first).to_be_visible(timeout=TRAINED_WITHIN_MS)
    save(page, "review")

    run_on(reactor, 200, "stiction")
    page.emulate_media(color_scheme="dark")
    page.goto(f"/plants/{reactor.plant.id}/loops")
    expect(page.locator(".pw-path-verdict")).to_contain_text("stiction")
    expect(page.locator(".pw-controller .js-line").first).to_be_attached()
    save(page, "loops")


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).click()


def wait_to_read(page: Page, text: str) -> None:
    expect(page.get_by_text(text).first).to_be_visible(timeout=TRAINED_WITHIN_MS)


def take_first_hour(page: Page, export: Path) -> None:
    page.goto("/")
    page.get_by_role("link", name="Add a plant").first.click()
    with page.expect_file_chooser() as asked:
        press(page, "Choose files")
    asked.value.set_files(export)
    wait_to_read(page, "How it is read")
    page.get_by_label("Name of the plant").fill("Tank farm")
    save(page, "first-import")
    press(page, "Import")

    wait_to_read(page, "Next: label a good stretch.")
    page.get_by_label("From", exact=True).fill("2025-01-01 00:00")
    page.get_by_label("To", exact=True).fill("2025-01-01 01:30")
    page.get_by_label("To", exact=True).press("Enter")
    press(page, "Label range")
    wait_to_read(page, "Model 1 is live.")
    expect(page.locator("#data-chart .scatterlayer .trace").first).to_be_visible(timeout=TRAINED_WITHIN_MS)
    save(page, "first-label")

    page.locator(".data-next").get_by_role("link", name="Backtest").click()
    press(page, "Run backtest")
    wait_to_read(page, "Labelled events caught")
    save(page, "first-backtest")

    page.get_by_role("link", name="Review 1 pattern").click()
    page.get_by_label("New fault").check()
    page.get_by_label("Name", exact=True).fill("Leak in tank 2")
    page.locator(".review-description").get_by_label("What to do").fill("Close the drain valve.")
    page.locator(".review-preview h3").click()
    expect(page.locator(".review-preview li").first).to_be_visible(timeout=TRAINED_WITHIN_MS)
    save(page, "first-review")
    press(page, "Confirm verdict")
    wait_to_read(page, "Model 2 is live.")


def first_hour(folder: Path) -> None:
    subprocess.run([Path(sys.executable).with_name("plantwatch"), *PRACTICE.split()], cwd=folder, check=True)
    with (
        running_service(folder / "workspace", with_demos=False) as service,
        serving(service) as address,
        chromium() as browser,
        visiting(browser, address) as page,
    ):
        take_first_hour(page, folder / "export.csv")


def demos(folder: Path) -> None:
    with running_service(folder) as service:
        wait_for(lambda: sum(bool(each.model) for each in service.monitoring.snapshots().values()) == 2, 600)
        with serving(service) as address, chromium() as browser, visiting(browser, address) as page:
            photograph(page, *(stream for _, stream in sorted(service.monitoring.streams.items())))


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    parts = {"first-hour": first_hour, "demos": demos}
    for name in sys.argv[1:] or parts:
        with TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
