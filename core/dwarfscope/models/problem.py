"""What a method is given: one model, the data, and what the user knows beforehand."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dwarfscope._util.cache import CACHE, Cache
from dwarfscope._util.constants import Array, Span
from dwarfscope._util.memo import Memo
from dwarfscope._util.random import generator
from dwarfscope.calibration.sample import CalibrationMatch
from dwarfscope.models.base import ForwardModel, Predict
from dwarfscope.models.bins import Binned, Bins
from dwarfscope.models.correlated import Correlated
from dwarfscope.models.errors.empirical import FITTED_RANGE
from dwarfscope.physics.tracks import mass_mjup
from dwarfscope.spectra.observation import Observation

_MANY = 1500  # spectra that are enough to find the one that is closest to the data
_FAINTEST = np.float32(1e-15)  # its square is still a normal single-precision number


@dataclass(eq=False)
class Problem:
    """The fields that `Settings` also has mean the same. ``bounds`` holds the fixed values too."""

    model: ForwardModel
    observation: Observation
    match: CalibrationMatch
    bounds: Mapping[str, Span] = field(default_factory=dict)
    priors: Mapping[str, Span] = field(default_factory=dict)
    mass: Span | None = None
    error_model: str = "empirical"
    calibration_prior: float = 0.1
    recipe: str = "default"
    seed: int = 0
    cache: Cache = CACHE
    guesses: Array | None = None  # good points of the model's core, from an earlier method
    only: Sequence[int] | None = None  # the parts to fit, if not all; all are still predicted
    shared: Memo = field(default_factory=Memo, init=False)  # with the copies for later methods

    @property
    def is_empirical(self) -> bool:
        """Whether the model's error is the one that was measured on real dwarfs."""
        return self.error_model == "empirical" and self.recipe == "default"

    @property
    def parts(self) -> tuple[int, ...]:
        """The parts of the observation that are fitted."""
        return tuple(range(len(self.observation.parts)) if self.only is None else self.only)

    def starting_from(self, guesses: Array | None, only: Sequence[int] | None = None) -> "Problem":
        """The same problem for a later method, without binding the model again."""
        problem = copy.copy(self)
        problem.guesses, problem.only = guesses, only
        return problem

    def generator(self, *purpose: object) -> np.random.Generator:
        """Random numbers that depend only on the seed, the model and the purpose."""
        return generator(self.seed, self.model.name, *purpose)

    @cached_property
    def _predict(self) -> Predict:
        return self.shared.of("predict", lambda: self.model.bind(self.observation))

    def sample_of_nodes(self, count: int) -> Array:
        """Up to ``count`` whole points, spread through the model's nodes."""
        nodes = self.model.nodes
        return self.model.complete(nodes[:: len(nodes) // count + 1], np.random.default_rng(0))

    @cached_property
    def _binned(self) -> Binned:
        bins = self.observation.shared.of("bins", lambda: Bins(self.observation))
        return Binned(self.model, bins, self.sample_of_nodes(_MANY))

    @property
    def unit(self) -> float:
        """What `spectra` multiplies the surface flux by, so that it lies near one."""
        return self._binned.unit

    @cached_property
    def _per_reference(self) -> Array:
        return (self.unit / self.observation.reference).astype(np.float32)

    def spectra(self, points: Array) -> tuple[Array, Array]:
        """Flux times `unit` over the data's ``reference``, on (point, pixel); and which exist."""
        flux, valid = self._predict(points)
        flux *= self._per_reference
        return np.maximum(flux, _FAINTEST, out=flux), valid

    @property
    def correlated(self) -> Correlated:
        """The empirical comparison of the model with the fitted parts; copies share it."""
        span = self.bounds.get("log_model_error", FITTED_RANGE)
        prior = self.priors.get("log_model_error", (0.0, np.inf))
        return self.shared.of(
            ("correlated", self.parts),
            lambda: Correlated(self._binned, self.parts, match=self.match, span=span, prior=prior),
        )

    @cached_property
    def normal_priors(self) -> dict[str, Span]:
        """The mean and width of every normal prior: the model's own, and the user's."""
        own = {p.name: p.prior for p in self.model.parameters.values() if p.prior}
        summed_out = "log_model_error" if self.is_empirical else None  # under its prior, already
        return own | {name: prior for name, prior in self.priors.items() if name != summed_out}

    def log_prior(self, values: Mapping[str, Array]) -> Array | float:
        """The normal priors and the dynamical mass, on parameters by name."""
        total: Array | float = 0.0
        for name, (mean, sigma) in self.normal_priors.items():
            if name in values:
                total = total - 0.5 * ((values[name] - mean) / sigma) ** 2
        if self.mass and "radius_rjup" in values and "logg" in values:
            mean, sigma = self.mass
            variance = sigma**2 + (self.observation.flux_error * mean) ** 2
            mass = mass_mjup(values["logg"], values["radius_rjup"])
            total = total - 0.5 * (mass - mean) ** 2 / variance
        return total

    @property
    def constrains_radius(self) -> bool:
        """Whether the user has limited or fixed the radius, or given it a prior."""
        return "radius_rjup" in self.bounds or "radius_rjup" in self.priors
