"""`plantwatch plant`: the plants of a workspace, whether or not its server is running."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import IO, Any

import click

from plantwatch.core.detection.scoring.roles import Role
from plantwatch.core.errors import InputError, NeedsConfirmation
from plantwatch.core.options import workspace_option
from plantwatch.core.progress import part
from plantwatch.core.samples import TagInfo
from plantwatch.core.service.configuring import connections, first_model, past, plant_settings, tags
from plantwatch.core.service.configuring.connections import Access
from plantwatch.core.service.configuring.removal import remove_plant
from plantwatch.core.service.configuring.wiring import Wire, pick, suggest, wires_of
from plantwatch.core.service.models import models
from plantwatch.core.service.plants.plants import all_plants, recordings
from plantwatch.core.service.recordings.normal_period import call_period_normal
from plantwatch.core.service.site.accounts import COMMAND_LINE
from plantwatch.core.service.transfer import file_imports, plant_imports, uploads
from plantwatch.core.service.transfer.archive_export import export_plant
from plantwatch.core.service.transfer.foreground import finish, finish_training
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.sources.settings import KINDS, PORTS, has_history
from plantwatch.core.store.schema import Plant
from plantwatch.core.tables.caveats import CAVEATS
from plantwatch.core.tables.flags import reading_options
from plantwatch.core.tables.options import OptionNeeded, ReadOptions
from plantwatch.core.tables.public import SETS
from plantwatch.core.tables.table import listed
from plantwatch.core.terminal import OUTPUT, check_outputs, overwrite_option, progress_bar, say

PASSWORD_VARIABLE = "PLANTWATCH_SOURCE_PASSWORD"
Command = Callable[..., None]

name_option = click.option("--name", default="", help="The new plant's name.")


@click.group("plant")
def command() -> None:
    """Add, connect, edit, export, import and remove plants. PLANT is a name or an id."""


def in_workspace(function: Command) -> Command:
    """Gives a command the open workspace, and the `Plant` if it has a PLANT argument."""

    @workspace_option
    @wraps(function)
    def opened(workspace: Path, **given: Any) -> None:
        with Workspace(workspace) as held:
            if "plant" in given:
                given["plant"] = plant_settings.find_plant(held, given["plant"])
            function(held, **given)

    return opened


@command.command("list")
@in_workspace
def list_plants(workspace: Workspace) -> None:
    """Show the plants."""
    say(*(_summary(workspace, plant) for plant in all_plants(workspace)))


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
    say(_summary(workspace, workspace.store.get(Plant, plant.id)))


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
        _confirming(partial(tags.set_role, workspace, COMMAND_LINE, plant.id, chosen_ids, given))
    if drop is not None:
        _confirming(partial(tags.set_dropped, workspace, COMMAND_LINE, plant.id, chosen_ids, drop))
    if role or drop is not None:
        _train(workspace, plant.id)
    in_use = tags.roles_in_use(workspace, workspace.store.get(Plant, plant.id))
    for one in tags.find_tags(workspace, plant.id):
        if not names or one.id in chosen_ids:
            found = in_use.get(one.id, Role.WATCHED)
            shown = (
                "dropped" if one.dropped else one.role or (found != Role.WATCHED and f"{found} (recognised)")
            )
            say(_line(one.name, one.unit, one.description, one.address, shown, tags.as_type_calls(one)))


@command.command()
@click.argument("name", metavar="PLANT")
@click.argument("url")
@click.option("--tag", "typed", multiple=True, nargs=2, metavar="NAME ADDRESS", help="A tag and its signal.")
@click.option(
    "--under",
    multiple=True,
    help="Take the signals of an OPC UA folder, an MQTT topic filter or a historian's search.",
)
@click.option("--list", "only_list", is_flag=True, help="Show the signals, and change nothing.")
@click.option("--user", default="", help=f"Its password is read from {PASSWORD_VARIABLE}.")
@click.option("--pin", default="", help="OPC UA: the SHA-256 fingerprint of the server's certificate.")
@click.option("--ca", type=click.File(errors="replace"), help="The authority to check a TLS server against.")
@click.option("--allow-unencrypted", is_flag=True, help="OPC UA with no pin, or a login without TLS.")
@click.option("--hold-s", type=float, help="The age at which a tag's last reading expires.")
@click.option("--time-field", default="", help="MQTT: the JSON field with the timestamp.")
@click.option("--good-quality", default="", help="MQTT and SQL: a quality that means good, such as 0.")
@click.option("--kind", type=click.Choice(list(KINDS)), help="Needed for sparkplug, ignition and pi.")
@click.option("--rebirth", is_flag=True, help="Sparkplug: allow asking its nodes for a rebirth.")
@click.option("--history", is_flag=True, help="OPC UA: read the server's history, as from a historian.")
@click.option("--table", help="SQL: the table or view.")
@click.option("--time-column", help="SQL: without it, all four columns are guessed.")
@click.option("--tag-column")
@click.option("--value-column")
@click.option("--quality-column")
@click.option("--time-zone", help="SQL and folders: the zone of stored times that name none.")
@click.option("--wait-s", type=float, help="How long a historian's row waits for late readings.")
@click.option("--days", type=float, help="Also store that much of a historian's past as a recording.")
@click.option("--period-s", type=float, help="A new plant's period. Default: a historian's own, or 1.")
@click.option("--drop-others", is_flag=True, help="Drop an existing plant's tags that get no signal.")
@in_workspace
def connect(
    workspace: Workspace,
    name: str,
    url: str,
    typed: tuple[tuple[str, str], ...],
    under: tuple[str, ...],
    only_list: bool,
    user: str,
    pin: str,
    ca: IO[str] | None,
    kind: str | None,
    days: float | None,
    period_s: float | None,
    drop_others: bool,
    **settings: Any,
) -> None:
    """Connect a plant to the source at URL, or to a folder of files. A new name makes a new plant.

    A new plant takes every signal --under a folder or filter; an existing one those named like its tags.
    """
    plant = plant_settings.plant_called(workspace, name)
    plant_id, kind = plant.id if plant else None, kind or _kind_of(url)
    url = str(Path(url).resolve()) if kind == "folder" else url
    settings |= {"kind": kind, "url": url, "username": user, "certificate": ca.read() if ca else ""}
    if kind == "opcua" and (pin or not settings["allow_unencrypted"]):
        settings["certificate"] = connections.pinned_certificate(workspace, url, pin)
    access = Access(settings, os.environ.get(PASSWORD_VARIABLE, "") if user else "", may_name_folder=True)
    places = under or ([""] if only_list or (has_history(settings) and not typed) else [])
    probes = [connections.try_source(workspace, access, plant_id, place) for place in places]
    signals = [signal for probe in probes for signal in probe.signals]
    for probe in probes:
        if probe.choices and not probe.connected:
            tables = "" if settings["table"] else f" --table can be {listed(probe.choices['table'], 20)}."
            raise InputError(probe.message + tables)
    if only_list:
        say(*(_line(s.address, s.name, s.value is not None and f"{s.value:g}", s.unit) for s in signals))
        return
    addresses = dict(typed)
    known = [replace(w, address=addresses.pop(w.name, w.address)) for w in (wires_of(plant) if plant else ())]
    wires = [*known, *(Wire(*pair) for pair in addresses.items())]
    if plant:
        change = partial(
            connections.connect, workspace, COMMAND_LINE, plant.id, access, suggest(wires, signals)
        )
        _confirming(partial(change, drop_others=drop_others, warn=say))
        _train(workspace, plant.id)
    else:
        period_s = 1.0 if period_s is None and not has_history(settings) else period_s
        connections.add_live_plant(
            workspace, COMMAND_LINE, name, access, pick(wires, signals), period_s, warn=say
        )
    plant = plant_settings.find_plant(workspace, name)
    if days:
        with progress_bar() as progress:
            fetched = finish(workspace, past.fetch_history(workspace, COMMAND_LINE, plant.id, days), progress)
        if fetched["remark"]:
            say(fetched["remark"])
    say(_summary(workspace, plant), "It is recorded while the server runs.")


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
    rows = _confirming(partial(label, workspace, COMMAND_LINE, plant.id))
    _train(workspace, plant.id)
    say(f"Trained {plant.name} on {rows:,} rows.")


def _kind_of(url: str) -> str:
    scheme, is_url, _ = url.lower().partition("://")
    if not is_url:
        return "folder" if Path(url).is_dir() else "mqtt" if scheme.startswith("mqtt") else "opcua"
    return next((kind for kind, ports in PORTS.items() if scheme.partition("+")[0] in ports), "opcua")


def _arrive(workspace: Workspace, job_id: int) -> None:
    with progress_bar() as progress:
        plant_id = finish(workspace, job_id, part(progress, 0, 0.5))["plant_id"]
        finish_training(workspace, plant_id, part(progress, 0.5, 1))
    say(_summary(workspace, workspace.store.get(Plant, plant_id)))


def _confirming(change: Callable[..., Any]) -> Any:
    """Make a change, after asking if it could hide known trouble."""
    try:
        return change()
    except NeedsConfirmation as refusal:
        say(*refusal.warnings)
        click.confirm("Do it anyway?", abort=True)
        return change(confirmed=refusal.warnings)


def _train(workspace: Workspace, plant_id: int) -> None:
    with progress_bar() as progress:
        finish_training(workspace, plant_id, progress)
    for newest in models.versions(workspace, plant_id)[:1]:
        if newest.held and newest.id != workspace.store.get(Plant, plant_id).model_id:
            say(f"Model {newest.version} is held back. {newest.held} Decide on the plant's Models tab.")


def _summary(workspace: Workspace, plant: Plant) -> str:
    rows = sum(recording.rows for recording in recordings(workspace, plant.id))
    source = plant.source["url"] if plant.source else "simulated" if plant.demo else "no live source"
    sizes = f"{len(plant.tags):,} tags, {rows:,} rows at {plant.period_s:g} s"
    group = plant.type and f"type {plant.type}", plant.area and f"area {plant.area}"
    return _line(
        str(plant.id), plant.name, sizes, "trained" if plant.model_id else "no model", source, *group
    )


def _line(*parts: Any) -> str:
    return " | ".join(filter(None, parts))
