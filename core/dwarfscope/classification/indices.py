"""Published spectral indices, and the gravity scores of Allers & Liu (2013)."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from dwarfscope._util.constants import Array
from dwarfscope.spectra import resample
from dwarfscope_assets import ROOT

Index = tuple[float, float]  # a value and its error
_COVERED = 0.8  # of each window
_LEAST_SIGNAL = 3.0  # σ, of the flux that an index is divided by
GRAVITY_TYPES = (5.5, 18.5)  # the scores are defined for M6-L7; a young L7 may match L8


class Score(NamedTuple):
    """0 for field gravity, 1 for intermediate and 2 for very low; and the noise on that scale."""

    points: int
    error: float


@cache
def _table() -> pd.DataFrame:
    return pd.read_csv(ROOT / "published" / "indices.csv", index_col="index")


def bibcodes(names: Iterable[str]) -> list[str]:
    """The paper that defines each of some indices."""
    return list(_table()["bibcode"].reindex(list(names)).dropna())


@cache
def _definitions() -> dict[str, Array]:
    """The windows of each index in µm, on (window, end): its feature, then its continuum."""
    ends = _table().drop(columns="bibcode").T
    return {str(name): ends[name].dropna().to_numpy().reshape(-1, 2) for name in ends}


@cache
def _thresholds() -> dict[tuple[str, int], tuple[float, float]]:
    """By index and type: the values from which it scores 1 and 2."""
    table = pd.read_csv(ROOT / "published" / "gravity-scores.csv")
    return {(name, number): (one, two) for name, number, one, two in table.to_numpy()}


def _measure(windows: Array, mean: Array, error: Array, covered: Array) -> Index | None:
    if (covered < _COVERED).any():
        return None
    if len(windows) == 2:  # the depth of a band: feature over continuum
        above, below = np.eye(2)
    else:  # continuum, interpolated to the feature, over the feature
        centres = windows.mean(axis=1)
        part = (centres[0] - centres[1]) / (centres[2] - centres[1])
        above, below = np.array([[0, 1 - part, part], [1, 0, 0]])
    if below @ mean < _LEAST_SIGNAL * (below @ error):
        return None
    value = above @ mean / (below @ mean)
    return float(value), float(np.linalg.norm((above - value * below) * error) / (below @ mean))


def measure(spectra: Sequence[tuple[Array, Array, Array]]) -> dict[str, Index]:
    """Each index that some spectrum (wavelength, flux, error) covers, from the best that does."""
    low, high = np.vstack(list(_definitions().values())).T
    binned = [np.array(resample.rebin(*spectrum, low, high)) for spectrum in spectra]
    found, end = {}, 0
    for name, windows in _definitions().items():
        start, end = end, end + len(windows)
        each = (_measure(windows, *own[:, start:end]) for own in binned)
        if measured := list(filter(None, each)):
            found[name] = min(measured, key=lambda index: index[1])
    return found


def gravity_scores(indices: Mapping[str, Index], number: float) -> dict[str, Score]:
    """The score of each index that has one at a type (0 is M0), unless noise would set it."""
    scores = {}
    for name, (value, error) in indices.items():
        if limits := _thresholds().get((name, min(round(number), 17))):
            one, two = limits
            if error < abs(two - one):
                sign = np.sign(two - one)
                points = int(sign * value >= sign * one) + int(sign * value >= sign * two)
                scores[name] = Score(points, error / abs(two - one))
    return scores
