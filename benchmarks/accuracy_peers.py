"""PyOD's detectors behind the face of a monitor.

A sample is flagged above the 99th percentile of the training scores. An event opens when Li percent of k
samples are above a threshold that gave at most one event a week on the training rows.
"""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from plantwatch.core.detection.budget import LI, K
from plantwatch.core.detection.periods import clock_of
from plantwatch.core.detection.rules import WEEK_S
from plantwatch.core.samples import stretches_of

CONTAMINATION = 0.01
MOST_ROWS = 8000  # that a detector is fitted on; LOF's cost grows with their square


def peers():
    """Makers of untrained peers, by name."""
    from pyod.models.iforest import IForest
    from pyod.models.lof import LOF
    from pyod.models.pca import PCA

    return {
        "PyOD LOF": lambda: Peer(LOF(contamination=CONTAMINATION)),
        # Constant tags and exact relations leave components without variance, by which PyOD would divide.
        "PyOD PCA": lambda: Peer(PCA(n_components=0.999, contamination=CONTAMINATION)),
        "PyOD isolation forest": lambda: Peer(IForest(contamination=CONTAMINATION, random_state=0)),
    }


class Peer:
    def __init__(self, detector):
        self.detector = detector

    def fit(self, frame, labels="normal"):
        normal = frame[np.broadcast_to(np.asarray(labels, object) == "normal", len(frame))]
        self.mean, self.scale = normal.mean().fillna(0), normal.std().replace(0, 1).fillna(1)
        self.detector.fit(self.standardised(normal)[:: len(normal) // MOST_ROWS + 1])
        scores, allowed = self.scores(normal), len(normal) * clock_of(frame)[1] / WEEK_S
        candidates = np.quantile(scores, 1 - np.geomspace(CONTAMINATION, 1e-6, 30))
        self.threshold = next(each for each in candidates if len(spans(scores > each)) <= allowed)
        return self

    def standardised(self, frame):
        return ((frame - self.mean) / self.scale).ffill().fillna(0).to_numpy()

    def scores(self, frame):
        return self.detector.decision_function(self.standardised(frame))

    def predict(self, frame):
        flags = self.scores(frame) > self.detector.threshold_
        return pd.DataFrame({"label": np.where(flags, "unknown", "normal")}, frame.index)

    def events(self, frame):
        at = frame.index
        return [
            SimpleNamespace(start=at[raised], end=at[last], raised=at[raised], tags=[], label="unknown")
            for raised, last in spans(self.scores(frame) > self.threshold)
        ]

    def shifts(self, frame):
        return []


def spans(flags):
    """The row at which each event opens, and its last. It ends below a third of Li."""
    shares = 100 * np.convolve(flags, np.ones(K))[: len(flags)] / K
    lasting = stretches_of(shares >= LI / 3)
    return [(a + int((shares[a:b] >= LI).argmax()), b - 1) for a, b in lasting if shares[a:b].max() >= LI]
