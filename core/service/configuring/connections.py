"""Testing a live source, connecting a plant to it, and disconnecting.

A source is switched on only after a test has passed. One that is off waits in a site setting, where the
running service never looks.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete
from sqlalchemy.orm import Session

from plantwatch.core.errors import InputError
from plantwatch.core.samples import TagInfo
from plantwatch.core.service.configuring import past, tags
from plantwatch.core.service.configuring.plant_settings import check_zone
from plantwatch.core.service.configuring.wiring import Wire
from plantwatch.core.service.plants.plants import add_plant, free_name
from plantwatch.core.service.review.teaching import Confirmed, teach
from plantwatch.core.service.workspace import Workspace
from plantwatch.core.sources import live
from plantwatch.core.sources.certificates import CLIENT_URI, new_identity
from plantwatch.core.sources.pushed import PUSH
from plantwatch.core.store.database import fetch, get_setting, put_setting
from plantwatch.core.store.schema import Plant, Setting, Tag
from plantwatch.core.tables.table import listed

RECIPIENT = ("kind", "url", "username", "certificate", "allow_unencrypted")
"""The settings that decide who gets to see a password."""
_IDENTITY = "opcua client identity"
_log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Access:
    """How to reach a source, as a user gave it. docs/live-sources.md describes the settings."""

    settings: Mapping[str, Any]
    password: str = ""
    """Empty: the plant's stored one, if it would go to the same recipient."""
    may_name_folder: bool = False
    """For whoever can read the server's files anyway. A page can only keep the folder that a plant has."""


def try_source(
    workspace: Workspace, access: Access, plant_id: int | None = None, under: str = ""
) -> live.Probe:
    """Connect once, and list the signals `under` an OPC UA folder or an MQTT topic filter, or by a search."""
    return live.probe(*_completed(workspace, access, plant_id), under)


def pinned_certificate(workspace: Workspace, url: str, fingerprint: str) -> str:
    """An OPC UA server's certificate, if it has that SHA-256 fingerprint. No login is sent to find out."""
    shown = try_source(workspace, Access({"kind": "opcua", "url": url})).certificate
    if shown is None:
        raise InputError("The server shows no certificate to pin.")
    if shown.fingerprint.replace(":", "") != fingerprint.replace(":", "").strip().upper():
        raise InputError(
            f"The server's certificate ({shown.subject}) has the fingerprint {shown.fingerprint}. "
            "Compare that with the server's own display, then pin it."
        )
    return shown.pem


def add_live_plant(
    workspace: Workspace,
    actor: str,
    name: str,
    access: Access,
    wires: Sequence[Wire],
    period_s: float | None = 1.0,
    zone: str = "UTC",
    *,
    history_days: float | None = 0,
    warn: Callable[[str], object] = _log.warning,
) -> int:
    """A new plant, which starts to record. Gives its id. `warn` hears of silent tags.

    A period of None is a historian's own. A job fetches a historian's last `history_days`, where
    None stands for the usual number, or as many as a recording holds.
    """
    if period_s is not None or not live.has_history(access.settings):
        check_period(period_s)
    check_zone(zone)
    with workspace.store.read() as db:
        free_name(db, name)
    infos = [_info(wire) for wire in wires]
    tags.check_names(info.name for info in infos)
    settings, secrets, own_period_s = _tested(workspace, access, None, wires, warn)
    if (period_s := period_s or own_period_s) is None:
        raise InputError("The historian has too few readings to show how often it logs. Give the period.")
    with workspace.store.change(actor, "add live plant") as (db, entry):
        plant = add_plant(db, name, infos, period_s, zone)
        for tag, wire in zip(plant.tags, wires, strict=True):
            tag.address = wire.address
        plant.source, plant.secrets = settings, secrets
        if history_days != 0 and live.has_history(settings):
            days = min(past.USUAL_DAYS, past.most_days(plant)) if history_days is None else history_days
            past.queue_history(db, workspace, actor, plant, days)
        entry.plant_id, entry.detail = plant.id, _described(settings, wires)
        return plant.id


def connect(
    workspace: Workspace,
    actor: str,
    plant_id: int,
    access: Access,
    wires: Sequence[Wire],
    *,
    drop_others: bool = False,
    warn: Callable[[str], object] = _log.warning,
    confirmed: Confirmed = (),
) -> None:
    """Give a plant this source. A wire without a tag id is a new tag, unless a tag has its name.

    Every watched tag needs an address, or else `drop_others`.
    """
    plant, wires = workspace.store.get(Plant, plant_id), [wire for wire in wires if wire.address]
    if plant.demo:
        raise InputError("A demo plant runs on its simulator. Add a new plant for live data.")
    check_period(plant.period_s)
    settings, secrets, _ = _tested(workspace, access, plant_id, wires, warn)
    with teach(workspace, actor, "connect source", plant_id, confirmed) as (db, change):
        plant = fetch(db, Plant, plant_id)
        wired = _wire(db, plant_id, wires)
        others = [tag for tag in plant.tags if tag not in wired]
        if others and not drop_others:
            raise InputError(
                f"No signal is given for {listed([tag.name for tag in others])}. "
                "Match each tag to a signal, or have those without one dropped."
            )
        tags.check_droppable(plant, others)
        same_server = (saved_settings(db, plant) or {}).get("url") == settings["url"]
        for tag in tags.all_tags(db, plant_id):
            if tag not in wired and not (tag.dropped and same_server):
                tag.dropped, tag.address = True, None
        plant.source, plant.secrets, plant.zone = settings, secrets, plant.zone or "UTC"
        forget_parked(db, plant_id)
        change.detail = _described(settings, wires)
        change.reason = "Tags changed with the source"


