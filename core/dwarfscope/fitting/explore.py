"""Move through a grid by hand: a model over the data, and χ² over two parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from dwarfscope._util.constants import JUPITER_DILUTION, Array
from dwarfscope._util.progress import finish
from dwarfscope.fitting.prepare import prepare
from dwarfscope.fitting.settings import Settings
from dwarfscope.methods.closest import closest_row
from dwarfscope.models.atmosphere import Atmosphere, atmosphere, names_atmosphere
from dwarfscope.models.grid import whole_grid
from dwarfscope.models.likelihood import Likelihood
from dwarfscope.physics import column

MAP_SIZE = 41
_OF_THE_DATA = ("mag", "abs_mag", "parallax", "range", "exclude", "photometry", "filters")


@dataclass(frozen=True)
class Look:
    """The model at one point. Outside the grid everything is NaN; without data, all but flux."""

    flux: Array
    chi2_reduced: float = np.nan
    radius_rjup: float = np.nan
    teff: float = np.nan  # of an atmosphere, as is the next
    temperature: Array | None = None  # K, at each of `column.LEVEL_BAR`


class Explorer:
    """One whole grid or the atmosphere, and any data. Without data, a Jupiter radius at 10 pc.

    If the grid is ``among`` those of a fit, the data are on that fit's pixels, and so χ² is its χ².
    """

    def __init__(
        self,
        grid: str,
        spectra: Sequence[xr.Dataset] = (),
        settings: Settings | None = None,
        among: Sequence[str] = (),
    ) -> None:
        kept = {name: getattr(settings or Settings(), name) for name in _OF_THE_DATA}
        free = finish(atmosphere()) if names_atmosphere(grid) else None
        settings = Settings(grids=tuple(among) if grid in among else (free or grid,), **kept)
        self.likelihood = None
        if spectra or settings.photometry:
            target = prepare(spectra, settings)
            self.model = target.models[among.index(grid) if grid in among else 0]
            data = target.sharper.get(self.model.name, target.observation)
            self.wavelength, problem = data.wavelength, target.problem(self.model)
            self.likelihood = Likelihood(replace(problem, observation=data), plain=True)
        else:
            self.model = free or whole_grid(grid, settings.range)
            self.wavelength = self.model.wavelength

    def reduced_chi2(self, points: Array) -> Array:
        """Reduced χ² of each point's model against the data; NaN outside the grid."""
        assert self.likelihood is not None
        chi2 = np.concatenate(
            [self.likelihood.solve(points[i : i + 256]).chi2 for i in range(0, len(points), 256)]
        )
        return np.where(self.model.contains(points), chi2 / self.likelihood.freedom, np.nan)

    def closest(self) -> Array:
        """The model with the least χ²; without data, one in the middle of the grid."""
        points = self.model.nodes
        if self.likelihood is None:
            return self.model.most_central(points)
        point = closest_row(self.likelihood, points[np.nanargmin(self.reduced_chi2(points))])
        return self.model.members(point[None])[0][0]  # on any lone sheet of models beside it

    def at(self, point: Array) -> Look:
        """The model at a point, scaled to the data."""
        look = self._scaled(point)
        if isinstance(self.model, Atmosphere):
            nodes, teff = self.model.temperature_nodes(point[None])[0], self.model.teff(point[None])
            profile = column.temperatures(nodes, column.LEVEL_BAR)
            return replace(look, teff=float(teff[0]), temperature=profile)
        return look

    def _scaled(self, point: Array) -> Look:
        if self.likelihood is None:
            return Look(self.model.spectra(point[None])[0] * JUPITER_DILUTION)
        if np.isnan(chi2 := self.reduced_chi2(point[None])[0]):
            return Look(np.full(len(self.wavelength), np.nan))
        solution = self.likelihood.solve(point[None])
        radius = solution.values.get("radius_rjup", [np.nan])[0]
        return Look(
            solution.flux[0] * self.likelihood.observation.reference, float(chi2), float(radius)
        )

    def chi2_map(self, point: Array, x: str, y: str) -> xr.DataArray:
        """Reduced χ² on (y, x), with the other parameters as in ``point``."""
        columns = [self.model.names.index(name) for name in (x, y)]
        axes = [np.linspace(self.model.low[i], self.model.high[i], MAP_SIZE) for i in columns]
        points = np.tile(point, (MAP_SIZE**2, 1))
        points[:, columns] = np.column_stack([mesh.ravel() for mesh in np.meshgrid(*axes)])
        return xr.DataArray(
            self.reduced_chi2(points).reshape(MAP_SIZE, MAP_SIZE), {"y": axes[1], "x": axes[0]}
        )
