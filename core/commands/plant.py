"""`plantwatch plant`: the plants of a workspace, whether or not its server is running."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from plantwatch.core.detection.scoring.roles import Role
from plantwatch.core.errors import InputError
from plantwatch.core.progress import part
from plantwatch.core.samples import TagInfo
from plantwatch.core.service.configuring import connections, first_model, plant_settings, tags
from plantwatch.core.service.configuring.removal import remove_plant
from plantwatch.core.service.plants.plants import all_plants
from plantwatch.core.service.recordings.normal_period import call_period_normal
from plantwatch.core.service.site.accounts import COMMAND_LINE
from plantwatch.core.service.transfer import file_imports, plant_imports, uploads
from plantwatch.core.service.transfer.archive_export import export_plant
from plantwatch.core.service.transfer.foreground import finish, finish_training
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.store.schema import Plant
from plantwatch.core.tables.caveats import CAVEATS
from plantwatch.core.tables.flags import reading_options
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.public import SETS
from plantwatch.core.terminal import OUTPUT, check_outputs, overwrite_option, progress_bar, say
from plantwatch.core.terminal_connect import connect
from plantwatch.core.terminal_plants import confirming, in_workspace, line, retrain, summary

name_option = click.option("--name", default="", help="The new plant's name.")


@click.group("plant")
def command() -> None:
    """Add, connect, edit, export, import and remove plants. PLANT is a name or an id."""


command.add_command(connect)


@command.command("list")
@in_workspace
def list_plants(workspace: Workspace) -> None:
    """Show the plants."""
    say(*(summary(workspace, plant) for plant in all_plants(workspace)))


@command.command()
@click.argument("name")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False))
@reading_options
@in_workspace
def add(workspace: Workspace, name: str, files: tuple[str, ...], options: ReadOptions) -> None:
    """Add a plant from historian FILES. `plantwatch inspect` shows how they are read."""
    key = plant_imports.upload_files(workspace, files)
    preview_id = file_imports.start_preview(workspace, COMMAND_LINE, key, None, options.model_dump())
    with progress_bar() as progress:
        found = finish(workspace, preview_id, progress)
    if problem := found.get("problem"):
        uploads.find(workspace, key).remove()
        raise (
            OptionNeeded(problem, found["option"], found["choices"])
            if "option" in found
            else InputError(problem)
        )
    say(*(finding["message"] for finding in found["findings"] if finding["kind"] in CAVEATS))
    _arrive(workspace, file_imports.start_import(workspace, COMMAND_LINE, preview_id, name))


@command.command("open-dataset")
@click.argument("dataset", type=click.Choice(list(SETS)))
@click.argument("folder")
@name_option
@in_workspace
def open_dataset(workspace: Workspace, dataset: str, folder: str, name: str) -> None:
    """Open a public data set in FOLDER as a replay plant, and train its first model."""
    _arrive(workspace, plant_imports.start_dataset(workspace, COMMAND_LINE, dataset, folder, name))
    say(f"{SETS[dataset].credit}.")


@command.command()
@click.argument("plant")
@click.argument("file", type=OUTPUT)
@overwrite_option
@in_workspace
def export(workspace: Workspace, plant: Plant, file: Path, overwrite: bool) -> None:
    """Save a plant to one zip FILE, without passwords."""
    check_outputs([file], [], overwrite)
    export_plant(workspace, COMMAND_LINE, plant.id, file)
    say(f"Saved {file} ({file.stat().st_size / 1e6:,.1f} MB).")


@command.command("import")
@click.argument("file")
@name_option
@in_workspace
def import_plant(workspace: Workspace, file: str, name: str) -> None:
    """Add the plant in an exported FILE. Its live source stays off until it is connected."""
    _arrive(workspace, plant_imports.start_archive(workspace, COMMAND_LINE, file, name))


@command.command()
@click.argument("plant")
@click.option("--yes", is_flag=True, help="Do not ask for its name.")
@in_workspace
def remove(workspace: Workspace, plant: Plant, yes: bool) -> None:
    """Remove a plant with its samples, labels, events and models, for good."""
    typed = plant.name if yes else click.prompt("This cannot be undone. Type the plant's name")
    finish(workspace, remove_plant(workspace, COMMAND_LINE, plant.id, typed))
    say(f"Removed {plant.name}.")


@command.command()
@click.argument("plant")
@click.option("--name", default="", help="Its new name.")
@click.option("--area", help='Where it stands, for the Overview. "" removes it.')
@click.option("--type", "plant_type", help='Plants of one type share their classes. "" removes it.')
@click.option("--zone", help="The time zone to show, such as Europe/Berlin.")
@click.option("--retention-days", type=float, help="How long unlabelled live samples are kept.")
@click.option("--keep-all", is_flag=True, help="Keep them for ever.")
@in_workspace
def edit(
    workspace: Workspace,
    plant: Plant,
    name: str,
    area: str | None,
    plant_type: str | None,
    zone: str | None,
    retention_days: float | None,
    keep_all: bool,
) -> None:
    """Change a plant's name, area, type, time zone or retention."""
    if keep_all and retention_days is not None:
        raise InputError("Give either --retention-days or --keep-all.")
    if name or zone:
        plant_settings.edit_plant(workspace, COMMAND_LINE, plant.id, name or plant.name, zone)
    plant_settings.set_group(workspace, COMMAND_LINE, plant.id, area, plant_type)
    if keep_all or retention_days is not None:
        plant_settings.set_retention(workspace, COMMAND_LINE, plant.id, retention_days)
    say(summary(workspace, workspace.store.get(Plant, plant.id)))


