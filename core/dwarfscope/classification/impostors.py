"""Spectra that are not an ultracool dwarf's, or not as it shines."""

from dataclasses import dataclass

import numpy as np

from dwarfscope.calibration.sample import Tuned
from dwarfscope.classification.classify import WAVELENGTH
from dwarfscope.classification.references import FIELD, METAL_POOR, YOUNG, Comparison, references

_DEGREES_PER_EFOLD = 6.3  # of a curve that follows any continuum, and no band of water
_CONTINUUM = WAVELENGTH[None] ** -1.5  # which the curve multiplies
TWO_BANDS = 0.4  # in ln λ; with less, a giant cannot be told from a dwarf


@dataclass(frozen=True)
class Impostor:
    """What a spectrum is more like than any dwarf, and the RMS misfit of that."""

    what: str  # featureless, giant or unjoined
    misfit: float


def smooth_distance(spectrum: Comparison) -> float:
    """The distance from the best curve that has no bands."""
    degree = max(round(_DEGREES_PER_EFOLD * spectrum.span), 1)
    return float(spectrum.distances(_CONTINUUM, degree)[0])


def impostor(spectrum: Comparison, smooth: float, tuned: Tuned) -> Impostor | None:
    """What else a spectrum is, if it is no dwarf; ``smooth`` is its `smooth_distance`."""
    known = references()
    dwarfs = known.flux[known.rows(*FIELD, *YOUNG, *METAL_POOR, "subdwarf")]
    bends = 2 if spectrum.span > 2 * TWO_BANDS else int(spectrum.span > TWO_BANDS)
    as_it_is, bent = (spectrum.distances(dwarfs, degree).min() for degree in (0, bends))

    def beats(rival: float, dwarf: float, ratio: float) -> bool:
        noise = min(spectrum.noise, rival, dwarf)
        return rival - noise < ratio * (dwarf - noise) - tuned.sigmas * spectrum.chance

    def found(what: str, distance: float) -> Impostor:
        return Impostor(what, float(np.sqrt(max(distance - spectrum.noise, 0))))

    if (tilted := spectrum.distances(dwarfs, 1).min()) > tuned.least_step**2:
        by_band = spectrum.by_band(dwarfs).min()
        if tilted > tuned.unjoined**2 * by_band:
            return found("unjoined", by_band)
    rivals = [
        (
            smooth,
            "featureless",
            bent ** (1 - tuned.colour) * as_it_is**tuned.colour,
            tuned.as_smooth,
        )
    ]
    if spectrum.span > TWO_BANDS:
        for what, families in (("giant", ["giant"]), ("featureless", ["galaxy", "white dwarf"])):
            other = spectrum.distances(known.flux[known.rows(*families)], bends).min()
            rivals.append((other, what, bent, tuned.as_another))
    for distance, what, dwarf, ratio in sorted(rivals):
        if beats(distance, dwarf, ratio):
            return found(what, distance)
    return None
