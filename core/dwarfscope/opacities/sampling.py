"""The few wavelengths of each bin that stand for all of it.

A bin's flux is the mean over many candidates. A handful of them, with weights, gives nearly the
same mean for every atmosphere that is tried, and is found by greedy non-negative least squares.
In a k-table a candidate is also a quantile for each gas, as if their lines overlapped at random.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from dwarfscope._util.cache import CACHE, Arrays, code_digest
from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError
from dwarfscope._util.gases import mass_of
from dwarfscope._util.progress import Progress, Steps
from dwarfscope._util.storage import digest
from dwarfscope.opacities.library import OpacitySet
from dwarfscope.opacities.table import DEX, Axes
from dwarfscope.physics import column
from dwarfscope.physics.column import Columns
from dwarfscope.spectra.resample import interpolation

BINS_PER_EFOLD = 200
CANDIDATES, SAMPLES = 256, 12  # in each bin
_AT_ONCE = 4  # bins
_PROFILES, _MIXTURES = 24, 10  # the atmospheres that are tried are each of one with each other
_USUAL_LOG_VMR = {"h2o": (-4.2, -2.2), "ch4": (-4.8, -2.2), "nh3": (-6, -3.3), "co": (-7, -2.8)}
_TRACE_LOG_VMR = (-9, -4.5)
_SUM_TO_ONE = 30.0  # the weight of that equation
_RIDGE = 1e-7  # candidates can be identical
_EXCHANGES = 2


@dataclass(frozen=True, eq=False)
class Samples:
    """A set's cross-sections at the chosen samples, on (sample, bin)."""

    opacities: OpacitySet
    wavelength: Array  # the centre of each bin, in µm
    weights: Array
    logs: list[Array]  # of each table, as its `at` gives them, on (pressure, temperature, …)


def interpolated(axes: Axes, logs: Array, pressure: Array, temperature: Array) -> Array:
    """Cross-sections in cm² at pairs of conditions, from a table's logarithms at some samples."""
    along = interpolation(np.log(axes.pressure), np.log(pressure)).toarray()
    weights = along[:, :, None] * interpolation(axes.temperature, temperature).toarray()[:, None]
    weights = weights.reshape(len(pressure), -1) * (DEX * np.log(10))
    used = weights.any(axis=0)
    found = weights[:, used].astype(np.float32) @ logs.reshape(len(used), -1)[used]
    # Nothing weaker than 10⁻³⁴ cm² can matter, and products of it would be subnormal and slow.
    return np.exp(np.maximum(found, np.float32(-78))).reshape(len(pressure), *logs.shape[2:])


def cross_sections(opacities: OpacitySet, logs: list[Array], nodes: Array) -> Array:
    """Of each table along one temperature profile, on (layer, table, sample)."""
    conditions = column.LAYER_BAR, column.temperatures(nodes, column.LAYER_BAR)
    pairs = zip(opacities.tables, logs, strict=True)
    sigma = np.stack([interpolated(table.axes, own, *conditions) for table, own in pairs], axis=1)
    return sigma.reshape(*sigma.shape[:2], -1)


def _trials(gases: list[str]) -> Iterator[Columns]:
    """T and Y dwarfs, in groups that share their temperatures."""
    rng, masses = np.random.default_rng(0), np.array(list(map(mass_of, gases)))
    low, high = np.transpose([_USUAL_LOG_VMR.get(gas, _TRACE_LOG_VMR) for gas in gases])
    height = np.log(np.geomspace(*column.PRESSURE_RANGE_BAR, column.NODES))
    for at_one_bar in np.geomspace(200, 1200, _PROFILES):
        above, below = rng.uniform(0.03, 0.22), rng.uniform(0.15, 0.3)  # d ln T / d ln P
        nodes = at_one_bar * np.exp(height * np.where(height < 0, above, below))
        shares = 10 ** rng.uniform(low, high, (_MIXTURES, len(gases)))
        yield Columns.of(nodes[None], rng.uniform(3.5, 5.5, _MIXTURES), shares, masses)


