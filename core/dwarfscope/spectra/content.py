"""What a column's numbers show it to be, whatever it is called."""

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError

_MOSTLY = 0.9  # of a column's steps; the rest may be gaps, or the joins of orders
_FIRST_PIXEL = 200  # a count starts below this; no wavelength in nm or Å does
_FILL_VALUES = (-99.0, -99.9, -99.99, -999.0, -999.9, -999.99, -9999.0, -99999.0)
_ROUNDING = 0.005  # of a flux that is written with few digits


def is_pixel_number(values: Array) -> bool:
    """Whether values count pixels: they step by one, from near zero."""
    values = np.sort(values[np.isfinite(values)])
    steps = np.diff(values)
    return len(values) > 2 and values[0] < _FIRST_PIXEL and bool(np.mean(steps == 1) > _MOSTLY)


def pixel_refusal() -> InputError:
    """The refusal of a file without a wavelength solution."""
    return InputError(
        "The file has pixel numbers but no wavelengths. Apply the wavelength calibration and "
        "save it again."
    )


def is_ordered(values: Array, share: float = _MOSTLY) -> bool:
    """Whether more than a share of the steps between values go one way."""
    step = np.diff(values[np.isfinite(values)])
    return len(step) > 0 and bool(max(np.mean(step > 0), np.mean(step < 0)) > share)


def is_whole(values: Array) -> bool:
    """Whether values are whole numbers, as flags are."""
    finite = values[np.isfinite(values)]
    return bool(np.all(finite == np.round(finite)))


def is_label(values: Array) -> bool:
    """Whether values are a few whole numbers, such as an order or an aperture, or none at all."""
    return is_whole(values) and len(np.unique(values[np.isfinite(values)])) <= 16


def is_fill(values: Array) -> Array:
    """Which values are a mark for no value, such as -99."""
    return np.isin(values.round(2), _FILL_VALUES)


def is_empty(values: Array) -> bool:
    """Whether a column holds nothing but blanks, zeros and marks for no value."""
    return not (np.isfinite(values) & (values != 0) & ~is_fill(values)).any()


def differ_by_a_power(first: Array, second: Array, wavelength: Array) -> bool:
    """Whether the ratio of two fluxes is a constant times a whole power of the wavelength."""
    ratio = first / second
    known = np.isfinite(ratio) & (ratio > 0) & (wavelength > 0)
    for power in range(-2, 3) if known.any() else ():
        logarithm = np.log(ratio[known]) + power * np.log(wavelength[known])
        if np.median(np.abs(logarithm - np.median(logarithm))) < _ROUNDING:
            return True
    return False
