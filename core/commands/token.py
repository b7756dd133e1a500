"""`plantwatch token`: tokens for the API."""

from pathlib import Path

import click

from plantwatch.core.options import workspace_option
from plantwatch.core.service.site import tokens
from plantwatch.core.service.site.accounts import COMMAND_LINE, ROLES
from plantwatch.core.service.workspace import Workspace


@click.group("token")
def command() -> None:
    """Add, list and revoke tokens for the API."""


@command.command()
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), default="viewer", show_default=True)
@workspace_option
def add(name: str, role: str, workspace: Path) -> None:
    """Add a token, and print it. It cannot be shown again."""
    with Workspace(workspace) as opened:
        click.echo(tokens.add_token(opened, COMMAND_LINE, name, role))


@command.command("list")
@workspace_option
def list_tokens(workspace: Path) -> None:
    """Show the tokens' roles and names."""
    with Workspace(workspace) as opened:
        for token in tokens.all_tokens(opened):
            click.echo(f"{token.role:<10}{token.name}")


@command.command()
@click.argument("name")
@workspace_option
def revoke(name: str, workspace: Path) -> None:
    """Revoke a token. A running server refuses it at once."""
    with Workspace(workspace) as opened:
        tokens.revoke_token(opened, COMMAND_LINE, name)
    click.echo(f"Revoked {name}.")
