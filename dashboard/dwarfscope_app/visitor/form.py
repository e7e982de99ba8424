"""The options of a fit as the page holds them: as typed, and mirrored in the address."""

from collections.abc import Mapping
from typing import Any

import param

from dwarfscope._util.errors import InputError, clipped
from dwarfscope._util.measurement import read_measurement
from dwarfscope._util.option import MAX_TEXT, check_length
from dwarfscope.fitting import spelling
from dwarfscope.fitting.settings import OPTIONS, Settings
from dwarfscope.fitting.spelling import AUTOMATIC
from dwarfscope.grids.library import default_grids, installed

NO_GRID = "none"
SEATS = ("grid1", "grid2", "grid3")
# Each option is one field, but for the grids, which have three seats, and the magnitude.
# A lookup is a button, so that no link can start one.
_NO_FIELD = ("grids", "mag", "abs_mag", "lookup", "simbad")
FIELDS = {name: option for name, option in OPTIONS.items() if name not in _NO_FIELD}
# What must not pass to the next object, with the words that say it has gone.
OF_THE_OBJECT = {"band": "", "kind": "", "magnitude": "magnitude"} | {
    name: name for name, option in FIELDS.items() if option.of_object
}
_GROUPS: dict[str, tuple[str, ...]] = {"magnitude": ("magnitude", "band", "kind"), "grids": SEATS}
TOGETHER = "together"
MAGNITUDE_EXAMPLE = "15.32+-0.05"


def spelled(settings: Settings) -> dict[str, Any]:
    """The values of the fields that spell some settings."""
    fields: dict[str, Any] = {}
    for name, option in FIELDS.items():
        value, between = getattr(settings, name), "\n" if name == "photometry" else ","
        fields[name] = value if option.is_switch else between.join(option.entries(value))
    point = settings.abs_mag or settings.mag
    fields["band"], _, fields["magnitude"] = str(point or "2MASS.J").partition("=")
    fields["kind"] = "absolute" if settings.abs_mag else "apparent"
    grids = [*settings.grids, NO_GRID, NO_GRID] if settings.grids else [AUTOMATIC] * len(SEATS)
    return fields | dict(zip(SEATS, grids, strict=False))


DEFAULTS = spelled(Settings())