def disconnect(workspace: Workspace, actor: str, plant_id: int) -> None:
    """Switch the source off and forget its password. Its other settings wait for the next connection."""
    with workspace.store.change(actor, "disconnect source", plant_id) as (db, entry):
        plant = fetch(db, Plant, plant_id)
        if not plant.source:
            raise InputError(f"{plant.name} is not connected.")
        park(db, plant_id, plant.source)
        entry.detail = plant.source["url"]
        plant.source, plant.secrets = None, None


def saved_settings(db: Session, plant: Plant) -> dict[str, Any] | None:
    """Those of the plant's source, whether it is on or off. Pushing has none to test or to export."""
    saved = plant.source or get_setting(db, _parked(plant.id))
    return None if saved and saved["kind"] == PUSH else saved


def park(db: Session, plant_id: int, settings: Mapping[str, Any]) -> None:
    put_setting(db, _parked(plant_id), dict(settings))


def forget_parked(db: Session, plant_id: int) -> None:
    db.execute(delete(Setting).where(Setting.key == _parked(plant_id)))


def client_identity(workspace: Workspace) -> tuple[str, str]:
    """The certificate and key that this workspace shows to every OPC UA server. They are made once."""
    with workspace.store.read() as db:
        identity = get_setting(db, _IDENTITY)
    if identity is None:
        made = new_identity("Plantwatch", CLIENT_URI)
        with workspace.store.write() as db:
            put_setting(db, _IDENTITY, identity := get_setting(db, _IDENTITY, made))
    return identity[0], identity[1]


def _completed(
    workspace: Workspace, access: Access, plant_id: int | None
) -> tuple[dict[str, Any], dict[str, str]]:
    settings, secrets = dict(access.settings), {"password": access.password}
    if settings.get("kind") == "opcua":
        settings["client_certificate"], secrets["client_key"] = client_identity(workspace)
    settings, secrets = live.check_settings(settings, secrets)
    plant = None if plant_id is None else workspace.store.get(Plant, plant_id)
    is_own = plant and plant.source and plant.source.get("url") == settings["url"]
    if settings["kind"] == "folder" and not (access.may_name_folder or is_own):
        raise InputError("A folder can only be named on the server, with: plantwatch plant connect")
    stored = plant.secrets.get("password") if plant and plant.source and plant.secrets else None
    if plant and stored and settings["username"] and "password" not in secrets:
        if any(settings[name] != plant.source.get(name) for name in RECIPIENT):
            raise InputError(
                "Type the password again. The stored one is not used once the URL, the user, "
                "the certificate or the encryption has changed."
            )
        secrets["password"] = stored
    return settings, secrets


def _tested(
    workspace: Workspace,
    access: Access,
    plant_id: int | None,
    wires: Sequence[Wire],
    warn: Callable[[str], object],
) -> tuple[dict[str, Any], dict[str, str], float | None]:
    """What to store, once a connection with it has worked, and the period that suits the source."""
    tags.check_count(len(wires))
    settings, secrets = _completed(workspace, access, plant_id)
    addresses = {"addresses": [wire.address for wire in wires]}
    probe = live.check_source(settings | addresses, secrets, [wire.name for wire in wires])
    if not probe.connected:
        raise InputError(probe.message)
    if silent := [wire.name for wire in wires if wire.address in probe.silent]:
        slow = ", unless it is published rarely" if settings["kind"] == "mqtt" else ""
        if settings["kind"] == "sparkplug" and not settings["rebirth"]:
            slow = ", unless it is waiting for its node's birth"
        warn(f"The source answers, but gave no value for {listed(silent)}. Check the address{slow}.")
    del settings["addresses"]
    return settings | probe.guessed, secrets, probe.period_s


def _wire(db: Session, plant_id: int, wires: Sequence[Wire]) -> set[Tag]:
    """Give the wires' tags their addresses, adding those that are new."""
    known = tags.all_tags(db, plant_id)
    by_name, wired = {tag.name: tag for tag in known}, []
    for wire in wires:
        if wire.tag_id is not None:
            tag = fetch(db, Tag, wire.tag_id, plant_id)
        else:
            info = _info(wire)
            tag = by_name.get(info.name) or Tag(plant_id=plant_id, **vars(info))
        tag.address, tag.dropped = wire.address, False
        wired.append(tag)
    tags.check_names(tag.name for tag in (*wired, *set(known).difference(wired)))
    db.add_all(wired)
    return set(wired)


def _info(wire: Wire) -> TagInfo:
    return tags.cleaned(TagInfo(wire.name, wire.unit, wire.description))


def check_period(period_s: float | None) -> None:
    if not (isinstance(period_s, int | float) and live.MIN_PERIOD_S <= period_s <= live.MAX_PERIOD_S):
        raise InputError(f"A live plant's period is from {live.MIN_PERIOD_S} to {live.MAX_PERIOD_S:,} s.")


def _described(settings: Mapping[str, Any], wires: Sequence[Wire]) -> str:
    unencrypted = ", unencrypted allowed" if settings["allow_unencrypted"] else ""
    rebirth = ", rebirth requests allowed" if settings["rebirth"] else ""
    user = settings["username"] or "anonymous"
    return f"{settings['url']} as {user}{unencrypted}{rebirth}, {len(wires):,} tags"


def _parked(plant_id: int) -> str:
    return f"source of plant {plant_id}"
