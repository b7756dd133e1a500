"""PyOD's detectors behind the face of a monitor, with the same window for events."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from plantwatch.core.detection.budget import CAUTIOUS_K, LI
from plantwatch.core.detection.episodes import Sample
from plantwatch.core.detection.window import Window

CONTAMINATION = 0.01  # so the threshold is the 99th percentile of the training scores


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

    def fit(self, frame):
        self.mean, self.scale = frame.mean(), frame.std().replace(0, 1)
        self.detector.fit(self.standardised(frame))
        return self

    def standardised(self, frame):
        return ((frame - self.mean) / self.scale).to_numpy()

    def predict(self, frame):
        flags = self.detector.predict(self.standardised(frame))
        return pd.DataFrame({"label": np.where(flags, "unknown", "normal")}, frame.index)

    def events(self, frame):
        window, nowhere = Window(CAUTIOUS_K, LI, spacing=None), np.zeros(1)
        for row, label in enumerate(self.predict(frame)["label"]):
            window.add(Sample(row, label, "normal", 0, 1, False, False, nowhere, nowhere))
        window.finish()
        at = frame.index
        return [
            SimpleNamespace(start=at[e.first], end=at[e.last], raised=at[e.raised], tags=[])
            for e in window.closed
        ]
