"""The ten classifiers that paper 1 is compared with: scikit-learn's equivalents of MATLAB's presets."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

LEARNERS = 30  # in each ensemble


def peer_guesses(training: pd.DataFrame, test: pd.DataFrame, seed: int) -> dict[str, NDArray[Any]]:
    """Each classifier's name for every test row. Both tables hold tags and "label"."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, RandomForestClassifier
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.tree import DecisionTreeClassifier

    def tree(splits: int) -> Any:
        return DecisionTreeClassifier(max_leaf_nodes=splits + 1, random_state=seed)

    peers = {
        "Boosted trees": AdaBoostClassifier(
            tree(20), n_estimators=LEARNERS, learning_rate=0.1, random_state=seed
        ),
        "Bagged trees": RandomForestClassifier(LEARNERS, random_state=seed),
        "Fine tree": tree(100),
        "Medium tree": tree(20),
        "Coarse tree": tree(4),
        "Subspace discriminant": BaggingClassifier(
            LinearDiscriminantAnalysis(), LEARNERS, max_features=0.5, bootstrap=False, random_state=seed
        ),
        "Linear discriminant": LinearDiscriminantAnalysis(),
        "Fine KNN": KNeighborsClassifier(1),
        "Medium KNN": KNeighborsClassifier(10),
        "Coarse KNN": KNeighborsClassifier(100),
    }
    tags = training.drop(columns="label")
    x, fresh = (((rows[tags.columns] - tags.mean()) / tags.std()).to_numpy() for rows in (training, test))
    y = np.array(training["label"], str)
    return {name: peer.fit(x, y).predict(fresh) for name, peer in peers.items()}
