"""Hot pixels and cosmic rays: one or two pixels that stand alone, far from their neighbours.

Whatever passes through a spectrograph is spread over at least two pixels, so a real line or peak
raises the pixels beside it. A spike does not. docs/spectra.md gives the measured rates.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dwarfscope._util.constants import Array

_SIGMAS = 6.0  # by which a spike clears both its neighbours
# The most that a neighbour may share of the height, by the width in pixels. A Gaussian line of
# two pixels' FWHM gives it at least 0.5 and 0.25.
_SHOULDER = {1: 0.35, 2: 0.15}
_LEAST_HEIGHT = 0.15  # of the bright flux nearby
# A cold dwarf's J and H peaks may be this narrow, so in wider pixels a spike must tower over them.
_NARROWEST_PEAK, _LEAST_HEIGHT_IF_WIDE = 0.01, 2.0
_NEAR, _FAR = 10, 50  # pixels on either side that give the noise, and the bright flux
_SCATTER_PER_STEP = 1.4826 / np.sqrt(2)  # σ from the median step between pixels
_BATCH = 10_000


def _judge(windows: Array, width: int) -> Array:
    """Whether a spike starts at the middle of each of some windows, on (3, window, pixel)."""
    wavelength, flux, error = windows
    before, after = _FAR - 1, _FAR + width
    inside = slice(_FAR, after)
    sign = np.sign(flux[:, _FAR] - flux[:, before])[:, None]
    signed = sign * flux
    top = signed[:, inside].min(axis=1)
    left = np.median(signed[:, before - 3 : before], axis=1)
    right = np.median(signed[:, after + 1 : after + 4], axis=1)
    # The baseline runs through the pixels beyond the neighbours, to follow the side of a band.
    rise = (right - left) * 2 / (width + 5)
    shoulder = np.maximum(signed[:, before] - left - rise, signed[:, after] - right + rise)
    height = top - (left + right) / 2
    excess = top - np.maximum(signed[:, before], signed[:, after])
    excess = np.where(sign[:, 0] > 0, excess, np.minimum(excess, top))  # a line stops at zero

    near = slice(_FAR - _NEAR, after + _NEAR)
    scatter = _SCATTER_PER_STEP * np.median(np.abs(np.diff(flux[:, near])), axis=1)
    noise = np.maximum(scatter, np.median(error[:, before - 2 : after + 3], axis=1))
    others = np.sort(np.delete(flux, inside, axis=1))
    bright, brightest = others[:, -3], others[:, -1]  # the first allows for two more spikes
    steps = np.abs(np.diff(np.log(wavelength[:, near])))
    is_wide = width * np.median(steps, axis=1) > _NARROWEST_PEAK
    least = np.where(is_wide, _LEAST_HEIGHT_IF_WIDE * brightest, _LEAST_HEIGHT * bright)
    is_narrow = shoulder + 2 * noise < _SHOULDER[width] * height
    return is_narrow & (excess > np.maximum(_SIGMAS * noise, least))


def _candidates(flux: Array, error: Array, width: int) -> Array:
    """Where a run of pixels stands clear of both its neighbours, in padded arrays.

    This quick test leaves few pixels for `_judge`, which counts them without the padding.
    """

    def shifted(values: Array, offset: int) -> Array:
        return values[_FAR + offset : offset - _FAR - 1]

    first, last = shifted(flux, 0), shifted(flux, width - 1)
    before, after = shifted(flux, -1), shifted(flux, width)
    above = np.minimum(first, last) - np.maximum(before, after)
    below = np.minimum(before, after).clip(max=0) - np.maximum(first, last)
    least_error = np.minimum(shifted(error, -1), shifted(error, width))
    return np.flatnonzero(np.maximum(above, below) > _SIGMAS * least_error)


def find_spikes(wavelength: Array, flux: Array, error: Array) -> Array:
    """Which pixels of a spectrum are isolated spikes.

    The arguments are the usable pixels in order of wavelength, on (pixel,), in any units.
    A spike may be negative, but only if it falls well below zero, as no absorption line does.
    """
    spike = np.zeros(len(flux), bool)
    padded = np.pad([wavelength, flux, error], ((0, 0), (_FAR, _FAR + 1)), mode="reflect")
    windows = sliding_window_view(padded, 2 * _FAR + 2, axis=1)
    for width in _SHOULDER:
        candidates = _candidates(padded[1], padded[2], width)
        for start in range(0, len(candidates), _BATCH):
            batch = candidates[start : start + _BATCH]
            first = batch[_judge(windows[:, batch], width)]
            spike[np.minimum(first[:, None] + np.arange(width), len(flux) - 1)] = True
    return spike
