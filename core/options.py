"""Command-line options that several commands share."""

from pathlib import Path

import click
from platformdirs import user_data_path

workspace_option = click.option(
    "--workspace",
    type=click.Path(file_okay=False, path_type=Path),
    default=lambda: user_data_path("plantwatch", appauthor=False),
    envvar="PLANTWATCH_WORKSPACE",
    help="The folder with your plants, labels and models. Default: your user data folder.",
)
