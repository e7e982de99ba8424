"""A batch of spectra into rows of results, by the same steps as a single fit."""

import logging
import string
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from dwarfscope._util.cache import CACHE, Cache
from dwarfscope._util.errors import InputError
from dwarfscope._util.progress import Progress, Steps, steadily
from dwarfscope._util.quantities import Estimate, estimate
from dwarfscope.adopted.posterior import VALUES
from dwarfscope.fitting import lookup
from dwarfscope.fitting.flags import codes_of
from dwarfscope.fitting.pipeline import Run
from dwarfscope.fitting.prepare import Target, prepare
from dwarfscope.fitting.settings import Settings
from dwarfscope.fitting.verdict import judge
from dwarfscope.grids.library import LIBRARY, Library
from dwarfscope.methods.mcmc_method import Mcmc
from dwarfscope.readers.header import name_of
from dwarfscope.readers.read import read_spectrum
from dwarfscope.report.sentences import of_flag, of_lookup, of_note
from dwarfscope.spectra.observation import Part
from dwarfscope.spectra.resample import binning
from dwarfscope.triage.quick import Quick
from dwarfscope.triage.table import NUMBERS
from dwarfscope.triage.targets import Candidate, options_of, values_of

Row = dict[str, Any]
TEXT = (
    *("file", "name", "status", "message", "spectral_type", "best_grid", "flags", "grid_flags"),
    *("kind", "gravity_class", "mark", "note", "thumbnail", "checksum", "id"),
)
COLUMNS = (
    *("file", "name", "status", "message", "spectral_type", "best_grid", "chi2_reduced"),
    *(f"{name}{end}" for name in VALUES[:2] for end in ("", "_low", "_high")),
    *("flags", "grid_flags", "oddity"),
    *(f"{name}{end}" for name in VALUES[2:5] for end in ("", "_low", "_high")),
    *("grid_teff", "type_number", *NUMBERS, "kind", "gravity_class"),
    *(f"{name}{end}" for name in VALUES[5:] for end in ("", "_low", "_high")),
    *("p_young", "p_binary", "p_metal_poor", "thumbnail", "checksum", "id"),
)
THUMBNAIL_LEVELS = string.ascii_lowercase
_THUMBNAIL_POINTS = 60
_log = logging.getLogger(__name__)


def _identified(candidate: Candidate, settings: Settings) -> tuple[Candidate, xr.Dataset, Settings]:
    """A candidate with its header's name and any values that are looked up, and what is fitted."""
    if candidate.data is None:
        raise InputError(candidate.refusal)
    spectrum = read_spectrum(candidate.data, name=candidate.name, **candidate.reading)
    settings = replace(settings, **options_of(candidate.values) | candidate.options)
    is_named = candidate.is_named
    name = candidate.name if is_named else settings.name or name_of(spectrum) or candidate.name
    if not (settings.lookup or settings.simbad):
        return replace(candidate, name=name), spectrum, settings
    try:
        sought = settings.name or (candidate.name if is_named else "")
        settings = lookup.looked_up(replace(settings, name=sought), [spectrum])
        if not is_named:  # a position gives way to what was matched
            name = settings.name or name
        said = of_lookup(lookup.record(settings) or {})
    except InputError as error:  # the spectrum's shape is still worth its row
        said = str(error)
    values, notes = values_of(settings) | candidate.values, (said, *candidate.notes)
    return replace(candidate, name=name, values=values, notes=notes), spectrum, settings


def _thumbnail(part: Part) -> str:
    """A spectrum as letters, from a for no flux to z for the most."""
    edges = np.linspace(part.wavelength[0], part.wavelength[-1], _THUMBNAIL_POINTS + 1)
    flux = binning(part.wavelength, edges[:-1], edges[1:])[0] @ part.flux
    level = np.rint(25 * flux / max(np.percentile(flux, 98), 1e-300)).clip(0, 25).astype(int)
    return "".join(THUMBNAIL_LEVELS[i] for i in level)


def cells_of(adopted: Mapping[str, Estimate], probabilities: Mapping[str, float]) -> Row:
    """The three columns of each adopted value, and one for each probability."""
    ends = {"": "median", "_low": "low", "_high": "high"}
    cells = {name + end: value[key] for name, value in adopted.items() for end, key in ends.items()}
    return cells | {f"p_{name}": chance for name, chance in probabilities.items()}


def _fitted(candidate: Candidate, target: Target, cache: Cache) -> Steps[Row]:
    results = yield from Run(target, finalists=1, cache=cache).steps()
    verdict = judge(target, results)
    row: Row = {"status": "ok", "kind": verdict.kind, "flags": codes_of(verdict.flags)}
    row["thumbnail"] = _thumbnail(target.observation.parts[0])
    if identity := verdict.identity:
        row |= {"spectral_type": identity.name or "", "gravity_class": identity.gravity_class or ""}
        row["type_number"] = identity.number if identity.name else None
    if np.isfinite(verdict.oddity):
        row["oddity"] = verdict.oddity
    if reason := verdict.adopted.about.get("withheld"):
        return row | {"message": " ".join([of_note(reason, "withheld"), *candidate.notes])}
    best = (
        results[-1] if len(results) > len(target.models) else verdict.ranked[0]
    )  # the refined one
    adopted = verdict.adopted
    values = {name: estimate(draws) for name, draws in adopted.draws.items()}
    row |= cells_of(values, adopted.about["probabilities"])
    said = [f"Flagged because {of_flag(flag, {})}." for flag in adopted.flags[:1]]
    said += map(of_note, [*adopted.notes[:1], *candidate.notes, *target.assumptions])
    return row | {
        "message": " ".join(said),
        "best_grid": best.model.name,
        "chi2_reduced": best.chi2_reduced,
        "grid_teff": best.median("teff"),
        "grid_flags": codes_of(best.flags),
    }


def _row(candidate: Candidate, settings: Settings, library: Library, cache: Cache) -> Steps[Row]:
    """Whatever goes wrong with this spectrum is its own failure, not the run's."""
    try:
        candidate, spectrum, settings = _identified(candidate, settings)
        found = yield from _fitted(candidate, prepare([spectrum], settings, library), cache)
    except InputError as error:
        found = {"status": "failed", "message": str(error)}
    except Exception as error:
        _log.debug("%s failed", candidate.file, exc_info=True)
        message = f"dwarfscope could not fit this spectrum ({type(error).__name__}: {error})."
        found = {"status": "failed", "message": message}
    row = {name: getattr(candidate, name) for name in ("file", "name", "checksum", "id")}
    return row | candidate.values | found


def triage_batch(
    candidates: Sequence[Candidate],
    settings: Settings,
    refine: bool = False,
    library: Library = LIBRARY,
    cache: Cache = CACHE,
) -> Steps[list[Row]]:
    """One row per candidate."""
    settings = replace(settings, methods=(Quick(), Mcmc()) if refine else (Quick(),))
    rows: list[Row] = []
    for candidate in candidates:
        yield (state := Progress(candidate.name, len(rows) / len(candidates)))
        rows.append((yield from steadily(_row(candidate, settings, library, cache), state)))
    return rows
