"""Error models that take every pixel's error as independent of the others'."""

from collections.abc import Sequence

import numpy as np

from dwarfscope._util.constants import Array, Span
from dwarfscope.spectra.observation import Observation

_RANGE = (-3.5, 0.0)  # log10 of the fraction of the local flux
_MOST_BAND_ERROR = -0.6  # with more, any model at all would pass through a few bands
_LEAST_EXCESS = 1e-5  # variance that an error term starts from where the noise explains it all


class FileError:
    """The file's own errors, and nothing more. All fluxes are over the data's ``reference``.

    A subclass adds a term to the variance of each fitted part: `per_unit` times ten to the
    ``power`` times a parameter. Those parameters' ``values`` are on (row, term).
    """

    name, power = "", 1

    def __init__(self, data: Observation, parts: Sequence[int]) -> None:
        self.data, self.parts = data, list(parts) if self.name else []
        self.noise = ((data.error / data.reference) ** 2).clip(1e-12, 1e12).astype(np.float32)
        self._pixels = [slice(*np.searchsorted(data.source, [i, i + 1])) for i in self.parts]

    def span(self, part: int) -> Span:
        """The range of a part's parameter."""
        return _RANGE[0], _MOST_BAND_ERROR if self.data.parts[part].bands else _RANGE[1]

    def per_unit(self, part: int) -> Array | float:
        """The added variance of a part's pixels when its parameter is zero."""
        return 1.0

    def variance(self, values: Array) -> Array:
        """On (row, pixel)."""
        variance = np.tile(self.noise, (len(values), 1))
        for part, pixels, value in zip(self.parts, self._pixels, values.T, strict=True):
            added = self.per_unit(part) * 10 ** (self.power * value[:, None])
            variance[:, pixels] += added.astype(np.float32)
        return variance

    @staticmethod
    def log_likelihood(residuals: Array, variance: Array, used: Array) -> Array:
        """Of each row of residuals with their `variance`, over the pixels that are ``used``."""
        terms = np.log(variance) + np.square(residuals) / variance
        return -0.5 * (terms @ used.astype(np.float32)).astype(float)

    def sample(self, flux: Array, values: Array, rng: np.random.Generator) -> Array:
        """Model fluxes on (row, pixel), with errors."""
        return flux + np.sqrt(self.variance(values)) * rng.normal(size=flux.shape)

    def starts(self, residuals: Array) -> Array:
        """The values that explain some residuals on (row, pixel)."""
        values = np.empty((len(residuals), len(self.parts)))
        for term, (part, pixels) in enumerate(zip(self.parts, self._pixels, strict=True)):
            excess = (residuals[:, pixels] ** 2 - self.noise[pixels]) / self.per_unit(part)
            least = _LEAST_EXCESS / np.median(self.per_unit(part))
            values[:, term] = np.log10(np.maximum(np.median(excess, axis=1), least)) / self.power
        return values


class FractionalError(FileError):
    """σ² + (f F)², with F the local flux. The parameter is log10 f."""

    name, power = "log_model_error", 2


class AdditiveError(FileError):
    """σ² + 10^b, as in Vasist et al. (2025)."""

    name = "b"

    def span(self, part: int) -> Span:
        level = 2 * np.log10(np.median(self.data.parts[part].reference))
        return level + 2 * _RANGE[0], level + 1

    def per_unit(self, part: int) -> Array:
        return self.data.parts[part].reference ** -2.0


WITH_A_TERM = {"fractional": FractionalError, "additive": AdditiveError}
