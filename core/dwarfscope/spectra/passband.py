"""A filter's passband, its zero points, and the average of a spectrum over it."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from dwarfscope._util.constants import C_UM, JANSKY, Array
from dwarfscope.spectra.resample import pixel_edges
from dwarfscope_assets import ROOT

MIN_COVERAGE = 0.95
_AB_ZERO = 3631 * JANSKY


@dataclass(frozen=True, eq=False)
class Filter:
    """A passband. ``response`` weights F_λ directly: any factor of λ is already in it."""

    name: str
    wavelength: Array
    response: Array

    def mean(self, values: Array) -> float:
        """The band average of values given at the filter's wavelengths."""
        weight = np.trapezoid(self.response, self.wavelength)
        return float(np.trapezoid(values * self.response, self.wavelength) / weight)

    @property
    def centre(self) -> float:
        """The mean wavelength in µm."""
        return self.mean(self.wavelength)

    @property
    def f_lambda_per_jansky(self) -> float:
        """The band-averaged F_λ of a source that is 1 Jy throughout."""
        return self.mean(JANSKY * C_UM / self.wavelength**2)

    def zero_point(self, system: str = "vega") -> float:
        """F_λ in erg/s/cm²/µm at magnitude zero, in the Vega or the AB system."""
        if system == "ab":
            return self.f_lambda_per_jansky * _AB_ZERO / JANSKY
        published = _published_zero_points().get(self.name)
        return published or self.mean(np.interp(self.wavelength, *_vega()))

    def weights(self, wavelength: Array) -> tuple[Array, float]:
        """Pixel weights that give the band average, and the share of the band they cover."""
        steps = np.diff(self.wavelength) * (self.response[1:] + self.response[:-1]) / 2
        total = np.r_[0, np.cumsum(steps)] / steps.sum()
        low, high = (np.interp(edge, self.wavelength, total) for edge in pixel_edges(wavelength))
        covered = float((high - low).sum())
        return (high - low) / (covered or 1), covered


@cache
def _published_zero_points() -> dict[str, float]:
    table = pd.read_csv(ROOT / "filters" / "zero-points.csv")
    return dict(zip(table["filter"], table["f_lambda"], strict=True))


@cache
def _vega() -> tuple[Array, Array]:
    table = pd.read_csv(ROOT / "filters" / "vega.csv.gz")
    return table["wavelength"].to_numpy(), table["flux"].to_numpy()
