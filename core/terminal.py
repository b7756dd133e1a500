"""What commands share in speaking to a terminal and writing files."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from plantwatch.core.errors import InputError
from plantwatch.core.progress import Progress

STEPS = 1000

OUTPUT = click.Path(dir_okay=False, path_type=Path)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace output files that exist.")


def say(*lines: str) -> None:
    """Print lines. Users' text in them can neither steer the terminal nor fail to encode."""
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        plain = "".join(letter if letter.isprintable() else " " for letter in line)
        click.echo(plain.encode(encoding, "backslashreplace").decode(encoding))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Progress on standard error, if that is a terminal."""
    with click.progressbar(
        map(str, range(STEPS)),  # never iterated: it only says that the items shown are text
        length=STEPS,
        file=sys.stderr,
        hidden=not sys.stderr.isatty(),
        show_eta=False,
        item_show_func=lambda step: step,
    ) as bar:
        yield lambda done, step: bar.update(max(round(done * STEPS) - bar.pos, 0), step)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse, before any work is done, files that cannot be written or whose contents would be lost."""
    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"{path} is given twice. Each output needs a file of its own.")
        if not path.resolve().parent.is_dir():
            raise InputError(f"Cannot write {path}: its folder does not exist.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Add --overwrite to replace it.")
        taken.add(path.resolve())
