"""When the data support no adopted value: why, and what would help."""

from collections.abc import Sequence

import numpy as np

from dwarfscope.fitting.flags import is_poor
from dwarfscope.fitting.prepare import Case
from dwarfscope.methods.result import Flag, Result
from dwarfscope.physics.classify import UNLIKE_ANY_STANDARD, misfit
from dwarfscope.physics.kinds import Identity
from dwarfscope.spectra.observation import Part

_FAR_BETTER = 0.5  # ratio of misfits
_DEGREE = 3  # of a curve with no bands
_FEWEST_BANDS = 3  # two colours
_OPTICAL_UM = 1.1  # below this the grids' shapes do not tell Teff
_HOTTEST_K = 3500.0  # about M2, and the end of most grids
REASONS = {
    "no_signal": "The data hold no significant signal: their flux is within 5σ of none at all. "
    "They get no type and no adopted values. Check the extraction, and the flux and error columns.",
    "featureless": "This is not an ultracool dwarf: the spectrum lacks their bands of water, as "
    "that of a galaxy, a white dwarf or a star hotter than about M5 does. It gets no type and no "
    "adopted values. If you expected a dwarf, check the target and the wavelength unit.",
    "giant": "This is not an ultracool dwarf: the spectrum is more like a giant's, or a reddened "
    "young star's. It gets no type and no adopted values. If it lies behind dust, fit "
    "extinction.",
    "unjoined": "The J, H and K bands of this spectrum each match a dwarf, but are not on one flux "
    "scale, so no values are adopted. Give each band as a file of its own, with photometry.",
    "f_nu": "A spectrum states no flux unit, and fits far better as F_ν than as F_λ, which it was "
    "read as. It gets no type and no adopted values until you say which it is "
    "(--flux-unit f_nu or f_lambda).",
    "hot": "This is not an ultracool dwarf: its colours or bands are those of a star above "
    f"{_HOTTEST_K:.0f} K. It gets no adopted values. If you expected a dwarf, check the target and "
    "the magnitudes' systems.",
    "unmatched": "No grid and no standard fits these data, so no values are adopted. Check that "
    "they are a dwarf's, and their units; or choose other grids.",
    "unsupported": "These wavelengths cannot support a temperature, so none is adopted: they give "
    "no type, and too few of a dwarf's bands. Add a spectrum over 0.9-2.4 µm, or a flux scale and "
    "a parallax.",
}
FLAGS = dict.fromkeys(("featureless", "giant", "hot"), "not_a_dwarf")  # the rest keep their names


def before_adopting(
    identity: Identity | None, ranked: Sequence[Result], flags: Sequence[Flag]
) -> str:
    """The reason, if the data as they were read are not a dwarf's; empty if they may be."""
    reason = _unlike_a_dwarf(identity, ranked)
    is_misread = any(flag["code"] == "f_nu" for flag in flags)
    # A spectrum without bands has none in any unit. Every other reason may follow from the unit.
    return "f_nu" if is_misread and reason != "featureless" else reason


def _unlike_a_dwarf(identity: Identity | None, ranked: Sequence[Result]) -> str:
    other = identity.impostor if identity else None
    if other and other.what == "unjoined":
        return other.what
    is_typed = identity and (identity.misfit < UNLIKE_ANY_STANDARD or identity.has_bands)
    if all(map(is_poor, ranked)) and not is_typed:
        return "unmatched"
    # A model may show it to be a dwarf that no standard is like.
    if other and min(result.misfit for result in ranked) > _FAR_BETTER * other.misfit:
        return other.what
    return ""


def is_hot(best: Result) -> bool:
    """Whether the best grid takes the object for an early M star, or a hotter one."""
    teff = best.model.teff(best.evidence.points)
    return best.model.core.interpolates and bool(np.median(teff) > _HOTTEST_K)


def _smooth_misfit(part: Part) -> float:
    position = np.log(part.wavelength)
    weight = 1 / np.hypot(part.error / part.reference, 0.1)
    curve = np.polynomial.Polynomial.fit(position, part.flux / part.reference, _DEGREE, w=weight)
    return float(misfit(part.flux, part.error, curve(position) * part.reference, part.reference))


def shape_tells_teff(case: Case, best: Result) -> bool:
    """For data with no type: whether they hold colours, or bands that the best model follows."""
    parts = [part for part in case.observation.parts if part.has_signal]
    if not best.model.core.interpolates:  # the user's own model may be meant for anything
        return True
    if sum(len(part.detections.bands) for part in parts) >= _FEWEST_BANDS:
        return True
    spectra = [part for part in parts if not part.bands and part.wavelength[-1] > _OPTICAL_UM]
    return any(best.misfit < _FAR_BETTER * _smooth_misfit(part) for part in spectra)
