"""Which sampling of a grid suits the data, and which others could be fetched."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr

from dwarfscope._util.constants import Array, Span
from dwarfscope._util.memo import Memo
from dwarfscope.grids.library import LIBRARY, Library, registry
from dwarfscope.spectra.clean import MIN_POINTS
from dwarfscope.spectra.passband import MIN_COVERAGE, Filter
from dwarfscope.spectra.resample import pixel_edges

SAMPLING_SPANS = {
    "NIR": (0.85, 2.40),
    "SPEX-PRISM": (0.65, 2.56),
    "EUCLID": (1.19, 1.90),
    "JWST-NIRSPEC-PRISM": (0.5, 6.0),
    "JWST-NIRSPEC-G395H": (2.86, 5.14),
    "JWST-NIRSPEC-MIRI": (0.6, 13.49),
    "JWST-MIRI-LRS": (4.64, 13.49),
}
NEAR_INFRARED = (0.9, 2.39)  # the range of Lueber & Burgasser (2025)
ANYWHERE = (0.0, np.inf)
NEARLY_AS_MUCH = 0.9  # of a reach: so little is not worth another grid or sampling
_AS_MANY = 0.98  # of the pixels: such samplings are alike, and the one with more models wins
_FRINGE_UM = 1.0  # below this a dwarf has little flux and every grid errs, so it does not count
_TEFF_SLACK = 1.03  # a first guess is no better than this
_EXTENTS: dict[str, dict[str, Span]] = {}  # by checksum


class Reach(NamedTuple):
    """How many spectra and bands some wavelengths reach, and how much of the spectra, in ln λ."""

    parts: int
    width: float

    def is_as_far_as(self, other: "Reach") -> bool:
        """Whether next to nothing is lost by this."""
        return self.parts >= other.parts and self.width >= NEARLY_AS_MUCH * other.width


@dataclass(frozen=True)
class Coverage:
    """Where there are data: the wavelengths of each spectrum, and the bands."""

    spectra: Sequence[Array]
    bands: Sequence[Filter]
    _known: Memo = field(default_factory=Memo, init=False)

    @cached_property
    def _widths(self) -> list[Array]:
        """Of each pixel, in ln λ; zero on the fringe, unless that is most of the spectrum."""
        widths = []
        for own in self.spectra:
            low, high = pixel_edges(own)
            width = np.log(high / np.maximum(low, own / 2))
            counted = width * (own > _FRINGE_UM)
            widths.append(counted if counted.sum() > width.sum() / 2 else width)
        return widths

    def reach(self, span: Span) -> Reach:
        """What lies within some wavelengths."""
        return self._known.of(span, lambda: self._reach(span))

    def _reach(self, span: Span) -> Reach:
        ends = np.linspace(max(span[0], 0.01), min(span[1], 1000), 50)
        parts = sum(band.weights(ends)[1] >= MIN_COVERAGE for band in self.bands)
        width = 0.0
        for own, widths in zip(self.spectra, self._widths, strict=True):
            inside = (own >= span[0]) & (own <= span[1])
            if inside.sum() >= MIN_POINTS:
                parts, width = parts + 1, width + float(widths[inside].sum())
        return Reach(int(parts), width)

    def pixels(self, wavelength: Array) -> float:
        """How many pixels of the spectra a sampling would tell apart."""
        cells = (np.interp(own, wavelength, np.arange(len(wavelength))) for own in self.spectra)
        return sum(float(np.minimum(np.diff(cell), 1).sum()) for cell in cells)

    def __str__(self) -> str:
        ends = [end for w in self.spectra for end in w[[0, -1]]] + [b.centre for b in self.bands]
        return f"{min(ends):.2f}-{max(ends):.2f} µm"


def _extents(grid: xr.Dataset) -> dict[str, Span]:
    """The ends of a sampling's wavelengths and Teff, which each fit asks for dozens of times."""
    if (key := grid.attrs["checksum"]) not in _EXTENTS:
        axes = {n: grid.variables[n].values for n in ("wavelength", "teff") if n in grid.variables}
        _EXTENTS[key] = {name: (float(own.min()), float(own.max())) for name, own in axes.items()}
    return _EXTENTS[key]


