"""`plantwatch user`: accounts."""

import sys
from pathlib import Path

import click

from plantwatch.core.options import workspace_option
from plantwatch.core.service.site import accounts
from plantwatch.core.service.site.accounts import COMMAND_LINE
from plantwatch.core.service.workspace import Workspace

ROLE = click.Choice(accounts.ROLES)


@click.group("user")
def command() -> None:
    """Add, change and remove accounts.

    A password is asked for, or else read from the first line of piped input.
    """


@command.command()
@click.argument("name")
@click.option("--role", type=ROLE, help="Default: admin for the first account, viewer for later ones.")
@workspace_option
def add(name: str, role: str | None, workspace: Path) -> None:
    """Add an account. Once one exists, everybody must sign in."""
    with Workspace(workspace) as opened:
        role = role or ("viewer" if accounts.any_user(opened) else "admin")
        accounts.add_user(opened, COMMAND_LINE, name, role, _password())
    click.echo(f"Added {name} as {role}.")


@command.command("list")
@workspace_option
def list_users(workspace: Path) -> None:
    """Show the accounts and their roles."""
    with Workspace(workspace) as opened:
        for person in accounts.all_users(opened):
            click.echo(f"{person.role:<10}{person.name}")


@command.command("role")
@click.argument("name")
@click.argument("role", type=ROLE)
@workspace_option
def change_role(name: str, role: str, workspace: Path) -> None:
    """Give an account another role."""
    with Workspace(workspace) as opened:
        accounts.set_role(opened, COMMAND_LINE, name, role)
    click.echo(f"{name} is now {role}.")


@command.command()
@click.argument("name")
@workspace_option
def password(name: str, workspace: Path) -> None:
    """Set a new password, and sign the user out everywhere."""
    with Workspace(workspace) as opened:
        accounts.set_password(opened, COMMAND_LINE, name, _password())
    click.echo(f"Changed the password of {name}.")


@command.command()
@click.argument("name")
@workspace_option
def remove(name: str, workspace: Path) -> None:
    """Remove an account, and sign it out."""
    with Workspace(workspace) as opened:
        accounts.remove_user(opened, COMMAND_LINE, name)
    click.echo(f"Removed {name}.")


def _password() -> str:
    if sys.stdin.isatty():
        return click.prompt("Password", hide_input=True, confirmation_prompt=True)
    return sys.stdin.readline().rstrip("\r\n")
