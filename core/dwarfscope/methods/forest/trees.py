"""Regression trees as plain arrays: quick to apply, and stored without pickling."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.progress import Progress, Steps

_THREADS = min(os.cpu_count() or 1, 8)


@dataclass(frozen=True, eq=False)
class Trees:
    """The nodes of many trees, end to end. A leaf is its own child."""

    roots: Array
    feature: Array
    threshold: Array
    left: Array
    right: Array
    first_member: Array  # per node, into ``members``; one more than there are nodes
    members: Array  # the training rows in each leaf, repeated by their bootstrap counts
    depths: Array
    importance: Array  # on (target, feature): the drop in each target's variance

    def leaves(self, features: Array) -> Array:
        """The leaf that each row of features reaches in each tree, on (row, tree)."""
        features = np.ascontiguousarray(features, np.float32)
        node = np.tile(self.roots, (len(features), 1))
        starts = features.shape[1] * np.arange(len(features))[:, None]
        for _ in range(int(self.depths.max())):
            goes_left = features.take(starts + self.feature.take(node)) <= self.threshold.take(node)
            node = np.where(goes_left, self.left.take(node), self.right.take(node))
        return node

    def neighbours(self, leaves: Array) -> tuple[Array, Array]:
        """The training rows that share these leaves, and their weights."""
        first = self.first_member[leaves]
        size = self.first_member[leaves + 1] - first
        index = np.arange(size.sum()) + np.repeat(first - (np.cumsum(size) - size), size)
        rows, counts = np.unique(self.members[index], return_counts=True)
        return rows, counts / counts.sum()

    def one_of_each(self, leaves: Array, rng: np.random.Generator) -> Array:
        """A training row of each leaf, drawn at random."""
        return self.members[rng.integers(self.first_member[leaves], self.first_member[leaves + 1])]

    def arrays(self) -> dict[str, Array]:
        """Everything, for storage."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def _importance(tree: Any, n_features: int) -> Array:
    """Each split's drop in each target's variance, which follows from the node means."""
    split = np.flatnonzero(tree.children_left >= 0)
    left, right = tree.children_left[split], tree.children_right[split]
    weight, mean = tree.weighted_n_node_samples, tree.value[:, :, 0]
    drop = (weight[left] * weight[right] / weight[split])[:, None] * (mean[left] - mean[right]) ** 2
    return np.array([np.bincount(tree.feature[split], column, n_features) for column in drop.T])


def _flatten(estimator: Any, features: Array, sample: Array) -> Trees:
    tree = estimator.tree_
    own, is_leaf = np.arange(tree.node_count), tree.children_left < 0
    reached = tree.apply(features)[sample]
    threshold = tree.threshold.astype(np.float32)
    # Rounded down, so that float32 features fall on the same side as they did in training.
    threshold = np.where(threshold > tree.threshold, np.nextafter(threshold, -np.inf), threshold)
    return Trees(
        roots=np.zeros(1, np.int32),
        feature=np.maximum(tree.feature, 0).astype(np.int32),
        threshold=threshold,
        left=np.where(is_leaf, own, tree.children_left).astype(np.int32),
        right=np.where(is_leaf, own, tree.children_right).astype(np.int32),
        first_member=np.r_[0, np.cumsum(np.bincount(reached, minlength=len(own)))].astype(np.int32),
        members=sample[np.argsort(reached, kind="stable")].astype(np.int32),
        depths=np.array([tree.max_depth]),
        importance=_importance(tree, features.shape[1]),
    )


def join(folds: Sequence[Trees]) -> Trees:
    """The trees of several folds, which were trained on the same rows, in their order."""
    nodes = np.cumsum([0, *(len(fold.feature) for fold in folds)]).tolist()
    members = np.cumsum([0, *(len(fold.members) for fold in folds)]).tolist()

    def joined(name: str, offsets: Sequence[int] | None = None, stop: int | None = None) -> Array:
        shifts = offsets or [0] * len(folds)
        return np.concatenate(
            [getattr(g, name)[:stop] + k for g, k in zip(folds, shifts, strict=False)]
        )

    return Trees(
        **{name: joined(name, nodes) for name in ("roots", "left", "right")},
        **{name: joined(name) for name in ("feature", "threshold", "members", "depths")},
        first_member=np.r_[joined("first_member", members, -1), members[-1]].astype(np.int32),
        importance=np.sum([fold.importance for fold in folds], axis=0),
    )


def fit_tree(features: Array, targets: Array, seed: int, **options: Any) -> tuple[Any, Array]:
    """One tree of scikit-learn's, and the rows that it was trained on, with repeats."""
    from sklearn.tree import (
        DecisionTreeRegressor,  # slow to import, and only Lueber & Burgasser (2025) needs it
    )

    rows = len(features)
    sample = np.random.default_rng(seed).integers(rows, size=rows)
    counts = np.bincount(sample, minlength=rows).astype(float)
    tree = DecisionTreeRegressor(random_state=seed, **options)
    return tree.fit(features, targets, counts, check_input=False), sample


def grow(
    features: Array, targets: Array, seeds: Array, *, batch: int, **options: Any
) -> Steps[Trees]:
    """Train a tree per seed, on targets scaled to 0-100, keeping only a batch of them unflattened.

    scikit-learn's own ensembles reset the warning filters, which is unsafe when two run at once.
    """
    features = np.ascontiguousarray(features, np.float32)
    span = np.ptp(targets, axis=0)
    scaled = 100 * (targets - targets.min(axis=0)) / np.where(span > 0, span, 1)
    columns = np.asfortranarray(features)  # splitting reads one feature at a time

    def one(seed: int) -> Trees:
        tree, sample = fit_tree(columns, scaled, seed, **options)
        return _flatten(tree, features, sample)

    folds = []
    for done in range(0, len(seeds), batch):
        yield Progress("growing trees", done / len(seeds))
        with ThreadPoolExecutor(_THREADS) as pool:
            folds.append(join(list(pool.map(one, seeds[done : done + batch].tolist()))))
    return join(folds)
