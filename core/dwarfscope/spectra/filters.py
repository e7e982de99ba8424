"""Filter curves and synthetic photometry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from dwarfscope._util.constants import C_UM, JANSKY, Array
from dwarfscope._util.errors import InputError, clipped
from dwarfscope.spectra import units
from dwarfscope.spectra.files import load_bytes, unpacked
from dwarfscope.spectra.filter_names import edges_of, resolve
from dwarfscope.spectra.read import read_table
from dwarfscope.spectra.resample import pixel_edges
from dwarfscope_assets import ROOT

Curves = Mapping[str, Sequence[Sequence[float]]]
MIN_COVERAGE = 0.95
MAX_CURVE_BYTES = 10_000_000
_AB_ZERO = 3631 * JANSKY
_MAX_CURVE_POINTS = 2000
_FLAT_POINTS = 100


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
def bundled_filters() -> dict[str, Filter]:
    """The filters that ship with dwarfscope, by name."""
    table = pd.read_csv(ROOT / "filters" / "curves.csv.gz")
    return {
        str(name): Filter(str(name), rows["wavelength"].to_numpy(), rows["response"].to_numpy())
        for name, rows in table.groupby("filter", sort=False)
    }


@cache
def _published_zero_points() -> dict[str, float]:
    table = pd.read_csv(ROOT / "filters" / "zero-points.csv")
    return dict(zip(table["filter"], table["f_lambda"], strict=True))


@cache
def _vega() -> tuple[Array, Array]:
    table = pd.read_csv(ROOT / "filters" / "vega.csv.gz")
    return table["wavelength"].to_numpy(), table["flux"].to_numpy()


def get_filter(name: str, custom: Curves | None = None) -> Filter:
    """A filter by any of its names. ``custom`` holds users' curves: µm, photon throughput."""
    if custom and name in custom:
        wavelength, throughput = np.asarray(custom[name], float)
        return Filter(f"{name} (own curve)", wavelength, throughput * wavelength)
    if edges := edges_of(name):
        if not units.PLAUSIBLE_UM[0] < edges[0] < edges[1]:
            raise InputError(f"The edges of {clipped(name)} must be in µm, the shorter first.")
        wavelength = np.linspace(*edges, _FLAT_POINTS)
        return Filter(name, wavelength, wavelength)  # of equal throughput for photons
    return bundled_filters()[resolve(name, custom or ())]


def read_filter(source: str | Path | bytes) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Wavelengths in µm and photon throughputs, from a file's first two columns."""
    table = read_table(unpacked(load_bytes(source, MAX_CURVE_BYTES), MAX_CURVE_BYTES))
    values = np.array([column.values for column in table.columns[:2]])
    values = values[:, np.isfinite(values).all(axis=0) & (values[0] > 0)] if len(values) else values
    if len(values) < 2 or values.shape[1] < 3 or not values[1].max() > 0:
        raise InputError("A filter curve needs two columns, wavelength and throughput, and 3 rows.")
    label = table.columns[0].unit or units.infer_wavelength_unit(values[0], values[0])
    wavelength = units.to_micron(values[0], label)
    order = np.argsort(wavelength)[:: len(wavelength) // _MAX_CURVE_POINTS + 1]
    return tuple(wavelength[order].tolist()), tuple(np.maximum(values[1][order], 0).tolist())
