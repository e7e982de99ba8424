"""Possible objects with the tracks' own error, and what precise measurements make of them.

In logarithms, Teff, gravity and flux are linear in luminosity, mass, radius and distance. So a
measurement, a limit or a fixed value is applied exactly, as in a Kalman filter, and no draw has to
hit it by chance.
"""

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.random import truncated_normal
from dwarfscope.adopted.population import METALLICITIES, Objects
from dwarfscope.physics.tracks import effective_temperature, log_gravity

_ONE = np.ones(1)
# Each quantity's weights on the state: log L, log M, log R, [M/H], log d, `log_pair`, and 1.
FORMS = {
    "teff": (0.25, 0, -0.5, 0, 0, 0, np.log10(effective_temperature(0 * _ONE, _ONE)[0])),
    "log_lbol": (1, 0, 0, 0, 0, 1, 0),
    "radius_rjup": (0, 0, 1, 0, 0, 0, 0),
    "mass_mjup": (0, 1, 0, 0, 0, 0, 0),
    "logg": (0, 1, -2, 0, 0, 0, log_gravity(_ONE, _ONE)[0]),
    "distance_pc": (0, 0, 0, 0, 1, 0, 0),
    "mh": (0, 0, 0, 1, 0, 0, 0),
    "log_flux": (1, 0, 0, 0, -2, 1, 2),
}
POSITIVE = ("teff", "radius_rjup", "mass_mjup", "distance_pc")  # whose form gives their logarithm
_METALLICITY_SCATTER = 0.2  # dex, within one class
_ANY_DISTANCE = 100.0  # dex: so wide that the prior is flat in the logarithm


class Gaussian:
    """A normal distribution about each of some objects, all of one covariance.

    Parameters
    ----------
    errors
        The tracks' error in log L, log M and log R.

    Attributes
    ----------
    log_weight
        How likely each object has made the measurements so far.
    """

    def __init__(self, objects: Objects, errors: Array) -> None:
        ones = np.ones(len(objects.age))
        on_tracks = objects.log_lbol, np.log10(objects.mass), np.log10(objects.radius)
        metallicity = METALLICITIES[objects.metallicity]
        self._start = np.array([*on_tracks, metallicity, ones, objects.log_pair, ones])
        self._mean, self._errors, self.log_weight = self._start.copy(), errors, 0 * ones
        self._covariance = np.diag(np.square([*errors, _METALLICITY_SCATTER, _ANY_DISTANCE, 0, 0]))

    def mean(self, name: str) -> Array:
        """A quantity of `FORMS` for each object; its logarithm, if it is `POSITIVE`."""
        return np.dot(FORMS[name], self._mean)

    def log_teff_on_tracks(self) -> Array:
        """Log Teff with the tracks' own radius, as the calibration sample has it."""
        return self.mean("teff") + 0.5 * (self._mean[2] - self._start[2])

    def _variance(self, name: str) -> float:
        return float(FORMS[name] @ self._covariance @ FORMS[name]) + 1e-14

    def _condition(self, name: str, value: Array | float, variance: float) -> Array:
        """Take a measurement into the means and the covariance, and return its residuals."""
        shared, miss = self._covariance @ FORMS[name], value - self.mean(name)
        self._mean += np.outer(shared / variance, miss)
        self._covariance -= np.outer(shared / variance, shared)
        return miss

    def observe(self, name: str, value: float, error: float) -> None:
        """Apply a normal measurement of a quantity's `mean`. Without an error, it is fixed."""
        variance = self._variance(name) + error**2
        miss = self._condition(name, value, variance)
        self.log_weight -= 0.5 * (miss**2 / variance + np.log(2 * np.pi * variance))

    def limit(self, name: str, low: float, high: float, quantile: Array | float) -> None:
        """Weigh each object by its chance of lying within limits, and fix it at a quantile."""
        variance = self._variance(name)
        value, log_share = truncated_normal(self.mean(name), variance**0.5, low, high, quantile)
        self._condition(name, value, variance)
        self.log_weight += log_share

    def scatter(self, rng: np.random.Generator) -> None:
        """Replace each mean by a draw from its distribution."""
        variances, axes = np.linalg.eigh(self._covariance)
        self._mean += axes * np.sqrt(variances.clip(0)) @ rng.standard_normal(self._mean.shape)

    def strain(self) -> Array:
        """How far each object has been pulled off the tracks, in units of their error."""
        return np.abs((self._mean - self._start)[:3] / self._errors[:, None]).max(axis=0)
