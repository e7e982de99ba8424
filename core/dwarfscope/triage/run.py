"""Triage a folder or a table into a CSV file."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from dwarfscope._util.errors import InputError
from dwarfscope._util.progress import Progress, Steps
from dwarfscope.fitting.selection import candidates
from dwarfscope.fitting.settings import Settings
from dwarfscope.fitting.spelling import AUTOMATIC
from dwarfscope.grids.library import LIBRARY
from dwarfscope.triage import cluster, local, output, resume
from dwarfscope.triage.targets import Candidate, find_targets

BATCH = 16
_BATCH_BYTES = 20_000_000


@dataclass
class Tally:
    """How many rows were there already, and how many were added."""

    resumed: int = 0
    ok: int = 0
    failed: int = 0
    notes: tuple[str, ...] = ()  # on the whole run, such as on unused columns
    left: int = 0  # spectra that have no row yet
    failed_before: int = 0  # of the rows that were there already


def _progress(tally: Tally) -> Progress:
    done = tally.resumed + tally.ok + tally.failed
    total = done + tally.left
    return Progress(f"{done:,} of {total:,} spectra", done / total, tally)


def _batches(targets: Sequence[Candidate], size: int) -> Iterator[list[Candidate]]:
    batch: list[Candidate] = []
    for target in targets:
        batch.append(target.loaded())
        if len(batch) == size or sum(len(t.data or b"") for t in batch) > _BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch


def triage(
    source: str | Path,
    out: str | Path,
    settings: Settings | None = None,
    *,
    refine: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> Steps[Tally]:
    """Write one row per spectrum to ``out``, resuming a run that had the same settings.

    The detail of each progress state is the `Tally` so far. A state is idle while a Dask
    scheduler has no worker.
    """
    source, out, settings = Path(source), Path(out), settings or Settings()
    if source.resolve() == out.resolve():
        raise InputError("The output would replace the input table. Give another output file.")
    output.check_output(out)
    root, targets, notes = find_targets(source, [out, output.record_path(out)])
    grids = [str(name) for name in settings.grids if name != AUTOMATIC]
    if not grids or AUTOMATIC in settings.grids:
        grids += [name for name in candidates(LIBRARY) if name not in grids]
    record = {
        "settings": {**json.loads(settings.to_json()), "refine": refine},
        "grids": {
            name: [grid.attrs["checksum"] for grid in LIBRARY.samplings(name)] for name in grids
        },
        "version": version("dwarfscope"),
        "root": str(root),
        "spectra": len(targets),
    }
    readable = [target.notes for target in targets if not target.refusal] or [()]
    notes += [note for note in readable[0] if all(note in others for others in readable)]
    with output.exclusive(out), resume.resumed(out, record, targets, overwrite) as earlier:
        waiting = [target for target in targets if target.id not in earlier.done]
        tally = Tally(len(earlier.done), left=len(waiting), failed_before=earlier.failed)
        tally.notes = (*notes, *earlier.notes)
        size = 4 if refine else BATCH
        batches = _batches(waiting, size)
        cores = (
            len(os.sched_getaffinity(0))
            if hasattr(os, "sched_getaffinity")
            else os.cpu_count() or 1
        )
        workers = max(min(workers or cores, -(-len(waiting) // size)), 1)
        results = (
            cluster.run(batches, settings, refine, scheduler, grids)
            if scheduler
            else local.run(batches, settings, refine, workers)
        )
        yield _progress(tally)
        with closing(results):
            for rows in results:
                if not rows:
                    waits = f"The Dask scheduler has no worker. Start one: dask worker {scheduler}"
                    yield replace(_progress(tally), message=waits, idle=True)
                    continue
                output.append(out, rows)
                tally.ok += sum(row["status"] == "ok" for row in rows)
                tally.failed += sum(row["status"] != "ok" for row in rows)
                tally.left -= len(rows)
                yield _progress(tally)
    return tally
