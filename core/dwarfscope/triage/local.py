"""Run batches on this machine's cores."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache

from threadpoolctl import threadpool_limits

from dwarfscope._util.errors import InputError
from dwarfscope._util.progress import finish
from dwarfscope.fitting.settings import Settings
from dwarfscope.grids.library import LIBRARY, Library
from dwarfscope.triage.rows import Row, triage_batch
from dwarfscope.triage.targets import Candidate


def _leave_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1)
    gc.freeze()  # the libraries' objects need not be searched for garbage again and again
    threading.Thread(target=_leave_with_parent, daemon=True).start()


@cache
def _library() -> Library:
    return LIBRARY.snapshot()


def _work(targets: Sequence[Candidate], settings: Settings, refine: bool) -> list[Row]:
    return finish(triage_batch(targets, settings, refine, _library()))


def run(
    batches: Iterable[Sequence[Candidate]], settings: Settings, refine: bool, workers: int
) -> Generator[list[Row], None, None]:
    """The rows of each batch, in order, with only a few batches in memory at once."""
    if workers == 1:
        library = LIBRARY.snapshot()
        with threadpool_limits(1):
            yield from (finish(triage_batch(b, settings, refine, library)) for b in batches)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    running: deque[Future[list[Row]]] = deque()
    try:
        for batch in batches:
            running.append(pool.submit(_work, batch, settings, refine))
            while running and (len(running) > 8 * workers or running[0].done()):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except BrokenProcessPool:
        raise InputError(
            "A worker process died, perhaps for lack of memory. Run the command again to resume, "
            "with fewer --workers."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)
