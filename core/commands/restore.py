"""`plantwatch restore`."""

from pathlib import Path

import click

from plantwatch.core.options import workspace_option
from plantwatch.core.service.site.backup import restore
from plantwatch.core.service.workspace import Workspace


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@workspace_option
def command(file: Path, workspace: Path) -> None:
    """Fill a new workspace from a backup FILE."""
    with Workspace(workspace) as opened:
        restore(opened, file)
        click.echo(f"Restored into {opened.path}.")
