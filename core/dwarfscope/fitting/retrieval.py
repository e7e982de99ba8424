"""The free atmosphere beside the grids. It has its own pixels, so it is a fit within the fit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from dwarfscope._util.errors import InputError, OutOfReach
from dwarfscope._util.gases import VMR, formula
from dwarfscope._util.notes import Note
from dwarfscope._util.progress import Steps
from dwarfscope._util.quantities import ATMOSPHERE
from dwarfscope.calibration.sample import bundled_sample
from dwarfscope.fitting.atmosphere import WARMEST_K
from dwarfscope.fitting.flux_scale import flux_scale
from dwarfscope.fitting.nodes import about, facts
from dwarfscope.fitting.prepare import Target, parts_of, prepare
from dwarfscope.fitting.settings import Settings
from dwarfscope.fitting.verdict import Verdict
from dwarfscope.methods.base import Method
from dwarfscope.models.atmosphere import Atmosphere, atmosphere
from dwarfscope.models.base import ForwardModel
from dwarfscope.models.matching import covered

_T0 = 20.0
_USUAL_GASES = ("nh3", "co", "co2", "na", "k")  # that T and Y dwarfs show, besides H₂O and CH₄
_OF_THE_OBJECT = ("input", "adopted", "spectral_type")  # nodes that the outer fit has


def _grids_settings(settings: Settings) -> Settings:
    """NPE is asked of the atmosphere alone: each grid would train for minutes more."""
    methods = tuple(method for method in settings.methods if method != "npe") or Settings().methods
    return replace(settings, methods=methods, atmosphere=False, cloud=False)


def _methods(settings: Settings) -> tuple[str | Method, ...]:
    return tuple(each for each in settings.methods if each not in ("rfr", "naive"))


def _check_gases(settings: Settings, model: Atmosphere) -> None:
    for name in (*settings.bounds, *settings.priors):
        if name.startswith(VMR) and name not in model.names:
            raise InputError(
                f"The installed opacities lack {formula(name.removeprefix(VMR))}. Import its table "
                f"with dwarfscope opacities import. They have: {', '.join(model.opacities.gases)}."
            )


def retrieval_target(
    spectra: Sequence[xr.Dataset],
    settings: Settings,
    model: Atmosphere,
    grids: Sequence[ForwardModel] = (),
) -> Target:
    """The object on the atmosphere's own pixels, with notes on what the opacities lack."""
    low, high = span = model.wavelength[0], model.wavelength[-1]
    parts = parts_of(flux_scale(spectra, settings, bundled_sample()), settings)
    if not any(covered(part, span) for part in parts):
        raise InputError(
            f"The installed opacities cover {low:.2f}-{high:.1f} µm, and too few of the data lie "
            "there for an atmosphere."
        )
    own = replace(settings, grids=(model,), methods=_methods(settings), binary=False)
    target = prepare(spectra, own, beside=grids)
    if lacking := [formula(gas) for gas in _USUAL_GASES if gas not in model.opacities.gases]:
        target.notes.append(Note("gases_lacking", gases=lacking, potassium="K" in lacking))
    theirs = {name for grid in grids for name in grid.parameters} - set(model.names)
    if ignored := [name for name in sorted(theirs) if settings.mentions(name)]:
        target.notes.append(Note("for_grids_alone", parameters=ignored))
    return target


def both_targets(
    spectra: Sequence[xr.Dataset], settings: Settings
) -> Steps[tuple[Target | None, Target]]:
    """The object for the grids, unless no default one reaches its data; and for the atmosphere."""
    model = yield from atmosphere(cloud=settings.cloud)
    _check_gases(settings, model)
    try:
        grids = prepare(spectra, _grids_settings(settings), beside=[model])
    except OutOfReach as error:
        alone = retrieval_target(spectra, settings, model)
        alone.notes.append(Note("no_grid", reason=str(error)))
        return None, alone
    return grids, retrieval_target(spectra, settings, model, grids.models)


def objection(verdict: Verdict) -> Note | None:
    """Why no atmosphere is retrieved for an object, by what the grids found; None if one is."""
    identity, teff = verdict.identity, np.median(verdict.adopted.draws.get("teff", 0))
    if (code := verdict.adopted.about.get("withheld_code")) in ("f_nu", "no_signal", "not_a_dwarf"):
        return Note("no_atmosphere", because=code)
    if identity and identity.number < _T0:
        return Note("no_atmosphere", type=identity.name)
    return Note("no_atmosphere", teff=teff) if not identity and teff > WARMEST_K else None


def restated(fit: xr.DataTree, settings: Settings, **more: Any) -> xr.DataTree:
    """A fit under the settings that the user gave, with some more facts."""
    fit.attrs |= {"settings": settings.to_json(), **facts(**about(fit) | more)}
    return fit


def with_atmosphere(fit: xr.DataTree, retrieved: xr.DataTree) -> xr.DataTree:
    """The grids' fit, holding the atmosphere's."""
    for name in set(_OF_THE_OBJECT) & set(retrieved.children):
        del retrieved[name]
    fit[ATMOSPHERE] = retrieved
    return fit