@command.command()
@click.argument("plant")
@click.argument("names", nargs=-1)
@click.option("--add", "adding", is_flag=True, help="Add the tags.")
@click.option("--rename", help="The one tag's new name.")
@click.option("--unit")
@click.option("--description")
@click.option("--role", type=click.Choice([tags.AUTOMATIC, *map(str, Role)]), help="What they are for.")
@click.option("--drop/--bring-back", default=None, help="Stop recording them, or record them again.")
@in_workspace
def tag(
    workspace: Workspace,
    plant: Plant,
    names: tuple[str, ...],
    adding: bool,
    rename: str | None,
    drop: bool | None,
    role: str | None,
    **details: str | None,
) -> None:
    """List a plant's tags, or change those with these NAMES."""
    changes = {field: text for field, text in (details | {"name": rename}).items() if text is not None}
    is_a_change = adding or changes or role or drop is not None
    renames_several = rename and len(names) > 1
    if renames_several or (is_a_change and not names):
        raise InputError("Name the tags to change. --rename takes exactly one.")
    for name in names if adding else ():
        tags.add_tag(workspace, COMMAND_LINE, plant.id, TagInfo(name))
    chosen = tags.tags_named(workspace, plant.id, names)
    for one in chosen if changes else ():
        info = replace(TagInfo(one.name, one.unit, one.description), **changes)
        tags.edit_tag(workspace, COMMAND_LINE, plant.id, one.id, info)
    chosen_ids = [one.id for one in chosen]
    if role:
        given = None if role == tags.AUTOMATIC else role
        confirming(partial(tags.set_role, workspace, COMMAND_LINE, plant.id, chosen_ids, given))
    if drop is not None:
        confirming(partial(tags.set_dropped, workspace, COMMAND_LINE, plant.id, chosen_ids, drop))
    if role or drop is not None:
        retrain(workspace, plant.id)
    in_use = tags.roles_in_use(workspace, workspace.store.get(Plant, plant.id))
    for one in tags.find_tags(workspace, plant.id):
        if not names or one.id in chosen_ids:
            found = in_use.get(one.id, Role.WATCHED)
            shown = (
                "dropped" if one.dropped else one.role or (found != Role.WATCHED and f"{found} (recognised)")
            )
            say(line(one.name, one.unit, one.description, one.address, shown, tags.as_type_calls(one)))


@command.command()
@click.argument("plant")
@in_workspace
def disconnect(workspace: Workspace, plant: Plant) -> None:
    """Switch a plant's live source off, and forget its password."""
    connections.disconnect(workspace, COMMAND_LINE, plant.id)
    say(f"Disconnected {plant.name}.")


@command.command()
@click.argument("plant")
@click.option("--period", nargs=2, metavar="FROM TO", help="Only this: two times, or two row numbers.")
@in_workspace
def normal(workspace: Workspace, plant: Plant, period: tuple[str, str] | None) -> None:
    """Label all that a plant has recorded live as normal, or else its imported history, and train it."""
    label = partial(call_period_normal, period=period) if period else first_model.call_normal
    rows = confirming(partial(label, workspace, COMMAND_LINE, plant.id))
    retrain(workspace, plant.id)
    say(f"Trained {plant.name} on a normal period of {rows:,} rows.")


def _arrive(workspace: Workspace, job_id: int) -> None:
    with progress_bar() as progress:
        plant_id = finish(workspace, job_id, part(progress, 0, 0.5))["plant_id"]
        finish_training(workspace, plant_id, part(progress, 0.5, 1))
    say(summary(workspace, workspace.store.get(Plant, plant_id)))
