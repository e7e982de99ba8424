"""Binned spectra drawn from the prior, to train a forest or a network on."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from dwarfscope.constants import JUPITER_DILUTION, Array
from dwarfscope.grids.scattered import Scattered
from dwarfscope.grids.subset import Subset, read_rows
from dwarfscope.inference.encoding import Encoding
from dwarfscope.inference.model import AV_RANGE, optical_depth, wants
from dwarfscope.settings import Settings, Span
from dwarfscope.storage import digest

RADIUS_PRIOR = (0.6, 2.0)  # Jupiter radii, uniform in the logarithm
_CHUNK = 10_000


def log_uniform(span: Span, shape: int | tuple[int, int], rng: np.random.Generator) -> Array:
    """Draws that are uniform in the logarithm."""
    return np.exp(rng.uniform(np.log(span[0]), np.log(span[1]), shape))


class Simulator:
    """An interpolated grid, or a table of simulations, as parameters and binned fluxes.

    Fluxes are at 10 pc, in units of the flux of a Jupiter-sized surface of unit brightness.
    """

    def __init__(self, subset: Subset, encoding: Encoding, settings: Settings) -> None:
        self.subset, self.encoding, self.space = subset, encoding, subset.space
        self.names, self.low, self.high = list(self.space.names), self.space.low, self.space.high
        self.reddened = settings.extinction or wants(settings, "av")
        if self.reddened:
            low, high = np.maximum(settings.bounds.get("av", AV_RANGE), 0)
            self.names, self.low, self.high = (
                [*self.names, "av"],
                np.r_[self.low, low],
                np.r_[self.high, high],
            )
        self.calibration = settings.calibration_prior * (len(encoding.channels) > 1)
        self.key = digest(
            subset.key, encoding.key, self.names, self.low, self.high, self.calibration
        )

    @cached_property
    def _table(self) -> Array:
        return self.subset.table(self.encoding.operator(self.subset))

    def in_own_units(self, flux: Array) -> Array:
        """Observed binned fluxes (row, bin) in the units of the simulations."""
        flux = flux / JUPITER_DILUTION
        for group in np.unique(self.encoding.group)[int(self.encoding.absolute) :]:
            own = self.encoding.group == group
            flux[:, own] /= np.abs(flux[:, own]).mean(axis=1, keepdims=True)
        return flux

    def _observe(
        self, points: Array, flux: Array, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        if "radius_rjup" in self.space.names:
            radius = points[:, self.space.names.index("radius_rjup")]
        else:
            radius = log_uniform(RADIUS_PRIOR, len(points), rng)
        if self.reddened:
            av = rng.uniform(self.low[-1], self.high[-1], (len(points), 1))
            points, flux = (
                np.hstack([points, av]),
                flux * np.exp(-av * optical_depth(self.encoding.wavelength)),
            )
        return points, radius, np.maximum(flux * radius[:, None] ** 2, 1e-30).astype(np.float32)

    def draw(
        self, count: int, rng: np.random.Generator, on_nodes: float = 0.0
    ) -> tuple[Array, Array, Array]:
        """Parameters, radii and noise-free fluxes of ``count`` draws from the prior.

        A share ``on_nodes`` of them are the grid's own models, not interpolated ones.
        """
        points = self.space.draw(count, rng)
        if on_nodes and not isinstance(self.space, Scattered):
            nodes = self.space.points[self.space.weights(self.space.points)[1]]
            real = min(int(on_nodes * count), 10 * len(nodes))
            points[:real] = np.resize(rng.permutation(nodes), (real, points.shape[1]))
        return self._observe(points, np.exp(self.space.weights(points)[0] @ self._table), rng)

    def chunks(
        self, count: int, rng: np.random.Generator, *, held_out: bool = False
    ) -> Iterator[tuple[Array, Array, Array]]:
        """About ``count`` simulations in chunks: fresh draws, or rows of a table read from disk.

        Every tenth row of a table is held out for validation.
        """
        if not isinstance(self.space, Scattered):
            for start in range(0, count, _CHUNK):
                yield self.draw(min(_CHUNK, count - start), rng)
            return
        rows, operator = self.space.all_rows, self.encoding.operator(self.subset).astype(np.float32)
        for start in rng.permutation(np.arange(0, len(rows), _CHUNK)):
            index = np.arange(start, min(start + _CHUNK, len(rows)))
            index = rng.permutation(index[(index % 10 == 0) == held_out])
            if count > 0 and len(index):
                order = np.argsort(index)
                flux = read_rows(self.subset.grid, rows[index[order]])[np.argsort(order)]
                yield self._observe(
                    self.space.all_points[index].astype(float), (operator @ flux.T).T, rng
                )
                count -= len(index)

    def noisy(self, flux: Array, snr: Array, rng: np.random.Generator) -> Array:
        """Fluxes with noise, and with each instrument's calibration error."""
        return self.encoding.noisy(flux, snr, rng, self.calibration)
