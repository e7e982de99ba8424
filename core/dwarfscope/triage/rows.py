"""A batch of spectra into rows of results, by the same steps as a single fit."""

import logging
import string
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from dwarfscope._util.cache import CACHE, Cache
from dwarfscope._util.errors import InputError
from dwarfscope._util.progress import Progress, Steps, steadily
from dwarfscope._util.quantities import Estimate, estimate
from dwarfscope.fitting import lookup
from dwarfscope.fitting.flags import codes_of
from dwarfscope.fitting.pipeline import Run
from dwarfscope.fitting.prepare import Case, prepare
from dwarfscope.fitting.settings import Settings
from dwarfscope.fitting.verdict import judge
from dwarfscope.grids.library import LIBRARY, Library
from dwarfscope.methods.mcmc.method import Mcmc
from dwarfscope.spectra.header import name_of
from dwarfscope.spectra.observation import Part
from dwarfscope.spectra.read import read_spectrum
from dwarfscope.spectra.resample import binning
from dwarfscope.triage.quick import Quick
from dwarfscope.triage.table import NUMBERS
from dwarfscope.triage.targets import Target, options_of, values_of

Row = dict[str, Any]
_ESTIMATES = ("teff", "log_lbol", "radius_rjup", "mass_mjup", "logg")
TEXT = (
    *("file", "name", "status", "message", "spectral_type", "best_grid", "flags", "grid_flags"),
    *("kind", "gravity_class", "mark", "note", "thumbnail", "checksum", "id"),
)
COLUMNS = (
    *("file", "name", "status", "message", "spectral_type", "best_grid", "chi2_reduced"),
    *(f"{name}{end}" for name in _ESTIMATES[:2] for end in ("", "_low", "_high")),
    *("flags", "grid_flags", "oddity"),
    *(f"{name}{end}" for name in _ESTIMATES[2:] for end in ("", "_low", "_high")),
    *("grid_teff", "type_number", *NUMBERS, "kind", "gravity_class", "thumbnail", "checksum", "id"),
)
THUMBNAIL_LEVELS = string.ascii_lowercase
_THUMBNAIL_POINTS = 60
_log = logging.getLogger(__name__)


def _identified(target: Target, settings: Settings) -> tuple[Target, xr.Dataset, Settings]:
    """A target with its header's name and any values that are looked up, and what is fitted."""
    if target.data is None:
        raise InputError(target.refusal)
    spectrum = read_spectrum(target.data, name=target.name, **target.reading)
    settings = replace(settings, **options_of(target.values) | target.options)
    is_named = target.is_named
    name = target.name if is_named else settings.name or name_of(spectrum) or target.name
    if not (settings.lookup or settings.simbad):
        return replace(target, name=name), spectrum, settings
    try:
        sought = settings.name or (target.name if is_named else "")
        settings = lookup.looked_up(replace(settings, name=sought), [spectrum])
        if not is_named:  # a position gives way to what was matched
            name = settings.name or name
        said = lookup.sentence(lookup.record(settings) or {})
    except InputError as error:  # the spectrum's shape is still worth its row
        said = str(error)
    values, notes = values_of(settings) | target.values, (said, *target.notes)
    return replace(target, name=name, values=values, notes=notes), spectrum, settings


def _thumbnail(part: Part) -> str:
    """A spectrum as letters, from a for no flux to z for the most."""
    edges = np.linspace(part.wavelength[0], part.wavelength[-1], _THUMBNAIL_POINTS + 1)
    flux = binning(part.wavelength, edges[:-1], edges[1:])[0] @ part.flux
    level = np.rint(25 * flux / max(np.percentile(flux, 98), 1e-300)).clip(0, 25).astype(int)
    return "".join(THUMBNAIL_LEVELS[i] for i in level)


def cells_of(name: str, value: Estimate) -> Row:
    """The three columns of an adopted value."""
    return {name: value["median"], f"{name}_low": value["low"], f"{name}_high": value["high"]}


def _fitted(target: Target, case: Case, cache: Cache) -> Steps[Row]:
    results = yield from Run(case, finalists=1, cache=cache).steps()
    verdict = judge(case, results)
    row: Row = {"status": "ok", "kind": verdict.kind, "flags": codes_of(verdict.flags)}
    row["thumbnail"] = _thumbnail(case.observation.parts[0])
    if identity := verdict.identity:
        row |= {"spectral_type": identity.name or "", "gravity_class": identity.gravity_class or ""}
        row["type_number"] = identity.number if identity.name else None
    if np.isfinite(verdict.oddity):
        row["oddity"] = verdict.oddity
    if reason := verdict.adopted.about.get("withheld"):
        return row | {"message": " ".join([reason, *target.notes])}
    best = results[-1] if len(results) > len(case.models) else verdict.ranked[0]  # the refined one
    for name in verdict.adopted.draws.keys() & _ESTIMATES:
        row |= cells_of(name, estimate(verdict.adopted.draws[name]))
    return row | {
        "message": " ".join([*verdict.adopted.notes[:1], *target.notes, *case.assumptions]),
        "best_grid": best.model.name,
        "chi2_reduced": best.chi2_reduced,
        "grid_teff": best.median("teff"),
        "grid_flags": codes_of(best.flags),
    }


def _row(target: Target, settings: Settings, library: Library, cache: Cache) -> Steps[Row]:
    """Whatever goes wrong with this spectrum is its own failure, not the run's."""
    try:
        target, spectrum, settings = _identified(target, settings)
        found = yield from _fitted(target, prepare([spectrum], settings, library), cache)
    except InputError as error:
        found = {"status": "failed", "message": str(error)}
    except Exception as error:
        _log.debug("%s failed", target.file, exc_info=True)
        message = f"dwarfscope could not fit this spectrum ({type(error).__name__}: {error})."
        found = {"status": "failed", "message": message}
    row = {name: getattr(target, name) for name in ("file", "name", "checksum", "id")}
    return row | target.values | found


def triage_batch(
    targets: Sequence[Target],
    settings: Settings,
    refine: bool = False,
    library: Library = LIBRARY,
    cache: Cache = CACHE,
) -> Steps[list[Row]]:
    """One row per target."""
    settings = replace(settings, methods=(Quick(), Mcmc()) if refine else (Quick(),))
    rows: list[Row] = []
    for target in targets:
        yield (state := Progress(target.name, len(rows) / len(targets)))
        rows.append((yield from steadily(_row(target, settings, library, cache), state)))
    return rows
