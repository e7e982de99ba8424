"""An observation in bins of about 2%, on which correlated errors are quick to work with."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dwarfscope._util.constants import Array
from dwarfscope._util.memo import Memo
from dwarfscope.models.base import ForwardModel
from dwarfscope.spectra.observation import Observation, Part

BINS_PER_EFOLD = 50  # narrower ones tell no more on real dwarfs, and depend on the instrument
_FEWEST = 24  # of one spectrum: a narrow one gets narrower bins
_MOST = 300  # in all, beyond which they are made wider
_SAMPLE = 50  # spectra that are enough to tell a model's usual brightness
_FLOOR = 0.02  # of the local flux, so that a pixel with a tiny error does not stand for its bin


def _numbers(part: Part, density: float) -> Array:
    """The bin of each point, from zero. A band has its own."""
    if part.bands:
        return np.arange(len(part.bands))
    position = np.log(part.wavelength)
    density = max(density, _FEWEST / np.ptp(position))
    return np.unique(np.floor(position * density), return_inverse=True)[1]


class Means:
    """As a `Sampling`, weighted means of an observation's points: each row of a matrix is one."""

    def __init__(self, data: Observation, matrix: sparse.csr_array, wavelength: Array) -> None:
        self.data, self._matrix, self.wavelength = data, matrix, wavelength
        self._operators = Memo()

    def operator(self, wavelength: Array, power: Array) -> sparse.csr_array:
        """The matrix from a model's sampling to the means."""
        key = wavelength.tobytes(), power.tobytes()
        return self._operators.of(key, lambda: self._matrix @ self.data.operator(wavelength, power))


class Bins(Means):
    """Weighted means of the data over their ``reference``. As a `Sampling`, it gives models so too.

    Models are also multiplied by ``unit``, which leaves them near their own surface flux.
    ``plain`` gives the means of what is a share of the reference already.
    """

    def __init__(self, data: Observation) -> None:
        numbers = [_numbers(part, BINS_PER_EFOLD) for part in data.parts]
        if (count := sum(own.max() + 1 for own in numbers)) > _MOST:
            numbers = [_numbers(part, BINS_PER_EFOLD * _MOST / count) for part in data.parts]
        starts = np.cumsum([0, *(own.max() + 1 for own in numbers)])
        row = np.concatenate([own + start for own, start in zip(numbers, starts, strict=False)])
        variance = ((data.error / data.reference) ** 2).clip(1e-12, 1e12)
        weight = 1 / (variance + _FLOOR**2)
        weight /= np.bincount(row, weight)[row]
        self.flux = np.bincount(row, weight * data.flux / data.reference)
        self.variance = np.bincount(row, weight**2 * variance)
        pointer = np.searchsorted(row, np.arange(starts[-1] + 1))
        self.source, self.group, self.limit = (
            each[pointer[:-1]] for each in (data.source, data.group, data.limit)
        )
        self.unit = float(data.reference.min())
        self.matrix, relative = (
            sparse.csr_array((each, np.arange(len(row)), pointer))
            for each in (weight, weight * self.unit / data.reference)
        )
        super().__init__(data, relative, np.bincount(row, weight * data.wavelength))
        self.plain = Means(data, self.matrix, self.wavelength)


class Binned:
    """A model on some bins, at the brightness of the data there.

    Attributes
    ----------
    nodes, flux, valid
        Whole points spread through the model, with their `predict`.
    unit
        What the surface flux is multiplied by.
    """

    def __init__(self, model: ForwardModel, bins: Bins, nodes: Array) -> None:
        self.model, self.bins, self.nodes = model, bins, nodes
        self._predict = model.bind(bins)
        self.flux, self.valid = self._predict(nodes)
        peaks = np.sort(self.flux[:: len(nodes) // _SAMPLE + 1].max(axis=1))
        self._factor = 1 / peaks[len(peaks) // 2]
        self.flux *= self._factor
        self.unit = bins.unit * float(self._factor)

    def predict(self, points: Array) -> tuple[Array, Array]:
        """Flux over the data's ``reference`` on (point, bin), and which points have a model."""
        flux, valid = self._predict(points)
        flux *= self._factor
        return flux, valid


def fitted_points(data: Observation | Bins, parts: Sequence[int]) -> tuple[Array, Array]:
    """Which points of some parts are measurements, and which are limits that have a scale."""
    chosen = (data.source == np.array(parts)[:, None]).any(axis=0)
    measured = chosen & ~data.limit
    has_scale = np.bincount(data.group, measured) > 0
    return measured, chosen & data.limit & has_scale[data.group]
