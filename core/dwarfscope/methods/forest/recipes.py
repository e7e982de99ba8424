"""Random forest retrieval: what every recipe does, and the default one."""

from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial

import numpy as np
import xarray as xr

from dwarfscope._util.arrays import CACHED_VALUES
from dwarfscope._util.cache import CACHE, Arrays, Cache, code_digest
from dwarfscope._util.constants import Array
from dwarfscope._util.progress import Progress, Steps, timed
from dwarfscope._util.storage import digest
from dwarfscope.calibration.sample import FOLDS
from dwarfscope.methods.encoding import Encoding
from dwarfscope.methods.forest import sharpening
from dwarfscope.methods.forest.halving import grow_halving
from dwarfscope.methods.forest.trees import Trees, join
from dwarfscope.methods.simulator import TRAINING, Simulator
from dwarfscope.models.problem import Problem
from dwarfscope.spectra.observation import Observation

DRAWS = 10_240  # which fills the leaves exactly
TREES = 36
_ON_NODES = 0.55  # uniform draws seldom reach the faces of a grid, where many models are
_ON_NODES_IF_EMPIRICAL = 0.3  # real dwarfs are not on them
_TESTS = 600  # simulations on which the width of a posterior is set, to about 4%
_PER_LEAF = 3  # draws from each leaf that one of them reaches
_AT_ONCE = 200_000  # pairs of a spectrum and a tree
_STORED = ("points", "radius", "projection", "narrowing")
_LEAF, _LEAF_IF_EMPIRICAL = 2, 5  # rows; those with a grid's real errors are noisier
# Per bin. Less noise than this is lost in a grid's own error, so one forest serves for all of it.
_QUIET_SNR, _QUIET_TRAINED = 30.0, 60.0
_LAGS = (2, 5)  # in bins: the sides of a line, and of a band


@dataclass(frozen=True, eq=False)
class Forest:
    """Trained trees, with the parameters of the rows that they were trained on."""

    trees: Trees
    points: Array
    radius: Array  # of each row; 1 if the forest sees only shapes
    projection: Array  # on (feature, sum): the trees also see features times this
    narrowing: Array  # for each column of ``points``, by which the posterior's width is right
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

    @abstractmethod
    def features(self, observation: Observation, flux: Array | None = None) -> Array:
        """What the trees see of an observation, or of other fluxes (row, pixel) on its pixels."""

    @abstractmethod
    def _train(self, rng: np.random.Generator) -> Steps[Forest]: ...

    @abstractmethod
    def _per_wavelength(self, importance: Array) -> Array: ...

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
        """Each target's share of importance on (bin,), and the ``joint`` share."""
        direct, sums = np.split(forest.trees.importance, [len(forest.projection)], axis=1)
        parts = forest.projection**2
        drop = direct + sums @ (parts / (parts.sum(axis=0) + 1e-300)).T
        drop = np.vstack([drop, drop.sum(axis=0)])
        share = self._per_wavelength(drop / np.maximum(drop.sum(axis=1, keepdims=True), 1e-300))
        rows = zip([*self.targets, "joint"], share, strict=True)
        return xr.Dataset(
            {name: ("bin", row) for name, row in rows}, {"wavelength": ("bin", self.wavelength)}
        )


def _among_all_sums(trees: Trees, features: int, fold: int) -> Trees:
    """One fold's trees, for when every fold's sums follow the features in turn."""
    direct, sums = np.split(trees.importance, [features], axis=1)
    importance = np.hstack([direct, *(sums * (other == fold) for other in range(FOLDS))])
    moved = trees.feature + np.int32(fold * sums.shape[1]) * (trees.feature >= features)
    return replace(trees, feature=moved, importance=importance)


