"""Move through a grid by hand: a model over the data, and χ² over two parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from dwarfscope.constants import JUPITER_DILUTION, Array
from dwarfscope.grids.choose import grid_for
from dwarfscope.grids.library import LIBRARY
from dwarfscope.inference.likelihood import Likelihood
from dwarfscope.inference.model import Model
from dwarfscope.inference.prepare import prepare
from dwarfscope.settings import Settings

MAP_SIZE = 41


@dataclass(frozen=True)
class Look:
    """The model at one point. Outside the grid everything is NaN; without data, all but flux."""

    flux: Array
    chi2_reduced: float = np.nan
    radius_rjup: float = np.nan


class Explorer:
    """One whole grid, and the data if there are any. Without data, a Jupiter radius at 10 pc."""

    def __init__(
        self, grid: str, spectra: Sequence[xr.Dataset] = (), settings: Settings | None = None
    ) -> None:
        settings = settings or Settings()
        kept = {
            name: getattr(settings, name)
            for name in ("mag", "abs_mag", "parallax", "range", "exclude", "photometry", "filters")
        }
        settings = replace(Settings(), grids=(grid,), **kept)
        self.likelihood = None
        if spectra or settings.photometry:
            problem = prepare(spectra, settings)
            self.subset, self.wavelength = problem.subsets[0], problem.observation.wavelength
            self.likelihood = Likelihood(
                Model(self.subset, problem.observation, settings), plain=True
            )
        else:
            self.subset = LIBRARY.subset(grid_for(grid, settings.range), {}, {})
            self.wavelength = self.subset.wavelength
        self.space = self.subset.space

    def _reduced(self, points: Array) -> Array:
        assert self.likelihood is not None
        chi2 = np.concatenate(
            [self.likelihood.solve(points[i : i + 256]).chi2 for i in range(0, len(points), 256)]
        )
        freedom = max(self.likelihood.active.sum() - len(self.space.names) - 1, 1)
        return np.where(self.space.weights(points)[1], chi2 / freedom, np.nan)

    def best_node(self) -> Array:
        """The model with the least χ²; without data, one in the middle of the grid."""
        points = self.space.points
        if self.likelihood is None:
            return points[
                np.abs((points - np.median(points, axis=0)) / self.space.step).sum(axis=1).argmin()
            ]
        return points[np.nanargmin(self._reduced(points))]

    def at(self, point: Array) -> Look:
        """The model at a point, scaled to the data."""
        if self.likelihood is None:
            return Look(self.subset.spectra(point[None])[0] * JUPITER_DILUTION)
        if np.isnan(chi2 := self._reduced(point[None])[0]):
            return Look(np.full(len(self.wavelength), np.nan))
        solution = self.likelihood.solve(point[None])
        radius = solution.values.get("radius_rjup", [np.nan])[0]
        return Look(
            solution.flux[0] * self.likelihood.observation.reference, float(chi2), float(radius)
        )

    def chi2_map(self, point: Array, x: str, y: str) -> xr.DataArray:
        """Reduced χ² on (y, x), with the other parameters as in ``point``."""
        columns = [self.space.names.index(name) for name in (x, y)]
        axes = [np.linspace(self.space.low[i], self.space.high[i], MAP_SIZE) for i in columns]
        points = np.tile(point, (MAP_SIZE**2, 1))
        points[:, columns] = np.column_stack([mesh.ravel() for mesh in np.meshgrid(*axes)])
        return xr.DataArray(
            self._reduced(points).reshape(MAP_SIZE, MAP_SIZE), {"y": axes[1], "x": axes[0]}
        )
