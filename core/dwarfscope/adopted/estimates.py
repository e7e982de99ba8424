"""Teff from the shape of the data, and their bolometric flux: by real dwarfs, and by the grids."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.quantities import Normal
from dwarfscope.adopted.knowledge import Shape
from dwarfscope.adopted.luminosity import CENTRES, LOG_LBOL_AT_TEN_PC, luminosity, observed
from dwarfscope.calibration.relation import Prediction, predict
from dwarfscope.calibration.sample import CalibrationMatch, Tuned
from dwarfscope.classification.classify import UNLIKE_ANY_STANDARD
from dwarfscope.classification.kinds import T9, Identity
from dwarfscope.classification.relations import relation_of, teff_of
from dwarfscope.methods.result import Result
from dwarfscope.spectra.observation import Part

Weighted = Sequence[tuple[Result, float]]  # one result of each grid and its weight, best first
_EARLIEST = 6.0  # type of the calibration sample
_PER_SUBTYPE = 0.05  # in ln Teff: a type that is not a field dwarf's is a subtype less sure
_POINTS = 300  # of all grids together
_MODELS = 100  # of those, that supply the unseen flux
_END = 0.04  # of a grid's range in Teff


def cleared(parts: Sequence[Part], best: Result | None) -> list[Part]:
    """The spectra, less any extinction or other effect that the best fit found."""
    spectra = []
    for part in (p for p in parts if not p.bands):
        passed: Array | float = 1.0
        if best:
            middle = np.median(best.points, axis=0, keepdims=True)
            passed = np.ravel(best.model.foreground(middle, part.wavelength))
        spectra.append(replace(part, flux=part.flux / passed, error=part.error / passed))
    return spectra


def by_relation(
    spectra: Sequence[Part], identity: Identity | None, match: CalibrationMatch
) -> dict[Part, Prediction]:
    """What the calibration sample says of each spectrum, if it has dwarfs of that kind and type."""
    if identity is None or identity.is_metal_poor:
        return {}
    if not (_EARLIEST <= identity.number <= T9 and identity.misfit < UNLIKE_ANY_STANDARD):
        return {}
    return {part: found for part in spectra if (found := predict(part, match))}


def teff_by_type(identity: Identity | None) -> Normal | None:
    """Log Teff by the published relation, for a kind or a type that the sample lacks."""
    if not identity or (
        relation_of(identity) not in ("young", "subdwarf") and identity.number <= T9
    ):
        return None
    teff, scatter = teff_of(identity)
    return Normal(np.log10(teff), np.hypot(scatter / teff, _PER_SUBTYPE) / np.log(10))


def _doubt(result: Result, teff: Array) -> float:
    """From 0 to 1: how far a grid's error is unmeasured, its Teff a limit, or its fit poor."""
    span = result.model.parameters.get("teff")
    at_an_end = 0.0
    if span and span.high > span.low:
        place = (teff - span.low) / (span.high - span.low)
        at_an_end = 2 * np.mean((place < _END) | (place > 1 - _END))
    poorness = (result.misfit / UNLIKE_ANY_STANDARD) ** 2
    return min(max(1 - result.evidence.measured, at_an_end, poorness), 1.0)


def teff_by_grids(grids: Weighted, tuned: Tuned) -> Normal:
    """Log Teff in the posteriors behind the grids' evidence, mixed by that evidence."""
    teffs, variance = [], 0.0
    for result, weight in grids:
        teff = result.model.teff(result.evidence.points)
        teffs.append(np.resize(teff, round(weight * _POINTS)))
        variance += weight * (_doubt(result, teff) * tuned.grids.teff_error) ** 2
    value, error = Normal.of(np.log10(np.concatenate(teffs)))
    return Normal(value, np.sqrt(error**2 + variance + 1e-6))


def with_grids(relation: Prediction, by_grids: Normal) -> Shape:
    """The weighted mean of two estimates. They rest on the same dwarfs, so it is no surer."""
    value, error = relation.log_teff
    usual = value + relation.if_young * np.clip(relation.youth, 0, 1)
    share = error**2 / (error**2 + by_grids.error**2)
    return Shape(value + share * (by_grids.value - usual), error, relation.if_young)


def bolometric_flux(
    parts: Sequence[Part], grids: Weighted, predictions: Sequence[Prediction], tuned: Tuned
) -> tuple[Normal, float] | None:
    """Log L/L☉ of calibrated data at 10 pc, and the share that was observed; None if too weak.

    It is the weighted mean of the grids' estimate and the empirical relation's. Where one errs
    much so does the other, so the mean is no surer than the better of them.
    """
    data, by_models, estimates = observed(parts), [np.empty(0)], []
    if (seen := data.flux @ data.widths) <= 0:
        return None
    for result, weight in grids:
        if len(points := result.evidence.points[: round(weight * _MODELS)]):
            model, bare = result.model, result.model.members(points)[0]
            spectra, bolometric = model.core.spectra(bare), model.core.bolometric(bare)
            passed = model.foreground(points, CENTRES)
            by_models.append(luminosity(data, model.core.wavelength, spectra, bolometric, passed))
    log_seen, logs = LOG_LBOL_AT_TEN_PC + np.log10(seen), np.concatenate(by_models)
    if np.isfinite(logs).any():
        value, spread = Normal.of(logs[np.isfinite(logs)])
        unseen = max(1 - 10 ** (log_seen - value), 0)
        noise = np.linalg.norm(data.error * data.widths) / seen / np.log(10)
        terms = spread, noise, tuned.grids.luminosity_error * unseen, 1e-3
        estimates.append(Normal(value, float(np.linalg.norm(terms))))
    estimates += [
        Normal(LOG_LBOL_AT_TEN_PC + p.log_flux.value, p.log_flux.error) for p in predictions
    ]
    if not estimates:
        return None
    values, errors = np.transpose(estimates)
    value = float(np.average(values, weights=errors**-2.0))
    return Normal(value, errors.min()), min(10 ** (log_seen - value), 1.0)