class DefaultRecipe(Recipe):
    """Halving trees on interpolated, noisy draws, with shape kept apart from level."""

    def __init__(self, problem: Problem) -> None:
        self.encoding = Encoding(problem.observation, problem.model)
        self.simulator = Simulator(problem, self.encoding)
        self.snr = self.encoding.snr_classes(*self.encoding.bin(problem.observation))
        if problem.is_empirical and problem.model.core.interpolates:
            self.snr = tuple(own if own < _QUIET_SNR else _QUIET_TRAINED for own in self.snr)
        self.names = self.targets = self.simulator.model.names
        self.wavelength = self.encoding.wavelength
        self.setup = digest(self.simulator.key, self.snr)

    @cached_property
    def _pairs(self) -> Array:
        """The two bins of each slope, on (2, slope)."""
        pairs = [np.empty((2, 0), int)]
        if self.simulator.is_empirical:  # the forest's sums take their place
            return pairs[0]
        for channel, own in zip(self.encoding.channels, self.encoding.slices, strict=True):
            index = np.arange(own.start, own.stop)
            pairs += [
                np.array([index[lag:], index[:-lag]])
                for lag in ((1, 2) if channel.bands else _LAGS)
            ]
        return np.hstack(pairs)

    def _from_bins(self, flux: Array) -> Array:
        shape, level = self.simulator.shape_and_level(flux)
        slopes = shape[:, self._pairs[0]] - shape[:, self._pairs[1]]
        return np.column_stack([shape, slopes, level])

    def features(self, observation: Observation, flux: Array | None = None) -> Array:
        """Binned log flux less its mean, slopes, and the mean if there is a distance."""
        binned = np.atleast_2d(self.encoding.bin(observation, flux)[0])
        return self._from_bins(self.simulator.in_own_units(binned))

    def _seen(
        self, points: Array, flux: Array, fold: int | None, rng: np.random.Generator
    ) -> Array:
        flux, snr = self.simulator.like_real(points, flux, fold, rng), np.array(self.snr)
        batches = np.array_split(flux, flux.size // CACHED_VALUES + 1)
        return np.vstack([self._from_bins(self.simulator.noisy(b, snr, rng)) for b in batches])

    def _fold(
        self, points: Array, flux: Array, fold: int, rng: np.random.Generator
    ) -> tuple[Trees, Array]:
        """The trees that do without one fold, and the projection that gives them their sums."""
        features, is_empirical = self._seen(points, flux, fold, rng), self.simulator.is_empirical
        projection = np.empty((features.shape[1], 0), np.float32)
        if is_empirical:
            projection = sharpening.projection(features, points).astype(np.float32)
        seen = np.hstack([features, features @ projection], dtype=np.float32)
        leaf = _LEAF_IF_EMPIRICAL if is_empirical else _LEAF
        favoured = projection.shape[1] + self.encoding.absolute  # the sums, and the level
        trees = grow_halving(seen, points, TREES // FOLDS, leaf, favoured, rng)
        return _among_all_sums(trees, features.shape[1], fold), projection

    def _narrowing(self, forest: Forest, rng: np.random.Generator) -> Array:
        truth, _, flux = self.simulator.draw(_TESTS, rng, 0)
        leaves = np.tile(forest.leaves(self._seen(truth, flux, None, rng)), _PER_LEAF)
        return sharpening.narrowing(truth, forest.points[forest.trees.one_of_each(leaves, rng)])

    def _train(self, rng: np.random.Generator) -> Steps[Forest]:
        is_empirical = self.simulator.is_empirical
        on_nodes = _ON_NODES_IF_EMPIRICAL if is_empirical else _ON_NODES
        yield Progress("simulating spectra")
        points, radius, flux = self.simulator.draw(DRAWS, rng, on_nodes)
        yield Progress("growing trees", 0.1)
        with ThreadPoolExecutor(FOLDS) as pool:
            grown = pool.map(partial(self._fold, points, flux), range(FOLDS), rng.spawn(FOLDS))
        folds, projections = zip(*grown, strict=True)
        as_wide = np.ones(len(self.names))
        forest = Forest(join(folds), points, radius, np.hstack(projections), as_wide)
        if is_empirical and self.simulator.error.is_measured:  # else real errors may be any size
            forest = replace(forest, narrowing=self._narrowing(forest, rng))
        return forest

    def _per_wavelength(self, importance: Array) -> Array:
        bins = len(self.wavelength)
        result = importance[:, :bins] + importance[:, -1:] / bins
        for ends in self._pairs:
            np.add.at(result.T, ends, importance[:, bins:-1].T / 2)
        return result
