"""Downloads that the server's owner can start from the page."""

from collections.abc import Mapping, Sequence

from dwarfscope._util.progress import Steps, within
from dwarfscope.grids.fetch import fetch_grids
from dwarfscope.opacities import library, sampling
from dwarfscope.opacities.starter import fetch_starter
from dwarfscope_app import wording
from dwarfscope_app.visitor.state import State

Wanted = Mapping[str, Sequence[str]]  # the samplings of each grid; none stands for all


def _grids(wanted: Wanted) -> Steps[tuple[str, str]]:
    """Fetch grids, and say what was installed and what failed."""
    fetched, failures = yield from fetch_grids(wanted)
    lines = [
        wording.grid_report(f"{name} {sampling}", report)[0]
        for name, reports in fetched.items()
        for sampling, report in reports.items()
        if report.kept
    ]
    return " ".join(lines), failures


def _starter_set() -> Steps[tuple[str, str]]:
    yield from within(fetch_starter(), 0, 0.4)
    yield from within(sampling.sampled(library.installed()), 0.4, 1)
    return wording.opacities_state(library.list_opacities()), ""


async def _install(state: State, steps: Steps[tuple[str, str]]) -> bool:
    outcome = await state.runner.run(steps) if state.owner else None
    state.library_version += 1
    if outcome is None:
        return False
    installed, failures = outcome
    said = f"{failures} {installed}".strip() or "The download source has nothing more."
    state.runner.say(said, failed=bool(failures))
    return not failures


async def fetch(state: State, wanted: Wanted) -> bool:
    """Fetch grids, if this visitor may; False if that was refused, cancelled or failed."""
    return await _install(state, _grids(wanted))


async def fetch_opacities(state: State) -> bool:
    """The same for the starter set of opacities."""
    return await _install(state, _starter_set())
