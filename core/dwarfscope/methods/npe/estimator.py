"""Neural posterior estimation (Vasist et al. (2025)) on any simulator. Needs torch and zuko."""

import threading
from collections.abc import Iterator

import numpy as np
import torch
from scipy.special import ndtr, ndtri

from dwarfscope._util.cache import Arrays, code_digest
from dwarfscope._util.constants import Array
from dwarfscope._util.memo import Memo
from dwarfscope._util.progress import Steps
from dwarfscope._util.random import log_uniform
from dwarfscope._util.storage import digest
from dwarfscope.methods.encoding import Encoding
from dwarfscope.methods.npe import flow
from dwarfscope.methods.simulator import TRAINING, Simulator
from dwarfscope.models.base import CHUNK
from dwarfscope.models.errors.kernels import fitted_curves
from dwarfscope.models.problem import Problem
from dwarfscope.spectra.observation import Observation

BUDGET = flow.Budget()
_DENSITY = 200  # bins per e-fold of wavelength
SNR_RANGE = (5.0, 500.0)  # per bin
_FAINT_RANGE = (0.2, 8.0)  # the same, for an instrument whose data are below that
_B_RANGE = (0.03, 2.0)  # 10^(b/2), over the instrument's median error
MODEL_ERROR_RANGE = (0.002, 0.2)  # RMS in ln flux, unless the error model is empirical
_COMPONENTS = 20
_SEEDING = threading.Lock()  # torch initialises weights from one global generator


