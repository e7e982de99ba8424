"""From a fit's data, results and settings to the adopted values, and what is to be said of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError, unknown
from dwarfscope._util.notes import Note, Notes
from dwarfscope._util.quantities import Normal
from dwarfscope._util.random import generator
from dwarfscope.adopted import diagnosis, estimates
from dwarfscope.adopted.knowledge import Knowledge, Shape
from dwarfscope.adopted.luminosity import anchored
from dwarfscope.adopted.posterior import DRAWS, Posterior, sample
from dwarfscope.calibration.sample import Tuned
from dwarfscope.classification.kinds import Identity
from dwarfscope.classification.relations import relation_of
from dwarfscope.fitting import withholding
from dwarfscope.fitting.prepare import Target
from dwarfscope.fitting.settings import OPTIONS, Settings
from dwarfscope.fitting.spelling import AUTOMATIC
from dwarfscope.methods.result import Result
from dwarfscope.physics.tracks import TITLES
from dwarfscope.spectra.observation import Part

_CONSTRAINED = ("teff", "logg", "radius_rjup", "mh")  # what limits and priors can name without data
_WITHOUT_DATA = ("name", "log_lbol", "mass", "age", "limits", "fixed", "priors")
_TEN_PC = Normal(1.0, 1e-4)


@dataclass
class Adopted:
    """Draws of the adopted values, the facts of how they were reached, and what to keep in mind."""

    draws: dict[str, Array] = field(default_factory=dict)
    about: dict[str, Any] = field(default_factory=dict)
    notes: Notes = field(default_factory=list)
    flags: list[Note] = field(default_factory=list)


def withheld(reason: str) -> Adopted:
    """No values, for a reason."""
    code = withholding.code_of(reason)
    about = {"basis": "none", "withheld": Note(reason), "withheld_code": code}
    return Adopted(about=about, flags=[Note(code)])


def _given(settings: Settings) -> Knowledge:
    """What the user has said of the object."""
    measured = {"mass_mjup": settings.mass, "log_lbol": settings.log_lbol}
    priors = {name: prior for name, prior in settings.priors.items() if name in _CONSTRAINED}
    return Knowledge(
        age=settings.age,
        tracks=None if settings.tracks == AUTOMATIC else settings.tracks,
        priors=priors | {name: value for name, value in measured.items() if value},
        bounds={name: span for name, span in settings.bounds.items() if name in _CONSTRAINED},
    )


def _summable(target: Target) -> list[Part]:
    """The data that can be summed into a luminosity.

    Catalogues leave out the error of an upper limit, so a band without one counts only if
    nothing else sets the flux scale.
    """
    parts = [part for part in target.data if part.has_signal]
    certain = np.array([not point.lacks_error for point in target.settings.photometry], bool)
    rest = [part.take(certain) if part.bands else part for part in parts]
    rest = [part for part in rest if len(part.flux) and part.has_signal]
    return rest if any(part.calibrated for part in rest) else parts


def _with_brightness(
    known: Knowledge, target: Target, flux: Normal, scale_error: float
) -> Knowledge:
    """Add the flux of calibrated data. A parallax has moved them to 10 pc, and that is undone."""
    distance = target.log_distance or (_TEN_PC if target.is_absolute else None)
    moved, its_error = target.log_distance or (1.0, 0.0)
    shared = np.hypot(target.observation.flux_error, scale_error) / np.log(10)
    error = np.sqrt(flux.error**2 + max(shared**2 - (2 * its_error) ** 2, 0))
    return replace(
        known, log_flux=Normal(flux.value - 2 * (moved - 1), error), log_distance=distance
    )


def _measured(
    target: Target, grids: estimates.Weighted, identity: Identity | None
) -> tuple[Knowledge, Adopted]:
    """All that is known of an object, and the facts of where it is from."""
    tuned, so_far = target.match.sample.tuned, Adopted(about={"factors": []})
    prior, best = target.settings.calibration_prior, grids[0][0] if grids else None
    parts, scale_error = anchored(_summable(target), prior, tuned.conflicts.from_spectrum)
    spectra = estimates.cleared(parts, best)
    by_relation = estimates.by_relation(spectra, identity, target.match)
    known = _given(target.settings)
    log_teff = [Shape(*found.log_teff, found.if_young) for found in by_relation.values()]
    # A distance and the user's values have shaped the grids' posteriors, and must not count twice.
    wants_grids = not (log_teff and (target.is_absolute or known.priors or known.bounds))
    if log_teff:
        so_far.about["dwarfs"] = len(target.match.sample.teff) - (target.match.member is not None)
        so_far.about["factors"].append("shape_by_dwarfs")
    elif identity and (by_type := estimates.teff_by_type(identity)):
        log_teff.append(Shape(*by_type))
        so_far.about["relation"] = relation_of(identity)
        so_far.about["factors"].append("shape_by_type")
    if best and wants_grids and (identity or withholding.shape_tells_teff(target, best)):
        by_grids = estimates.teff_by_grids(grids, tuned)
        moved = [estimates.with_grids(found, by_grids) for found in by_relation.values()]
        log_teff = moved or [*log_teff, Shape(*by_grids)]
        so_far.about["factors"].append("shape_by_grids")
    known = replace(known, log_teff=log_teff)
    if identity:
        known = replace(
            known, youth=identity.youth, classed_as=identity.metallicity_class or "solar"
        )
        trusted = (found.reliability for found in by_relation.values())
        known = replace(known, reliability=max(trusted, default=0.0))
    calibrated = [prediction for part, prediction in by_relation.items() if part.calibrated]
    if found := estimates.bolometric_flux(parts, grids, calibrated, tuned):
        known = _with_brightness(known, target, found[0], scale_error)
        so_far.about["observed_share"] = found[1]
    elif target.is_absolute and grids:
        so_far.notes.append(Note("too_weak"))
    if best and (av := best.median("av", 0)):
        so_far.notes.append(Note("dereddened", av=av))
    return known, so_far


def _facts(known: Knowledge, posterior: Posterior, shapes: Sequence[str]) -> dict[str, Any]:
    """What the values rest on, and what the draws show."""
    used = {
        "brightness": known.has_brightness,
        "luminosity": "log_lbol" in known.priors,
        "gravity": np.isfinite(known.youth),
        "mass": "mass_mjup" in known.priors,
        "constraints": any(name in known.priors or name in known.bounds for name in _CONSTRAINED),
        "age" if known.age else "population": True,
    }
    basis = "grids" if list(shapes) == ["shape_by_grids"] else "type"
    sets = Counter(posterior.objects.tracks.astype(int).tolist())
    return {
        "basis": "luminosity" if known.has_luminosity else basis,
        "factors": [*shapes, *(name for name in used if used[name])],
        "age_prior": "{:g}-{:g} Gyr".format(*known.age) if known.age else "population",
        "tracks": {list(TITLES)[place]: count / DRAWS for place, count in sets.most_common()},
        "mostly_prior": diagnosis.mostly_prior(posterior, known),
        "probabilities": diagnosis.probabilities(posterior),
        "mass_solutions": diagnosis.mass_solutions(posterior.values["mass_mjup"]),
    }


def _concluded(
    adopted: Adopted, known: Knowledge, posterior: Posterior, looks_young: bool
) -> Adopted:
    adopted.draws = dict(posterior.values)
    if not known.log_flux or known.log_distance is _TEN_PC:
        del adopted.draws["distance_pc"]
    adopted.about |= _facts(known, posterior, adopted.about.get("factors", ()))
    adopted.flags = diagnosis.conflicts(posterior, known, looks_young)
    return adopted


def adopt(
    target: Target,
    ranked: Sequence[Result],
    weights: Array,
    identity: Identity | None,
    flags: Sequence[Note],
    log_pair_odds: float,
) -> Adopted:
    """The adopted values of an object, or why it has none.

    Parameters
    ----------
    ranked, weights
        One result of each grid, best first, and each one's share of the evidence.
    flags
        Those of the data as a whole.
    log_pair_odds
        The logarithm of the evidence for a pair over that for one dwarf; zero if not tested.
    """
    shares = (weights + 1e-9) * [np.isfinite(result.median("teff")) for result in ranked]
    grids = [(r, share / shares.sum()) for r, share in zip(ranked, shares, strict=True) if share]
    known, adopted = _measured(target, grids, identity)
    known = replace(known, log_pair_odds=log_pair_odds)
    posterior = sample(known, target.match.sample.tuned, generator(target.settings.seed, "adopted"))
    if reason := withholding.why_withheld(identity, ranked, flags, known, posterior):
        return withheld(reason)
    assert posterior is not None
    return _concluded(adopted, known, posterior, bool(identity and identity.kind == "young"))


def adopt_without_data(settings: Settings, tuned: Tuned) -> Adopted:
    """The adopted values from a given luminosity, and whatever else the user knows."""
    for name, option in OPTIONS.items():
        if option.of_object and name not in _WITHOUT_DATA and getattr(settings, name):
            raise InputError(
                f"{option.flag_for(name)} needs a spectrum or photometry. Leave it out."
            )
    for name in {*settings.limits, *settings.fixed, *settings.priors} - set(_CONSTRAINED):
        raise unknown("parameter of an object without data", name, _CONSTRAINED)
    for name in settings.categories:
        raise InputError(f"{name} is not a category. Give it a number.")
    posterior = sample(known := _given(settings), tuned, generator(settings.seed, "adopted"))
    if reason := withholding.why_withheld(None, (), (), known, posterior):
        return withheld(reason)
    assert posterior is not None
    return _concluded(Adopted(), known, posterior, looks_young=False)
