"""The default sampler: many Metropolis-Hastings chains at once, run until they have converged.

Both kinds of step are tuned on draws that are discarded, and then left alone. From then on no
chain depends on another, so R-hat and the effective sample size hold as they are.
"""

import math
from dataclasses import dataclass

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.progress import Progress, Steps, within
from dwarfscope.methods.mcmc.convergence import diagnose
from dwarfscope.methods.mcmc.modes import Modes, evaluate, find_modes
from dwarfscope.methods.proposal import Proposal
from dwarfscope.models.likelihood import Likelihood

MAX_RHAT = 1.05
MIN_ESS = 400
_SETTLING_RHAT = 1.12  # above this the chains are still drifting, not just short
_STORED_DRAWS = 40  # per chain, at most: successive ones often repeat, and each costs a model
_STRIDE = 20  # steps between progress states
_BURN_ROUNDS = 3
_FIRST_LENGTH, _MAX_STEPS = 60, 3000
_KERNELS, _FITTED_ROWS = 6, 1000
_EASY = 0.4  # of the jumps: with this share accepted, a chain forgets its start in a few steps
_WALKS = 4  # steps of each stride that are not jumps; one if jumping is easy


@dataclass(frozen=True)
class Chain:
    """Draws of the free parameters on (chain, draw, parameter), and how they were judged."""

    points: Array
    converged: bool = False
    ess: float = np.nan
    rhat: float = np.nan
    modes: Modes | None = None
    best: Array | None = None
    peak: float = np.nan  # the highest log posterior seen


def is_plausible(log_p: Array, level: float, dimensions: int) -> Array:
    """Which are within 4σ of where a Gaussian's log density usually lies, below some level."""
    return log_p >= level - (dimensions / 2 + 4 * np.sqrt(dimensions / 2) + 2)


