"""The mystery object: a simulated spectrum whose parameters a student guesses in Explore."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.random import generator
from dwarfscope.fitting.explore import Explorer
from dwarfscope.synthetic import points_of

_AGE_RATIO = 1.7  # of the ends of the range of ages that the student is given
_LEAST_DISTANCE = 0.25  # of the grid's range of Teff, between the starting point and the truth


class Guess(NamedTuple):
    """Where a student left the sliders, and how well that model fits."""

    grid: str
    values: Mapping[str, float | str]
    chi2: float  # reduced; NaN where the grid has no model
    # These two are known only if the guess is on the grid that the object was simulated from.
    true_chi2: float = np.nan
    chi2_by_error: Mapping[str, float] = {}  # of the truth with one parameter as it was guessed


class Mystery(NamedTuple):
    """What makes a mystery object, its true parameters, and the student's last guess."""

    grid: str
    snr: int
    seed: int
    truth: Mapping[str, float | str]
    guess: Guess | None = None

    def starting_point(self, explorer: Explorer) -> Array:
        """A node of the explored grid that is far from the truth in Teff."""
        model, nodes = explorer.model, explorer.model.nodes
        if "teff" in model.names and "teff" in self.truth:
            teff = nodes[:, model.names.index("teff")]
            nodes = nodes[
                np.abs(teff - float(self.truth["teff"])) >= _LEAST_DISTANCE * np.ptp(teff)
            ]
        return nodes[generator(self.seed, "starting point").integers(len(nodes))]

    def with_guess(self, explorer: Explorer, point: Array) -> "Mystery":
        """The same object, with a point of the explored grid as the student's guess."""
        model, look = explorer.model, explorer.at(point)
        values = {name: column[0].item() for name, column in model.values(point[None]).items()}
        guess = Guess(model.name, values | {"radius_rjup": look.radius_rjup}, look.chi2_reduced)
        if model.name == self.grid:
            truth = points_of(model, self.truth)[0]
            with_one_error = np.where(np.eye(len(point), dtype=bool), point, truth)
            true_chi2, *others = explorer.reduced_chi2(np.vstack([truth, with_one_error])).tolist()
            by_error = dict(zip(model.names, others, strict=True))
            guess = guess._replace(true_chi2=true_chi2, chi2_by_error=by_error)
        return self._replace(guess=guess)


def age_range(age_gyr: float, seed: int) -> str:
    """A range for the Age field that holds the true age anywhere within it, like a primary's."""
    low = age_gyr / _AGE_RATIO ** generator(seed, "age").uniform(0.1, 0.9)
    return f"{low:.2g}:{min(low * _AGE_RATIO, 13):.2g}"
