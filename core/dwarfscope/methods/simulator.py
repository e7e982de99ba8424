"""Binned spectra drawn from the prior, to train a forest or a network on."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from dwarfscope._util.constants import JUPITER_DILUTION, Array
from dwarfscope._util.random import log_uniform
from dwarfscope._util.storage import digest
from dwarfscope.methods.encoding import Encoding
from dwarfscope.models.errors.empirical import EmpiricalError, error_of
from dwarfscope.models.problem import Problem

TRAINING = ("models", "methods")  # the folders whose code a trained estimator depends on
RADIUS_PRIOR = (0.6, 2.0)  # Jupiter radii, uniform in the logarithm
_PEDESTAL = 0.3  # of the local flux: a real grid's errors are as deep as its absorption bands
_MOST_REPEATS = 10  # of one node in a training set, each time with other noise


class Simulator:
    """A problem's model as parameters and binned fluxes.

    Fluxes are at 10 pc, in units of the flux of a Jupiter-sized surface of unit brightness.
    """

    def __init__(self, problem: Problem, encoding: Encoding) -> None:
        model = self.model = problem.model.learnable
        self.encoding = encoding
        self.calibration = problem.calibration_prior if len(encoding.channels) > 1 else 0.0
        self.is_empirical, self._sample = problem.is_empirical, problem.match.sample
        self.key = digest(
            model.key, encoding.key, model.names, model.low, model.high, self.calibration
        )
        if self.is_empirical:
            self.key = digest(self.key, self._sample.key)

    @cached_property
    def error(self) -> EmpiricalError:
        """The model's empirical error on the bins."""
        return error_of(self.model, self.encoding, self._sample)

    def like_real(
        self, points: Array, flux: Array, fold: int | None, rng: np.random.Generator
    ) -> Array:
        """Fluxes with any empirical error, as measured without one fold of the real dwarfs."""
        if not self.is_empirical:
            return flux
        teff = self.model.values(points).get("teff", np.full(len(points), np.nan))
        return self.error.without_fold(fold).sample(flux, teff, self.encoding.envelope, rng)

    def shape_and_level(self, flux: Array) -> tuple[Array, Array]:
        """What an estimator is shown of binned fluxes; see `Encoding.shape_and_level`."""
        if self.is_empirical:
            return self.encoding.shape_and_level(flux, _PEDESTAL)
        return self.encoding.shape_and_level(flux)

    def in_own_units(self, flux: Array) -> Array:
        """Observed binned fluxes (row, bin) in the units of the simulations."""
        flux = flux / JUPITER_DILUTION
        for group in np.unique(self.encoding.group)[int(self.encoding.absolute) :]:
            own = self.encoding.group == group
            flux[:, own] /= np.abs(flux[:, own]).mean(axis=1, keepdims=True)
        return flux

    def _sized(
        self, points: Array, flux: Array, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        if "radius_rjup" in self.model.names:
            radius = points[:, self.model.names.index("radius_rjup")]
        else:
            radius = log_uniform(RADIUS_PRIOR, len(points), rng)
        return points, radius, np.maximum(flux * radius[:, None] ** 2, 1e-30).astype(np.float32)

    def draw(
        self, count: int, rng: np.random.Generator, on_nodes: float
    ) -> tuple[Array, Array, Array]:
        """Points, radii and noise-free fluxes of up to ``count`` draws from the prior.

        A share ``on_nodes`` of them are a grid's own models, not interpolated ones.
        """
        points, core = self.model.draw(count, rng), self.model.core
        if core.interpolates:
            nodes = core.nodes[core.contains(core.nodes)]
            real = min(int(on_nodes * count), _MOST_REPEATS * len(nodes))
            size = len(core.names)
            points[:real, :size] = np.resize(rng.permutation(nodes), (real, size))
        flux, valid = self.model.bind(self.encoding)(points)
        return self._sized(points[valid], flux[valid], rng)

    def chunks(
        self, count: int, rng: np.random.Generator, *, held_out: bool
    ) -> Iterator[tuple[Array, Array, Array]]:
        """About ``count`` simulations, in chunks like those of `draw`."""
        for points, flux in self.model.simulations(self.encoding, count, rng, held_out):
            yield self._sized(points, flux, rng)

    def noisy(self, flux: Array, snr: Array, rng: np.random.Generator) -> Array:
        """Fluxes with noise, and with each instrument's calibration error."""
        return self.encoding.noisy(flux, snr, rng, self.calibration)
