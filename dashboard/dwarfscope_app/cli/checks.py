"""``evaluate`` and ``calibrate``: how well the methods do on spectra whose truth is known."""

from typing import Annotated, Any

from typer import Argument, Option

from dwarfscope._util.quantities import symbol
from dwarfscope_app.cli.console import print_json, print_table, say, watch
from dwarfscope_app.cli.options import Json, chosen, taking

_OF_A_TRIAL = ("limits", "range", "recipe", "seed")
Grid = Annotated[str, Argument(help="An installed grid; calibrate also takes atmosphere.")]
Snr = Annotated[float, Option(help="S/N per pixel of the simulated spectra.")]


@taking(_OF_A_TRIAL)
def evaluate(
    grid: Grid,
    test_grid: Annotated[
        str | None, Option(metavar="GRID", help="Test on this grid instead.")
    ] = None,
    snr: Snr = 50,
    enlarge: Annotated[
        bool, Option("--enlarge", help="Interpolate in log g, as Lueber et al. (2023) did.")
    ] = False,
    json: Json = False,
    **given: Any,
) -> None:
    """Test a random forest on models that it was not trained on."""
    from dwarfscope.checks import evaluate as check

    trial = check.Trial(snr=snr, enlarge=enlarge, **chosen(given))
    found = watch(check.evaluate(grid, test_grid, trial))
    numbers = check.report(found)
    if json:
        print_json(numbers)
        return
    say(
        f"Trained on {found.attrs['train']} in {numbers['train_seconds']:.1f} s; tested on "
        f"{numbers['n_test']} models of {found.attrs['test']}."
    )
    print_table(
        ["Parameter", "R²"], [(symbol(name), f"{r2:.3f}") for name, r2 in numbers["r2"].items()]
    )


@taking((*_OF_A_TRIAL, "error_model"))
def calibrate(
    grid: Grid,
    method: Annotated[str, Option(metavar="rfr|mcmc|npe|naive", help="The method to check.")],
    trials: Annotated[int, Option(help="How many spectra to simulate.")] = 100,
    snr: Snr = 50,
    json: Json = False,
    **given: Any,
) -> None:
    """Measure how often a method's intervals hold the truth."""
    from dwarfscope.checks import coverage
    from dwarfscope.checks.evaluate import Trial

    trial = Trial(snr=snr, **chosen(given))
    numbers = coverage.report(watch(coverage.calibrate(grid, method, trials, trial)))
    if json:
        print_json(numbers)
        return
    say(f"Share of {numbers['trials']} simulated spectra whose truth lies in each interval:")
    rows = [
        (
            symbol(name),
            *(f"{shares[name]:.0%}" for shares in numbers["coverage"].values()),
            f"{width:.3g}",
        )
        for name, width in numbers["median_width"].items()
    ]
    print_table(["Parameter", "68% interval", "95% interval", "Width of the 68%"], rows)
