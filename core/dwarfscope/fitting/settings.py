"""Everything that decides a fit, apart from the spectra.

The command's help is made from this, so what is slow to import is imported where it is used.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import partial
from typing import TYPE_CHECKING, Any

from dwarfscope._util.constants import Span
from dwarfscope._util.errors import InputError
from dwarfscope._util.option import Option, items
from dwarfscope.fitting import spelling
from dwarfscope.fitting.spelling import measurement, named, span, write_measurement, write_span
from dwarfscope.physics import tracks

if TYPE_CHECKING:
    from dwarfscope.methods.base import Method
    from dwarfscope.models.base import ForwardModel
    from dwarfscope.models.effects import Effect
    from dwarfscope.photometry.filters import Curves
    from dwarfscope.photometry.points import Photometry

_PARALLAXES_MAS = (0.01, 3000.0)  # 100 kpc, and nearer than any star
_PARALLAX_SIGMAS = 3  # below this, the inverse of a parallax is no estimate of distance
_LARGEST = 1e12  # no parameter comes near, and squares stay finite
_RECIPES = {"default": "Default", "paper": "Published"}
_TRACKS = {spelling.AUTOMATIC: "To suit the object", **tracks.TITLES}
_ERROR_MODELS = {
    "empirical": "Measured on real dwarfs",
    "fractional": "Share of the flux",
    "additive": "σ² + 10^b (Vasist et al. 2025)",
    "none": "None: the file's errors",
}


def is_useful_parallax(value: float, error: float) -> bool:
    """Whether a parallax, in mas, gives a distance."""
    low, high = _PARALLAXES_MAS
    return low <= value < high and 0 <= _PARALLAX_SIGMAS * error < value


def _names(chosen: Iterable[Any]) -> list[str]:
    return [getattr(each, "name", each) for each in chosen]


def _option(default: Any, *described: Any, **more: Any) -> Any:
    """A field with its default and its `Option`."""
    metadata = {"option": Option(*described, **more)}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


_own = partial(_option, of_object=True)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of a fit. Each takes a Python value, or the text that the command takes."""

    # fmt: off
    name: str = _own(
        "", "Name", "The object's name, or its position; by default, the header's.", "HN Peg B",
        spelling.name)
    lookup: bool = _own(
        False, "Look up", "Fill in a magnitude and the parallax from the bundled table.",
        convert=bool)
    simbad: bool = _own(
        False, "Look up in SIMBAD", "Look up in SIMBAD instead, over the network.", convert=bool)
    grids: "tuple[str | ForwardModel, ...]" = _option(
        (), "Grids", "A grid to fit, or auto; by default, up to three that suit.", "diamondback",
        spelling.grids, split=items, flag="grid")
    methods: "tuple[str | Method, ...]" = _option(
        ("rfr", "mcmc"), "Methods", "rfr, mcmc, npe or naive; by default the first two.", "mcmc",
        spelling.distinct, split=items, flag="method")
    recipe: str = _option(
        "default", "Recipe", "Our best, or that of Lueber & Burgasser (2025).", choices=_RECIPES)
    mag: "Photometry | None" = _own(
        None, "Magnitude", "Scale to an apparent magnitude.", "2MASS.J=15.32+-0.05", spelling.point)
    abs_mag: "Photometry | None" = _own(
        None, "Magnitude", "Scale to an absolute magnitude.", "2MASS.J=16.47+-0.05", spelling.point)
    parallax: Span | None = _own(
        None, "Parallax (mas)", "In mas. With a flux, it gives the luminosity.", "169.3+-1.7",
        partial(measurement, unit="mas"), write_measurement)
    age: Span | None = _own(
        None, "Age (Gyr)", f"A range in Gyr; or {', '.join(spelling.AGE_PRESETS)}.", "0.5:10",
        spelling.age, write_span)
    error_model: str = _option(
        "empirical", "Model error", "What is added to the errors.", choices=_ERROR_MODELS)
    tracks: str = _option(
        spelling.AUTOMATIC, "Evolutionary tracks", "The set to try first.", choices=_TRACKS)
    range: Span | None = _own(
        None, "Wavelength range (µm)", "The wavelengths to use, in µm.", "0.9:2.39",
        span, write_span)
    exclude: tuple[Span, ...] = _own(
        (), "Exclude (µm)", "Wavelengths to leave out; or telluric, or below-1.2.", "1.35:1.42",
        spelling.exclusions, write_span, split=items)
    limits: Mapping[str, Span] = _own(
        {}, "Limits", "Bound a parameter.", "logg=4.5:5.5",
        partial(named, span), write_span, split=items, flag="limit")
    fixed: Mapping[str, float | str] = _own(
        {}, "Fixed parameters", "Fix a parameter at a number or a category.", "mh=0",
        partial(named, spelling.number_or_word), split=items, flag="fix")
    priors: Mapping[str, Span] = _own(
        {}, "Normal priors", "A normal prior.", "logg=5+-0.2",
        partial(named, measurement), write_measurement, split=items, flag="prior")
    mass: Span | None = _own(
        None, "Dynamical mass (MJup)", "A prior, in Jupiter masses.", "45+-3",
        partial(measurement, unit="mjup"), write_measurement)
    log_lbol: Span | None = _own(
        None, "Luminosity (log L/L☉)", "A known luminosity. It may be the only datum.",
        "-4.63+-0.04", measurement, write_measurement)
    photometry: "tuple[Photometry, ...]" = _own(
        (), "Photometry", "A band to fit; FILTER>MAG is a limit.", "WISE.W2=12.26+-0.03",
        spelling.points, split=spelling.bands, flag="phot")
    calibration_prior: float = _option(
        0.1, "Calibration prior (fraction)", "The width of each calibration factor's prior.", "0.1",
        float)
    seed: int = _option(0, "Seed", "The same seed gives the same numbers.", "0", int)
    extinction: bool = _own(False, "Fit extinction", "Fit A(V).", convert=bool)
    shift: bool = _own(
        False, "Measure the radial velocity", "Measure the radial velocity.", convert=bool)
    vsini: bool = _own(
        False, "Measure v sin i", "Measure v sin i, and the radial velocity.", convert=bool)
    binary: bool = _own(False, "Test for a binary", "Also fit an unresolved pair.", convert=bool)
    atmosphere: bool = _own(
        False, "Retrieve an atmosphere", "Also retrieve temperatures and abundances freely.",
        convert=bool)
    cloud: bool = _own(
        False, "Give the atmosphere a grey cloud", "Give the atmosphere a grey cloud.",
        convert=bool)
    separate: bool = _option(
        False, "Also fit each instrument alone", "Also fit each instrument alone.", convert=bool)
    # fmt: on
    # These have no text of their own.
    filters: "Curves" = field(default_factory=dict)
    effects: "tuple[Effect, ...]" = ()
    notes: tuple[str, ...] = field(default=(), compare=False)  # from reading tables, for the fit
    found: Mapping[str, Any] = field(default_factory=dict, compare=False)  # a lookup's `Match`

    def __post_init__(self) -> None:
        from dwarfscope.photometry.filters import get_filter
        from dwarfscope.photometry.points import once_each
        from dwarfscope.readers.photometry_table import PhotometryTable

        put = partial(object.__setattr__, self)
        put("filters", {name: tuple(map(tuple, curve)) for name, curve in self.filters.items()})
        put("effects", tuple(self.effects))
        put("notes", tuple(self.notes))
        if isinstance(self.photometry, PhotometryTable):
            table = self.photometry.with_curves(self.filters)
            put("photometry", table)
            put("notes", (*self.notes, *table.notes))
        for name, option in OPTIONS.items():
            if (given := getattr(self, name)) is not None:
                put(name, option.read(given))
        self._check_together()
        self._check_numbers()
        for point in filter(None, (self.mag, self.abs_mag)):
            get_filter(point.filter, self.filters)
        put("photometry", once_each(self.photometry, self.filters))

    def _check_together(self) -> None:
        if not self.methods:
            raise InputError("Choose at least one method, such as rfr or mcmc.")
        if self.mag and self.abs_mag:
            raise InputError("Give an apparent magnitude or an absolute one, not both.")
        if any(point and point.upper_limit for point in (self.mag, self.abs_mag)):
            raise InputError("A limit cannot scale a spectrum. Give it as photometry.")
        needs_mcmc = self.binary or self.separate
        is_more = self.priors or self.mass or self.extinction or self.effects or self.atmosphere
        if self.recipe == "paper" and (needs_mcmc or is_more or self.asks_velocity):
            raise InputError(
                "The paper recipe has no priors, extinction, velocity, binary, atmosphere or "
                "separate fits. Use the default recipe."
            )
        if self.cloud and not self.atmosphere:
            raise InputError("The grey cloud is part of the free atmosphere. Retrieve that too.")
        if self.atmosphere and set(_names(self.methods)) <= {"rfr", "naive"}:
            raise InputError("An atmosphere is retrieved by MCMC or NPE. Add one of those methods.")
        if needs_mcmc and "mcmc" not in _names(self.methods):
            raise InputError("A binary and separate fits need MCMC. Add that method.")
        for name in self.fixed.keys() & (self.limits.keys() | self.priors.keys()):
            raise InputError(
                f"{name} is fixed, so it cannot have a limit or a prior too. Keep one."
            )

    def _check_numbers(self) -> None:
        for low, high in filter(None, (self.range, *self.exclude)):
            if not 0 <= low < high:
                raise InputError(f"The range {low:g}:{high:g} must rise, in µm: 0.9:2.39.")
        for name, (low, high) in self.limits.items():
            if not low <= high:
                raise InputError(f"The limit on {name} must rise, as in logg=4.5:5.5.")
        for name, value in self.fixed.items():
            if not isinstance(value, str) and not abs(value) < _LARGEST:
                raise InputError(f"{name} cannot be fixed at {value:g}. Give a plausible value.")
        if self.mass and not 0.5 <= self.mass[0] <= 1000:
            raise InputError("Give the mass in Jupiter masses, from 0.5 to 1000; the Sun has 1048.")
        if self.age and not 1e-6 <= self.age[0] <= self.age[1] <= 14:
            raise InputError(
                "The age range must rise, in Gyr, between 0 and 14: for example 0.5:10."
            )
        if self.parallax and not is_useful_parallax(*self.parallax):
            raise InputError(
                "The parallax must be positive, from 0.01 to 3000 mas and over three times its "
                "error. Without a good one, leave it out for a shape-only fit."
            )
        if self.log_lbol and not (-9 < self.log_lbol[0] < 0 < self.log_lbol[1] < 2):
            raise InputError(
                "Give the luminosity as log L/L☉, between -9 and 0, with its error: -4.63+-0.04."
            )
        for name, prior in {**self.priors, "the mass": self.mass}.items():
            if prior and not (abs(prior[0]) < _LARGEST and 1 / _LARGEST < prior[1] < _LARGEST):
                raise InputError(
                    f"The prior on {name} needs a mean and a positive width: 5.0+-0.2."
                )
        if not (self.calibration_prior == 0 or 1e-6 <= self.calibration_prior <= 1):
            raise InputError("The calibration prior is a fraction from 0 to 1, such as 0.1.")
        if not 0 <= self.seed < 2**32:
            raise InputError("The seed must be a whole number from 0 to 4294967295.")

    @property
    def bounds(self) -> dict[str, Span]:
        """The limits, with each fixed number as a limit of no width."""
        pinned = {k: (v, v) for k, v in self.fixed.items() if not isinstance(v, str)}
        return {**self.limits, **pinned}

    @property
    def categories(self) -> dict[str, str]:
        """The parameters that are fixed at a named category."""
        return {k: v for k, v in self.fixed.items() if isinstance(v, str)}

    def mentions(self, name: str) -> bool:
        """Whether a parameter is limited, fixed or given a prior."""
        return name in self.bounds or name in self.priors

    @property
    def asks_rotation(self) -> bool:
        """Whether v sin i is to be measured, or is given."""
        return self.vsini or self.mentions("vsini_kms")

    @property
    def asks_velocity(self) -> bool:
        """Whether the radial velocity is to be measured, or is given."""
        return self.shift or self.mentions("shift_kms") or self.asks_rotation

    def to_json(self) -> str:
        """The settings as a fit stores them. Of the user's own objects, only names are kept."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        for key in ("grids", "methods"):
            values[key] = _names(values[key])
        del values["effects"]
        return json.dumps(values, default=asdict)

    @classmethod
    def from_json(cls, text: str) -> "Settings":
        """The settings that `to_json` stored."""
        return cls(**json.loads(text))


OPTIONS: dict[str, Option] = {f.name: f.metadata["option"] for f in fields(Settings) if f.metadata}
