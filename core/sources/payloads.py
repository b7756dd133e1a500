"""The readings in an MQTT payload: one bare value, or the fields of a JSON document."""

import json
import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from plantwatch.core.sources.feed import as_number

MAX_PAYLOAD_BYTES = 1_000_000
MAX_DEPTH = 16
BRANCH = (dict, list)
TIME_FIELDS = ("timestamp", "time", "ts", "t", "Timestamp", "Time", "SourceTimestamp")
QUALITY_FIELDS = ("quality", "Quality", "q")
NAME_FIELDS = ("id", "name", "tag")
UNIT_FIELDS = ("unit", "units")
YEAR_2000, YEAR_2200 = 946_684_800, 7_258_118_400


class Field(NamedTuple):
    value: float
    """NaN if it is no number, or is marked bad."""
    stamp: float | None = None
    unit: str = ""


def read_payload(payload: bytes | bytearray, time_field: str = "") -> dict[str, Field]:
    """The fields by path, as in "pump/flow". A bare value has the path ""."""
    if len(payload) > MAX_PAYLOAD_BYTES:
        return {}
    try:
        document = json.loads(payload)
    except (ValueError, RecursionError):
        document = payload.decode(errors="replace")
    if not isinstance(document, BRANCH):
        return {"": Field(as_number(document))}
    return dict(_walk(document, "", 0, Field(0.0), (time_field,) if time_field else TIME_FIELDS))


def _walk(
    node: Any, prefix: str, depth: int, around: Field, time_fields: tuple[str, ...]
) -> Iterator[tuple[str, Field]]:
    """`around` is what the enclosing objects say: their time, their unit, and NaN if they are bad."""
    if depth == MAX_DEPTH:
        return
    if isinstance(node, list):
        children = {_name(item) or str(position): item for position, item in enumerate(node)}
    else:
        children = dict(node)
        for name in time_fields:
            if (stamp := _as_time(_at(node, name))) is not None:
                around = around._replace(stamp=stamp)
                children.pop(name, None)
                break
        if any(_says_bad(node.get(name)) for name in QUALITY_FIELDS):
            around = around._replace(value=math.nan)
        if unit := _text(node, UNIT_FIELDS):
            around = around._replace(unit=unit)
    bad, stamp, unit = math.isnan(around.value), around.stamp, around.unit
    for name, child in children.items():
        path = prefix + name.replace("~", "~0").replace("/", "~1")  # as in a JSON pointer
        if isinstance(child, BRANCH):
            yield from _walk(child, f"{path}/", depth + 1, around, time_fields)
        else:
            yield path, Field(math.nan if bad else as_number(child), stamp, unit)


def _at(node: Any, path: str) -> Any:
    for step in path.split("/"):
        node = node.get(step) if isinstance(node, dict) else None
    return node


def _name(item: Any) -> str:
    """Gateways list only the tags that have changed, so an entry's name identifies it, not its position."""
    return _text(item, NAME_FIELDS) if isinstance(item, dict) else ""


def _text(node: dict[str, Any], names: tuple[str, ...]) -> str:
    return next((node[name] for name in names if isinstance(node.get(name), str)), "")


def _says_bad(quality: Any) -> bool:
    """Numbers are not judged: 0 is good in OPC UA and bad in OPC DA, and "q" may be a flow."""
    return quality is False or (isinstance(quality, str) and quality.lower().startswith(("bad", "uncertain")))


def _as_time(value: Any) -> float | None:
    """ISO 8601 (UTC unless it says otherwise), or s, ms, µs or ns since 1970."""
    number = as_number(value)
    if math.isnan(number) and isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            return None
        number = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return next(
        (number / per_s for per_s in (1, 1e3, 1e6, 1e9) if YEAR_2000 < number / per_s < YEAR_2200), None
    )
