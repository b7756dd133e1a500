"""InfluxDB, through InfluxQL at /query, which versions 1 to 3 share.

An address is a series as the line protocol writes it, and a field: `pump,unit=P1#flow`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import isnan
from typing import Any
from urllib.parse import unquote

import numpy as np

from plantwatch.core.sources.feed import MAX_SIGNALS, Probe, Signal, as_number, found
from plantwatch.core.sources.historians.base import MOST_READINGS, Readings, TooManyReadings
from plantwatch.core.sources.historians.web import WebService, batches

SERIES_PER_QUERY = 40
MOST_MEASUREMENTS = 200
_PART = r"(?:\\.|[^\\,=#])+"
_ADDRESS = re.compile(rf"({_PART})((?:,{_PART}={_PART})*)#({_PART})", re.DOTALL)

SeriesTags = tuple[tuple[str, str], ...]


class Influx(WebService):
    def search(self, text: str) -> Probe:
        fields = {one["name"]: [row[0] for row in one["values"]] for one in self._ask("SHOW FIELD KEYS")}
        # The text may also be in a series' tags, so those that it names only come first.
        named = sorted(fields, key=lambda name: text.casefold() not in f"{name} {fields[name]}".casefold())
        signals: list[Signal] = []
        for measurement in named[:MOST_MEASUREMENTS]:
            latest = f"SELECT * FROM {_name(measurement)} GROUP BY * ORDER BY time DESC LIMIT 1"
            for series in self._ask(latest):
                signals += found(_signals(series, fields[measurement]), text).signals
            if len(signals) > MAX_SIGNALS:
                break
        return found(sorted(signals, key=lambda signal: signal.address.casefold()), text)

    def between(self, addresses: Sequence[str], start: float, end: float) -> Readings:
        return self._read(addresses, start, end, only_last=False)

    def last(self, addresses: Sequence[str], start: float, end: float) -> Readings:
        return self._read(addresses, start, end, only_last=True)

    def _read(self, addresses: Sequence[str], start: float, end: float, *, only_last: bool) -> Readings:
        # A series' last point need not have every field, so for that each field has a query of its own.
        groups: dict[tuple[str, str], dict[SeriesTags, dict[str, int]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        parsed = [_ADDRESS.fullmatch(address) for address in addresses]
        wrong = [address for address, parts in zip(addresses, parsed, strict=True) if not parts]
        self.note(addresses, dict.fromkeys(wrong, "not measurement,tag=value#field"))
        for position, parts in enumerate(parsed):
            if parts:
                pairs = re.findall(rf",({_PART})=({_PART})", parts[2], re.DOTALL)
                tags = tuple(sorted((_bare(key), _bare(value)) for key, value in pairs))
                groups[_bare(parts[1]), parts[3] * only_last][tags][_bare(parts[3])] = position
        span = f"time >= {round(start * 1e6) * 1000} AND time <= {round(end * 1e6) * 1000}"
        most = MOST_READINGS // len(addresses)
        found_parts: list[Readings] = []
        ending = "ORDER BY time DESC LIMIT 1" if only_last else f"LIMIT {most + 1}"
        for (measurement, _), wanted in groups.items():
            for some in batches(list(wanted), SERIES_PER_QUERY):
                fields = ", ".join(sorted({_name(field) for tags in some for field in wanted[tags]}))
                points = f"{_name(measurement)} WHERE {span}{_among(some)}"
                for series in self._ask(f"SELECT {fields} FROM {points} GROUP BY * {ending}"):
                    if series.get("partial") or len(series["values"]) > most:
                        raise TooManyReadings
                    found_parts += _readings(series, wanted.get(_tags_of(series), {}))
        return Readings.join(found_parts)

    def _ask(self, query: str) -> list[dict[str, Any]]:
        root, _, database = self.path.rpartition("/")
        answer = self.get(f"{root}/query", [("db", unquote(database)), ("epoch", "ns"), ("q", query)])
        result = (answer.get("results") or [{"error": answer.get("error", "nothing")}])[0]
        if result.get("partial") or "max-select-point" in result.get("error", ""):
            raise TooManyReadings
        if "error" in result:
            raise self.refusal(result["error"])
        return [series for series in result.get("series", ()) if series.get("values")]


def _signals(series: Mapping[str, Any], fields: Sequence[str]) -> Iterator[Signal]:
    tags, latest = _tags_of(series), dict(zip(series["columns"], series["values"][0], strict=True))
    key = ",".join([_escaped(series["name"]), *(f"{_escaped(key)}={_escaped(value)}" for key, value in tags)])
    for field in dict.fromkeys(fields):
        value = as_number(latest.get(field))
        steps = (
            [*(tag for _, tag in tags), field] if field != "value" else [series["name"], *dict(tags).values()]
        )
        is_text = isnan(value) and latest.get(field) is not None
        yield Signal(
            f"{key}#{_escaped(field)}",
            ".".join(steps),
            value=None if isnan(value) else value,
            readable=not is_text,
        )


def _readings(series: Mapping[str, Any], positions: Mapping[str, int]) -> Iterator[Readings]:
    columns = dict(zip(series["columns"], zip(*series["values"], strict=True), strict=True))
    times = np.array(columns["time"]) // 1000 / 1e6
    for field, position in positions.items():
        logged = [at for at, value in enumerate(columns.get(field, ())) if value is not None]
        yield Readings.of(position, times[logged], [as_number(columns[field][at]) for at in logged])


def _tags_of(series: Mapping[str, Any]) -> SeriesTags:
    """A tag that only other series have comes back empty."""
    return tuple(sorted((key, value) for key, value in (series.get("tags") or {}).items() if value))


def _among(series: Sequence[SeriesTags]) -> str:
    each = [
        " AND ".join(f"{_name(key)} = {_quoted(value, chr(39))}" for key, value in tags) for tags in series
    ]
    return f" AND (({') OR ('.join(each)}))" if all(each) else ""


def _name(text: str) -> str:
    return _quoted(text, '"')


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace("\\", "\\\\").replace(quote, f"\\{quote}").replace("\n", "\\n") + quote


def _escaped(text: str) -> str:
    return re.sub(r"[\\,=#]", r"\\\g<0>", text)


def _bare(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)
