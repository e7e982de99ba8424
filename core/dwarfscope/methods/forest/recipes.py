"""Random forest retrieval: what every recipe does, and the default one."""

from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from functools import partial
from importlib import import_module

import numpy as np
import xarray as xr

from dwarfscope._util.arrays import CACHED_VALUES
from dwarfscope._util.cache import CACHE, Arrays, Cache, code_digest
from dwarfscope._util.constants import Array
from dwarfscope._util.progress import Progress, Steps, timed
from dwarfscope._util.storage import digest
from dwarfscope.calibration.sample import FOLDS
from dwarfscope.methods.encoding import Encoding
from dwarfscope.methods.forest import importance, sharpening
from dwarfscope.methods.forest.linear import local_slopes
from dwarfscope.methods.forest.trees import Trees, flatten, in_percent, join
from dwarfscope.methods.simulator import TRAINING, Simulator
from dwarfscope.models.base import Sampling
from dwarfscope.models.problem import Problem
from dwarfscope.spectra.observation import Observation

DRAWS = 8000
TREES = 72
_SPLITTING = 0.3  # of the rows choose a tree's splits; then all of them fill its leaves
_ON_NODES = 0.55  # uniform draws seldom reach the faces of a grid, where many models are
_ON_NODES_IF_EMPIRICAL = 0.45  # real dwarfs are not on nodes, but often near a face in gravity
_TESTS = 1500  # simulations on which the width of a posterior is set, to about 5% in each range
_TEST_DRAWS = 80  # from the posterior of each
_AT_ONCE = 200_000  # pairs of a spectrum and a tree
_STORED = ("points", "radius", "projection", "importance", "narrowing")
_LEAF, _LEAF_IF_EMPIRICAL = 1, 2  # of the splitting rows; a grid's real errors need more
# Per bin. Less noise than this is lost in a grid's own error, so one forest serves for all of it.
_QUIET_SNR, _QUIET_TRAINED = 30.0, 60.0
_SINGLE_BINS = 25  # that the trees see beside the linear estimates, which hold all the bins
_OFFERED = 0.25  # of the features, to each split
_FIRST_WEIGHT = 2.0  # of the first parameter in the splits: Teff changes what the others do


