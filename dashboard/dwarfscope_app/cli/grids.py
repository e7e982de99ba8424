"""``grids list``, ``fetch``, ``import`` and ``remove``."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from dwarfscope._util.errors import InputError
from dwarfscope.fitting.settings import OPTIONS
from dwarfscope_app.cli import options as opt
from dwarfscope_app.cli.console import print_json, print_table, say, watch

app = typer.Typer(help="List, download, import and remove model grids.", no_args_is_help=True)


@app.command("list")
def list_grids(json: opt.Json = False) -> None:
    """Show the installed grids and those that can be fetched."""
    from dwarfscope.grids import library
    from dwarfscope_app import wording

    grids = library.list_grids()
    if json:
        print_json({"grids": grids, "default": library.default_grids()})
        return
    rows = [wording.grid_row(grid) for grid in grids]
    print_table(list(rows[0]), [list(row.values()) for row in rows])
    say(f"Default: {', '.join(library.default_grids())}")


@app.command()
def fetch(
    names: Annotated[list[str], Argument(metavar="NAME...", help="Grids of the registry.")],
    sampling: Annotated[
        opt.Texts, Option(metavar="NAME", help="Only this one, such as JWST-NIRSPEC-MIRI.")
    ] = None,
) -> None:
    """Download grids, check them and install them."""
    import pooch

    from dwarfscope.grids.fetch import fetch_grids
    from dwarfscope_app import wording

    pooch.get_logger().setLevel("WARNING")  # the progress bar says as much
    fetched, failures = watch(fetch_grids(dict.fromkeys(names, sampling or ())))
    for name, reports in fetched.items():
        for sampled, report in reports.items():
            say(*wording.grid_report(f"{name} {sampled}", report))
        if not reports:
            say(f"{name} is already installed.")
    if failures:
        raise InputError(failures)


@app.command("import")
def import_grid(
    path: Annotated[Path, Argument(help="A folder, an archive or one file.")],
    name: Annotated[str, Option(help="What to call the grid.")],
    range: Annotated[
        str | None, Option("--range", metavar="UM:UM", help="By default 0.6:15.")
    ] = None,
    resolving_power: Annotated[float | None, Option(help="λ/FWHM; by default 300.")] = None,
    flux_unit: Annotated[
        str | None, Option(metavar="UNIT", help="For forms that do not fix it.")
    ] = None,
    wavelength_unit: Annotated[
        str | None, Option(metavar="UNIT", help="For forms that do not fix it.")
    ] = None,
    json: opt.Json = False,
) -> None:
    """Install a grid from its publisher's files, or a table of simulations."""
    from dwarfscope.grids import importer
    from dwarfscope_app import wording

    units = {"flux_unit": flux_unit, "wavelength_unit": wavelength_unit}
    span = OPTIONS["range"].read(range) if range else None
    report = watch(
        importer.import_grid(path, name, range=span, resolving_power=resolving_power, **units)
    )
    if json:
        print_json(asdict(report))
    else:
        say(*wording.grid_report(name, report))


@app.command()
def remove(name: Annotated[str, Argument(help="A fetched or imported grid.")]) -> None:
    """Delete a grid that was fetched or imported."""
    from dwarfscope.grids import library

    library.remove_grid(name)
    say(f"Removed {name}.")
    if name in library.installed():
        say("Its bundled samplings remain.")
