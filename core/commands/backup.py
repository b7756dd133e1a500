"""`plantwatch backup`."""

from pathlib import Path

import click

from plantwatch.core.errors import InputError
from plantwatch.core.options import workspace_option
from plantwatch.core.service.site.backup import backup
from plantwatch.core.service.workspace import Workspace


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@click.option("--skip-damaged", is_flag=True, help="Leave out damaged samples instead of stopping at them.")
@workspace_option
def command(file: Path, overwrite: bool, skip_damaged: bool, workspace: Path) -> None:
    """Save the whole workspace to one zip FILE, also while the server runs."""
    if not (workspace / "database").is_dir():
        raise InputError(f"There is no workspace in {workspace}.")
    if file.exists() and not overwrite:
        raise InputError(f"{file} exists. Choose another name, or add --overwrite.")
    with Workspace(workspace) as opened:
        for lack in backup(opened, file, skip_damaged=skip_damaged):
            click.echo(lack, err=True)
    click.echo(f"Saved {file} ({file.stat().st_size / 1e6:,.1f} MB). It holds passwords: keep it private.")
