"""`plantwatch restore`."""

from pathlib import Path

import click

from plantwatch.core.errors import InputError
from plantwatch.core.options import workspace_option
from plantwatch.core.service.site.backup import restore
from plantwatch.core.service.workspace import Workspace


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--keep-tokens", is_flag=True, help="Keep its API tokens, even those revoked since it was made."
)
@workspace_option
def command(file: Path, workspace: Path, keep_tokens: bool) -> None:
    """Fill a new workspace from a backup FILE."""
    with Workspace(workspace) as opened:
        lacking = restore(opened, file, keep_tokens=keep_tokens)
    ended = "Everyone is signed out" + ("" if keep_tokens else ", and all API tokens are revoked")
    click.echo(f"{ended}. Accounts and passwords are those of the backup: redo any later change.")
    for lack in lacking:
        click.echo(lack, err=True)
    if lacking:
        raise InputError(f"{file} is not whole. All but the above is now in {opened.path}.")
    click.echo(f"Restored into {opened.path}.")
