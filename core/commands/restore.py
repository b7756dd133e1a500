"""`plantwatch restore`."""

from pathlib import Path

import click

from plantwatch.core.errors import InputError
from plantwatch.core.options import workspace_option
from plantwatch.core.service.site.backup import restore
from plantwatch.core.service.workspace import Workspace


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@workspace_option
def command(file: Path, workspace: Path) -> None:
    """Fill a new workspace from a backup FILE."""
    with Workspace(workspace) as opened:
        lacking = restore(opened, file)
    for lack in lacking:
        click.echo(lack, err=True)
    if lacking:
        raise InputError(f"{file} is not whole. All but the above is now in {opened.path}.")
    click.echo(f"Restored into {opened.path}.")
