"""Installed grids and tables of simulations, as models."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from dwarfscope._util.constants import Array, Span
from dwarfscope.grids.choose import grid_for
from dwarfscope.grids.lattice import Space
from dwarfscope.grids.library import LIBRARY, load_grid
from dwarfscope.grids.scattered import Scattered
from dwarfscope.grids.subset import Subset, read_rows, subset
from dwarfscope.models.base import CHUNK, ForwardModel, Predict, Sampling
from dwarfscope.models.parameter import Parameter

_FACTS = ("title", "sampling", "checksum", "citation", "bibcode")
_FEW = 2  # points
_HELD_OUT_EVERY = 10  # rows of a table


def _parameters(space: Space) -> list[Parameter]:
    rows = zip(space.names, space.low, space.high, space.step, strict=True)
    free = [
        Parameter(name, low, high, step=step, categories=tuple(space.categories.get(name, ())))
        for name, low, high, step in rows
    ]
    fixed = [Parameter(name, role="fixed", value=value) for name, value in space.fixed.items()]
    return [*free, *fixed, *(Parameter(name, role="tied") for name in space.tied)]


class GridModel(ForwardModel):
    """Interpolates the logarithm of the flux between a grid's nodes."""

    interpolates = True

    def __init__(self, models: Subset) -> None:
        self.subset, self._space = models, models.space
        facts = {key: str(models.grid.attrs.get(key, "")) for key in _FACTS}
        own = _parameters(models.space)
        super().__init__(models.name, own, models.wavelength, models.power, models.key, **facts)

    def spectra(self, points: Array) -> Array:
        return self.subset.spectra(points)

    def bind(self, target: Sampling) -> Predict:
        """The nodes are brought to the target once, and interpolated there.

        For a first few points, only the nodes around them are.
        """
        operator = target.operator(self.wavelength, self.power)
        table, asked = cache(partial(self.subset.table, operator)), 0

        def predict(points: Array) -> tuple[Array, Array]:
            nonlocal asked
            asked += len(points)
            weights, valid = self._space.weights(self._space.settle(points))
            log_flux = weights @ table() if asked > _FEW else self.subset.mixed(operator, weights)
            return np.exp(log_flux, out=log_flux), valid

        return predict

    def contains(self, points: Array) -> Array:
        return self._space.contains(points)

    @property
    def covered(self) -> float:
        return self._space.covered

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self._space.draw(count, rng)

    @property
    def nodes(self) -> Array:
        return self._space.points

    def values(self, points: Array) -> dict[str, Array]:
        found = super().values(self._space.settle(points))
        for name, (parent, known, follows) in self._space.tied.items():
            found[name] = np.interp(found[parent], known, follows)
        return found

    def members(self, points: Array) -> list[Array]:
        return [self._space.settle(points)]

    def unlimited(self) -> "GridModel":
        return self if self.subset.is_whole else model_of(subset(self.subset.grid))

    def without(self, points: Array) -> "GridModel":
        """The same grid without the nodes at some points, or anything that is made from them."""
        rows = self._space.rows
        nearest = self._space.weights(points)[0].argmax(axis=1).clip(0, len(rows) - 1)
        return model_of(self.subset.without(rows[np.unique(nearest)]))

    def bridged(self, points: Array) -> float:
        if not self._space.bridges.shape[0]:
            return 0.0
        weights = self._space.weights(points)[0]
        return float(weights.data[weights.indices >= len(self._space.rows)].sum() / len(points))


class TableModel(GridModel):
    """Scattered simulations. A point has the spectrum of the nearest row held in memory."""

    continuous = interpolates = False
    _space: Scattered

    def simulations(
        self, target: Sampling, count: int, rng: np.random.Generator, held_out: bool
    ) -> Iterator[tuple[Array, Array]]:
        """Rows of the whole table, read from disk a chunk at a time."""
        rows = self._space.all_rows
        operator = target.operator(self.wavelength, self.power).astype(np.float32)
        for start in rng.permutation(np.arange(0, len(rows), CHUNK)):
            index = np.arange(start, min(start + CHUNK, len(rows)))
            index = index[(index % _HELD_OUT_EVERY == 0) == held_out]
            if count > 0 and len(index):
                flux = (operator @ read_rows(self.subset.grid, rows[index]).T).T
                order = rng.permutation(len(index))
                yield self._space.all_points[index[order]].astype(float), flux[order]
                count -= len(index)


def model_of(models: Subset) -> GridModel:
    """The model of an installed grid or table, within limits."""
    return TableModel(models) if isinstance(models.space, Scattered) else GridModel(models)


def whole_grid(name: str, span: Span | None = None, sampling: str | None = None) -> GridModel:
    """An installed grid without limits, at a sampling or else the best for a range in µm."""
    grid = load_grid(name, sampling) if sampling else grid_for(name, span)
    return model_of(LIBRARY.subset(grid, {}, {}))
