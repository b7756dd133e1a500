"""The protocols for the long real records: a waterworks, servers and oil wells.

Each function takes `new`, which makes an untrained monitor, and the folder that holds the sets. A record is a
Parquet file with a column per tag and `label`: "normal", "ignore" or an incident's name.
"""

from collections import Counter
from functools import cache

import numpy as np
import pandas as pd

from plantwatch import InputError
from plantwatch.core.detection.rules import WEEK_S
from plantwatch.core.samples import stretches_of

LATE = 10  # rows after an incident in which an event still catches it
AFTERMATH = 60  # and in which one is not yet false
EARLY = 120  # rows before a well's label, which often lags the fault
CONTEXT = 200


@cache
def records(folder, name, pattern="*"):
    paths = sorted(folder.rglob(f"{name}/{pattern}.parquet"))
    if not paths:
        raise InputError(f"There is no folder {name!r} with Parquet files in or below {folder}.")
    return [Record(pd.read_parquet(path), "min" if name == "servers" else "s") for path in paths]


class Record:
    def __init__(self, table, period):
        if not isinstance(table.index, pd.DatetimeIndex):
            table.index = pd.date_range("2026-01-01", periods=len(table), freq=period)
        self.truth = table.pop("label").to_numpy(object)
        self.frame = table.astype(float)
        self.incidents = stretches_of((self.truth != "normal") & (self.truth != "ignore"))

    def taught(self, new, rows=None):
        """A monitor that knows the normal ones among its first rows."""
        return new().fit(self.frame.iloc[:rows], np.where(self.truth == "normal", "normal", None)[:rows])

    def events(self, monitor):
        """The row at which each was raised, its last row, and its label."""
        found = monitor.events(self.frame)
        rows = (self.frame.index.get_indexer([getattr(e, end) for e in found]) for end in ("raised", "end"))
        return *rows, np.array([event.label for event in found], object)


def counted(trials):
    """Over triples of a monitor, a record, and the first row that counts."""
    totals, delays = Counter(), []
    for monitor, record, start in trials:
        raised, last, _ = record.events(monitor)
        is_quiet, is_alarmed = record.truth == "normal", np.zeros(len(record.truth), bool)
        is_quiet[:start] = False
        for first, after in record.incidents:
            is_quiet[first : after + AFTERMATH] = False
            if first >= start:
                totals["incidents"] += 1
                delays += (raised[(raised >= first) & (raised < after + LATE)][:1] - first).tolist()
        for since, until in zip(raised, last, strict=True):
            is_alarmed[since : until + 1] = True
        at = record.frame.index
        totals.update(
            false=is_quiet[raised].sum(), quiet=is_quiet.sum(), alarmed=(is_alarmed & is_quiet).sum()
        )
        totals["weeks"] += is_quiet.sum() * (at[1] - at[0]).total_seconds() / WEEK_S
        totals["shifts"] += sum(shift.end >= at[start] for shift in monitor.shifts(record.frame))
    return {
        "caught": f"{len(delays)} of {totals['incidents']}",
        "median delay, rows": float(np.median(delays)) if delays else None,
        "false a week": totals["false"] / totals["weeks"],
        "in alarm": totals["alarmed"] / totals["quiet"],
        "shifts a week": totals["shifts"] / totals["weeks"],
    }


def water(new, folder):
    """The first record is the first three weeks."""
    first, *later = records(folder, "water")
    monitor = first.taught(new)
    return counted((monitor, record, 0) for record in later)


def servers(new, folder):
    pairs = zip(records(folder, "servers", "*_train"), records(folder, "servers", "*_test"), strict=True)
    return counted((earlier.taught(new), later, 0) for earlier, later in pairs)


def quiet_wells(new, folder, rows=2 * 8640):
    return counted((record.taught(new, rows), record, rows) for record in records(folder, "wells-quiet"))


def well_faults(new, folder):
    caught = clean = 0
    for record in (wells := records(folder, "wells-faults")):
        onset = record.incidents[0, 0]
        raised = record.events(record.taught(new, rows := int(0.6 * onset)))[0]
        if (raised >= onset).any():
            caught += 1
            clean += not ((raised >= rows) & (raised < onset - EARLY)).any()
    return {"caught": f"{caught} of {len(wells)}", "with no false event before": clean}


def water_naming(new, folder):
    """Teach the first case of each injected pattern, and count the later ones."""
    waters, examples, later = records(folder, "water"), {}, []
    for record in waters:
        for first, after in record.incidents:
            if (name := record.truth[first]) in examples:
                later.append((record, first, after))
            elif name.startswith("injected"):
                rows = slice(first - CONTEXT, after)
                examples[name] = record.frame.iloc[rows], np.where(record.truth[rows] == name, name, None)
    history = waters[0].frame, np.where(waters[0].truth == "normal", "normal", None)
    monitor = new().fit(*map(list, zip(history, *examples.values(), strict=True)))
    found, outcomes = {record: record.events(monitor) for record in waters}, Counter()
    for record, first, after in later:
        raised, _, labels = found[record]
        said = next(iter(labels[(raised >= first) & (raised < after + LATE)]), "unknown")
        outcomes[
            "named" if said == record.truth[first] else "unknown" if said == "unknown" else "misnamed"
        ] += 1
    astray = sum(
        label != "unknown" and label not in record.truth[max(row - AFTERMATH, 0) : row + 1]
        for record, (raised, _, labels) in found.items()
        for row, label in zip(raised, labels, strict=True)
    )
    return {
        "named": f"{outcomes['named']} of {len(later)}",
        "misnamed": outcomes["misnamed"],
        "out of place": astray,
    }
