"""From spectra and settings to the observation and the grids that it will be compared with."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import xarray as xr

from dwarfscope._util.cache import CACHE, Cache
from dwarfscope._util.constants import C_KMS
from dwarfscope._util.errors import InputError, unknown
from dwarfscope._util.notes import Note, Notes
from dwarfscope._util.quantities import Normal
from dwarfscope.adopted.consistency import spectra_conflicts, weigh_bands
from dwarfscope.calibration.sample import CalibrationMatch, CalibrationSet, bundled_sample
from dwarfscope.classification.kinds import Identity, identity_of
from dwarfscope.fitting import sharpness
from dwarfscope.fitting.flux_scale import FluxScale, flux_scale
from dwarfscope.fitting.selection import GridSelection, select_grids
from dwarfscope.fitting.settings import Settings
from dwarfscope.grids.library import LIBRARY, Library, caveats
from dwarfscope.models.base import ForwardModel
from dwarfscope.models.effects import Multiplied, Pair, extinction
from dwarfscope.models.grid import model_of
from dwarfscope.models.matching import match, own_pixels
from dwarfscope.models.problem import Problem
from dwarfscope.photometry.filters import get_filter
from dwarfscope.physics.tracks import YOUNGEST_GYR
from dwarfscope.readers.header import frame_of
from dwarfscope.spectra.clean import MIN_POINTS
from dwarfscope.spectra.observation import Observation, Part
from dwarfscope.spectra.schema import selected, usable
from dwarfscope.spectra.table import MAX_POINTS

MAX_SPECTRA = 24  # the twelve bands of MIRI MRS, and as many more
_OF_A_PROBLEM = ("bounds", "priors", "error_model", "calibration_prior", "recipe", "seed")
_YOUNGEST_SHARE = 0.05  # a radius that only so few of the given ages allow counts as too large
_OF_VERY_LOW_GRAVITY = 0.0015  # Gyr: the least age of such a dwarf
_NEARLY_INDEPENDENT = 1.1  # pixels that count as one


@dataclass(frozen=True, eq=False)
class Target:
    """One object, ready for the methods."""

    spectra: Sequence[xr.Dataset]  # as they were read
    settings: Settings
    data: Sequence[Part]  # calibrated and masked, at their own resolution
    observation: Observation  # on the pixels that all models share, where they are ranked
    models: Sequence[ForwardModel]  # each of one bare object
    identity: Identity | None  # None if the data cannot be typed
    match: CalibrationMatch
    log_distance: Normal | None = None  # in pc, if a parallax has put the data at 10 pc
    is_absolute: bool = False  # whether the calibrated data are at 10 pc, be they fitted or not
    conflicts: list[Note] = field(default_factory=list)  # flags of data that disagree
    notes: Notes = field(default_factory=list)
    assumptions: Notes = field(default_factory=list)  # notes on what stood in for a value
    selection: GridSelection = field(default_factory=GridSelection)
    masked: Sequence[Part] = ()  # what the range and the exclusions left out
    sharper: dict[str, Observation] = field(default_factory=dict)  # for the models that have more

    @property
    def youngest(self) -> float:
        """The least age in Gyr, for judging a radius. Only the user can rule youth out."""
        if age := self.settings.age:
            return age[0] + _YOUNGEST_SHARE * (age[1] - age[0])
        is_very_low = self.identity and self.identity.gravity_class == "very_low"
        return _OF_VERY_LOW_GRAVITY if is_very_low else YOUNGEST_GYR

    def problem(self, core: ForwardModel, *, binary: bool = False, cache: Cache = CACHE) -> Problem:
        """What a method is given for one of the models."""
        settings, model = self.settings, with_effects(core, self.settings, binary=binary)
        shared = {name: getattr(settings, name) for name in _OF_A_PROBLEM}
        if model is not core:
            added = model.names[len(core.names) :]
            model = model.within({n: span for n, span in settings.bounds.items() if n in added})
        match = self.match
        if known := self.identity:
            is_young, misfit = known.kind == "young", known.as_field.misfit
            match = replace(match, type_number=known.number, misfit=misfit, is_young=is_young)
        mass = settings.mass if self.observation.absolute else None
        return Problem(model, self.observation, match, mass=mass, cache=cache, **shared)


def with_effects(core: ForwardModel, settings: Settings, *, binary: bool = False) -> ForwardModel:
    """A model with the companion, extinction and other effects that are asked for."""
    model = Pair(core) if binary else core
    if settings.extinction or settings.mentions("av"):
        model = Multiplied(model, extinction(settings.bounds))
    for effect in settings.effects:
        model = Multiplied(model, effect)
    return model


def _part(spectrum: xr.Dataset, settings: Settings, notes: Notes) -> Part | None:
    wavelength, flux, error, power = usable(spectrum, settings.range, settings.exclude)
    name = spectrum.attrs["name"]
    if len(wavelength) < MIN_POINTS:
        span = spectrum["wavelength"].values[[0, -1]].tolist()
        notes.append(Note("spectrum_excluded", spectrum=name, span=span))
        return None
    # Models differ in broad features, which correlated pixels measure as fewer independent ones.
    correlated = json.loads(spectrum.attrs["reading"]).get("correlated_pixels", 1)
    if correlated > _NEARLY_INDEPENDENT:
        error = error * np.sqrt(correlated)
        notes.append(Note("correlated_pixels", spectrum=name, count=correlated))
    if settings.asks_velocity:
        wavelength = wavelength * np.exp(frame_of(spectrum).correction / C_KMS)
    return Part(name, wavelength, flux, error, power, spectrum.attrs["scale"] != "relative")


def _masked(spectrum: xr.Dataset, settings: Settings) -> Part | None:
    if not (settings.range or settings.exclude):
        return None
    whole = Part(spectrum.attrs["name"], *usable(spectrum), spectrum.attrs["scale"] != "relative")
    left = ~selected(whole.wavelength, settings.range, settings.exclude)
    return whole.take(left) if left.any() else None


def _reading_warnings(spectra: Sequence[xr.Dataset]) -> list[str]:
    """What was found on reading the files that bears on any fit of them."""
    return [
        f"{spectrum.attrs['name']}: {warning}" if len(spectra) > 1 else warning
        for spectrum in spectra
        for warning in json.loads(spectrum.attrs["reading"]).get("warnings", ())
    ]


def _photometry(settings: Settings, to_ten_pc: float) -> Part:
    points = settings.photometry
    bands = tuple(get_filter(point.filter, settings.filters) for point in points)
    flux, error = np.array([point.flux(settings.filters) for point in points]).T * to_ten_pc
    limit = np.array([point.upper_limit for point in points])
    centres, power = np.array([band.centre for band in bands]), np.full(len(bands), np.nan)
    return Part("photometry", centres, flux, error, power, True, bands, limit)


def check_spectra(spectra: Sequence[xr.Dataset]) -> None:
    """Refuse more than one fit takes, and a spectrum that is there twice under whatever names."""
    if len(spectra) > MAX_SPECTRA:
        raise InputError(
            f"One fit takes up to {MAX_SPECTRA} spectra of one object. For many objects use triage."
        )
    if sum(spectrum.sizes["wavelength"] for spectrum in spectra) > MAX_POINTS:
        raise InputError(
            f"One fit takes up to {MAX_POINTS:,} points in all. Bin the spectra first."
        )
    for first, second in itertools.combinations(spectra, 2):
        if first["flux"].equals(second["flux"]):
            raise InputError(
                f"{second.attrs['name']} is the same spectrum as {first.attrs['name']}, and would "
                "count twice. Give it once."
            )


def parts_of(scale: FluxScale, settings: Settings) -> list[Part]:
    """Calibrated spectra within the range and the exclusions, then any photometry."""
    found = (_part(spectrum, settings, scale.notes) for spectrum in scale.spectra)
    parts = [replace(p, anchored=i in scale.anchored) for i, p in enumerate(found) if p]
    if settings.photometry:
        parts.append(_photometry(settings, scale.to_ten_pc))
    if not parts and not scale.spectra:
        raise InputError("There is nothing to fit. Give a spectrum, photometry or a luminosity.")
    if not parts:
        last = scale.spectra[-1]
        low, high = last["wavelength"].values[[0, -1]]
        raise InputError(
            f"{last.attrs['name']} spans {low:.2f}-{high:.2f} µm, and the range and exclusions "
            "leave too little of it. Give a range in µm that overlaps it."
        )
    return parts


def _check_names(
    settings: Settings, models: Sequence[ForwardModel], parts: int, absolute: bool
) -> None:
    own = [parameter for model in models for parameter in model.parameters.values()]
    own += [effect.parameter for effect in settings.effects]
    known = [*dict.fromkeys(p.name for p in own), "radius_rjup", "av", "radius_ratio"]
    known += ["shift_kms", "vsini_kms"]
    known += [f"{name}_b" for name in known if settings.binary and f"{name}_b" in settings.priors]
    nuisances = ["log_model_error", "b"]
    if parts > 1:
        stems = [*nuisances, "calibration"]
        nuisances = [f"{stem}_{i + 1}" for stem in stems for i in range(parts)]
    if settings.error_model == "empirical":  # one term serves all the data
        nuisances = ["log_model_error", *(n for n in nuisances if n.startswith("calibration"))]
    named = [*settings.limits, *settings.fixed, *settings.priors]
    for name in named:
        if name not in known and name not in nuisances:
            raise unknown("parameter in these grids", name, known)
    in_words = {p.name for p in own if isinstance((*p.categories, p.value)[0], str)}
    for name in settings.categories.keys() - in_words:
        raise InputError(f"{name} is not a category. Give it a number.")
    for name in settings.priors.keys() & in_words:
        raise InputError(f"{name} is a category. Fix it at one of its values.")
    if not absolute and ((settings.mass and not settings.log_lbol) or "radius_rjup" in named):
        raise InputError("A radius or a mass needs a distance. Give a magnitude and a parallax.")


def _models(selection: GridSelection, settings: Settings) -> list[ForwardModel]:
    """The selected grids, then the user's own models."""
    own = [each.within(settings.bounds) for each in settings.grids if not isinstance(each, str)]
    models: list[ForwardModel] = [*map(model_of, selection.subsets), *own]
    if len({model.name for model in models}) < len(models):
        raise InputError("Two models have the same name. Rename your own.")
    for model in models:
        if not model.names:
            raise InputError(
                f"{model.title} has only one model within the limits. A fit needs several."
            )
    return models


