"""The protocols for `find_similar`.

A match finds an incident if they share half of the shorter one's rows.
"""

import numpy as np
import pandas as pd

from benchmarks.accuracy_field import records
from benchmarks.accuracy_public import VISIBLE_FAULTS
from plantwatch import find_similar
from plantwatch.core.samples import stretches_of
from plantwatch.core.tables.public import TEP_ONSET

BETWEEN = 2000  # missing rows between two records
TEP_ROWS = 100
WELL_ROWS = 1200


def joined(frames, truths):
    """One frame under row numbers with gaps, and each name's incidents as first and last rows."""
    firsts, incidents = np.cumsum([0, *(len(frame) + BETWEEN for frame in frames)]), {}
    for first, truth in zip(firsts, truths, strict=False):
        for start, after in stretches_of(~np.isin(truth, ["normal", "ignore"])):
            incidents.setdefault(truth[start], []).append((first + start, first + after - 1))
    numbered = (f.set_axis(np.arange(len(f)) + first) for f, first in zip(frames, firsts, strict=False))
    return pd.concat(numbered), incidents


def finds(match, incident):
    shared = min(match.end, incident[1]) - max(match.start, incident[0])
    return 2 * shared >= min(match.end - match.start, incident[1] - incident[0])


def water(folder):
    """From the first case of each injected pattern, with as many matches as it has recurrences."""
    files = records(folder, "water")
    frame, incidents = joined([file.frame for file in files], [file.truth for file in files])
    found = []
    for name, (first, *later) in incidents.items():
        if name.startswith("injected"):
            matches = find_similar(frame, *first, top=len(later))
            found += [any(finds(match, case) for match in matches) for case in later]
    return f"{sum(found)} of {len(found)}"


def best_is_alike(frames, truths, asked, rows):
    """From the first rows of the incident in each of the records `asked`: is the best match of its kind?"""
    frame, incidents = joined(frames, truths)
    cases, right = sorted((case, name) for name, own in incidents.items() for case in own), []
    for (start, end), name in cases[asked]:
        if others := [case for case in incidents[name] if case != (start, end)]:
            last = min(end, start + rows - 1)
            (best,) = find_similar(frame.drop(range(last + 1, end + 1)), start, last, top=1)
            right.append(any(finds(best, case) for case in others))
    return f"{sum(right)} of {len(right)}"


def tep(data):
    """Each visible fault's training run, put after normal rows, among all the test runs."""
    runs = [run for name, run in data.runs.items() if name.endswith("_te")]
    frames, truths = [run.frame for run in runs], [run.truth.to_numpy() for run in runs]
    for fault in VISIBLE_FAULTS:
        faulty = data.runs[f"d{fault:02}"].frame[:TEP_ROWS]
        frames.append(pd.concat([data.runs["d00"].frame[10 * fault :][:TEP_ONSET], faulty]))
        truths.append(np.repeat(["normal", f"fault {fault}"], [TEP_ONSET, TEP_ROWS]))
    return best_is_alike(frames, truths, slice(-len(VISIBLE_FAULTS), None), TEP_ROWS)


def wells(folder):
    """The first 20 minutes of each fault, among all the wells' records."""
    files, truths = records(folder, "wells-faults"), []
    for file in files:
        onset = file.incidents[0][0]
        truths.append(np.where(np.arange(len(file.truth)) < onset, "normal", file.truth[onset]))
    return best_is_alike([file.frame for file in files], truths, slice(None), WELL_ROWS)


def skab(data):
    """Each anomaly whole, among all the runs."""
    runs = data.runs.values()
    frames, truths = [run.frame for run in runs], [run.truth.to_numpy() for run in runs]
    return best_is_alike(frames, truths, slice(None), 10**6)
