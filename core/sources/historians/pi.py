r"""AVEVA PI, through PI Web API. An address is a point's path: `\\server\FT101.PV`.

Only recorded values are asked for. PI interpolates between them, which would draw on a later value.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import nan
from typing import Any

import pandas as pd

from plantwatch.core.sources.feed import MAX_SIGNALS, Probe, Signal, as_number, found
from plantwatch.core.sources.historians.base import MOST_READINGS, Readings, TooManyReadings
from plantwatch.core.sources.historians.columns import StoredTime, moment
from plantwatch.core.sources.historians.web import WebService, batches
from plantwatch.core.sources.settings import Connection

POINTS_PER_REQUEST = 20
POINTS_PER_PAGE = 1000
VALUES_PER_REQUEST = 100_000
"""The server's own limit is 150,000, unless its admin has changed it."""


class PiWebApi(WebService):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._web_ids: dict[str, str] = {}

    def search(self, text: str) -> Probe:
        signals: list[Signal] = []
        for server in self._items("dataservers"):
            first = 0
            while len(signals) <= MAX_SIGNALS:
                page = [("nameFilter", f"*{text}*"), ("startIndex", first), ("maxCount", POINTS_PER_PAGE)]
                if not (points := self._items(f"dataservers/{server['WebId']}/points", *page)):
                    break
                first += len(points)
                self._web_ids |= {point["Path"]: point["WebId"] for point in points}
                signals += map(_signal, points)
        probe = found(signals, "")  # the server has searched, with wildcards of its own
        return replace(probe, signals=self.with_values(probe.signals))

    def between(self, addresses: Sequence[str], start: float, end: float) -> Readings:
        positions, parts = self._positions(addresses), []
        for some in batches(list(positions), POINTS_PER_REQUEST):
            most = VALUES_PER_REQUEST // len(some)
            span = [("endTime", _time(end)), ("boundaryType", "Inside"), ("maxCount", most)]
            waiting = [(some, _time(start))]
            while waiting:
                web_ids, since = waiting.pop()
                for stream in self._streams("recorded", web_ids, ("startTime", since), *span):
                    values, position = stream.get("Items") or [], positions[stream["WebId"]]
                    # A full page does not say whether more follow. The next begins with its last time.
                    if len(values) >= most:
                        if (final := values[-1]["Timestamp"]) == values[0]["Timestamp"]:
                            raise self.refusal(f"{stream['Name']} has {most:,} values for one time")
                        waiting.append(([stream["WebId"]], final))
                        values = [value for value in values if value["Timestamp"] != final]
                    parts.append(self._readings(addresses[position], position, stream, values))
                if sum(map(len, parts)) > MOST_READINGS:
                    raise TooManyReadings
        return Readings.join(parts)

    def last(self, addresses: Sequence[str], start: float, end: float) -> Readings:
        positions, parts = self._positions(addresses), []
        for some in batches(list(positions), POINTS_PER_REQUEST):
            for stream in self._streams(
                "recordedattime", some, ("time", _time(end)), ("retrievalMode", "AtOrBefore")
            ):
                # Where there is none, PI makes up the state No Data for the time that was asked.
                values = [value for value in [stream.get("Value")] if value and not _is_no_data(value)]
                position = positions[stream["WebId"]]
                parts.append(self._readings(addresses[position], position, stream, values))
        return Readings.join(parts)

    def _positions(self, addresses: Sequence[str]) -> dict[str, int]:
        """By WebId, of the points that exist."""
        for some in batches([one for one in addresses if one not in self._web_ids], POINTS_PER_REQUEST):
            asked = {path.casefold(): path for path in some}
            for item in self._items("points/multiple", *(("path", path) for path in some)):
                if item.get("Object"):
                    self._web_ids[asked[item["Identifier"].casefold()]] = item["Object"]["WebId"]
        self.note(addresses, {one: "no such point" for one in addresses if one not in self._web_ids})
        return {self._web_ids[one]: at for at, one in enumerate(addresses) if one in self._web_ids}

    def _readings(
        self, address: str, position: int, stream: Mapping[str, Any], values: Sequence[Mapping[str, Any]]
    ) -> Readings:
        for failed in (stream, *values):
            if errors := failed.get("Errors") or (failed.get("Exception") or {}).get("Errors"):
                words = errors[0].get("Message") if isinstance(errors[0], dict) else errors[0]
                self.problems[address] = str(self.refusal(words)).rstrip(".")
                return Readings.join([])
        times = pd.to_datetime(
            pd.Series([value["Timestamp"] for value in values]), format="ISO8601", utc=True
        )
        return Readings.of(position, StoredTime().seconds(times), [_number(value) for value in values])

    def _streams(self, action: str, web_ids: Sequence[str], *fields: tuple[str, Any]) -> list[dict[str, Any]]:
        return self._items(f"streamsets/{action}", *(("webId", web_id) for web_id in web_ids), *fields)

    def _items(self, path: str, *fields: tuple[str, Any]) -> list[dict[str, Any]]:
        answer = self.get(f"{self.path}/{path}", fields)
        if failure := answer.get("WebException"):  # it broke off after it had sent the status 200
            raise self.refusal(failure.get("Errors"))
        return answer.get("Items") or []


def _signal(point: Mapping[str, Any]) -> Signal:
    unit, description = point.get("EngineeringUnits") or "", point.get("Descriptor") or ""
    is_number = point.get("PointType") not in ("String", "Blob", "Timestamp")
    return Signal(point["Path"], point["Name"], unit, description, readable=is_number)


def _number(value: Mapping[str, Any]) -> float:
    """A digital state is its code within its set. The system's states, such as I/O Timeout, are no values."""
    held = value.get("Value")
    if value.get("Good") is False or value.get("Questionable"):
        return nan
    if isinstance(held, dict):
        return nan if held.get("IsSystem") else as_number(held.get("Value"))
    return as_number(held)


def _is_no_data(value: Mapping[str, Any]) -> bool:
    return isinstance(held := value.get("Value"), dict) and held.get("Name") == "No Data"


def _time(time: float) -> str:
    return moment(time).isoformat().replace("+00:00", "Z")