def _fluxes(opacities: OpacitySet, logs: list[Array], centres: Array) -> Array:
    """Of the trial atmospheres in the bins with these centres, on (bin, atmosphere, candidate)."""
    found, wavelength = [], np.repeat(centres, CANDIDATES).astype(np.float32)
    for columns in _trials(opacities.gases):
        passed = column.transmissions(columns, cross_sections(opacities, logs, columns.nodes[0]))
        found.append(column.emission(wavelength, columns.nodes[0], passed))
    return np.concatenate(found).reshape(-1, len(centres), CANDIDATES).swapaxes(0, 1)


def _chosen(flux: Array) -> tuple[list[int], Array]:
    """The candidates and weights that best give each row's mean, from (atmosphere, candidate)."""
    shares = np.vstack([flux / flux.mean(axis=1, keepdims=True), np.ones(flux.shape[1])])
    shares[-1] *= _SUM_TO_ONE
    wanted, products = shares.mean(axis=1), shares.T @ shares
    pull = products.mean(axis=1)

    def with_another(some: list[int]) -> list[int]:
        """Some candidates, and the one that takes most from their residual."""
        known = products[np.ix_(some, some)] + _RIDGE * np.eye(len(some))
        explained = np.linalg.solve(known, products[some])
        novelty = products.diagonal() - (explained * products[some]).sum(axis=0)
        gain = (pull - pull[some] @ explained) / np.sqrt(np.maximum(novelty, _RIDGE))
        gain[some] = -np.inf
        return [*some, int(gain.argmax())]

    chosen = list[int]()
    while len(chosen) < SAMPLES:
        chosen = with_another(chosen)
    weights, miss = scipy.optimize.nnls(shares[:, chosen], wanted)
    for _ in range(_EXCHANGES * SAMPLES):  # each in turn gives way to a better one, if there is any
        trial = with_another(chosen[1:])
        found = scipy.optimize.nnls(shares[:, trial], wanted)
        if found[1] < miss:
            chosen, (weights, miss) = trial, found
        else:
            chosen, weights = [*chosen[1:], chosen[0]], np.roll(weights, -1)
    return chosen, weights / weights.sum()


def _choose(opacities: OpacitySet, bins: Array) -> Steps[Arrays]:
    places = scipy.stats.qmc.Sobol(len(opacities.tables) + 1, scramble=False).random(CANDIDATES)
    within, *quantiles = places.T + 0.5 / CANDIDATES
    weights, kept = [], [list[Array]() for _ in opacities.tables]
    for start in range(0, len(bins), _AT_ONCE):
        yield Progress("sampling the opacities", start / len(bins))
        own = bins[start : start + _AT_ONCE]
        wavelength = np.exp((own[:, None] + within) / BINS_PER_EFOLD)
        logs = [t.at(wavelength, q) for t, q in zip(opacities.tables, quantiles, strict=True)]
        for i, flux in enumerate(_fluxes(opacities, logs, np.exp((own + 0.5) / BINS_PER_EFOLD))):
            chosen, weight = _chosen(flux)
            weights.append(weight)
            for pieces, table in zip(kept, logs, strict=True):
                pieces.append(table[:, :, i, chosen])
    found = {t.gas: np.stack(own, axis=-1) for t, own in zip(opacities.tables, kept, strict=True)}
    return found | {"weights": np.transpose(weights).astype(np.float32)}


def sampled(opacities: OpacitySet) -> Steps[Samples]:
    """A set's samples. They are chosen once, and kept in the cache."""
    low, high = np.log(opacities.span) * BINS_PER_EFOLD
    bins = np.arange(np.ceil(low - 0.01), np.floor(high))
    if len(bins) < _AT_ONCE:
        raise InputError(
            "The installed opacities have no range of wavelengths in common. See each one's with "
            "dwarfscope opacities list, and remove the odd one."
        )
    key = "opacities-" + digest(code_digest("opacities"), opacities.key)
    found = yield from CACHE.obtain(key, lambda: _choose(opacities, bins))
    logs = [found[table.gas] for table in opacities.tables]
    return Samples(opacities, np.exp((bins + 0.5) / BINS_PER_EFOLD), found["weights"], logs)
