"""The readings in an MQTT payload: one bare value, or the fields of a JSON document."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from plantwatch.core.sources.feed import as_number
from plantwatch.core.tables import words

MAX_PAYLOAD_BYTES = 1_000_000
MAX_DEPTH = 16
MOST_REMEMBERED_CHARACTERS = 4000
YEAR_2000, YEAR_2200 = 946_684_800, 7_258_118_400
_BRANCH = (dict, list)
_MEANINGS = {
    "source time": words.Names("source(time(stamp)?|ts)"),
    "time": words.Names("(event|sample|utc|unix|epoch)?(time(stamp)?|datetime|ts)(utc|[mun]?s|millis)? t"),
    "server time": words.Names("server(time(stamp)?|ts)"),
    "quality": words.Names("(opc|data)?q(uality)?(code)?"),
    "status": words.Names("(opc|ua)?status(code)?"),
    "unit": words.Names("units?"),
    "value": words.VALUE,
    "name": words.TAG,
    "owner": words.OWNER,
}
_SERIAL = re.compile(r"\d+|.*[0-9a-f]{8}.*|[0-9a-z]{20,}|(msg|message).*", re.IGNORECASE)
"""An `id` that numbers the message, not the signal."""


class Reading(NamedTuple):
    path: str
    """As in "pump/flow", with everything that the document says about whose value it is."""
    short_path: str
    """With list entries by one name or their position. It may fit several signals."""
    value: float
    """NaN if it is no number, or is marked bad."""
    stamp: float | None = None
    unit: str = ""
    problem: str = ""
    """The quality that marks it bad."""


@dataclass(frozen=True)
class Dialect:
    """What a user has said about a publisher's JSON."""

    time_field: str = ""
    good_quality: str = ""

    def read(self, payload: bytes) -> list[Reading]:
        """In the order written. A bare value has the path ""."""
        if len(payload) > MAX_PAYLOAD_BYTES:
            return []
        try:
            is_a_number = payload[-1:].isdigit()  # `float` reads it several times as fast
            document = float(payload) if is_a_number else json.loads(payload)
        except (ValueError, RecursionError):
            document = payload.decode(errors="replace")
        if not isinstance(document, _BRANCH):
            return [Reading("", "", as_number(document))]
        name = _identity(document, listed=False)
        return list(self._walk(document, Reading(name and f"{_escaped(name)}/", "", 0.0), 0))

    def _walk(self, node: Any, around: Reading, depth: int) -> Iterator[Reading]:
        """`around` is what the enclosing objects say: their path, time, unit and quality."""
        if depth == MAX_DEPTH:
            return
        if isinstance(node, list):
            children = [
                (
                    _escaped(_identity(item, listed=True) or str(at)),
                    _escaped(_short_name(item) or str(at)),
                    item,
                )
                for at, item in enumerate(node)
            ]
        else:
            around, told = self._described(node, around)
            names = _shape(tuple(node)).names
            children = [(names[key], names[key], child) for key, child in node.items() if key not in told]
        above, short_above, _, stamp, unit, problem = around
        for name, short_name, child in children:
            path, short_path = above + name, short_above + short_name
            if isinstance(child, _BRANCH):
                inside = around._replace(path=f"{path}/", short_path=f"{short_path}/")
                yield from self._walk(child, inside, depth + 1)
            else:
                yield Reading(
                    path, short_path, math.nan if problem else as_number(child), stamp, unit, problem
                )

    def _described(self, node: dict[str, Any], around: Reading) -> tuple[Reading, list[str]]:
        """`around` with what an object says of its values, and the object's fields that hold times."""
        keys = _shape(tuple(node)).by_meaning
        usual = (key for meaning in ("source time", "time", "server time") for key in keys.get(meaning, ()))
        stamps = {
            key: stamp
            for key in ([self.time_field] if self.time_field else usual)
            if (stamp := _as_time(_at(node, key))) is not None
        }
        if stamps:
            around = around._replace(stamp=next(iter(stamps.values())))
        for key in keys.get("unit", ()):
            around = around._replace(unit=node[key]) if isinstance(node[key], str) else around
        for key in (*keys.get("quality", ()), *keys.get("status", ())):
            if str(node[key]) != self.good_quality and _says_bad(key, node[key], "value" in keys):
                around = around._replace(problem=f"{key} {node[key]}"[:80])
        return around, list(stamps)


