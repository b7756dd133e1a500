"""`plantwatch score`: what a model makes of a recording."""

from pathlib import Path

import click

from plantwatch.core.tables.flags import reading_options
from plantwatch.core.tables.options import ReadOptions
from plantwatch.core.terminal import OUTPUT, check_outputs, overwrite_option, progress_bar, say

TELLING_TAGS = 3


@click.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--output", "-o", type=OUTPUT, help="A CSV file for the label and scores of every sample.")
@click.option("--events", "events_output", type=OUTPUT, help="A CSV file for the events.")
@click.option("--shifts", "shifts_output", type=OUTPUT, help="A CSV file for the shifts.")
@overwrite_option
@reading_options
def command(
    model: Path,
    files: tuple[Path, ...],
    output: Path | None,
    events_output: Path | None,
    shifts_output: Path | None,
    overwrite: bool,
    options: ReadOptions,
) -> None:
    """List the events and shifts that MODEL finds in one plant's FILES."""
    import pandas as pd

    from plantwatch.core.detection.monitor import Monitor
    from plantwatch.core.learning.files import replacing
    from plantwatch.core.spreadsheets import write_csv
    from plantwatch.core.tables.caveats import caveats
    from plantwatch.core.tables.reading import inspect_table

    check_outputs([output, events_output, shifts_output], [model, *files], overwrite)
    monitor = Monitor.load(model)
    with progress_bar() as progress:
        progress(0, "Reading")
        table = inspect_table(files, options)
        progress(0.2, "Scoring")
        findings = monitor.findings(table.frame)
        samples = findings.samples().rename_axis(table.frame.index.name or "row")
        found = [(e.start, e.end, e.label, ", ".join(e.tags[:TELLING_TAGS])) for e in findings.events(())]
        shifted = [
            (s.start, s.end, round(s.size, 2), ", ".join(s.tags[:TELLING_TAGS])) for s in findings.shifts()
        ]
    shifts = pd.DataFrame(shifted, columns=["start", "end", "size", "tags"])
    events = pd.DataFrame(found, columns=["start", "end", "label", "tags"])
    for path, frame in ((output, samples), (events_output, events), (shifts_output, shifts)):
        if path:
            with replacing(path) as draft:
                write_csv(frame, draft, index=frame is samples)
    say(
        *caveats([table]),
        "Samples: "
        + ", ".join(f"{name} ({count:,})" for name, count in samples["label"].value_counts().items()),
        f"Events: {len(found):,}",
        *(f"  {start} to {end}  {label}  ({tags})" for start, end, label, tags in found),
        f"Shifts: {len(shifted):,}",
        *(
            f"  {start} to {end}  up to {size:.1f} times the limits  ({tags})"
            for start, end, size, tags in shifted
        ),
    )
