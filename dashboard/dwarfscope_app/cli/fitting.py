"""``inspect``, ``fit``, ``show`` and ``export``."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import dwarfscope
from dwarfscope._util.errors import InputError
from dwarfscope._util.storage import check_replaceable
from dwarfscope.fitting import spelling
from dwarfscope.fitting.settings import OPTIONS
from dwarfscope.readers.options import READING
from dwarfscope_app.cli.console import print_json, print_table, say, watch
from dwarfscope_app.cli.options import Json, Texts, chosen, taking

if TYPE_CHECKING:
    import xarray as xr

Synthetic = Annotated[Texts, Option(metavar="FILTER", help="Also print this synthetic magnitude.")]
EXAMPLE = "example:"


def _read(files: list[str], given: dict[str, Any]) -> list["xr.Dataset"]:
    choices: list[dict[str, Any]] = [{} for _ in files]
    for name, option in READING.items():
        if option.is_switch:
            choices = [own | {name: given[name]} for own in choices]
            continue
        texts = given[name] or ["auto"]
        if len(texts) not in (1, len(files)):
            raise InputError(
                f"Give {option.flag_for(name)} once, or once for each of the {len(files)} files."
            )
        for own, text in zip(choices, itertools.cycle(texts)):
            if text != "auto":
                own[name] = option.read(text)
    spectra = []
    for file, own in zip(files, choices, strict=True):
        try:
            if file.startswith(EXAMPLE):
                spectra.append(dwarfscope.example(file.removeprefix(EXAMPLE)).spectrum(**own))
            else:
                spectra.append(dwarfscope.read_spectrum(file, **own))
        except InputError as error:
            raise InputError(f"{file}: {error}" if len(files) > 1 else str(error)) from error
    return spectra


@taking(per_file=READING)
def inspect(
    file: Annotated[str, Argument(help="A spectrum, or example:NAME.")],
    json: Json = False,
    **given: Any,
) -> None:
    """Show how a file is read."""
    from dwarfscope_app import wording

    reading = dwarfscope.inspect(_read([file], given)[0])
    if json:
        print_json(reading)
    else:
        lines = [f"  {key + ':':17}{text}" for key, text in wording.reading(reading)]
        say(reading["name"], *lines, *reading["notes"])


def _report(fit: "xr.DataTree", synthetic: Texts, json: bool) -> None:
    from dwarfscope_app import wording
    from dwarfscope_app.answer import answer

    summary = dwarfscope.summarize(fit)
    is_void = not wording.all_results(summary)
    if synthetic and not is_void:
        summary["synthetic_magnitudes"] = dwarfscope.synthetic_magnitudes(fit, synthetic)
    if json:
        print_json(summary)
        return
    found = answer(summary, fit)
    say(*found.lines(), "")
    if (table := wording.results_table(summary))[1]:
        say(f"{wording.posteriors_heading(summary)}:")
        print_table(*table)
        say(*summary["folded"].values())
    if retrieved := wording.retrieved(summary):
        say(f"{retrieved[0]['title']}. Gases are in log volume mixing ratio; limits are at 95%:")
        print_table(*wording.atmosphere_table(summary))
        say(*summary["atmosphere"]["notes"])
    say(*(doubt.text for doubt in found.flags), *found.notes)
    for name, value in summary.get("synthetic_magnitudes", {}).items():
        say(f"{name} = {wording.magnitude(name, value)}")


@taking(OPTIONS, READING)
def fit(
    files: Annotated[
        Texts, Argument(metavar="FILE...", help="Spectra of one object, or example:NAME.")
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="Save the fit as netCDF.")
    ] = None,
    json: Json = False,
    synthetic: Synthetic = None,
    phot_table: Annotated[
        Path | None, Option(metavar="FILE", help="A table of photometry to fit.")
    ] = None,
    filter: Annotated[Texts, Option(metavar="NAME=FILE", help="Add a filter curve.")] = None,
    example_options: Annotated[
        bool, Option(help="Take an example's own magnitude, parallax and age.")
    ] = True,
    **given: Any,
) -> None:
    """Fit one object with one or more grids."""
    files, options = files or [], chosen(given)
    spectra = _read(files, given)
    if example_options and files and files[0].startswith(EXAMPLE):
        known = dict(dwarfscope.example(files[0].removeprefix(EXAMPLE)).options)
        if "mag" in options:
            known.pop("abs_mag", None)
        if "abs_mag" in options:
            known.pop("mag", None)
        options = known | options
    curves = spelling.named(dwarfscope.read_filter, filter or ())
    if phot_table:
        table = dwarfscope.read_photometry(phot_table).with_curves(curves)
        options |= {"photometry": (*options.get("photometry", ()), *table), "notes": table.notes}
    settings = dwarfscope.Settings(filters=curves, **options)
    if output:
        _check_output(output, files)
    result = watch(dwarfscope.fit_steps(spectra, settings, interim=False))
    if output:
        dwarfscope.save_fit(result, output)
    _report(result, synthetic, json)


def _check_output(output: Path, inputs: list[str]) -> None:
    from dwarfscope.saved.fitfile import is_fit_file

    if any(output.resolve() == Path(path).resolve() for path in inputs):
        raise InputError(f"Writing {output} would replace an input. Choose another name.")
    check_replaceable(output, is_fit_file, "a saved fit")


def show(
    file: Annotated[Path, Argument(help="A saved fit.")],
    synthetic: Synthetic = None,
    json: Json = False,
) -> None:
    """Print a saved fit, as the fit itself did."""
    _report(dwarfscope.load_fit(file), synthetic, json)


def export(
    file: Annotated[Path, Argument(help="A saved fit.")],
    what: Annotated[
        str,
        Argument(
            help=(
                "report.html, table.csv, table.tex, repeat.txt or references.bib; or, as .pdf or "
                ".svg, spectrum, corner, adopted, type, tracks, "
                "atmosphere, profile or abundances."
            )
        ),
    ],
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="FILE", help="By default, WHAT.")
    ] = None,
) -> None:
    """Write a report, a table, a figure or the references of a saved fit."""
    from dwarfscope_app.export import save

    output = output or Path(what)
    save(dwarfscope.load_fit(file), what, output)
    say(f"Wrote {output}")
