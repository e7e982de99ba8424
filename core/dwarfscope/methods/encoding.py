"""Spectra on a fixed lattice of bins, so that like spectra share one trained estimator."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError
from dwarfscope._util.storage import digest
from dwarfscope.models.base import ForwardModel
from dwarfscope.spectra import resample
from dwarfscope.spectra.observation import Observation, Part, blur
from dwarfscope.spectra.passband import Filter

_BLOCKS_PER_EFOLD = 20  # coverage is counted in blocks 5% wide
_FAINT_BELOW_UM = 0.86  # cool dwarfs are mostly noise blueward of this
_LOCAL = 0.15  # in ln λ: wider than a molecular band
_LEAST_COVERED = 0.3  # of a block or a bin; the rest is bridged
_MIN_BINS = 16
_BLUR_STEP = 0.025
_SOFTENING = 0.003  # of the local flux; keeps the logarithm of noise finite
_SNR_CLASSES = np.array([0.6, 2.2, 8.0, 30.0, 110.0])  # per bin of 1%


@dataclass(frozen=True, eq=False)
class Channel:
    """The bins of one spectrum, numbered along ln λ; or the detected bands."""

    group: int
    bins: Array
    density: int  # bins per e-fold of wavelength
    blur: float = 0.0  # FWHM/λ by which models are smoothed first
    bands: tuple[Filter, ...] = ()

    @property
    def identity(self) -> tuple[object, ...]:
        """All that an estimator's training depends on."""
        curves = [digest(band.wavelength, band.response) for band in self.bands]
        return self.group, self.bins.tolist(), self.density, self.blur, curves

    @cached_property
    def edges(self) -> tuple[Array, Array]:
        """The lower and upper edge of each bin, in µm."""
        return np.exp(self.bins / self.density), np.exp((self.bins + 1) / self.density)

    @cached_property
    def wavelength(self) -> Array:
        """The centre of each bin or band, in µm."""
        if self.bands:
            return np.array([band.centre for band in self.bands])
        return np.exp((self.bins + 0.5) / self.density)

    @cached_property
    def _local_mean(self) -> Array:
        position = np.log(self.wavelength)
        near = np.abs(position[:, None] - position) <= (0 if self.bands else _LOCAL)
        return (near / near.sum(axis=0) + 1e-6 / len(near)).astype(np.float32)  # never quite dark

    def envelope(self, flux: Array) -> Array:
        """The local level of binned fluxes (..., bin)."""
        level = np.abs(flux) @ self._local_mean
        level += 1e-30
        return level

    def operator(self, wavelength: Array) -> sparse.csr_array:
        """The matrix that takes flux at these wavelengths to the bins, bridging gaps."""
        if self.bands:
            return sparse.csr_array(np.array([band.weights(wavelength)[0] for band in self.bands]))
        low, high = self.edges
        inner = (low[:, None] + (high - low)[:, None] * np.linspace(0.05, 0.95, 10)).ravel()
        nodes = np.union1d(wavelength, inner) if len(wavelength) > 8 * len(low) else inner
        matrix = resample.binning(nodes, low, high, gaps=False)[0] @ resample.interpolation(
            wavelength, nodes
        )
        return sparse.csr_array(matrix)


def _bins(wavelength: Array, density: int) -> tuple[Array, int]:
    """The bins that hold data, in every block that the spectrum spans."""
    red = wavelength[wavelength >= _FAINT_BELOW_UM * 0.98]
    wavelength = red if len(red) > len(wavelength) / 2 else wavelength
    for zoom in (1, 2, 4, 8, 16, 32):
        per_efold, per_block = _BLOCKS_PER_EFOLD * zoom, density // _BLOCKS_PER_EFOLD
        first, last = np.log(wavelength[[0, -1]]) * per_efold
        blocks = np.arange(np.ceil(first), np.floor(last)).astype(int)
        edges = np.exp(blocks / per_efold), np.exp((blocks + 1) / per_efold)
        blocks = (
            blocks[resample.binning(wavelength, *edges)[1] > _LEAST_COVERED]
            if len(blocks)
            else blocks
        )
        if len(blocks) * per_block >= _MIN_BINS:
            break
    bins, density = (blocks[:, None] * per_block + np.arange(per_block)).ravel(), density * zoom
    if not len(bins):
        return bins, density
    # Interpolating across an excluded band would show a spectrum that has no such band.
    covered = resample.binning(wavelength, np.exp(bins / density), np.exp((bins + 1) / density))[1]
    return bins[covered > _LEAST_COVERED], density


