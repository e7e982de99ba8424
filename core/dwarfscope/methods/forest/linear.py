"""Linear regressions between spectra and parameters, in ranges narrow enough for them to hold."""

import numpy as np

from dwarfscope._util.constants import Array

_RANGES = 8  # of the first parameter, which is Teff in a grid. Each overlaps the next by half.
_RIDGE = 1e-4  # the variance below which a feature's changes count for nothing


def _slopes(inputs: Array, outputs: Array, ridge: float) -> Array:
    """The ridge regression of outputs on inputs, on (input, output)."""
    centred = inputs - inputs.mean(axis=0, dtype=float)
    gram = centred.T @ centred + ridge * len(centred) * np.eye(centred.shape[1])
    return np.linalg.solve(gram, centred.T @ outputs)


def local_slopes(
    inputs: Array, outputs: Array, first_parameter: Array, ridge: float = _RIDGE
) -> Array:
    """The regression of outputs on inputs in each range of the first parameter.

    Parameters
    ----------
    inputs, outputs
        On (row, input) and (row, output).
    first_parameter
        Its value in each row.
    ridge
        The variance of an input below which its changes count for nothing.

    Returns
    -------
    The slopes, on (range, input, output).
    """
    halves = np.array_split(np.argsort(first_parameter, kind="stable"), 2 * _RANGES)
    ranges = (np.concatenate(halves[max(2 * i - 1, 0) : 2 * i + 3]) for i in range(_RANGES))
    return np.array([_slopes(inputs[rows], outputs[rows], ridge) for rows in ranges])
