"""Download the grids of the registry, check them and convert them."""

import os
import re
from collections.abc import Mapping, Sequence

from dwarfscope._util.download import OFFLINE, obtain
from dwarfscope._util.errors import InputError, unknown
from dwarfscope._util.progress import Steps, within
from dwarfscope.grids import library
from dwarfscope.grids.schema import Report, write_grid
from dwarfscope.grids.ucdmcmc import read_ucdmcmc

ADDRESS = (
    "https://raw.githubusercontent.com/aburgasser/ucdmcmc/"
    "8240bb7570fa4981cbdd01fcae2e0a00546d2cf4/src/ucdmcmc/models"
)


def _install(name: str, row: library.Download, source: str) -> Steps[Report]:
    """Install one sampling, whole or not at all."""
    with library.staging(name) as folder:
        models, waves = folder.parent / row.file, folder.parent / row.wavelength_file
        try:
            yield from within(obtain(source, models, row.git_blob_sha1), 0, 0.9)
            yield from within(obtain(source, waves, row.wavelength_git_blob_sha1), 0.9, 1)
        except FileNotFoundError:
            return Report(notes=["The download source lacks this sampling."])
        wavelength, power, block, attrs = read_ucdmcmc(models, waves, row.sampling)
        attrs |= library.families()[name]
        return write_grid(folder / f"{row.sampling}.nc", wavelength, power, block, attrs)


def fetch_grid(name: str, samplings: Sequence[str] = ()) -> Steps[dict[str, Report]]:
    """Install some samplings of a grid, or all, if absent or damaged; returns a report on each."""
    registry = library.registry()
    if name not in registry and name not in library.installed():
        raise unknown("grid to fetch", name, registry)
    offered, lacking = {r.sampling: r for r in registry.get(name, [])}, library.fetchable(name)
    for sampling in set(samplings) - offered.keys():
        raise unknown(f"sampling of {name} to fetch", sampling, offered)
    wanted = [offered[sampling] for sampling in samplings or offered if sampling in lacking]
    source, reports = os.environ.get("DWARFSCOPE_MIRROR") or ADDRESS, {}
    for i, row in enumerate(wanted):
        steps = _install(name, row, source)
        reports[row.sampling] = yield from within(steps, i / len(wanted), (i + 1) / len(wanted))
    if name not in library.installed():
        raise InputError(
            f"The download source has no file of {name}. Check DWARFSCOPE_MIRROR, or import "
            f"the publisher's files. {OFFLINE}"
        )
    for grid in library.LIBRARY.samplings(name):  # what could not be mended is not "installed"
        library.checked(grid)
    return reports


def fetch_grids(
    wanted: Mapping[str, Sequence[str]],
) -> Steps[tuple[dict[str, dict[str, Report]], str]]:
    """`fetch_grid` for each name and its samplings, going on after a failure.

    Returns the reports of the grids that were fetched, by name, and a message that names every
    grid that failed and says why; the message is empty if none did.
    """
    reports, errors = {}, {}
    for i, (name, samplings) in enumerate(wanted.items()):
        try:
            steps = fetch_grid(name, samplings)
            reports[name] = yield from within(steps, i / len(wanted), (i + 1) / len(wanted))
        except InputError as error:
            errors[name] = str(error)
    # Errors with one cause end in the same advice, which is given once, after the last of them.
    sentences = re.split(r"(?<=\.) (?=[A-Z])", " ".join(errors.values()))
    reasons = " ".join(reversed(dict.fromkeys(reversed(sentences))))
    return reports, f"Could not fetch {', '.join(errors)}. {reasons}" if errors else ""
