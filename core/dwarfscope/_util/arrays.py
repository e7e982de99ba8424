"""Small operations on arrays that are called too often to be left to general routines."""

import numpy as np

from dwarfscope._util.constants import Array

CACHED_VALUES = 100_000  # of an array that fits in the processor's cache, with its temporaries


def in_box(points: Array, low: Array, high: Array) -> Array:
    """Which points, on (point, column), lie within the limits of every column."""
    columns = np.ascontiguousarray(points.T)  # NumPy is slow along a short last axis
    return np.asarray(((columns >= low[:, None]) & (columns <= high[:, None])).all(axis=0))
