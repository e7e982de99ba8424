"""The closest model: that with the least χ², by the file's own errors and a free scale."""

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope.models.likelihood import Likelihood

_AROUND = 2  # points that are tried around each node
_STARTS, _APART = 6, 0.5  # and the steps of a parameter by which they differ, at the least
_AT_ONCE = 2_000_000  # pixels of spectra
_ROUNDS = 24
_REACH, _SHRINKING, _LEAST_REACH = 0.4, 0.5, 0.01  # of the differences, in steps of the parameters
_DAMPINGS = np.array([1e-4, 0.02, 0.3, 3.0])  # all are tried in each round
_SETTLED = 2e-3  # a smaller gain in two rounds, as a share of χ², ends the search from a start
_CATCHING_UP = 4.0  # times its last gains: a start that lags the best by more is given up


class _Search:
    """Levenberg-Marquardt steps from several starts at once, within the limits."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, data = likelihood, likelihood.observation
        self.flux = (data.flux / data.reference).astype(np.float32)
        self.weight = (data.reference / data.error).astype(np.float32) * likelihood.active
        self.factors = np.flatnonzero([name.startswith("calibration") for name in likelihood.names])
        self.columns = np.r_[np.flatnonzero(likelihood.physical), self.factors]
        self.moves = np.diag(likelihood.step)[self.columns]

    def residuals(self, rows: Array) -> tuple[Array, Array]:
        """The residuals in σ of rows on (..., parameter), and the sum of their squares.

        Upper limits and the priors of calibration factors count as further residuals.
        """
        likelihood, flat = self.likelihood, rows.reshape(-1, rows.shape[-1])
        flux, chi2, _ = likelihood.least_squares(flat)
        excess, limits, data = flux - self.flux, likelihood.limits, likelihood.observation
        above = np.maximum(excess[:, limits], 0) * (data.reference / data.error)[limits]
        offsets = (flat[:, self.factors] - 1) / (likelihood.problem.calibration_prior or 1)
        further = np.hstack([above, offsets])
        residuals = np.hstack([excess * self.weight, further], dtype=np.float32)
        cost = chi2 + np.square(further).sum(axis=1)
        return residuals.reshape(*rows.shape[:-1], -1), cost.reshape(rows.shape[:-1])

    def stepped(self, rows: Array, reach: float) -> tuple[Array, Array]:
        """The best of each row's trial steps, and its cost."""
        low, high = self.likelihood.low, self.likelihood.high
        ahead = rows[:, None] + reach * self.moves
        reaches = np.where(((ahead < low) | (ahead > high)).any(axis=2), -reach, reach)
        probes = rows[:, None] + reaches[..., None] * self.moves
        probes = np.hstack([rows[:, None], probes.clip(low, high)])
        residuals, costs = self.residuals(probes)
        slopes = (residuals[:, 1:] - residuals[:, :1]) / reaches[..., None]
        gradient = slopes @ residuals[:, 0, :, None]
        # A parameter stays where it is if it presses on a limit or a hole.
        pressing = np.where(gradient[..., 0] > 0, (rows <= low)[:, self.columns], False)
        pressing |= (gradient[..., 0] < 0) & (rows >= high)[:, self.columns]
        moving = (np.isfinite(costs[:, 1:]) & ~pressing)[..., None]
        slopes, gradient = slopes * moving, gradient * moving
        curvature = slopes @ slopes.swapaxes(1, 2)
        damping = (curvature + 1e-6) * np.eye(len(self.columns)) * _DAMPINGS[:, None, None, None]
        steps = -np.linalg.solve(curvature + damping, gradient)[..., 0].swapaxes(0, 1)
        trials = (rows[:, None] + steps @ self.moves).clip(low, high)
        costs = np.hstack([costs, self.residuals(trials)[1]])
        best = np.arange(len(rows)), costs.argmin(axis=1)
        return np.hstack([probes, trials])[best], costs[best]


def _starts(search: _Search, guess: Array) -> Array:
    """The closest of the nearest nodes and of points around them, as far as they lie apart."""
    likelihood, model = search.likelihood, search.likelihood.model
    nodes = likelihood.problem.correlated.nearest_nodes
    moves = np.random.default_rng(0).uniform(-1, 1, (_AROUND, *nodes.shape)) * model.step
    points = np.vstack([nodes, *(nodes + moves).clip(model.low, model.high)])
    rows = np.tile(guess, (len(points), 1))
    rows[:, likelihood.physical] = points[:, likelihood.free[likelihood.physical]]
    batches = np.array_split(rows, len(rows) * len(search.flux) // _AT_ONCE + 1)
    rows = rows[np.concatenate([search.residuals(each)[1] for each in batches]).argsort()]
    chosen: list[Array] = []
    while len(rows) and len(chosen) < _STARTS:
        chosen.append(rows[0])
        rows = rows[np.abs((rows - rows[0]) / likelihood.step).max(axis=1) > _APART]
    return np.array(chosen)


def closest_row(likelihood: Likelihood, guess: Array) -> Array:
    """The row of a likelihood's parameters that has the least χ², within their limits.

    It takes no account of priors. The nodes of a bare grid are starts enough, so there the answer
    owes nothing to chance. Any other model also starts from the row ``guess``.
    """
    search, model = _Search(likelihood), likelihood.model
    if not len(search.columns):
        return guess
    rows = guess[None]
    if not model.core.is_free_form:
        starts = _starts(search, guess)
        rows = starts if model.interpolates and model is model.core else np.vstack([starts, rows])
    history, going = np.full((3, len(rows)), 1e300), np.ones(len(rows), bool)
    for turn in range(_ROUNDS):
        # Interpolation has a kink at each node, so the differences look each way in turn.
        reach = (-1) ** turn * max(_REACH * _SHRINKING**turn, _LEAST_REACH)
        history, rows = history[[1, 2, 2]], rows.copy()
        rows[going], costs = search.stepped(rows[going], reach)
        history[2, going] = np.minimum(costs, 1e300)
        gain, lag = history[0] - history[2], history[2] - history[2].min()
        if not (going := gain > _SETTLED * history[2] + lag / _CATCHING_UP).any():
            break
    return rows[history[2].argmin()]
