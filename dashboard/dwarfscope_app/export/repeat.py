"""The command, and the Python, that repeat a fit."""

import shlex
from typing import Any

import xarray as xr

from dwarfscope.fitting.nodes import about
from dwarfscope.fitting.settings import OPTIONS, Settings
from dwarfscope.readers.options import READING
from dwarfscope.report.results import grids_of, settings_of, spectra_of
from dwarfscope.spectra.schema import inspect


def _changed(fit: xr.DataTree) -> dict[str, Any]:
    """The options that are not the defaults; the grids are always named."""
    settings, default = settings_of(fit), Settings()
    changed = {
        n: getattr(settings, n) for n in OPTIONS if getattr(settings, n) != getattr(default, n)
    }
    return changed | ({"grids": grids} if (grids := settings.grids or grids_of(fit)) else {})


def _reading(spectrum: xr.Dataset) -> dict[str, Any]:
    return inspect(spectrum).get("options", {})


def _file(spectrum: xr.Dataset) -> str:
    if "example" in spectrum.attrs:
        return f"example:{spectrum.attrs['example']}"
    name = spectrum.attrs["name"]
    return f"./{name}" if name.startswith("-") else name


def command(fit: xr.DataTree) -> str:
    """The ``dwarfscope fit`` line, to be run in the folder of the spectra."""
    spectra = spectra_of(fit)
    words, readings = ["dwarfscope", "fit", *map(_file, spectra)], list(map(_reading, spectra))
    if any("example" in spectrum.attrs for spectrum in spectra):
        words.append("--no-example-options")
    for name, option in READING.items():
        if not any(name in own for own in readings):
            continue
        if option.is_switch:  # which the command applies to every file
            words.append(option.flag_for(name))
            continue
        for own in readings:
            words += [option.flag_for(name), option.write(own[name]) if name in own else "auto"]
    for name, value in _changed(fit).items():
        flag = OPTIONS[name].flag_for(name)
        for entry in OPTIONS[name].entries(value):
            words += [flag] if OPTIONS[name].is_switch else [flag, entry]
    for name in settings_of(fit).filters:
        words += ["--filter", f"{name}=CURVE_FILE"]
    return shlex.join(words)


def _loading(spectrum: xr.Dataset) -> str:
    options = [f"{key}={value!r}" for key, value in _reading(spectrum).items()]
    if "example" in spectrum.attrs:
        return f"dwarfscope.example({spectrum.attrs['example']!r}).spectrum({', '.join(options)})"
    return f"dwarfscope.read_spectrum({', '.join([repr(spectrum.attrs['name']), *options])})"


def python(fit: xr.DataTree) -> str:
    """The same fit through the API."""
    lines = ["import dwarfscope", "", "spectra = ["]
    lines += [f"    {_loading(spectrum)}," for spectrum in spectra_of(fit)]
    lines += ["]", "fit = dwarfscope.fit(", "    spectra,"]
    for name, value in _changed(fit).items():
        if name in ("mag", "abs_mag", "photometry"):  # shorter as text than as objects
            value = list(map(str, value)) if isinstance(value, tuple) else str(value)
        lines.append(f"    {name}={value!r},")
    if curves := [f'{n!r}: dwarfscope.read_filter("CURVE_FILE")' for n in settings_of(fit).filters]:
        lines.append(f"    filters={{{', '.join(curves)}}},")
    if effects := about(fit)["effects"]:
        lines.append(f"    effects=[{', '.join(effects)}],  # your own")
    return "\n".join([*lines, ")"])
