"""What every model offers: parameters in, surface flux out."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol, Self

import numpy as np
from scipy import sparse

from dwarfscope._util.arrays import in_box
from dwarfscope._util.constants import SIGMA_SB, Array, Span
from dwarfscope._util.errors import InputError
from dwarfscope.models.parameter import Parameter

# From points on (point, column): flux on (point, pixel), and which points the model covers.
Predict = Callable[[Array], tuple[Array, Array]]
CHUNK = 10_000  # simulations that are held in memory at once
_NODES = 500  # prior draws that stand in for the nodes of a model that has none


class Sampling(Protocol):
    """Where a flux is wanted: an observation's pixels, or an estimator's bins."""

    @property
    def wavelength(self) -> Array:
        """Of each point, in µm."""

    def operator(self, wavelength: Array, power: Array) -> sparse.csr_array:
        """The matrix from a model's wavelengths (µm), at this resolving power, to the target."""


class ForwardModel(ABC):
    """Spectra as a function of parameters. A subclass need only give `spectra`.

    A point is a row with one column for each free parameter, in the order of `names`.

    Parameters
    ----------
    wavelength, power
        The model's own sampling in µm, rising, and its resolving power λ/FWHM there.
    key
        Changes whenever the spectra do. Trained forests and networks are cached under it.
    facts
        What a fit records of the model: ``title``, ``citation``, ``bibcode``, and for an
        installed grid its ``sampling`` and ``checksum``.
    """

    continuous = True  # False if only some points have spectra of their own
    interpolates = False  # True if the spectra at the `nodes` are truer than those between
    # True if its many parameters can bend a spectrum every way. Its draws then say nothing of its
    # errors, and are too far apart to weigh its evidence.
    is_free_form = False

    def __init__(
        self,
        name: str,
        parameters: Sequence[Parameter],
        wavelength: Array,
        power: Array,
        key: str,
        **facts: str,
    ) -> None:
        if not re.fullmatch(r"\w[\w-]{0,39}", name):
            raise InputError(f"'{name}' cannot name a model. Use up to 40 letters, digits, - or _.")
        self.name, self.wavelength, self.power, self.key = name, wavelength, power, key
        blank = dict.fromkeys(("sampling", "checksum", "citation", "bibcode"), "")
        self.facts = {"title": name} | blank | facts
        self.title = self.facts["title"]
        self._take(parameters)

    def _take(self, parameters: Sequence[Parameter]) -> None:
        self.parameters = {parameter.name: parameter for parameter in parameters}
        if len(self.parameters) < len(parameters):
            raise InputError(f"Two parameters of {self.title} have the same name. Rename one.")
        self.free = [p for p in parameters if p.role == "free"]
        self.fixed = {p.name: p.value for p in parameters if p.role == "fixed"}
        self.names = [p.name for p in self.free]
        self.low = np.array([p.low for p in self.free], float)
        self.high = np.array([p.high for p in self.free], float)
        self.step = np.array([p.step for p in self.free], float)
        self.categories = {p.name: np.array(p.categories) for p in self.free if p.categories}

    @abstractmethod
    def spectra(self, points: Array) -> Array:
        """Surface F_λ in erg/s/cm²/µm on (point, wavelength); NaN where there is no model."""

    def bind(self, target: Sampling) -> Predict:
        """The function that gives surface F_λ at a target, in single precision."""
        operator = target.operator(self.wavelength, self.power)

        def predict(points: Array) -> tuple[Array, Array]:
            flux = self.spectra(points)
            valid = np.isfinite(flux.sum(axis=1))
            flux = np.where(valid[:, None], flux, 1.0)
            return np.ascontiguousarray((operator @ flux.T).T, np.float32), valid

        return predict

    def within(self, bounds: Mapping[str, Span]) -> Self:
        """The same model with its free parameters cut to some limits."""
        model = copy.copy(self)
        model._take([p.within(bounds) if p.role == "free" else p for p in self.parameters.values()])
        return model

    def contains(self, points: Array) -> Array:
        """Which points lie where the model is defined."""
        return in_box(points, self.low, self.high)

    @property
    def covered(self) -> float:
        """The share of the box from `low` to `high` in which the model is defined."""
        box = np.random.default_rng(0).uniform(self.low, self.high, (_NODES, len(self.names)))
        return float(max(self.contains(box).mean(), 1 / len(box)))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Points spread over the model's range, evenly unless it has a `log_prior`."""
        return rng.uniform(self.low, self.high, (count, len(self.names)))

    def log_prior(self, points: Array) -> Array | float:
        """The log density of `draw` within the range, up to a constant."""
        return 0.0

    @property
    def nodes(self) -> Array:
        """Points of the `core` that a search should try first."""
        return self.draw(_NODES, np.random.default_rng(0))

    def complete(self, points: Array, rng: np.random.Generator) -> Array:
        """Whole points from their leading columns; the rest take their starting values."""
        middle = [(p.low + p.high) / 2 if p.value is None else p.value for p in self.free]
        whole = np.tile(np.array(middle, float), (len(points), 1))
        whole[:, : points.shape[1]] = points
        return whole.clip(self.low, self.high)

    def values(self, points: Array) -> dict[str, Array]:
        """Every parameter by name, on (point,), with categories as their labels."""
        found = dict(zip(self.names, points.T, strict=True))
        found |= {name: np.full(len(points), value) for name, value in self.fixed.items()}
        for name, labels in self.categories.items():
            found[name] = labels[np.rint(found[name]).clip(0, len(labels) - 1).astype(int)]
        return found

    def teff(self, points: Array) -> Array:
        """In K. This and `bolometric` are asked only of a model whose results have a ``teff``."""
        return self.values(points)["teff"]

    def bolometric(self, points: Array) -> Array:
        """Surface flux over all wavelengths in erg/s/cm²."""
        return SIGMA_SB * self.teff(points) ** 4

    def most_central(self, points: Array) -> Array:
        """The one of some points that is nearest their median."""
        distance = np.abs((points - np.median(points, axis=0)) / self.step).sum(axis=1)
        return points[distance.argmin()]

    def simulations(
        self, target: Sampling, count: int, rng: np.random.Generator, held_out: bool
    ) -> Iterator[tuple[Array, Array]]:
        """About ``count`` prior draws in chunks: points, and their flux at the target.

        ``held_out`` asks for ones that training never sees.
        """
        predict = self.bind(target)
        for start in range(0, count, CHUNK):
            points = self.draw(min(CHUNK, count - start), rng)
            flux, valid = predict(points)
            yield points[valid], flux[valid]

    def unlimited(self) -> "ForwardModel":
        """The whole of a model that `interpolates`, without the user's limits."""
        return self

    def bridged(self, points: Array) -> float:
        """The share of these points' spectra that is made up to fill a hole."""
        return 0.0

    # What follows is changed only by the models that wrap another; see effects.py.

    @property
    def core(self) -> "ForwardModel":
        """The model of one bare object."""
        return self

    @property
    def learnable(self) -> "ForwardModel":
        """The model without what is too fine for the bins of a forest or a network."""
        return self

    def members(self, points: Array) -> list[Array]:
        """The points of the `core` for the object, or for each of a pair."""
        return [points]

    def foreground(self, points: Array, wavelength: Array) -> Array | float:
        """What the object's own light is multiplied by, on (point, wavelength)."""
        return 1.0
