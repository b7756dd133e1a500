"""`plantwatch plant connect`: from its options to a plant with a live source."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import click

from plantwatch.core.errors import InputError
from plantwatch.core.service.configuring import connections, past, plant_settings
from plantwatch.core.service.configuring.connections import Access
from plantwatch.core.service.configuring.wiring import Wire, pick, suggest, wires_of
from plantwatch.core.service.site.accounts import COMMAND_LINE
from plantwatch.core.service.transfer.foreground import finish
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.sources.settings import KINDS, PORTS, has_history
from plantwatch.core.tables.table import listed
from plantwatch.core.terminal import progress_bar, say
from plantwatch.core.terminal_plants import confirming, in_workspace, line, retrain, summary

PASSWORD_VARIABLE = "PLANTWATCH_SOURCE_PASSWORD"


@click.command()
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
        say(*(line(s.address, s.name, s.value is not None and f"{s.value:g}", s.unit) for s in signals))
        return
    has_nothing_to_record = not (plant or signals or typed)
    if probes and has_nothing_to_record:
        raise InputError(f"No signals were found. {probes[0].message}")
    addresses = dict(typed)
    known = [replace(w, address=addresses.pop(w.name, w.address)) for w in (wires_of(plant) if plant else ())]
    wires = [*known, *(Wire(*pair) for pair in addresses.items())]
    if plant:
        change = partial(
            connections.connect, workspace, COMMAND_LINE, plant.id, access, suggest(wires, signals)
        )
        confirming(partial(change, drop_others=drop_others, warn=say))
        retrain(workspace, plant.id)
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
    say(summary(workspace, plant), "It is recorded while the server runs.")


def _kind_of(url: str) -> str:
    scheme, is_url, _ = url.lower().partition("://")
    if not is_url:
        return "folder" if Path(url).is_dir() else "mqtt" if scheme.startswith("mqtt") else "opcua"
    return next((kind for kind, ports in PORTS.items() if scheme.partition("+")[0] in ports), "opcua")
