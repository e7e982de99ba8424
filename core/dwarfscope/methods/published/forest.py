"""The forest of Lueber & Burgasser (2025), and the enlarged grids of Lueber et al. (2023)."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from dwarfscope._util.constants import JUPITER_DILUTION, Array
from dwarfscope._util.progress import Progress, Steps
from dwarfscope._util.storage import digest
from dwarfscope.methods.forest.recipes import Forest, Recipe
from dwarfscope.methods.forest.trees import Trees, flatten, in_percent, join
from dwarfscope.models.base import ForwardModel
from dwarfscope.spectra.observation import Observation

PAPER_TREES = 3000
ENLARGED_TREES = 200  # an enlarged grid has ten times the rows
PAPER_F_RANGE = (0.5, 2.0)
TEST_SHARE = 0.2
FEWEST_NODES = 10  # so that two are left to test on
_GROUPS = 10  # of trees, whose importances show the uncertainty
_THREADS = min(os.cpu_count() or 1, 8)


def fit_tree(columns: Array, targets: Array, seed: int) -> tuple[Any, Array]:
    """One of scikit-learn's trees, and the bootstrap sample of rows that it was trained on."""
    from sklearn.tree import DecisionTreeRegressor  # slow to import; a cached forest needs none

    sample = np.random.default_rng(seed).integers(len(columns), size=len(columns))
    counts = np.bincount(sample, minlength=len(columns)).astype(float)
    tree = DecisionTreeRegressor(max_features="sqrt", min_impurity_decrease=0.01, random_state=seed)
    return tree.fit(columns, targets, counts, check_input=False), sample


def _variance_drops(tree: Any) -> Array:
    """The drop in each target's variance at the splits on each feature, on (target, feature)."""
    split = np.flatnonzero(tree.children_left >= 0)
    left, right = tree.children_left[split], tree.children_right[split]
    weight, mean = tree.weighted_n_node_samples, tree.value[:, :, 0]
    drop = (weight[left] * weight[right] / weight[split])[:, None] * (mean[left] - mean[right]) ** 2
    return np.array([np.bincount(tree.feature[split], each, tree.n_features) for each in drop.T])


def _one_tree(features: Array, columns: Array, targets: Array, seed: int) -> tuple[Trees, Array]:
    tree, sample = fit_tree(columns, targets, seed)
    return flatten(tree, tree.tree_.apply(features)[sample], sample), _variance_drops(tree.tree_)


def grow(features: Array, targets: Array, seeds: Array) -> Steps[tuple[Trees, Array]]:
    """A tree for each seed, and their drops in variance on (group of trees, target, feature)."""
    features = np.ascontiguousarray(features, np.float32)
    columns = np.asfortranarray(features)  # splitting reads one feature at a time
    one_tree = partial(_one_tree, features, columns, in_percent(targets))
    batch = max(min(100_000 // len(features), 100), 4)
    grown: list[Trees] = []
    drops = np.zeros((_GROUPS, targets.shape[1], features.shape[1]))
    for done in range(0, len(seeds), batch):
        yield Progress("growing trees", done / len(seeds))
        with ThreadPoolExecutor(_THREADS) as pool:
            for tree, drop in pool.map(one_tree, seeds[done : done + batch].tolist()):
                drops[len(grown) % _GROUPS] += drop
                grown.append(tree)
    return join(grown), drops


class PaperRecipe(Recipe):
    """3,000 trees on the flux of 80% of the nodes, each scaled by one factor f.

    ``noise`` is δF/F per pixel and ``enlarge`` a step in log g, both as in Lueber et al. (2023).
    ``split=False`` trains on every node, for when the test set comes from elsewhere.
    """

    def __init__(
        self,
        model: ForwardModel,
        observation: Observation,
        *,
        noise: Array | None = None,
        enlarge: float = 0.0,
        split: bool = True,
    ) -> None:
        self.model, self.observation, self.sampling = model, observation, observation
        self.noise, self.enlarge, self.split = noise, enlarge, split
        self.absolute = observation.absolute and any(part.calibrated for part in observation.parts)
        self.names = model.names
        self.targets = [*self.names, "radius_rjup"] if self.absolute else self.names
        self.wavelength = observation.wavelength[~observation.limit]
        self.trees = ENLARGED_TREES if enlarge else PAPER_TREES
        operator = observation.operator(model.wavelength, model.power)
        self.setup = digest(
            *("paper", model.key, model.low, model.high, self.trees, self.absolute),
            *(enlarge, split, noise),
            *(observation.group, observation.limit, operator.indices, operator.data),
        )

    def sampled(self, observation: Observation, flux: Array | None = None) -> Array:
        return np.atleast_2d(observation.flux if flux is None else flux) / JUPITER_DILUTION

    def features(self, flux: Array) -> Array:
        """The flux at each pixel; without a distance, over its mean."""
        measured = ~self.observation.limit
        group, flux = self.observation.group[measured], flux[:, measured]
        for shape_only in np.unique(group)[int(self.absolute) :]:
            own = group == shape_only
            flux[:, own] *= 1e6 / np.abs(flux[:, own]).mean(axis=1, keepdims=True)
        return flux

    def _simulated(self, points: Array, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        f = rng.uniform(*PAPER_F_RANGE, len(points)) if self.absolute else np.ones(len(points))
        flux = self.model.bind(self.observation)(points)[0] * f[:, None]
        if self.noise is not None:
            flux *= 1 + self.noise * rng.normal(size=flux.shape)
        return points, np.sqrt(f), flux

    def tests(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        points = enlarged(self.model, self.enlarge)
        return self._simulated(points[rng.permutation(split_rows(len(points))[1])[:count]], rng)

    def _train(self, rng: np.random.Generator) -> Steps[Forest]:
        points = enlarged(self.model, self.enlarge)
        if self.split:
            points = points[split_rows(len(points))[0]]
        points, radius, flux = self._simulated(points, rng)
        features = self.features(flux)
        targets = np.column_stack([points, radius**2]) if self.absolute else points
        trees, drops = yield from grow(features, targets, rng.integers(2**31, size=self.trees))
        return Forest(trees, points, radius, np.empty((features.shape[1], 0)), drops, np.empty(0))


def split_rows(count: int) -> tuple[Array, Array]:
    """The rows for training and for testing, 80:20, the same every time."""
    order = np.random.default_rng(0).permutation(count)
    tests = round(TEST_SHARE * count)
    return np.sort(order[tests:]), np.sort(order[:tests])


def enlarged(model: ForwardModel, step: float = 0.0) -> Array:
    """A model's nodes, with more interpolated every ``step`` in log g."""
    points = model.nodes
    if step and "logg" in model.names:
        axis = model.names.index("logg")
        gravities = np.arange(model.low[axis], model.high[axis] + 1e-6, step)
        others = np.unique(np.delete(points, axis, axis=1), axis=0)
        repeated = np.repeat(others, len(gravities), axis=0)
        points = np.insert(repeated, axis, np.tile(gravities, len(others)), axis=1)
    if model.contains(points).sum() < FEWEST_NODES:
        # Limits that fall between nodes hold none; the nodes around them are moved onto them.
        points = np.unique(model.nodes.clip(model.low, model.high), axis=0)
    return points[model.contains(points)]
