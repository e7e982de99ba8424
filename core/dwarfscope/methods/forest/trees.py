"""scikit-learn's trees as plain arrays, which are stored without pickling.

Trees are grown one by one: its ensembles reset the warning filters, which is unsafe in threads.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from dwarfscope._util.constants import Array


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

    def leaves(self, features: Array) -> Array:
        """The leaf that each row of features reaches in each tree, on (row, tree)."""
        features = np.ascontiguousarray(features, np.float32)
        node = np.tile(self.roots, len(features))
        starts = np.repeat(features.shape[1] * np.arange(len(features)), len(self.roots))
        going = np.arange(len(node))  # the pairs of a row and a tree that have not reached a leaf
        while len(going):
            at = node.take(going)
            value = features.take(starts.take(going) + self.feature.take(at))
            child = np.where(
                value <= self.threshold.take(at), self.left.take(at), self.right.take(at)
            )
            node[going] = child
            going = going[child != at]
        return node.reshape(len(features), -1)

    def neighbours(self, leaves: Array) -> tuple[Array, Array]:
        """The training rows that share these leaves, and their weights."""
        first = self.first_member[leaves]
        size = self.first_member[leaves + 1] - first
        index = np.arange(size.sum()) + np.repeat(first - (np.cumsum(size) - size), size)
        rows, counts = np.unique(self.members[index], return_counts=True)
        return rows, counts / counts.sum()

    def draws(self, leaves: Array, count: int, rng: np.random.Generator) -> Array:
        """Random `neighbours` of each row of leaves (row, tree), on (row, draw)."""
        first = self.first_member[leaves].ravel()
        size = self.first_member[leaves + 1].ravel() - first
        ends = np.cumsum(size)  # of each leaf, when the members of them all lie end to end
        last = ends.reshape(leaves.shape)[:, -1:]
        place = rng.integers(np.vstack([0, last[:-1]]), last, (len(leaves), count))
        leaf = np.searchsorted(ends, place, side="right")
        return self.members[first[leaf] + size[leaf] - (ends[leaf] - place)]

    def arrays(self) -> dict[str, Array]:
        """Everything, for storage."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def in_percent(targets: Array) -> Array:
    """Targets on (row, target), each scaled from 0 to 100 over its range."""
    span = np.ptp(targets, axis=0)
    return 100 * (targets - targets.min(axis=0)) / np.where(span > 0, span, 1)


def flatten(estimator: Any, reached: Array, sample: Array) -> Trees:
    """A fitted tree, given the rows that fill its leaves and the leaf that each one reaches."""
    tree = estimator.tree_
    own, is_leaf = np.arange(tree.node_count), tree.children_left < 0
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
        members=sample[
            np.argsort(reached.astype(np.min_scalar_type(len(own))), kind="stable")
        ].astype(np.int32),
        depths=np.array([tree.max_depth]),
    )


def join(groups: Sequence[Trees]) -> Trees:
    """The trees of several groups, which were trained on the same rows, in their order."""
    nodes = np.cumsum([0, *(len(group.feature) for group in groups)]).tolist()
    members = np.cumsum([0, *(len(group.members) for group in groups)]).tolist()

    def joined(name: str, offsets: Sequence[int] | None = None, stop: int | None = None) -> Array:
        shifts = offsets or [0] * len(groups)
        return np.concatenate(
            [getattr(g, name)[:stop] + k for g, k in zip(groups, shifts, strict=False)]
        )

    return Trees(
        **{name: joined(name, nodes) for name in ("roots", "left", "right")},
        **{name: joined(name) for name in ("feature", "threshold", "members", "depths")},
        first_member=np.r_[joined("first_member", members, -1), members[-1]].astype(np.int32),
    )