@dataclass(frozen=True, eq=False)
class Forest:
    """Trained trees, with the parameters of the rows that they were trained on."""

    trees: Trees
    points: Array
    radius: Array  # of each row; 1 if the forest sees only shapes
    projection: Array  # on (feature, estimate): the trees also see features times this
    importance: Array  # on (group of trees, target, bin)
    narrowing: Array  # see `sharpening.narrowing`
    seconds: float = 0.0

    def leaves(self, features: Array) -> Array:
        """The leaf that each row of features reaches in each tree, on (row, tree)."""
        features = np.hstack([features, features @ self.projection])
        batches = np.array_split(features, len(features) * len(self.trees.roots) // _AT_ONCE + 1)
        return np.vstack([self.trees.leaves(batch) for batch in batches])

    def neighbours(self, features: Array, fold: int | None = None) -> list[tuple[Array, Array]]:
        """For each row of features, the training rows of its posterior and their weights.

        With a ``fold``, only the trees that never saw that part of the sample are asked.
        """
        leaves = self.leaves(features)
        asked = leaves if fold is None else np.hsplit(leaves, FOLDS)[fold]
        return list(map(self.trees.neighbours, asked))


class Recipe(ABC):
    """How a forest is trained for one grid and one kind of data, and what it is shown."""

    setup: str  # a digest of the grid, the data's coverage and the options
    names: list[str]  # of the columns of ``Forest.points``
    targets: list[str]  # what the trees learn
    wavelength: Array  # where importance is reported
    sampling: Sampling  # the bins or pixels of the fluxes that the methods below pass around

    @abstractmethod
    def sampled(self, observation: Observation, flux: Array | None = None) -> Array:
        """An observation, or other fluxes (row, pixel) on its pixels, on the `sampling`.

        The unit is that of a surface flux times the square of a radius in Jupiter radii.
        """

    @abstractmethod
    def features(self, flux: Array) -> Array:
        """What the trees see of `sampled` fluxes, on (row, feature)."""

    @abstractmethod
    def tests(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        """The points, radii and `sampled` fluxes of new spectra like those of the training."""

    @abstractmethod
    def _train(self, rng: np.random.Generator) -> Steps[Forest]: ...

    @property
    def key(self) -> str:
        """What the forest is cached under."""
        return f"forest-{code_digest(*TRAINING)}-{self.setup}"

    def _arrays(self) -> Steps[Arrays]:
        # Seeded by the set-up alone, so a cached forest is the one that training would give.
        rng = np.random.default_rng(int(self.setup[-12:], 16))
        forest, seconds = yield from timed(self._train(rng))
        own = {name: getattr(forest, name) for name in _STORED}
        return {**forest.trees.arrays(), **own, "seconds": np.array(seconds)}

    def train(self, cache: Cache = CACHE) -> Steps[Forest]:
        """The forest, from the cache if it is there."""
        arrays = yield from cache.obtain(self.key, self._arrays)
        trees = Trees(**{field.name: arrays[field.name] for field in fields(Trees)})
        own = {name: arrays[name] for name in _STORED}
        return Forest(trees=trees, seconds=float(arrays["seconds"]), **own)

    def importance(self, forest: Forest) -> xr.Dataset:
        """Each target's share of importance; see `importance.shares`."""
        return importance.shares(forest.importance, self.targets, self.wavelength)


class DefaultRecipe(Recipe):
    """scikit-learn's extremely randomised trees, on interpolated draws with errors.

    A grid's errors mimic its parameters in any one bin, and a tree asks about one feature at a
    time. So the trees also see linear estimates of the parameters, which the errors disturb least.
    """

    def __init__(self, problem: Problem) -> None:
        self.sampling = self.encoding = Encoding(problem.observation, problem.model)
        self.simulator = Simulator(problem, self.encoding)
        self.snr = self.encoding.snr_classes(*self.encoding.bin(problem.observation))
        if problem.is_empirical and problem.model.core.interpolates:
            self.snr = tuple(own if own < _QUIET_SNR else _QUIET_TRAINED for own in self.snr)
        self.names = self.targets = self.simulator.model.names
        self.wavelength = self.encoding.wavelength
        self.setup = digest(self.simulator.key, self.snr)

    def sampled(self, observation: Observation, flux: Array | None = None) -> Array:
        return self.simulator.in_own_units(np.atleast_2d(self.encoding.bin(observation, flux)[0]))

    def features(self, flux: Array) -> Array:
        """Each bin's log flux less their mean, and then that mean if there is a distance."""
        return np.column_stack(self.simulator.shape_and_level(flux))

    def _with_errors(
        self, points: Array, flux: Array, fold: int | None, rng: np.random.Generator
    ) -> Array:
        flux, snr = self.simulator.like_real(points, flux, fold, rng), np.array(self.snr)
        batches = np.array_split(flux, flux.size // CACHED_VALUES + 1)
        return np.vstack([self.simulator.noisy(batch, snr, rng) for batch in batches])

    def tests(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        points, radius, flux = self.simulator.draw(count, rng, 0)
        return points, radius, self._with_errors(points, flux, None, rng)

    def _grow(self, seen: Array, targets: Array, rng: np.random.Generator) -> tuple[Trees, Array]:
        """One fold's trees, and their mean answer for each training row."""
        from sklearn.tree import ExtraTreeRegressor  # slow to import; a cached forest needs none

        rows, trees, answers = np.arange(len(seen)), [], np.zeros_like(targets)
        for seed in rng.integers(2**31, size=TREES // FOLDS).tolist():
            some = rng.permutation(rows)[: int(_SPLITTING * len(rows)) + 1]
            tree = ExtraTreeRegressor(
                min_samples_leaf=_LEAF_IF_EMPIRICAL if self.simulator.is_empirical else _LEAF,
                max_features=_OFFERED,
                random_state=seed,
            ).fit(seen[some], targets[some], check_input=False)
            trees.append(flatten(tree, reached := tree.tree_.apply(seen), rows))
            answers += tree.tree_.value[:, :, 0].take(reached, axis=0)
        return join(trees), answers / len(trees)

    def _fold(
        self, points: Array, flux: Array, response: Array, fold: int, rng: np.random.Generator
    ) -> tuple[Trees, Array, Array]:
        """The trees that do without one fold of the real dwarfs, their projection and importance.

        They number their features as `Forest.leaves` does, with every fold's estimates in turn.
        """
        features, teff = self.features(self._with_errors(points, flux, fold, rng)), points[:, 0]
        projection = np.hstack(list(local_slopes(features, points, teff)), dtype=np.float32)
        size, estimates = projection.shape
        single = np.arange(size - 1, -1, -max(size // _SINGLE_BINS, 1))
        seen = np.hstack([features[:, single], features @ projection], dtype=np.float32)
        weights = np.r_[_FIRST_WEIGHT, np.ones(points.shape[1] - 1)]
        trees, answers = self._grow(seen, in_percent(points) * weights, rng)
        numbers = np.r_[single, size + fold * estimates + np.arange(estimates)].astype(np.int32)
        amounts = importance.contributions(features, answers / weights, response, teff)
        return replace(trees, feature=numbers[trees.feature]), projection, amounts

    def _narrowing(self, forest: Forest, rng: np.random.Generator) -> Array:
        truth, _, flux = self.tests(_TESTS, rng)
        leaves = forest.leaves(self.features(flux))
        return sharpening.narrowing(
            truth, forest.points[forest.trees.draws(leaves, _TEST_DRAWS, rng)]
        )

    def _train(self, rng: np.random.Generator) -> Steps[Forest]:
        is_empirical = self.simulator.is_empirical
        on_nodes = _ON_NODES_IF_EMPIRICAL if is_empirical else _ON_NODES
        yield Progress("simulating spectra")
        with ThreadPoolExecutor(FOLDS) as pool:
            pool.submit(import_module, "sklearn.tree")  # meanwhile, as that takes half a second
            points, radius, flux = self.simulator.draw(DRAWS, rng, on_nodes)
            response = importance.responses(self.features(flux), in_percent(points))
            yield Progress("growing trees", 0.1)
            one_fold = partial(self._fold, points, flux, response)
            grown = pool.map(one_fold, range(FOLDS), rng.spawn(FOLDS))
        folds, projections, amounts = zip(*grown, strict=True)
        forest = Forest(
            join(folds), points, radius, np.hstack(projections), np.array(amounts), np.empty(0)
        )
        if is_empirical and self.simulator.error.is_measured:  # else real errors may be any size
            forest = replace(forest, narrowing=self._narrowing(forest, rng))
        return forest
