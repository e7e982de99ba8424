"""The forest of Lueber & Burgasser (2025), and the enlarged grids of Lueber et al. (2023)."""

import numpy as np

from dwarfscope._util.constants import JUPITER_DILUTION, Array
from dwarfscope._util.progress import Steps
from dwarfscope._util.storage import digest
from dwarfscope.methods.forest.recipes import Forest, Recipe
from dwarfscope.methods.forest.trees import grow
from dwarfscope.models.base import ForwardModel
from dwarfscope.spectra.observation import Observation

PAPER_TREES = 3000
ENLARGED_TREES = 200  # an enlarged grid has ten times the rows
PAPER_F_RANGE = (0.5, 2.0)
TEST_SHARE = 0.2
FEWEST_NODES = 10  # so that two are left to test on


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
        self.model, self.observation = model, observation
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

    def features(self, observation: Observation, flux: Array | None = None) -> Array:
        """Flux in units that scikit-learn can split on; without a distance, over its mean."""
        flux = np.atleast_2d(observation.flux if flux is None else flux)[:, ~observation.limit]
        group, flux = observation.group[~observation.limit], flux / JUPITER_DILUTION
        for shape_only in np.unique(group)[int(self.absolute) :]:
            own = group == shape_only
            flux[:, own] *= 1e6 / np.abs(flux[:, own]).mean(axis=1, keepdims=True)
        return flux

    def _train(self, rng: np.random.Generator) -> Steps[Forest]:
        points = enlarged(self.model, self.enlarge)
        if self.split:
            points = points[split_rows(len(points))[0]]
        flux = self.model.bind(self.observation)(points)[0]
        f = rng.uniform(*PAPER_F_RANGE, len(points)) if self.absolute else np.ones(len(points))
        flux = flux * (f * JUPITER_DILUTION)[:, None]
        if self.noise is not None:
            flux *= 1 + self.noise * rng.normal(size=flux.shape)
        trees = yield from grow(
            self.features(self.observation, flux),
            np.column_stack([points, f]) if self.absolute else points,
            rng.integers(2**31, size=self.trees),
            batch=max(min(100_000 // len(points), 100), 4),
            max_features="sqrt",
            min_impurity_decrease=0.01,
        )
        return Forest(
            trees,
            points,
            np.sqrt(f),
            np.empty((flux.shape[1], 0)),
            np.ones(len(self.names)),
        )

    def _per_wavelength(self, importance: Array) -> Array:
        return importance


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