def prepare(
    spectra: Sequence[xr.Dataset],
    settings: Settings,
    library: Library = LIBRARY,
    *,
    beside: Sequence[ForwardModel] = (),
    sample: CalibrationSet | None = None,
) -> Target:
    """Calibrate and mask the data, choose the grids, and bring both to common pixels.

    ``beside`` are models that are fitted apart, whose parameters the settings may also name.
    ``sample`` is the calibration sample; by default, the bundled one.
    """
    check_spectra(spectra)
    sample = sample or bundled_sample()
    scale = flux_scale(spectra, settings, sample)
    parts = parts_of(scale, settings)
    identity = identity_of(parts, in_sample := sample.match(parts))
    selection = select_grids(parts, identity, settings, library)
    sharpness.advise(parts, selection, library)
    models = _models(selection, settings)
    _check_names(settings, [*models, *beside], len(parts), scale.absolute)
    parts, conflicts = weigh_bands(parts, models, settings.calibration_prior, sample.tuned)
    conflicts += spectra_conflicts(parts, sample.tuned)
    fitted, on_pixels = match(parts, models)
    absolute = scale.absolute and any(part.calibrated for part in fitted)
    observation = Observation(fitted, absolute, scale.error)
    notes = [*settings.notes, *scale.assumptions, *scale.notes]
    notes += [*_reading_warnings(spectra), *selection.notes, *on_pixels]
    sharper = {}
    for model, finer in own_pixels(parts, models, fitted) if settings.recipe == "default" else ():
        sharper[model.name] = replace(observation, parts=finer)
        notes.append(Note("finer_pixels", title=model.title, count=len(sharper[model.name].flux)))
    notes += caveats([subset.grid for subset in selection.subsets], observation.wavelength)
    identity = identity and identity.given(selection.teff)
    return Target(
        *(spectra, settings, parts, observation, models, identity, in_sample),
        log_distance=scale.log_distance if scale.absolute else None,
        is_absolute=scale.absolute,
        conflicts=conflicts,
        notes=notes,
        assumptions=scale.assumptions,
        selection=selection,
        masked=[left for spectrum in scale.spectra if (left := _masked(spectrum, settings))],
        sharper=sharper,
    )
