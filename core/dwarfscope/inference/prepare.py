"""From spectra and settings to the observation and the grids that it will be compared with."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from dwarfscope.errors import InputError, unknown
from dwarfscope.grids.choose import Coverage, choose_grids
from dwarfscope.grids.library import LIBRARY, Library
from dwarfscope.grids.subset import Subset
from dwarfscope.inference.observation import Observation, Part, match
from dwarfscope.settings import Settings
from dwarfscope.spectra.calibrate import calibrate
from dwarfscope.spectra.clean import MIN_POINTS
from dwarfscope.spectra.filters import get_filter
from dwarfscope.spectra.schema import usable

MAX_SPECTRA = 12


@dataclass(frozen=True, eq=False)
class Problem:
    """Everything that the methods share."""

    spectra: Sequence[xr.Dataset]  # as they were read
    settings: Settings
    data: Sequence[Part]  # calibrated and masked, at their own resolution
    observation: Observation  # what is fitted
    subsets: Sequence[Subset]
    notes: list[str]


def calibrated_parts(
    spectra: Sequence[xr.Dataset], settings: Settings
) -> tuple[list[Part], bool, float, list[str]]:
    """The usable data; whether they are absolute; their shared fractional error; and notes."""
    if not spectra and not settings.photometry:
        raise InputError("There is nothing to fit. Give a spectrum or photometry.")
    if len(spectra) > MAX_SPECTRA:
        raise InputError(
            f"One fit takes up to {MAX_SPECTRA} spectra of one object. For many objects use triage."
        )
    calibration = calibrate(spectra, settings)
    parts, notes = [], calibration.notes
    for spectrum in calibration.spectra:
        pixels, name = usable(spectrum, settings.range, settings.exclude), spectrum.attrs["name"]
        if len(pixels[0]) >= MIN_POINTS:
            parts.append(Part(name, *pixels, calibrated=spectrum.attrs["scale"] != "relative"))
        else:
            low, high = spectrum["wavelength"].values[[0, -1]]
            notes.append(
                f"{name} spans {low:.2f}-{high:.2f} µm, and the range and exclusions leave too "
                "little of it."
            )
    if settings.photometry:
        bands = tuple(get_filter(point.filter, settings.filters) for point in settings.photometry)
        flux, error = (
            np.array([p.flux(settings.filters) for p in settings.photometry]).T
            * calibration.to_ten_pc
        )
        limit = np.array([point.upper_limit for point in settings.photometry])
        centres = np.array([band.centre for band in bands])
        parts.append(
            Part(
                "photometry", centres, flux, error, np.full(len(bands), np.nan), True, bands, limit
            )
        )
    if not parts:
        raise InputError(f"{notes[-1]} Give a range in µm that overlaps it.")
    return parts, calibration.absolute, calibration.error, notes


def _check_names(settings: Settings, subsets: Sequence[Subset], parts: int, absolute: bool) -> None:
    known = [name for subset in subsets for name in subset.grid.attrs["parameters"].split()]
    known = list(dict.fromkeys([*known, "radius_rjup", "av", "shift_kms", "radius_ratio"]))
    suffixes = [f"_{i + 1}" for i in range(parts)] if parts > 1 else [""]
    stems = ["log_model_error", "b", *["calibration"] * (parts > 1)]
    nuisances = [stem + suffix for stem in stems for suffix in suffixes]
    known += [f"{name}_b" for name in known if settings.binary and f"{name}_b" in settings.priors]
    named = [*settings.limits, *settings.fixed, *settings.priors]
    for name in named:
        if name not in known and name not in nuisances:
            raise unknown("parameter in these grids", name, known)
    for name in (*settings.categories, *settings.priors):
        worded = any(name in s.grid.variables and s.grid[name].dtype.kind != "f" for s in subsets)
        if worded != (name in settings.categories):
            remedy = "Fix it at one of its values." if worded else "Give it a number."
            raise InputError(f"{name} is {'a' if worded else 'not a'} category. {remedy}")
    if not absolute and (settings.mass or "radius_rjup" in named):
        raise InputError("A radius or a mass needs a distance. Give a magnitude and a parallax.")


def prepare(
    spectra: Sequence[xr.Dataset], settings: Settings, library: Library = LIBRARY
) -> Problem:
    """Calibrate and mask the data, choose the grids, and bring both to common pixels."""
    parts, absolute, flux_error, notes = calibrated_parts(spectra, settings)
    coverage = Coverage(
        [p.wavelength for p in parts if not p.bands], [b for p in parts for b in p.bands]
    )
    subsets, on_grids = choose_grids(coverage, settings, library)
    _check_names(settings, subsets, len(parts), absolute)
    for subset in subsets:
        if not subset.space.names:
            raise InputError(
                f"{subset.title} has only one model within the limits. A fit needs several."
            )
    fitted, on_pixels = match(parts, subsets)
    observation = Observation(fitted, absolute and any(p.calibrated for p in fitted), flux_error)
    return Problem(spectra, settings, parts, observation, subsets, notes + on_grids + on_pixels)
