"""Run batches on dask.distributed. Workers get spectra and grids over the network."""

import warnings
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from importlib.util import find_spec
from typing import Any

import xarray as xr
from threadpoolctl import threadpool_limits

from dwarfscope._util.cache import Cache
from dwarfscope._util.errors import InputError
from dwarfscope._util.progress import finish
from dwarfscope.fitting.settings import Settings
from dwarfscope.grids.library import LIBRARY, Library, checked
from dwarfscope.triage.rows import Row, triage_batch
from dwarfscope.triage.targets import Candidate

_WORKERS_CACHE = Cache(on_disk=False)  # a worker writes no files


def _portable(grids: Sequence[str]) -> dict[str, list[xr.Dataset]]:
    """Every grid's coverage, detached from its file; and the fluxes of those to be fitted."""
    held = {}
    library = LIBRARY.snapshot()
    for name in library.names():
        wanted = [
            checked(g) if name in grids else g.drop_vars("flux") for g in library.samplings(name)
        ]
        held[name] = [xr.Dataset.from_dict(grid.to_dict(data="array")) for grid in wanted]
    return held


def _work(
    targets: Sequence[Candidate], settings: Settings, refine: bool, library: Library
) -> list[Row]:
    with threadpool_limits(1):  # as on one machine; threads would change the last digits
        return finish(triage_batch(targets, settings, refine, library, _WORKERS_CACHE))


def _awaited(client: Any, future: Any) -> Iterator[list[Row]]:
    """Yield a task's rows. Before that, yield an empty list for each second without a worker."""
    while not future.done():
        try:
            future.exception(timeout=1)  # waits for the task without fetching its rows
        except TimeoutError:
            if not client.nthreads():
                yield []
    yield future.result()


def run(
    batches: Iterable[Sequence[Candidate]],
    settings: Settings,
    refine: bool,
    address: str,
    grids: Sequence[str],
) -> Generator[list[Row], None, None]:
    """The rows of each batch, in order; and no rows, every second, while there is no worker.

    The library is the result of one task, which Dask sends to a worker once and makes again if
    the workers that held it are lost.
    """
    if not find_spec("distributed"):
        raise InputError(
            'A scheduler needs Dask. In the dwarfscope checkout, run: pip install ".[cluster]"'
        )
    from distributed import Client

    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with: dask scheduler"
        ) from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        library = client.submit(Library, _portable(grids), pure=False)
        running: deque[Any] = deque()
        for batch in batches:
            running.append(client.submit(_work, batch, settings, refine, library, pure=False))
            slack = 4 * max(sum(client.nthreads().values()), 1)
            while running and (len(running) > slack or running[0].done()):
                yield from _awaited(client, running.popleft())
        while running:
            yield from _awaited(client, running.popleft())