def _channel(part: Part, group: int, model: ForwardModel, density: int) -> Channel:
    if part.bands:
        return Channel(group, np.arange(len(part.bands)), 1, bands=part.bands)
    own = np.interp(part.wavelength, model.wavelength, model.power)
    extra = np.median(blur(part.wavelength, own, part.power) / part.wavelength)
    return Channel(
        group, *_bins(part.wavelength, density), round(extra // _BLUR_STEP * _BLUR_STEP, 5)
    )


class Encoding:
    """How an observation, and models of it, are binned and turned into shape and level."""

    def __init__(self, observation: Observation, model: ForwardModel, density: int = 100) -> None:
        pairs = [(i, part.detections) for i, part in enumerate(observation.parts)]
        channels = {
            i: _channel(part, int(observation.group_of_part[i]), model, density)
            for i, part in pairs
            if len(part.flux)
        }
        self.parts = [i for i, channel in channels.items() if len(channel.bins)]
        self.channels = [channels[i] for i in self.parts]
        self.absolute = observation.absolute and any(
            observation.parts[i].calibrated for i in self.parts
        )
        ends = np.cumsum([0, *(len(channel.bins) for channel in self.channels)])
        if ends[-1] < 2:
            raise InputError(
                "The data are too few for a forest or a network. Add data, or use MCMC."
            )
        self.slices = [slice(a, b) for a, b in itertools.pairwise(ends)]
        self.wavelength = np.concatenate([channel.wavelength for channel in self.channels])
        self.group = np.repeat([channel.group for channel in self.channels], np.diff(ends))
        self.key = digest(self.absolute, [channel.identity for channel in self.channels])

    def operator(self, wavelength: Array, power: Array) -> sparse.csr_array:
        """The matrix from a model's sampling to every bin."""
        blocks = [channel.operator(wavelength) for channel in self.channels]
        for i, channel in enumerate(self.channels):
            if channel.blur:
                blocks[i] = blocks[i] @ resample.smoothing(wavelength, channel.blur * wavelength)
        return sparse.csr_array(sparse.vstack(blocks))

    def bin(self, observation: Observation, flux: Array | None = None) -> tuple[Array, Array]:
        """The binned flux (..., bin) and its error; ``flux`` stands in for the observation's."""
        if flux is None:
            return observation.shared.of(self.key, lambda: self.bin(observation, observation.flux))
        fluxes, errors = [], []
        for i, channel in zip(self.parts, self.channels, strict=True):
            pixels = (observation.source == i) & ~observation.limit
            own = flux[..., pixels]
            matrix = (
                sparse.eye_array(len(channel.bands), format="csr")
                if channel.bands
                else channel.operator(observation.wavelength[pixels])
            )
            fluxes.append((matrix @ own.T).T)
            errors.append(np.sqrt(matrix.power(2) @ observation.error[pixels] ** 2))
        return np.concatenate(fluxes, axis=-1), np.concatenate(errors)

    def envelope(self, flux: Array) -> Array:
        """The local level of binned fluxes (..., bin)."""
        pieces = [c.envelope(flux[..., s]) for c, s in zip(self.channels, self.slices, strict=True)]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=-1)

    def snr(self, flux: Array, error: Array) -> Array:
        """Each channel's usual ratio of local level to error, per bin."""
        ratio = self.envelope(flux) / error
        return np.array([np.median(ratio[pixels]) for pixels in self.slices])

    def snr_classes(self, flux: Array, error: Array) -> tuple[float, ...]:
        """`snr`, rounded to the few values that forests are trained for."""
        distance = np.abs(np.log(self.snr(flux, error)[:, None] / _SNR_CLASSES))
        return tuple(_SNR_CLASSES[distance.argmin(axis=1)].tolist())

    def per_bin(self, values: Array) -> Array:
        """One value per channel (..., channel), repeated over its bins."""
        return np.repeat(values, [len(channel.bins) for channel in self.channels], axis=-1)

    def noisy(
        self, flux: Array, snr: Array, rng: np.random.Generator, calibration: float = 0.0
    ) -> Array:
        """Binned models with noise, anywhere from proportional to the flux to locally constant."""
        level = self.envelope(flux)
        power = rng.random((len(flux), 1), np.float32)
        sigma = level * np.exp(power * np.log(np.abs(flux) / level + 1e-30))
        sigma /= self.per_bin(snr).astype(np.float32)
        flux = flux + sigma * rng.standard_normal(flux.shape, np.float32)
        if len(self.channels) > 1:
            drift = np.array([0 if channel.bands else calibration for channel in self.channels])
            flux *= self.per_bin(np.exp(drift * rng.normal(size=(len(flux), len(drift)))))
        return flux

    def shape_and_level(self, flux: Array, pedestal: float = _SOFTENING) -> tuple[Array, Array]:
        """Log flux less its mean within each scale group, and with a distance the first's mean.

        A ``pedestal``, as a share of the local flux, is added first.
        """
        local = self.envelope(flux)
        shape = np.log(np.maximum(flux + pedestal * local, _SOFTENING * local))
        members = (self.group == np.unique(self.group)[:, None]).astype(shape.dtype)
        levels = shape @ (members.T / members.sum(axis=1))
        return shape - levels @ members, levels[:, 0] * self.absolute