class _Chains:
    """Where each chain stands, and the two ways in which it moves."""

    def __init__(self, likelihood: Likelihood, rows: Array, rng: np.random.Generator) -> None:
        self._likelihood, self._rng = likelihood, rng
        self.rows, self.log_p = rows, likelihood.log_posterior(rows)
        self.accepted = 0.0  # the share of the last stride's jumps
        self.is_easy = False

    def tune(self, draws: Array) -> None:
        """Shape both kinds of step like some draws."""
        low, high, rng = self._likelihood.low, self._likelihood.high, self._rng
        self._past = draws[rng.permutation(len(draws))[: _FITTED_ROWS * max(len(low) // 4, 1)]]
        self._proposal = Proposal(low, high, self._past, np.ones(len(self._past)), _KERNELS, rng)

    def rescue(self) -> Array:
        """Move chains stuck far below the rest onto others, during burn-in; returns the others."""
        kept = is_plausible(self.log_p, np.percentile(self.log_p, 90), self.rows.shape[1])
        donors = self._rng.choice(np.flatnonzero(kept), len(kept))
        chosen = np.where(kept, np.arange(len(kept)), donors)
        self.rows, self.log_p = self.rows[chosen], self.log_p[chosen]
        return kept

    def walk(self, past: Array) -> Array:
        """One step along the difference of two past draws (ter Braak & Vrugt 2008)."""
        (count, dimensions), rng = self.rows.shape, self._rng
        first, second = past[rng.integers(len(past), size=(2, count))]
        size = 2.38 / np.sqrt(2 * dimensions) * rng.lognormal(-0.3, 0.5, (count, 1))
        trial = self.rows + size * (first - second)
        log_p = self._likelihood.log_posterior(trial)
        accepted = log_p + rng.exponential(size=count) > self.log_p
        self.rows = np.where(accepted[:, None], trial, self.rows)
        self.log_p = np.where(accepted, log_p, self.log_p)
        return self.rows

    def _jumps(self, steps: int) -> list[Array]:
        """Steps to independent proposals, which follow curved ridges and hop between minima.

        None depends on where a chain stands, so all are evaluated together beforehand.
        """
        count = len(self.rows)
        trials, density = self._proposal.draw(steps * count, self._rng)
        rows = np.vstack([self.rows, trials])
        log_p = np.concatenate([self.log_p, evaluate(self._likelihood, trials)])
        log_weight = log_p - np.concatenate([self._proposal.log_density(self.rows), density])
        lucky = log_weight + self._rng.exponential(size=len(rows))
        here, *offers = np.arange(len(rows)).reshape(steps + 1, count)
        visited = []
        for offer in offers:
            here = np.where(lucky[offer] > log_weight[here], offer, here)
            visited.append(here)
        self.accepted = float(np.mean(np.equal(visited, offers)))
        self.rows, self.log_p = rows[here], log_p[here]
        return list(rows[np.array(visited)])

    def stride(self) -> list[Array]:
        """Where the chains stand after each of `_STRIDE` steps."""
        walks = 1 if self.is_easy else _WALKS
        return [*self._jumps(_STRIDE - walks), *(self.walk(self._past) for _ in range(walks))]


def around(likelihood: Likelihood, modes: Modes, count: int, rng: np.random.Generator) -> Array:
    """Rows around every minimum that is nearly as good as the best."""
    weight = np.exp((modes.log_posterior - modes.log_posterior[0]) / 2)
    chosen = rng.choice(len(weight), count, p=weight / weight.sum())
    rows, least = modes.points[chosen], modes.log_posterior[chosen] - len(likelihood.names)
    waiting, low, high = np.arange(count), likelihood.low, likelihood.high
    for size in 0.3 ** np.arange(1, 12):
        trial = rows[waiting] + size * likelihood.step * rng.normal(size=(len(waiting), len(low)))
        trial = np.minimum(np.maximum(trial, 2 * low - trial), 2 * high - trial)
        good = likelihood.log_posterior(trial) > least[waiting]
        rows[waiting[good]], waiting = trial[good], waiting[~good]
        if not len(waiting):
            break
    return rows


def _started(likelihood: Likelihood, modes: Modes, rng: np.random.Generator) -> _Chains:
    """Chains around the minima, tuned on the problem's guesses if those are like the posterior."""
    dimensions = len(likelihood.names)
    count = max(128, 16 * dimensions)
    chains = _Chains(likelihood, around(likelihood, modes, count, rng), rng)
    guesses = likelihood.problem.guesses
    if likelihood.correlated and guesses is not None and guesses.shape[1] >= dimensions:
        rows = likelihood.starts(guesses, rng)
        rows = rows[is_plausible(evaluate(likelihood, rows), modes.log_posterior[0], dimensions)]
        if len(rows) >= count:
            chains.tune(np.vstack([chains.rows, rows]))
            return chains
    walked = np.stack([chains.walk(chains.rows) for _ in range(_STRIDE)], axis=1)
    chains.tune(np.concatenate(walked[chains.rescue(), _STRIDE // 3 :]))
    return chains


def sample(likelihood: Likelihood, rng: np.random.Generator) -> Steps[Chain]:
    """Sample a posterior, starting from the best of the problem's guesses and the model's nodes.

    Each progress state carries the `Chain` so far.
    """
    modes = yield from within(find_modes(likelihood, rng), 0, 0.15)
    chains, peak = _started(likelihood, modes, rng), modes.log_posterior[0]
    burn, length = _BURN_ROUNDS * _STRIDE * max(1, len(likelihood.names) // 4), _FIRST_LENGTH
    kept: list[Array] = []
    categories = likelihood.model.categories
    judged = [i for i, name in enumerate(likelihood.names) if name not in categories]
    for steps in range(_STRIDE, _MAX_STEPS + 1, _STRIDE):
        kept += chains.stride()
        peak = max(peak, chains.log_p.max())
        points = np.stack(kept[:: math.ceil(len(kept) / _STORED_DRAWS)], axis=1)
        yield Progress(f"sampling, step {steps}", 1 - 0.85 * 0.5 ** (steps / 40), Chain(points))
        is_burn_in = steps <= burn and not chains.is_easy
        if not is_burn_in and (len(kept) >= length or steps == _MAX_STEPS):
            ess, rhat = diagnose(points[..., judged] if judged else points)
            if converged := rhat < MAX_RHAT and ess >= MIN_ESS:
                break
            is_settling = rhat > _SETTLING_RHAT and len(kept) > _FIRST_LENGTH
            is_burn_in = is_settling and steps < _MAX_STEPS / 3
            length = length + 40 if is_burn_in else int(1.5 * length)
        if is_burn_in:
            chains.tune(np.concatenate(points[chains.rescue(), points.shape[1] // 3 :]))
            chains.is_easy = chains.accepted > _EASY
            kept.clear()
    return Chain(points, converged, ess, rhat, modes, peak=float(peak))
