"""``triage``: many spectra, one row each."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from dwarfscope._util.progress import Progress, relayed
from dwarfscope.fitting.settings import Settings
from dwarfscope_app.cli.console import printable, say, watch
from dwarfscope_app.cli.options import chosen, taking


@taking(("grids", "range", "exclude", "limits", "age", "seed", "lookup"))
def triage(
    source: Annotated[Path, Argument(metavar="FOLDER|TABLE.csv", help="The spectra.")],
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="The CSV to write or resume.")
    ],
    refine: Annotated[bool, Option("--refine", help="Add MCMC on the best grid.")] = False,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on a Dask cluster.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, help="Local processes; by default one per core.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Start again, replacing the output.")
    ] = False,
    **given: Any,
) -> None:
    """Type and fit every spectrum of a folder or a table."""
    from dwarfscope.triage import run

    where: dict[str, Any] = {"workers": workers, "scheduler": scheduler, "overwrite": overwrite}
    steps = run.triage(source, output, Settings(**chosen(given)), refine=refine, **where)
    latest = Progress("")

    def follow(state: Progress) -> Progress:
        nonlocal latest
        if state.idle and not latest.idle:  # said in a line, since a log has no progress bar
            print(printable(state.message), "Waiting; Ctrl-C stops.", sep="\n", file=sys.stderr)
        latest = state
        return state

    try:
        tally = watch(relayed(steps, follow))
    except KeyboardInterrupt:
        print(printable(_interrupted(latest, output, overwrite)), file=sys.stderr)
        raise Exit(130) from None
    counts = [f"{tally.ok:,} fitted", f"{tally.failed:,} failed"]
    if tally.resumed:
        failures = f" ({tally.failed_before:,} of them failed)" if tally.failed_before else ""
        counts.append(f"{tally.resumed:,} already there{failures}")
    say(f"{output}: {', '.join(counts)}.", *tally.notes)
    if tally.failed or tally.failed_before:
        say("The message column says why a row failed.")


def _interrupted(latest: Progress, output: Path, overwrite: bool) -> str:
    """What is left after Ctrl-C, and how to go on."""
    if latest.detail is None:
        return "Interrupted before any spectrum was fitted. Run the same command to start again."
    command = "the same command without --overwrite" if overwrite else "the same command"
    return (
        f"Interrupted: {output} has rows for {latest.message}, and {latest.detail.left:,} are "
        f"left. Run {command} to fit the rest."
    )
