"""The default sampler: emcee, vectorised, run until it has converged."""

from dataclasses import dataclass

import emcee
import numpy as np
from arviz_stats.base import array_stats

from dwarfscope.constants import Array
from dwarfscope.inference.likelihood import Likelihood
from dwarfscope.inference.modes import Modes, find_modes
from dwarfscope.progress import Progress, Steps, within

MAX_RHAT = 1.05
MIN_ESS = 400
_STORED_DRAWS = 100  # per walker
_STRIDE = 20  # steps between progress states
_BURN_ROUNDS = 3
_MAX_STEPS = 4000


@dataclass(frozen=True)
class Chain:
    """Draws of the free parameters on (chain, draw, parameter), and how they were judged."""

    points: Array
    converged: bool = False
    ess: float = np.nan
    rhat: float = np.nan
    modes: Modes | None = None
    best: Array | None = None


class _MixtureMove(emcee.moves.RedBlueMove):
    """Independent proposals from heavy-tailed kernels about the other half of the walkers.

    Half come from one kernel that spans them all, which suits a single minimum; half from
    narrow kernels on each walker, which follow curved ridges and hop between minima.
    """

    _FREEDOM = 8.0
    _NARROW = 0.45

    def get_proposal(
        self, s: Array, c: list[Array], random: np.random.RandomState
    ) -> tuple[Array, Array]:
        others = np.concatenate(c)
        count, dimensions = s.shape
        mean, spread = others.mean(axis=0), others.std(axis=0) + 1e-12
        unit = (others - mean) / spread
        root = (
            np.linalg.cholesky(unit.T @ unit / len(unit) + 1e-9 * np.eye(dimensions))
            * spread[:, None]
        )
        whiten = np.linalg.inv(root).T
        centres = (others - mean) @ whiten * np.sqrt(1 - self._NARROW**2)
        noise = random.standard_normal(s.shape) / np.sqrt(
            random.chisquare(self._FREEDOM, (count, 1)) / self._FREEDOM
        )
        near = centres[random.randint(len(centres), size=count)] + self._NARROW * noise
        proposed = np.where(random.random_sample((count, 1)) < 0.5, noise, near)
        both = np.vstack([(s - mean) @ whiten, proposed])
        length = (both**2).sum(axis=1)
        distance = (
            length[:, None] + (centres**2).sum(axis=1) - 2 * both @ centres.T
        ) / self._NARROW**2
        power = -(self._FREEDOM + dimensions) / 2
        narrow = ((1 + distance.clip(0) / self._FREEDOM) ** power).mean(
            axis=1
        ) / self._NARROW**dimensions
        density = np.log((1 + length / self._FREEDOM) ** power + narrow + 1e-300)
        return mean + proposed @ root.T, density[:count] - density[count:]


def diagnose(points: Array) -> tuple[float, float]:
    """The smallest bulk effective sample size and the largest rank R-hat of the parameters."""
    series = np.moveaxis(points, 2, 0)
    series = series[np.ptp(series, axis=(1, 2)) > 0]
    if not len(series):
        return 0.0, np.inf
    ess = float(np.min(array_stats.ess(series)))
    return ess, float(np.max(array_stats.rhat(series))) if points.shape[0] > 1 else np.nan


def _first_walkers(
    likelihood: Likelihood, modes: Modes, count: int, rng: np.random.Generator
) -> Array:
    """Walkers around every minimum that is nearly as good as the best."""
    weight = np.exp((modes.log_posterior - modes.log_posterior[0]) / 2)
    walkers = modes.points[rng.choice(len(weight), count, p=weight / weight.sum())]
    log_p = likelihood.log_posterior(walkers)
    waiting = np.ones(count, bool)
    for size in 0.3 ** np.arange(1, 12):
        trial = walkers + size * likelihood.step * rng.normal(size=walkers.shape)
        trial = np.minimum(
            np.maximum(trial, 2 * likelihood.low - trial), 2 * likelihood.high - trial
        )
        good = waiting & (likelihood.log_posterior(trial) > log_p - len(likelihood.names))
        walkers[good], waiting = trial[good], waiting & ~good
    return walkers


def _rescue(state: emcee.State, rng: np.random.Generator) -> None:
    """Move walkers that are stuck far below the rest onto others. Done only before draws are kept."""
    half = state.coords.shape[1] / 2
    lost = state.log_prob < np.percentile(state.log_prob, 90) - half - 4 * np.sqrt(half) - 2
    donors = rng.choice(np.flatnonzero(~lost), lost.sum())
    state.coords[lost], state.log_prob[lost] = state.coords[donors], state.log_prob[donors]


def sample(likelihood: Likelihood, guesses: Array, rng: np.random.Generator) -> Steps[Chain]:
    """Sample a posterior, starting from the best of ``guesses`` and of the grid's nodes.

    Each progress state carries the `Chain` so far.
    """
    modes = yield from within(find_modes(likelihood, guesses, rng), 0, 0.15)
    dimensions = len(likelihood.names)
    count = max(128, 16 * dimensions)
    moves = [(_MixtureMove(), 0.6), (emcee.moves.DEMove(sigma=0.3), 0.4)]
    sampler = emcee.EnsembleSampler(
        count, dimensions, likelihood.log_posterior, moves=moves, vectorize=True
    )
    random_state = np.random.RandomState(int(rng.integers(2**32))).get_state()
    state = emcee.State(_first_walkers(likelihood, modes, count, rng), random_state=random_state)
    burn, length = _BURN_ROUNDS * _STRIDE * max(1, dimensions // 4), 160
    kept: list[Array] = []
    judged = [
        i
        for i, name in enumerate(likelihood.names)
        if name.removesuffix("_b") not in likelihood.model.space.categories
    ]
    for steps in range(_STRIDE, _MAX_STEPS + 1, _STRIDE):
        with np.errstate(invalid="ignore"):
            for state in sampler.sample(
                state, iterations=_STRIDE, store=False, skip_initial_state_check=True
            ):
                kept.append(state.coords.copy())
        points = np.stack(kept[:: -(-len(kept) // _STORED_DRAWS)], axis=1)
        yield Progress(f"sampling, step {steps}", 1 - 0.85 * 0.5 ** (steps / 150), Chain(points))
        if steps <= burn:
            _rescue(state, rng)
            kept.clear()
        elif len(kept) >= length or steps == _MAX_STEPS:
            ess, rhat = diagnose(points[..., judged] if judged else points)
            if converged := rhat < MAX_RHAT and ess >= MIN_ESS:
                break
            if rhat > 1.2 and steps < _MAX_STEPS / 2:  # still settling: what was kept is burn-in
                burn = steps + _STRIDE
            length = int(1.5 * length)
    return Chain(points, converged, ess, rhat, modes)