def span_of(grid: xr.Dataset, within: Span = ANYWHERE) -> Span:
    """A sampling's first and last wavelength in µm, as far as they lie within some."""
    (low, high), ends = within, _extents(grid)["wavelength"]
    first, last = (min(max(end, low), high) for end in ends)
    return first, last


def shared_span(grids: Sequence[xr.Dataset]) -> Span:
    """The wavelengths in µm that some samplings all reach; of no width if there are none."""
    lows, highs = zip(*map(span_of, grids), strict=True)
    return max(lows), max(min(highs), max(lows))


def teffs_of(grid: xr.Dataset) -> Span:
    """A sampling's least and greatest Teff; any at all if it has none."""
    return _extents(grid).get("teff", ANYWHERE)


def holds(teffs: Span, teff: float) -> bool:
    """Whether a range of Teff holds a first guess; any range does if that is NaN."""
    return not (teff * _TEFF_SLACK < teffs[0] or teff > teffs[1] * _TEFF_SLACK)


def best_sampling(
    options: Sequence[xr.Dataset], data: Coverage, teff: float = np.nan, within: Span = ANYWHERE
) -> xr.Dataset:
    """The sampling that reaches the most data sets and, of those, holds the object's Teff.

    Ties go to the widest, the finest, and the one with the most models, in that order.
    """
    scored = [(grid, data.reach(span_of(grid, within))) for grid in options]
    most = max(reach.parts for _, reach in scored)
    scored = [pair for pair in scored if pair[1].parts == most]
    scored = [pair for pair in scored if holds(teffs_of(pair[0]), teff)] or scored
    widest = max(reach for _, reach in scored)
    wide = [grid for grid, reach in scored if reach.is_as_far_as(widest)]
    if len(wide) == 1:
        return wide[0]
    wavelengths = (grid.variables["wavelength"].values for grid in wide)
    pixels = [data.pixels(own[(own >= within[0]) & (own <= within[1])]) for own in wavelengths]
    fine = [grid for grid, own in zip(wide, pixels, strict=True) if own >= _AS_MANY * max(pixels)]
    return max(fine, key=lambda grid: grid.sizes["model"])


def grid_for(name: str, span: Span | None = None) -> xr.Dataset:
    """A grid at the sampling that best suits a wavelength range, by default the near-infrared."""
    low, high = np.clip(span or NEAR_INFRARED, 0.1, 1000)
    return best_sampling(LIBRARY.samplings(name), Coverage([np.geomspace(low, high, 3000)], []))


def worth_fetching(name: str, data: Coverage, teff: float, library: Library) -> str | None:
    """The sampling of a grid that would reach clearly more of the data than any installed."""
    installed = library.samplings(name) if name in library.names() else []
    present = {grid.attrs["sampling"] for grid in installed}
    offered = {
        row.sampling: data.reach(SAMPLING_SPANS[row.sampling])
        for row in registry().get(name, [])
        if row.sampling not in present and holds((row.coldest_k, np.inf), teff)
    }
    farthest = max((data.reach(span_of(grid)) for grid in installed), default=Reach(0, 0.0))
    best = max(offered, key=offered.__getitem__, default=None)
    return best if best and not farthest.is_as_far_as(offered[best]) else None


def alternatives(data: Coverage, library: Library) -> str:
    """A sentence that names the grids that cover the data."""
    library = library.snapshot()
    covering = [
        name
        for name in library.names()
        if any(data.reach(span_of(grid)).parts for grid in library.samplings(name))
    ]
    others = (name for name in registry() if name not in covering)
    fetchable = [name for name in others if worth_fetching(name, data, np.nan, library)]
    sentences = []
    if covering:
        sentences.append(f"These grids cover it: {', '.join(covering)}.")
    if fetchable:
        sentences.append(f"These would, once fetched: {', '.join(fetchable)}.")
    return (
        " ".join(sentences) or "No known grid covers it; check the wavelength unit, or import one."
    )


def fetch_command(name: str, sampling: str) -> str:
    """The command that installs one sampling of a grid."""
    return f"dwarfscope grids fetch {name} --sampling {sampling}"
