"""All that is known of one object, as the few numbers that its posterior depends on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dwarfscope._util.constants import Span
from dwarfscope._util.quantities import Normal


class Shape(NamedTuple):
    """Log Teff in K by the shape of some data, its 68% error, and what youth would add to it."""

    value: float
    error: float
    if_young: float = 0.0


@dataclass(frozen=True)
class Knowledge:
    """What was measured, and what the user gave. Logarithms are to base ten.

    Attributes
    ----------
    log_teff
        Estimates from the shape of the data. They rest on the same real dwarfs.
    log_flux
        The bolometric flux, as the luminosity in L☉ that the object would have at 10 pc.
    log_distance
        In pc, from the parallax. A flux that is absolute is that at exactly 10 pc.
    youth
        The statistic of `dwarfscope.classification.kinds.youth_of`; NaN if there is none.
    reliability
        From 0 to 1: how far a low statistic shows that the object is old.
    classed_as
        The class of metallicity that the spectrum matches, of `population.CLASSES`; or None.
    log_pair_odds
        The natural logarithm of the evidence for a pair of models over that for one.
    age
        A range in Gyr, which takes the place of the population's birth rate.
    tracks
        The set to try first; by default, that of each class of metallicity.
    priors, bounds
        Normal priors, and limits, by the name of a parameter. A fixed value is a limit of no width.
    """

    log_teff: Sequence[Shape] = ()
    log_flux: Normal | None = None
    log_distance: Normal | None = None
    youth: float = np.nan
    reliability: float = 1.0
    classed_as: str | None = None
    log_pair_odds: float = 0.0
    age: Span | None = None
    tracks: str | None = None
    priors: Mapping[str, Span] = field(default_factory=dict)
    bounds: Mapping[str, Span] = field(default_factory=dict)

    @property
    def has_brightness(self) -> bool:
        """Whether a flux and a distance give a luminosity."""
        return bool(self.log_flux and self.log_distance)

    @property
    def has_luminosity(self) -> bool:
        """Whether the luminosity was measured or given."""
        return self.has_brightness or "log_lbol" in self.priors