@lru_cache(maxsize=2**14)
def _meaning(key: str) -> str:
    return next((meaning for meaning, names in _MEANINGS.items() if key in names), "")


class _Shape(NamedTuple):
    """Of an object's keys."""

    by_meaning: dict[str, list[str]]
    names: dict[str, str]
    """Each as a step of a path."""


def _worked_out(keys: tuple[str, ...]) -> _Shape:
    by_meaning: dict[str, list[str]] = {}
    for key in keys:
        by_meaning.setdefault(_meaning(key[:40]), []).append(key)
    return _Shape(by_meaning, {key: _escaped(key) for key in keys})


_remembered = lru_cache(maxsize=2**11)(_worked_out)


def _shape(keys: tuple[str, ...]) -> _Shape:
    """A publisher's objects mostly have the same keys each time."""
    return _remembered(keys) if len("".join(keys)) <= MOST_REMEMBERED_CHARACTERS else _worked_out(keys)


def _escaped(name: str) -> str:
    return name.replace("~", "~0").replace("/", "~1")  # as in a JSON pointer


def _at(node: Any, path: str) -> Any:
    for step in path.split("/"):
        node = node.get(step) if isinstance(node, dict) else None
    return node


def _identity(node: Any, listed: bool) -> str:
    """Whose values an object holds. Gateways send only what has changed, so a position says nothing."""
    if not isinstance(node, dict):
        return ""
    keys = _shape(tuple(node)).by_meaning

    def cells(meaning: str) -> dict[str, Any]:
        return {key: node[key] for key in sorted(keys.get(meaning, ())) if type(node[key]) in (str, int)}

    def is_word(cell: Any) -> bool:
        return math.isnan(as_number(cell)) and _as_time(cell) is None

    owners = [cell for key, cell in cells("owner").items() if is_word(cell) or _is_numbered(key, cell)]
    names = [
        cell
        for key, cell in cells("name").items()
        if isinstance(cell, str)
        and (listed or "value" in keys or key.lower() in ("id", "name"))  # else "signal" may be "weak"
        and (listed or key.lower() != "id" or not _SERIAL.fullmatch(cell))
    ]
    if listed and not names:
        names = [cell for key, cell in cells("name").items() if _is_numbered(key, cell)]
        names = names or [cell for cell in cells("").values() if "value" in keys and is_word(cell)]
    # Telegraf and InfluxDB tell the series of one name apart by their tags.
    series = node["tags"] if "fields" in node and isinstance(node.get("tags"), dict) else {}
    labels = [f"{key}={text}" for key, text in sorted(series.items())]
    return ",".join(map(str, [*owners, *names, *labels]))


def _is_numbered(key: str, cell: str | int) -> bool:
    return str(cell).isdecimal() and key in words.NUMBERED


def _short_name(item: Any) -> str:
    names = map(item.get, ("id", "name", "tag")) if isinstance(item, dict) else ()
    return next((name for name in names if isinstance(name, str)), "")


def _says_bad(key: str, quality: Any, beside_value: bool) -> bool:
    """A "status" may be a pump's, a "quality" a product's and "q" a flow, so only clear codes count."""
    if isinstance(quality, dict):  # OPC UA writes {"Code": 2150891520, "Symbol": "BadSensorFailure"}
        return any(
            _says_bad(key, part, beside_value) for part in quality.values() if type(part) in (int, str)
        )
    if isinstance(quality, str) and quality.lower().startswith(("bad", "uncertain")):
        return True
    is_quality = _meaning(key[:40]) == "quality"
    code = words.quality_code(str(quality)) if type(quality) in (int, str, bool) else None
    if code is None:
        return is_quality and isinstance(quality, str) and quality[:40] in words.BAD
    if abs(code) >= words.UA_UNCERTAIN:
        return True
    is_surely_a_code = beside_value or quality is False or "code" in key.lower()
    if is_quality and is_surely_a_code:
        return code not in (1, 100) and not words.is_classic_good(code)
    return is_quality and len(key) > 1 and code == 0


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
