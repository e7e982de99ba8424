"""Models that wrap any other: a companion, dust or another factor, and motion."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from dwarfscope._util.constants import C_KMS, Array, Span
from dwarfscope._util.storage import digest
from dwarfscope.models.base import ForwardModel, Predict, Sampling
from dwarfscope.models.parameter import Parameter
from dwarfscope.physics.extinction import transmission
from dwarfscope.spectra import resample

AV_RANGE = (0.0, 15.0)
_MOST_AV = 200.0  # a limit may widen the range as far as this, where no light is left
# Brown dwarfs are all about as large as Jupiter, whatever their mass.
_RADIUS_RATIO = Parameter("radius_ratio", 0.5, 2.0, step=0.1, value=1.0, prior=(1.0, 0.15))
_SHARED_BY_A_PAIR = ("mh", "co", "alpha")


@dataclass(frozen=True)
class Effect:
    """Something between the object and us that multiplies its light, with one parameter.

    ``factor(wavelength, value)`` takes µm on (wavelength,) and values on (point, 1), and returns
    (point, wavelength). The type and the luminosity are those of the light without it.
    """

    parameter: Parameter
    factor: Callable[[Array, Array], Array]


def extinction(bounds: Mapping[str, Span]) -> Effect:
    """Dust, over its usual range of A(V) or within a limit on ``av``."""
    low, high = np.clip(bounds.get("av", AV_RANGE), 0, _MOST_AV)
    return Effect(Parameter("av", low, high, step=1.0, value=0.0), transmission)


@dataclass
class _Via:
    """A target that is given by its wavelengths and its operator."""

    wavelength: Array
    matrix: Callable[[Array, Array], sparse.csr_array]

    def operator(self, wavelength: Array, power: Array) -> sparse.csr_array:
        return self.matrix(wavelength, power)


class _Wrapper(ForwardModel):
    """Another model's columns, then some of its own."""

    def __init__(self, inner: ForwardModel, added: Sequence[Parameter], key: str) -> None:
        self.inner, self.size, self.continuous = inner, len(inner.names), inner.continuous
        parameters = [*inner.parameters.values(), *added]
        super().__init__(inner.name, parameters, inner.wavelength, inner.power, key, **inner.facts)

    def spectra(self, points: Array) -> Array:
        own = _Via(self.wavelength, lambda w, _: sparse.eye_array(len(w), format="csr"))
        flux, valid = self.bind(own)(points)
        return np.where(valid[:, None], flux, np.nan)

    def contains(self, points: Array) -> Array:
        return super().contains(points) & self.inner.contains(points[:, : self.size])

    @property
    def covered(self) -> float:
        return self.inner.covered

    def _extended(self, points: Array, rng: np.random.Generator) -> Array:
        low, high = self.low[self.size :], self.high[self.size :]
        return np.hstack([points, rng.uniform(low, high, (len(points), len(low)))])

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        return self._extended(self.inner.draw(count, rng), rng)

    def log_prior(self, points: Array) -> Array | float:
        return self.inner.log_prior(points[:, : self.size])

    @property
    def nodes(self) -> Array:
        return self.inner.nodes

    def complete(self, points: Array, rng: np.random.Generator) -> Array:
        if points.shape[1] < self.size:
            points = self.inner.complete(points, rng)
        return super().complete(points, rng)

    def values(self, points: Array) -> dict[str, Array]:
        own = dict(zip(self.names[self.size :], points[:, self.size :].T, strict=True))
        return self.inner.values(points[:, : self.size]) | own

    def teff(self, points: Array) -> Array:
        return self.inner.teff(points[:, : self.size])

    @property
    def core(self) -> ForwardModel:
        return self.inner.core

    def members(self, points: Array) -> list[Array]:
        return self.inner.members(points[:, : self.size])

    def foreground(self, points: Array, wavelength: Array) -> Array | float:
        return self.inner.foreground(points[:, : self.size], wavelength)


class Pair(_Wrapper):
    """Two objects of one composition. The cooler one's parameters end in ``_b``."""

    def __init__(self, inner: ForwardModel) -> None:
        self._own = [i for i, name in enumerate(inner.names) if name not in _SHARED_BY_A_PAIR]
        second = [
            replace(p, name=f"{p.name}_b", symbol=f"{p.symbol} B")
            for p in (inner.free[i] for i in self._own)
        ]
        super().__init__(inner, [*second, _RADIUS_RATIO], digest(inner.key, "pair"))

    def _split(self, points: Array) -> tuple[Array, Array]:
        second = points[:, : self.size].copy()
        second[:, self._own] = points[:, self.size : -1]
        return points[:, : self.size], second

    def bind(self, target: Sampling) -> Predict:
        single = self.inner.bind(target)
        teff = self.names.index("teff") if "teff" in self.names else 0

        def predict(points: Array) -> tuple[Array, Array]:
            first, second = self._split(points)
            (flux, valid), (light, also) = single(first), single(second)
            flux += points[:, -1:].astype(np.float32) ** 2 * light
            return flux, valid & also & (second[:, teff] <= first[:, teff])

        return predict

    def complete(self, points: Array, rng: np.random.Generator) -> Array:
        """A lone object gets a companion from the prior."""
        if points.shape[1] == self.size:
            points = np.hstack([points, self.inner.draw(len(points), rng)[:, self._own]])
        return super().complete(points, rng)

    def values(self, points: Array) -> dict[str, Array]:
        second = self.inner.values(self._split(points)[1])
        own = (self.names[i] for i in self._own)
        return super().values(points) | {f"{name}_b": second[name] for name in own}

    def members(self, points: Array) -> list[Array]:
        return [self.inner.members(member)[0] for member in self._split(points)]


class Multiplied(_Wrapper):
    """A model seen through an `Effect`."""

    def __init__(self, inner: ForwardModel, effect: Effect) -> None:
        self._factor, parameter = effect.factor, effect.parameter
        probes = effect.factor(inner.wavelength, np.linspace([parameter.low], [parameter.high], 4))
        super().__init__(inner, [parameter], digest(inner.key, np.asarray(probes, np.float32)))

    def bind(self, target: Sampling) -> Predict:
        clear = self.inner.bind(target)

        def predict(points: Array) -> tuple[Array, Array]:
            flux, valid = clear(points[:, :-1])
            flux *= self._factor(target.wavelength, points[:, -1:])
            return flux, valid

        return predict

    def simulations(
        self, target: Sampling, count: int, rng: np.random.Generator, held_out: bool
    ) -> Iterator[tuple[Array, Array]]:
        for inner, flux in self.inner.simulations(target, count, rng, held_out):
            points = self._extended(inner, rng)
            yield points, flux * self._factor(target.wavelength, points[:, -1:])

    def foreground(self, points: Array, wavelength: Array) -> Array:
        return super().foreground(points, wavelength) * self._factor(wavelength, points[:, -1:])


class Moved(_Wrapper):
    """A model at a known radial velocity and v sin i, in km/s."""

    def __init__(self, inner: ForwardModel, shift: float, vsini: float) -> None:
        self._stretch, self._vsini = np.exp(shift / C_KMS), vsini
        super().__init__(inner, [], digest(inner.key, shift, vsini))

    def bind(self, target: Sampling) -> Predict:
        def moved(wavelength: Array, power: Array) -> sparse.csr_array:
            operator = target.operator(wavelength * self._stretch, power)
            return (
                operator @ resample.rotating(wavelength, self._vsini) if self._vsini else operator
            )

        return self.inner.bind(_Via(target.wavelength, moved))

    @property
    def learnable(self) -> ForwardModel:
        return self.inner.learnable
