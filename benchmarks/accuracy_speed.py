"""How fast a monitor scores and trains, beside scikit-learn's scaler, LOF and MLP in the same run."""

import tracemalloc
import warnings
from time import process_time

import numpy as np
import pandas as pd
from sklearn.neighbors import LocalOutlierFactor
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from plantwatch import Monitor, simulate
from plantwatch.core.simulators.runs import training_runs


def seconds(work, repeats=1):
    """The least CPU time of several goes."""
    times = []
    for _ in range(repeats):
        started = process_time()
        work()
        times.append(process_time() - started)
    return min(times)


def scoring(tep):
    """Trained on the 22 Tennessee Eastman runs. The peer has no features to work out."""
    runs = [tep.runs[f"d{fault:02}"] for fault in range(22)]
    monitor = Monitor().fit([run.frame for run in runs], [run.truth for run in runs])
    x, y = np.vstack([run.frame for run in runs]), np.concatenate([run.truth for run in runs])
    scaler = StandardScaler().fit(x)
    lof = LocalOutlierFactor(novelty=True).fit(scaler.transform(x))
    with warnings.catch_warnings(action="ignore"):
        mlp = MLPClassifier((20,), max_iter=20, random_state=0).fit(scaler.transform(x), y)

    def peer(rows):
        z = scaler.transform(rows)
        return lof.predict(z), mlp.predict(z)

    frame = pd.concat([tep.runs[f"d{fault:02}_te"].frame for fault in range(0, 22, 2)], ignore_index=True)
    batch = frame.to_numpy()
    rows = np.ascontiguousarray(batch[1000:1400])
    step = seconds(lambda: [monitor.step(row) for row in rows], 5) / len(rows)
    peer_step = seconds(lambda: [peer(row[None]) for row in rows], 3) / len(rows)
    predict = seconds(lambda: monitor.predict(frame), 3) / len(batch)
    peer_predict = seconds(lambda: peer(batch), 3) / len(batch)
    return {
        "step, µs": 1e6 * step,
        "peer's step, µs": 1e6 * peer_step,
        "step, times as fast": peer_step / step,
        "predict, µs a row": 1e6 * predict,
        "peer's predict, µs a row": 1e6 * peer_predict,
        "predict, times as fast": peer_predict / predict,
    }


def fitting(rows=100_000, tags=50):
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, 10)) @ random.normal(size=(10, tags)) + random.normal(
        size=(rows, tags)
    )
    frame = pd.DataFrame(values)
    small = seconds(lambda: Monitor().fit(frame.iloc[: rows // 10]), 2)
    large = seconds(lambda: Monitor().fit(frame))
    peer = seconds(lambda: LocalOutlierFactor(novelty=True).fit(values))
    tracemalloc.start()
    Monitor().fit(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {
        "fit, s": large,
        "LOF's fit, s": peer,
        "times as fast": peer / large,
        "time for ten times the rows": large / small,
        "peak memory over the data's size": peak / values.nbytes,
    }


def retraining():
    """The demo's two tanks, taught one more class."""
    runs = training_runs("two-tank", ["normal", "F-1", "A-1"])
    first = Monitor().fit(runs, [run["label"] for run in runs])
    runs.append(simulate("two-tank", "F-2"))
    return {
        "retraining, s": seconds(lambda: Monitor().fit(runs, [run["label"] for run in runs], previous=first))
    }
