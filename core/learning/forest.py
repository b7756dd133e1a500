"""Random forests and extra trees: grown by scikit-learn, then kept and walked as plain arrays."""

from typing import Any, Self

import numpy as np

from plantwatch.core.learning.classifier import Arrays, Examples, Ints
from plantwatch.core.progress import Progress, silent
from plantwatch.core.samples import Floats

OPTIONS = ("trees", "extra", "depth", "leaf", "features", "criterion", "balanced")
TREES_AT_ONCE = 25  # between reports of progress
ROWS_AT_ONCE = 256
STRIDE = 6  # levels to descend before looking for the walks that have ended


class Forest:
    """A random forest, or with `extra` extremely randomised trees.

    `depth` limits the trees, `leaf` is the fewest rows in a leaf, `features` and `criterion` are
    scikit-learn's `max_features` and `criterion`, and `balanced` makes every class weigh the same.
    """

    kind = "forest"

    def __init__(
        self,
        trees: int = 100,
        *,
        extra: bool = False,
        depth: int | None = None,
        leaf: int = 1,
        features: float | str | None = "sqrt",
        criterion: str = "gini",
        balanced: bool = True,
    ) -> None:
        self.trees, self.extra, self.depth, self.leaf, self.features = trees, extra, depth, leaf, features
        self.criterion, self.balanced = criterion, balanced
        self.report: dict[str, Any] = {}
        self._nodes: Arrays = {}

    def fit(
        self, x: Floats, y: Ints, *, validation: Examples, seed: int, progress: Progress = silent
    ) -> Self:
        from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

        weights = {label: len(y) / rows for label, rows in enumerate(np.bincount(y)) if rows}
        grower = (ExtraTreesClassifier if self.extra else RandomForestClassifier)(
            max_depth=self.depth,
            min_samples_leaf=self.leaf,
            max_features=self.features,
            criterion=self.criterion,
            class_weight=weights if self.balanced else None,
            random_state=seed % 2**32,
            warm_start=True,
        )
        x = np.asarray(x, np.float32)
        for grown in range(0, self.trees, TREES_AT_ONCE):
            progress(grown / self.trees, "Growing trees")
            grower.set_params(n_estimators=min(grown + TREES_AT_ONCE, self.trees)).fit(x, y)
        classes = int(max(y.max(), validation[1].max(initial=0))) + 1
        self._nodes = _flatten([tree.tree_ for tree in grower.estimators_], grower.classes_, classes)
        self.report = {
            "trees": self.trees,
            "nodes": len(self._nodes["feature"]),
            "importances": grower.feature_importances_.tolist(),
        }
        return self

    def probabilities(self, x: Floats) -> Floats:
        x = np.asarray(x, np.float32)  # as the trees were grown
        votes, vote_of = self._nodes["votes"], self._nodes["vote_of"]
        result = np.empty((len(x), votes.shape[1]))
        for start in range(0, len(x), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            result[rows] = votes.take(vote_of.take(self._leaves(x[rows])), axis=0).mean(axis=0)
        return result

    def _leaves(self, x: Floats) -> Ints:
        """(trees, rows): where each row ends up in each tree."""
        roots, feature, threshold, children = (
            self._nodes[n] for n in ("roots", "feature", "threshold", "children")
        )
        values = x.ravel()
        leaves = roots.repeat(len(x))
        walking = np.arange(len(leaves))
        node, offset = leaves, walking % len(x) * x.shape[1]
        while len(walking):
            for _ in range(STRIDE):
                node = children.take(
                    2 * node + (values.take(offset + feature.take(node)) > threshold.take(node))
                )
            leaves[walking] = node
            inner = np.flatnonzero(children.take(2 * node) != node)
            walking, node, offset = walking.take(inner), node.take(inner), offset.take(inner)
        return leaves.reshape(len(roots), len(x))

    def state(self) -> tuple[dict[str, Any], Arrays]:
        options = {name: getattr(self, name) for name in OPTIONS}
        return {"options": options, "report": self.report}, self._nodes

    @classmethod
    def restore(cls, settings: dict[str, Any], arrays: Arrays) -> Self:
        forest = cls(**settings["options"])
        forest.report = settings["report"]
        forest._nodes = {
            n: arrays[n] for n in ("roots", "feature", "threshold", "children", "votes", "vote_of")
        }
        children = arrays["children"].reshape(-1, 2)
        own = np.arange(len(children))[:, None]
        if not ((children == own).all(axis=1) | ((children > own) & (children < len(own))).all(axis=1)).all():
            raise ValueError("a branch of a tree leads to no leaf")
        return forest


def _flatten(trees: list[Any], seen: Ints, classes: int) -> Arrays:
    """All trees as one list of nodes. A leaf is its own two children, so a walk can run on past it."""
    counts = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *counts[:-1]])
    children = np.vstack([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
    is_leaf = children[:, 0] < 0
    children += roots.repeat(counts)[:, None]
    children[is_leaf] = np.flatnonzero(is_leaf)[:, None]

    # Most leaves hold a single class, and share that class's row of votes.
    shares = np.vstack([tree.value[tree.children_left < 0, 0].astype(np.float32) for tree in trees])
    mixed = shares.max(axis=1) < 1
    votes = np.zeros((len(seen) + mixed.sum(), classes), np.float32)
    votes[:, seen] = np.vstack([np.eye(len(seen)), shares[mixed]])
    vote_of = np.zeros(len(children), np.int32)
    vote_of[is_leaf] = np.where(mixed, len(seen) + mixed.cumsum() - 1, shares.argmax(axis=1))
    return {
        "roots": roots,
        "feature": np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.int32),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "children": children.ravel(),
        "votes": votes,
        "vote_of": vote_of,
    }
