"""Tennessee Eastman, SKAB and BATADAL, from a folder as their publishers ship it. Credits: data/public."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

from plantwatch.core.errors import InputError
from plantwatch.core.samples import TagInfo
from plantwatch.core.states import NORMAL

DEPTH = 3  # how many folders down from the given one the files may lie
TEP_PERIOD_S, TEP_ONSET, TEP_START = 180, 160, "2025-01-01"  # its files have no times
SKAB_TRAINING_ROWS = 400
SKAB_VALVES = {"valve1": "inlet valve closed", "valve2": "outlet valve closed"}
# The last file of each kind in the folder "other".
SKAB_OTHERS = {4: "leak", 9: "rotor imbalance", 11: "water added", 13: "cavitation", 14: "hot water"}


@dataclass(frozen=True)
class Run:
    name: str
    frame: pd.DataFrame
    """A column of floats per tag, on the file's own times."""
    truth: pd.Series
    """"normal" or the name of a state, for each row."""
    training_rows: int
    """So many rows from the start are for training, and the rest for testing."""


@dataclass(frozen=True)
class State:
    kind: str
    """"fault" or "attack"."""
    description: str
    targets: tuple[str, ...]
    """The tags that an attack was aimed at."""


@dataclass(frozen=True)
class PublicSet:
    title: str
    credit: str
    period_s: float
    marker: str
    """The pattern of a file by which the set's folder is recognised."""
    reader: Callable[[Path, list[str]], Iterator[Run]]


@dataclass(frozen=True)
class PublicData:
    title: str
    credit: str
    period_s: float
    tags: list[TagInfo]
    states: dict[str, State]
    runs: dict[str, Run]


def read_public(name: str, folder: str | os.PathLike[str]) -> PublicData:
    """Every run of the set "tep", "skab" or "batadal" that is in the folder, or a few folders below it."""
    if name not in SETS:
        raise InputError(f"There is no public data set {name!r}. Choose from {', '.join(SETS)}.")
    known = SETS[name]
    home = _home(Path(folder).expanduser(), known)
    tags = [TagInfo(row["name"], row["unit"], row["description"]) for row in _facts("tags", name)]
    runs = {run.name: run for run in known.reader(home, [tag.name for tag in tags])}
    states = {
        row["name"]: State(row["kind"], row["description"], tuple(row["targets"].split()))
        for row in _facts("states", name)
    }
    return PublicData(known.title, known.credit, known.period_s, tags, states, runs)


def _home(folder: Path, known: PublicSet) -> Path:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    for depth in range(DEPTH + 1):
        if found := sorted(folder.glob("*/" * depth + known.marker)):
            return found[0].parents[known.marker.count("/")]
    raise InputError(f"{folder} does not hold {known.title}: no {known.marker} was found in it.")


def _facts(table: str, name: str) -> list[dict[str, str]]:
    with (files("plantwatch") / "data" / "public" / f"{table}.csv").open("rb") as file:
        facts = pd.read_csv(file, dtype=str, keep_default_na=False)
    return facts[facts["set"] == name].to_dict("records")


def _tep(home: Path, tags: list[str]) -> Iterator[Run]:
    for path in sorted([*home.glob("d[0-9][0-9].dat"), *home.glob("d[0-9][0-9]_te.dat")]):
        fault, is_test = int(path.stem[1:3]), path.stem.endswith("_te")
        try:
            values = pd.read_csv(path, sep=r"\s+", header=None, dtype=float).to_numpy()
            if values.shape[1] != len(tags):  # d00.dat has a line per tag
                values = values.T
            times = pd.date_range(TEP_START, periods=len(values), freq=f"{TEP_PERIOD_S}s", name="time")
            frame = pd.DataFrame(values, times, tags)
        except ValueError as error:
            raise InputError(f"{path} is not a table of {len(tags)} numbers a row.") from error
        faulty = (np.arange(len(frame)) >= TEP_ONSET * is_test) & (fault > 0)
        truth = pd.Series(np.where(faulty, f"fault {fault}", NORMAL), times)
        yield Run(path.stem, frame, truth, 0 if is_test else len(frame))


def _skab(home: Path, tags: list[str]) -> Iterator[Run]:
    for path in [*home.glob("anomaly-free.csv"), *home.glob("anomaly-free/anomaly-free.csv")]:
        frame = _timed(path, ";", "ISO8601", tags)
        yield Run(path.stem, frame, pd.Series(NORMAL, frame.index), len(frame))
    for group in (*SKAB_VALVES, "other"):
        numbered = {int(path.stem): path for path in (home / group).glob("*.csv") if path.stem.isdecimal()}
        for number, path in sorted(numbered.items()):
            other = next((name for last, name in SKAB_OTHERS.items() if number <= last), "anomaly")
            frame = _timed(path, ";", "ISO8601", [*tags, "anomaly"])
            truth = pd.Series(
                np.where(frame["anomaly"] == 1, SKAB_VALVES.get(group, other), NORMAL), frame.index
            )
            yield Run(f"{group}/{number}", frame[tags], truth, min(SKAB_TRAINING_ROWS, len(frame)))


def _batadal(home: Path, tags: list[str]) -> Iterator[Run]:
    for name in ("dataset03", "dataset04"):
        for path in home.glob(f"BATADAL_{name}.csv"):
            frame = _timed(path, ",", "%d/%m/%y %H", tags)
            truth = pd.Series(NORMAL, frame.index)
            for attack in _facts("states", "batadal"):
                truth[(frame.index >= attack["start"]) & (frame.index <= attack["end"])] = attack["name"]
            yield Run(name, frame, truth, len(frame) if name == "dataset03" else 0)


def _timed(path: Path, separator: str, time_format: str, columns: list[str]) -> pd.DataFrame:
    """The named columns of a file whose first column is the time."""
    try:
        table = pd.read_csv(path, sep=separator, skipinitialspace=True, index_col=0)
        times = pd.to_datetime(table.index.astype(str), format=time_format).rename("time")
        frame = table[columns].astype(float).set_axis(times)
    except (KeyError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path} is not laid out as its publisher ships it: {cause}") from error
    if frame.empty or not times.is_monotonic_increasing:
        raise InputError(f"{path} has no rows, or times that are missing or out of order.")
    return frame


SETS = {
    "tep": PublicSet(
        "Tennessee Eastman",
        "Process by Downs and Vogel; runs by Russell, Chiang and Braatz, University of Illinois",
        TEP_PERIOD_S,
        "d00.dat",
        _tep,
    ),
    "skab": PublicSet(
        "SKAB", "Data and labels by Katser and Kozitsin, Skoltech (GPL-3.0)", 1, "valve1/*.csv", _skab
    ),
    "batadal": PublicSet(
        "BATADAL",
        "Data and labels by Taormina, Galelli, Tippenhauer, Salomons, Ostfeld and others (CC BY 4.0)",
        3600,
        "BATADAL_dataset03.csv",
        _batadal,
    ),
}
