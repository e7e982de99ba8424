"""When the data support no adopted value, and why."""

from collections.abc import Sequence

import numpy as np

from dwarfscope._util.notes import Note
from dwarfscope.adopted.factors import WRONG_DISTANCE
from dwarfscope.adopted.knowledge import Knowledge
from dwarfscope.adopted.posterior import Posterior
from dwarfscope.classification.classify import UNLIKE_ANY_STANDARD
from dwarfscope.classification.kinds import Identity
from dwarfscope.fitting.flags import is_poor
from dwarfscope.fitting.prepare import Target
from dwarfscope.methods.result import Result
from dwarfscope.spectra.observation import Part
from dwarfscope.spectra.scaling import misfit

_FAR_BETTER = 0.5  # ratio of misfits
_DEGREE = 3  # of a curve with no bands
_FEWEST_BANDS = 3  # two colours
_OPTICAL_UM = 1.1  # below this the grids' shapes do not tell Teff
_HOTTEST_K = 3500.0  # about M2, and the end of most grids
_CODES = dict.fromkeys(("featureless", "giant", "hot"), "not_a_dwarf")  # the rest keep their names
_MOST_STRAIN = 3.0  # times the error of tracks that are poor
_SURELY = 0.5


def code_of(reason: str) -> str:
    """The flag that goes with a reason."""
    return _CODES.get(reason, reason)


def why_withheld(
    identity: Identity | None,
    ranked: Sequence[Result],
    flags: Sequence[Note],
    known: Knowledge,
    posterior: Posterior | None,
) -> str:
    """The reason to adopt no value, as a key of the withheld sentences; empty if there is none."""
    reason = _unlike_a_dwarf(identity, ranked) if ranked else ""
    # A spectrum without bands has none in any unit. Every other reason may follow from the unit.
    if reason != "featureless" and any(flag["code"] == "f_nu" for flag in flags):
        return "f_nu"
    if reason:
        return reason
    if not (known.log_teff or known.has_luminosity):
        return "unsupported"
    if not identity and any(10**teff.value > _HOTTEST_K for teff in known.log_teff):
        return "hot"
    if posterior is None or np.median(posterior.strain) > _MOST_STRAIN:
        return "off_tracks"
    is_only_prior = not known.log_teff and "log_lbol" not in known.priors
    return "off_tracks" if is_only_prior and posterior.chance(WRONG_DISTANCE) > _SURELY else ""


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


def _smooth_misfit(part: Part) -> float:
    position = np.log(part.wavelength)
    weight = 1 / np.hypot(part.error / part.reference, 0.1)
    curve = np.polynomial.Polynomial.fit(position, part.flux / part.reference, _DEGREE, w=weight)
    return float(misfit(part.flux, part.error, curve(position) * part.reference, part.reference))


def shape_tells_teff(target: Target, best: Result) -> bool:
    """For data with no type: whether they hold colours, or bands that the best model follows."""
    parts = [part for part in target.observation.parts if part.has_signal]
    if not best.model.core.interpolates:  # the user's own model may be meant for anything
        return True
    if sum(len(part.detections.bands) for part in parts) >= _FEWEST_BANDS:
        return True
    spectra = [part for part in parts if not part.bands and part.wavelength[-1] > _OPTICAL_UM]
    return any(best.misfit < _FAR_BETTER * _smooth_misfit(part) for part in spectra)
