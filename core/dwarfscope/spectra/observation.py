"""The pixels and bands on which models are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from dwarfscope._util.constants import Array
from dwarfscope._util.memo import Memo
from dwarfscope.spectra import noise, resample
from dwarfscope.spectra.passband import Filter

_DARKEST = 0.1  # of the peak of λF_λ
_DETECTED = 3.0  # σ
SHARPER = 1.3  # resolving powers closer than this count as equal
FINER = 1.5  # and so do pixel widths


def pixel_widths(wavelength: Array) -> Array:
    """The width of each pixel, in µm."""
    low, high = resample.pixel_edges(wavelength)
    return high - low


def blur(wavelength: Array, have: Array, want: Array) -> Array:
    """The smoothing FWHM (µm) that takes ``have`` to ``want``; zero where they are alike."""
    return np.where(have > SHARPER * want, resample.extra_fwhm(wavelength, have, want), 0)


def local_level(wavelength: Array, flux: Array, error: Array) -> Array:
    """The level of spectra (..., wavelength) against which model errors are measured."""
    level = resample.envelope(wavelength, flux)
    # Where a cold dwarf is nearly dark, a model's error is not a share of next to nothing.
    floor = _DARKEST * np.max(level * wavelength, axis=-1, keepdims=True) / wavelength
    return np.maximum(np.maximum(level, floor), 1e-3 * np.median(error, axis=-1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Part:
    """One spectrum, or all the photometry. Calibrated parts share one flux scale."""

    name: str
    wavelength: Array
    flux: Array
    error: Array
    power: Array
    calibrated: bool
    bands: tuple[Filter, ...] = ()
    limit: Array | None = None
    anchored: bool = False  # scaled to a magnitude, and so in need of no calibration factor

    @cached_property
    def reference(self) -> Array:
        """The local level of the flux, against which model errors are measured."""
        if self.bands:
            return np.maximum(np.abs(self.flux), self.error)
        return local_level(self.wavelength, self.flux, self.error)

    @cached_property
    def edges(self) -> tuple[Array, Array]:
        """The lower and upper edge of each pixel of a spectrum, in µm."""
        return resample.pixel_edges(self.wavelength)

    @cached_property
    def has_signal(self) -> bool:
        """Whether these data stand clearly above no flux at all."""
        if self.limit is None:
            return noise.significance(self.flux, self.error) >= noise.SIGNIFICANT
        sigmas = np.maximum(self.flux / self.error, 0)[~self.limit]
        # Whoever measured a band at 3σ has claimed a detection; a spectrum claims nothing.
        return bool((sigmas >= _DETECTED).any() or np.linalg.norm(sigmas) >= noise.SIGNIFICANT)

    @property
    def is_detected(self) -> Array:
        """Which points are positive, and no upper limit."""
        return self.flux > 0 if self.limit is None else (self.flux > 0) & ~self.limit

    @property
    def detections(self) -> "Part":
        """The same part without its upper limits."""
        return self if self.limit is None else self.take(~self.limit)

    def take(self, keep: Array) -> "Part":
        """The same part with only some of its points."""
        return replace(
            self,
            **{
                name: getattr(self, name)[keep] for name in ("wavelength", "flux", "error", "power")
            },
            bands=tuple(band for band, kept in zip(self.bands, keep, strict=False) if kept),
            limit=None if self.limit is None else self.limit[keep],
        )

    def operator(self, wavelength: Array, power: Array) -> sparse.csr_array:
        """The matrix from a model's wavelengths (µm) and resolving power to these points."""
        if self.bands:
            return sparse.csr_array(np.array([band.weights(wavelength)[0] for band in self.bands]))
        target = self.wavelength
        matrix = resample.interpolation(wavelength, target)
        low, high = self.edges
        coarse = high - low > FINER * np.interp(target, wavelength, pixel_widths(wavelength))
        if coarse.any():
            binned = resample.binning(wavelength, low, high)[0]
            matrix = resample.by_row(coarse, binned) + resample.by_row(~coarse, matrix)
        fwhm = blur(wavelength, power, np.interp(wavelength, target, self.power))
        return matrix @ resample.smoothing(wavelength, fwhm) if fwhm.any() else matrix


@dataclass(eq=False)
class Observation:
    """The parts end to end. ``absolute`` says that calibrated fluxes are those at 10 pc."""

    parts: Sequence[Part]
    absolute: bool = False
    flux_error: float = 0.0  # fractional, shared by every calibrated flux
    wavelength: Array = field(init=False)
    flux: Array = field(init=False)
    error: Array = field(init=False)
    reference: Array = field(init=False)
    shared: Memo = field(default_factory=Memo, init=False)  # what every model asks alike

    def __post_init__(self) -> None:
        for name in ("wavelength", "flux", "error", "reference"):
            setattr(self, name, np.concatenate([getattr(part, name) for part in self.parts]))
        sizes = [len(part.flux) for part in self.parts]
        self.source = np.repeat(np.arange(len(sizes)), sizes)
        self.limit = np.concatenate(
            [np.zeros(len(p.flux), bool) if p.limit is None else p.limit for p in self.parts]
        )
        # Calibrated parts form the first group of one scale; each relative part is its own.
        keys = [-1 if part.calibrated else i for i, part in enumerate(self.parts)]
        self.group_of_part = np.unique(keys, return_inverse=True)[1]
        self.group = self.group_of_part[self.source]

    @property
    def scale(self) -> str:
        """Whether calibrated fluxes are ``absolute`` or ``apparent``; ``relative`` if none is."""
        if self.absolute:
            return "absolute"
        return "apparent" if any(part.calibrated for part in self.parts) else "relative"

    def operator(self, wavelength: Array, power: Array) -> sparse.csr_array:
        """The matrix from a model's sampling to every point."""

        def stacked() -> sparse.csr_array:
            blocks = [part.operator(wavelength, power) for part in self.parts]
            return blocks[0] if len(blocks) == 1 else sparse.csr_array(sparse.vstack(blocks))

        return self.shared.of(("operator", wavelength.tobytes(), power.tobytes()), stacked)