class Estimator:
    """The posterior of one simulator's parameters, for data on one set of bins."""

    def __init__(self, problem: Problem) -> None:
        self.encoding = Encoding(problem.observation, problem.model, _DENSITY)
        self.simulator = simulator = Simulator(problem, self.encoding)
        self.model, self._cache = simulator.model, problem.cache
        self.free = np.flatnonzero(self.model.high > self.model.low)
        self.budget, self._pool = BUDGET, Memo()
        self._is_measured = simulator.is_empirical and len(simulator.error.dwarf) > 0
        self._fold = problem.match.fold if self._is_measured else None
        snr = self.encoding.snr(*self.encoding.bin(problem.observation))
        self._faint = np.flatnonzero(snr < SNR_RANGE[0]).tolist()
        setup = digest(simulator.key, self.budget, self._fold, *self._faint)
        self.key, self.seed = f"npe-{code_digest(*TRAINING)}-{setup}", int(setup[-7:], 16)
        self._wiggles = fitted_curves(self.encoding.wavelength).astype(np.float32)
        sizes = [len(channel.bins) for channel in self.encoding.channels]
        with _SEEDING:
            torch.manual_seed(self.seed)
            self.network = flow.Network(len(self.free), sizes, 1 + len(sizes))

    def _unbounded(self, points: Array, rng: np.random.Generator) -> Array:
        """Parameters on the whole real line; a category is spread over its own interval."""
        low, high, points = self.model.low, self.model.high, points.copy()
        for name in self.model.categories:
            column = self.model.names.index(name)
            points[:, column] = np.rint(points[:, column]) + rng.uniform(-0.5, 0.5, len(points))
        return ndtri(((points - low)[:, self.free] / (high - low)[self.free]).clip(1e-5, 1 - 1e-5))

    def corrupt(
        self, points: Array, flux: Array, rng: np.random.Generator, *, measured: bool = True
    ) -> tuple[Array, Array]:
        """Fluxes with a fresh model error, noise and b term; and the S/N that they claim."""
        count, channels = len(flux), len(self.encoding.channels)

        def spread(span: tuple[float, float], columns: int) -> Array:
            return log_uniform(span, (count, columns), rng).astype(np.float32)

        if measured and self.simulator.is_empirical:
            flux = self.simulator.like_real(points, flux, self._fold, rng)
        else:
            wiggle = rng.standard_normal((count, len(self._wiggles)), np.float32) @ self._wiggles
            flux = flux * np.exp(spread(MODEL_ERROR_RANGE, 1) * wiggle)
        snr = spread(SNR_RANGE, channels)
        extra = spread(_B_RANGE, channels) / snr
        extra *= np.column_stack([np.median(flux[:, own], axis=1) for own in self.encoding.slices])
        noisy = self.simulator.noisy(flux, snr, rng)
        b_term = self.encoding.per_bin(extra) * rng.standard_normal(flux.shape, np.float32)
        noisy = noisy + b_term
        for i in self._faint:  # the background's noise rules, and is the same in peaks and bands
            own, envelope = self.encoding.slices[i], self.encoding.channels[i].envelope
            level = np.median(envelope(flux[:, own]), axis=1, keepdims=True)
            sigma = level / spread(_FAINT_RANGE, 1)
            noisy[:, own] += sigma * rng.standard_normal(noisy[:, own].shape, np.float32)
            snr[:, i] = np.median(envelope(noisy[:, own]) / sigma, axis=1)
        return noisy, snr

    def features(self, flux: Array, snr: Array) -> Array:
        """What the network sees of binned fluxes in the simulator's units."""
        shape, level = self.simulator.shape_and_level(flux)
        log_snr = np.log(snr.clip(_FAINT_RANGE[0], SNR_RANGE[1]))
        return np.column_stack([shape, level, log_snr]).astype(np.float32)

    def observe(self, observation: Observation) -> Array:
        """What the network sees of real data, as one row."""
        flux, error = self.encoding.bin(observation)
        snr = self.encoding.snr(flux, error)
        return self.features(self.simulator.in_own_units(flux[None]), snr[None])

    def simulations(
        self, count: int, rng: np.random.Generator, *, held_out: bool = True
    ) -> Iterator[tuple[Array, Array]]:
        """Chunks of parameters and features; of a table, by default the rows kept from training."""
        if self.model.core.is_free_form and not held_out:
            chosen = rng.permutation(self.budget.pool // CHUNK)[: max(count // CHUNK, 1)]
            chunks: Iterator[tuple[Array, Array, Array]] = map(self._pooled, chosen.tolist())
        else:
            chunks = self.simulator.chunks(count, rng, held_out=held_out)
        for points, _, flux in chunks:
            yield points, self.features(*self.corrupt(points, flux, rng))

    def _pooled(self, number: int) -> tuple[Array, Array, Array]:
        """One chunk of a slow model's simulations, which are kept and used with fresh errors."""
        rng = np.random.default_rng([self.seed, number, 1])
        return self._pool.of(
            number, lambda: next(self.simulator.chunks(CHUNK, rng, held_out=False))
        )

    def fresh(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Up to ``count`` simulations that training has not seen."""
        points, features = zip(*self.simulations(count, rng), strict=True)
        return np.concatenate(points)[:count], np.concatenate(features)[:count]

    def _train(self) -> Steps[Arrays]:
        rng = np.random.default_rng(self.seed)
        points, features = self.fresh(self.budget.validation, rng)

        def batches(rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
            for points, features in self.simulations(self.budget.per_epoch, rng, held_out=False):
                yield self._unbounded(points, rng), features

        paused = f"{self.key}-paused"
        validation = self._unbounded(points, rng), features
        weights = yield from flow.train(
            self.network,
            batches,
            validation,
            self.budget.epochs,
            self.seed,
            self._cache.get(paused),
            lambda state: self._cache.put(paused, state),
        )
        self._cache.discard(paused)
        self._pool.clear()
        # Measured errors are so varied that beside them no spectrum would seem strange.
        if self._is_measured:
            points, _, flux = self.simulator.draw(self.budget.validation, rng, 0)
            features = self.features(*self.corrupt(points, flux, rng, measured=False))
        shape = features[:, : len(self.encoding.wavelength)]
        half = len(shape) // 2
        mean = shape[:half].mean(axis=0)
        axes = np.linalg.svd(shape[:half] - mean, full_matrices=False).Vh
        axes = axes[: min(_COMPONENTS, shape.shape[1] // 2)]
        self.stored = {
            **weights,
            "mean": mean,
            "axes": axes,
            "spread": ((shape[:half] - mean) @ axes.T).std(axis=0),
        }
        return {**self.stored, "strangeness": self._strangeness(features[half:])}

    def _strangeness(self, features: Array) -> Array:
        """Distance along, and away from, the simulations' main components; and the mean log S/N."""
        shape = features[:, : len(self.encoding.wavelength)] - self.stored["mean"]
        along = shape @ self.stored["axes"].T
        away = np.linalg.norm(shape - along @ self.stored["axes"], axis=1)
        snr = features[:, shape.shape[1] + 1 :].mean(axis=1)
        return np.column_stack([np.linalg.norm(along / self.stored["spread"], axis=1), away, snr])

    def rarity(self, features: Array) -> float:
        """The share of simulations of like S/N that are less strange than this row of features."""
        own, known = self._strangeness(features)[0], self.stored["strangeness"]
        alike = known[np.argsort(np.abs(known[:, 2] - own[2]))[: len(known) // 4]]
        return float((alike[:, :2] < own[:2]).mean(axis=0).max())

    def train(self) -> Steps[None]:
        """Load the weights from the cache, or train; a cancelled training resumes where it was."""
        self.stored = dict((yield from self._cache.obtain(self.key, self._train)))
        self.network.restore(self.stored)

    def sample(self, features: Array, count: int, rng: np.random.Generator) -> Array:
        """Draws on (row of features, draw, parameter)."""
        low, high = self.model.low, self.model.high
        points = np.tile(low, (len(features), count, 1))
        points[..., self.free] += (high - low)[self.free] * ndtr(
            self.network.sample(features, count, rng)
        )
        return points

    def embed(self, features: Array) -> Array:
        """The network's summary of each row of features."""
        with torch.no_grad():
            return self.network.embed(features).numpy()