def fields_of(options: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that some options of `Settings` change."""
    return {k: v for k, v in spelled(Settings(**options)).items() if v != DEFAULTS[k]}


def _parameter(name: str, default: str | bool) -> param.Parameter:
    if isinstance(default, bool):
        return param.Boolean(default)
    if name == "kind":
        return param.Selector(objects=["apparent", "absolute"])
    if name in FIELDS and FIELDS[name].choices:
        return param.Selector(objects=list(FIELDS[name].choices), default=default)
    return param.String(default, constant=False)  # which param's own ``name`` would be


_Fields: Any = param.parameterized_class(
    "Fields", {n: _parameter(n, v) for n, v in DEFAULTS.items()}
)


class Form(_Fields):
    """Every field is text, a choice or a switch, so that any value can go into an address."""

    def __init__(self, **values: Any) -> None:
        super().__init__(**{"name": ""} | values)
        # The visitor's own value of each setting that a lesson or a saved fit replaced, and theirs.
        self.lent: dict[str, tuple[Any, Any]] = {}

    def turn(self, fields: Mapping[str, Any]) -> list[str]:
        """Take another object's fields, and return the words for those that were cleared.

        A setting that comes with an object goes with it too, unless it has been changed since.
        """
        values = self.values()
        gone = [n for n in OF_THE_OBJECT if values[n] != DEFAULTS[n] and n not in fields]
        values |= {name: own for name, (own, lent) in self.lent.items() if values[name] == lent}
        self.lent = {n: (values[n], new) for n, new in fields.items() if n not in OF_THE_OBJECT}
        self.param.update(values | {name: DEFAULTS[name] for name in OF_THE_OBJECT} | dict(fields))
        return [OF_THE_OBJECT[name] for name in gone if OF_THE_OBJECT[name]]

    def only(self, *names: str) -> "Form":
        """A form with these fields as they are, and the rest at their defaults."""
        return Form(**{name: getattr(self, name) for name in names})

    def faults(self, filters: Mapping[str, Any]) -> dict[str, str]:
        """What is wrong with each field that is; under `TOGETHER`, if only together they are."""

        def fault(form: Form) -> str:
            try:
                form.settings(filters)
            except InputError as error:
                return str(error)
            return ""

        if not (whole := fault(self)):
            return {}
        groups: dict[str, tuple[str, ...]]
        groups = {name: (name,) for name in FIELDS if getattr(self, name) != DEFAULTS[name]}
        found = {name: fault(self.only(*names)) for name, names in (groups | _GROUPS).items()}
        return {name: text for name, text in found.items() if text} or {TOGETHER: whole}

    def values(self) -> dict[str, Any]:
        """Every field with its present value."""
        return {name: getattr(self, name) for name in DEFAULTS}

    def read(self, texts: Mapping[str, str]) -> None:
        """Take fields from an address, passing over any that are not valid."""
        for name in DEFAULTS.keys() & texts.keys():
            text = texts[name]
            if len(text) <= MAX_TEXT and text in getattr(self.param[name], "objects", [text]):
                setattr(self, name, text == "True" if isinstance(DEFAULTS[name], bool) else text)

    def without_values_of(self, match: Mapping[str, Any]) -> dict[str, str]:
        """The fields that hold values of a lookup's match, each as it would be without them."""
        catalogued = [tuple(value[:2]) for value in match.get("values", {}).values()]

        def is_catalogued(text: str) -> bool:
            measured = read_measurement(text.rpartition("=")[2])
            return measured is not None and measured[:2] in catalogued

        fields = {n: "" for n in ("magnitude", "parallax") if is_catalogued(getattr(self, n))}
        bands = spelling.bands(self.photometry[:MAX_TEXT])
        if any(map(is_catalogued, bands)):
            fields["photometry"] = "\n".join(band for band in bands if not is_catalogued(band))
        return fields

    def usable_seats(self) -> list[str]:
        """The seated grids that are installed, where no one object decides the defaults."""
        chosen = zip((getattr(self, seat) for seat in SEATS), default_grids(), strict=True)
        names = (default if name == AUTOMATIC else name for name, default in chosen)
        present = installed()
        return [name for name in dict.fromkeys(names) if name in present] or default_grids()

    def _magnitude(self) -> str:
        """The band and the magnitude as `Settings` takes them. The field itself holds no band."""
        measured = read_measurement(self.magnitude)
        try:
            spelling.point(f"{self.band}=1+-0.1 {measured.unit}" if measured else "")
        except InputError:
            raise InputError(
                f"'{clipped(self.magnitude)}' is not a measurement. Write a magnitude and its "
                f"error, such as {MAGNITUDE_EXAMPLE}, or a flux, such as 0.8+-0.1mJy."
            ) from None
        return f"{self.band}={self.magnitude}"

    def settings(self, filters: Mapping[str, Any], notes: tuple[str, ...] = ()) -> Settings:
        """The settings that the fields spell, or an InputError."""
        values = self.values()
        for value in values.values():
            check_length(str(value))
        given = {name: values[name] for name in FIELDS if str(values[name]).strip()}
        if self.magnitude.strip():
            given["mag" if self.kind == "apparent" else "abs_mag"] = self._magnitude()
        if any(values[seat] != AUTOMATIC for seat in SEATS):
            given["grids"] = [values[seat] for seat in SEATS if values[seat] != NO_GRID]
            if not given["grids"]:
                raise InputError("No grid is chosen. Put one in a seat.")
        return Settings(filters=filters, notes=notes if "photometry" in given else (), **given)
