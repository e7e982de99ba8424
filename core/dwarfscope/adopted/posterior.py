"""One weighted sample of possible objects, by importance sampling in two passes.

The first pass weighs the centre of every cell of the population, and the second draws objects from
the cells that matter. docs/methods.md describes the model.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from dwarfscope._util.constants import Array
from dwarfscope._util.random import resample
from dwarfscope.adopted import factors
from dwarfscope.adopted.factors import POOR_TRACKS, USUAL, WRONG_DISTANCE, Case
from dwarfscope.adopted.gaussian import POSITIVE, Gaussian
from dwarfscope.adopted.knowledge import Knowledge
from dwarfscope.adopted.population import Cells, Objects
from dwarfscope.calibration.sample import Tuned

DRAWS = 2000
VALUES = ("teff", "log_lbol", "radius_rjup", "mass_mjup", "logg", "age_gyr", "distance_pc")
_TRIED = 4000
_LUMINOSITY_ERROR = 0.03  # dex, of the tracks at one mass and age
_CELL = (0.04, 0.02, 0.005)  # how far log L, log M and log R vary within a cell
_FLATTER = 0.8  # the power on the cells' rough weights, so that no cell is tried too seldom

Columns = dict[str, Array]


@dataclass(frozen=True)
class Posterior:
    """Equally likely draws, and the rough weights of the cells that they were drawn from.

    Attributes
    ----------
    values
        Each of `VALUES`. Of a pair, log L is that of both and the rest are the brighter one's.
    objects
        The same draws as the tracks have them.
    factors
        The log weight that each broad factor gives each draw; zero is the most that it can.
    case, strain
        Each draw's place in ``cases``, and its `Gaussian.strain`.
    log_weights
        Of the cells, on (case, cell).
    """

    values: Columns
    objects: Objects
    factors: Columns
    case: Array
    strain: Array
    cases: list[Case]
    cells: Cells
    log_weights: Array

    def chance(self, case: Case) -> float:
        """The probability of one of the cases."""
        return float(np.mean(self.case == self.cases.index(case))) if case in self.cases else 0.0


class _Model:
    def __init__(self, known: Knowledge, tuned: Tuned, cells: Cells) -> None:
        self.known, self.tracks = known, tuned.tracks
        self.factors = dict(factors.broad_factors(known, tuned))
        self.teff_prior = factors.teff_prior(cells) if known.log_teff else None

    def weigh(
        self, objects: Objects, case: Case, rng: np.random.Generator | None
    ) -> tuple[Gaussian, Columns]:
        """Some objects under all that is known, and each broad factor. Without ``rng``, roughly."""
        errors = np.array([_LUMINOSITY_ERROR, self.tracks.mass_error, self.tracks.radius_error])
        errors[1:] *= case.track_error
        state = Gaussian(objects, errors if rng else np.hypot(errors, _CELL))
        factors.measure(state, self.known, case, rng)
        if rng:
            state.scatter(rng)
        by_factor = {name: factor(objects, state) for name, factor in self.factors.items()}
        state.log_weight += sum(by_factor.values())
        if self.teff_prior:
            state.log_weight -= self.teff_prior(objects, state)
        return state, by_factor


def _values(state: Gaussian, objects: Objects, known: Knowledge) -> Columns:
    """The `VALUES` of some draws. Rounding must not take one past a limit."""
    values = {}
    for name in VALUES:
        value = objects.age if name == "age_gyr" else state.mean(name)
        value = 10 ** value.clip(None, 30) if name in POSITIVE else value
        limits = known.age if name == "age_gyr" else known.bounds.get(name)
        values[name] = value.clip(*limits) if limits else value
    return values


def _joined(pieces: list[Columns], index: Array) -> Columns:
    return {name: np.concatenate([p[name] for p in pieces])[index] for name in pieces[0]}


def sample(known: Knowledge, tuned: Tuned, rng: np.random.Generator) -> Posterior | None:
    """The posterior of an object; None if no track has its age."""
    cells = Cells(tuned, known.age, known.tracks)
    if not len(cells.log_prior):
        return None
    model = _Model(known, tuned, cells)
    cases = [USUAL, POOR_TRACKS, *([WRONG_DISTANCE] if known.has_brightness else [])]
    rough = np.array([model.weigh(cells.centres, case, None)[0].log_weight for case in cases])
    rough += cells.log_prior
    proposal = softmax(_FLATTER * rough.ravel())
    tried = np.sort(resample(proposal, _TRIED, rng))
    case_of, cell_of = np.divmod(tried, len(cells.log_prior))
    objects, log_weight = cells.draw(cell_of, rng)
    if not (kept := np.isfinite(log_weight)).any():
        return None
    objects, case_of = objects.take(kept), case_of[kept]
    log_weight = (log_weight - np.log(proposal[tried]))[kept]
    values, by_factor, strain = [], [], []
    for place in np.unique(case_of):
        some = objects.take(case_of == place)
        state, weights = model.weigh(some, cases[place], rng)
        log_weight[case_of == place] += state.log_weight
        values.append(_values(state, some, known))
        by_factor.append(weights)
        strain.append(state.strain())
    index = resample(softmax(log_weight), DRAWS, rng)
    drawn = _joined(values, index), objects.take(index), _joined(by_factor, index)
    return Posterior(*drawn, case_of[index], np.concatenate(strain)[index], cases, cells, rough)
