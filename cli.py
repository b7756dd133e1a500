"""The `plantwatch` command."""

import atexit
import gc
import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

import click

from plantwatch.core import commands
from plantwatch.core.errors import InputError
from plantwatch.core.options import workspace_option


class Commands(click.Group):
    """Imports a subcommand's module only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return ["serve", *(module.name for module in pkgutil.iter_modules(commands.__path__))]

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name == "serve":
            return serve
        if name in self.list_commands(ctx):
            return import_module(f"{commands.__name__}.{name}").command
        return None


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8050, show_default=True, type=click.IntRange(0, 65535))
@click.option(
    "--public-url", help="The address that users type, if a reverse proxy or a DNS name is in front."
)
@workspace_option
def serve(host: str, port: int, public_url: str | None, workspace: Path) -> None:
    """Monitor the plants and serve the dashboard."""
    # The server's matrices are small. On a busy machine, sharing them between threads is far slower.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()  # until it serves: all that is loaded stays, and collecting would take a fifth of the start
    try:
        from plantwatch.app import run

        run(host, port, workspace, public_url)
    finally:
        gc.enable()


@click.group(cls=Commands)
@click.version_option(package_name="plantwatch")
def plantwatch() -> None:
    """Watch a plant's signals. Without a command, runs `serve`."""


def main() -> None:
    """Run a command. Bad input ends it with one line and a non-zero status."""
    atexit.register(gc.freeze)  # collecting the libraries at exit takes a quarter of a short command
    arguments = sys.argv[1:]
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("--help", "--version")):
        arguments.insert(0, "serve")
    try:
        plantwatch.main(arguments, prog_name="plantwatch", standalone_mode=False)
    except click.ClickException as error:
        sys.exit(f"Error: {error.format_message()}")
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    except click.Abort:
        sys.exit(130)
