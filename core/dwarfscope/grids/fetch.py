"""Download the grids of the registry, check them and convert them."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import requests

from dwarfscope.errors import InputError, unknown
from dwarfscope.grids import library
from dwarfscope.grids.schema import Report, write_grid
from dwarfscope.grids.ucdmcmc import read_ucdmcmc
from dwarfscope.progress import Progress, Steps, within

ADDRESS = (
    "https://raw.githubusercontent.com/aburgasser/ucdmcmc/"
    "8240bb7570fa4981cbdd01fcae2e0a00546d2cf4/src/ucdmcmc/models"
)
_CHUNK = 1 << 19
_MAX_BYTES = 2 << 30


def git_blob_id(path: Path) -> str:
    """The checksum that git gives a file's content."""
    total = hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: total).hexdigest()


def _chunks(source: str, file: str) -> Iterator[tuple[bytes, int]]:
    """Pieces of a file with its whole size; FileNotFoundError if the source lacks it."""
    if source.startswith(("http://", "https://")):
        with requests.get(f"{source.rstrip('/')}/{file}", stream=True, timeout=20) as response:
            if response.status_code == 404:
                raise FileNotFoundError(file)
            response.raise_for_status()
            size = int(response.headers.get("content-length", 0))
            yield from ((chunk, size) for chunk in response.iter_content(_CHUNK))
    else:
        path = Path(source.removeprefix("file://")) / file
        with path.open("rb") as stream:
            yield from ((c, path.stat().st_size) for c in iter(lambda: stream.read(_CHUNK), b""))


def _download(source: str, target: Path, checksum: str) -> Steps[None]:
    try:
        with target.open("wb") as out:
            for chunk, size in _chunks(source, target.name):
                out.write(chunk)
                done = out.tell()
                if done > _MAX_BYTES:
                    break
                yield Progress(f"{target.name}: {done / 1e6:.1f} MB", done / size if size else 0)
    except requests.RequestException as error:
        raise InputError(
            f"Could not download {target.name} ({type(error).__name__}). Check the network, or set "
            "DWARFSCOPE_MIRROR to a copy of the files. The bundled grids work without it."
        ) from error
    if git_blob_id(target) != checksum:
        raise InputError(
            f"{target.name} does not match its checksum, so nothing was installed. Try again, or "
            "check the mirror."
        )


def fetch_grid(name: str) -> Steps[dict[str, Report]]:
    """Install every sampling of a grid that is not yet at hand; returns a report on each."""
    registry = library.registry()
    if name not in set(registry["grid"]) and name not in library.installed():
        raise unknown("grid to fetch", name, dict.fromkeys(registry["grid"]))
    lacking = next(row for row in library.list_grids() if row["name"] == name)["fetchable"]
    wanted = registry[(registry["grid"] == name) & registry["sampling"].isin(lacking)]
    if wanted.empty:
        return {}
    source = os.environ.get("DWARFSCOPE_MIRROR") or ADDRESS
    reports, absent = {}, []
    with library.staging(name) as folder:
        for i, row in enumerate(wanted.to_dict("records")):
            models, waves = folder.parent / row["file"], folder.parent / row["wavelength_file"]
            try:
                steps = _download(source, models, row["git_blob_sha1"])
                yield from within(steps, i / len(wanted), (i + 0.9) / len(wanted))
                steps = _download(source, waves, row["wavelength_git_blob_sha1"])
                yield from within(steps, (i + 0.9) / len(wanted), (i + 1) / len(wanted))
            except FileNotFoundError:
                absent.append(row["sampling"])
                continue
            wavelength, power, block, attrs = read_ucdmcmc(models, waves, row["sampling"])
            attrs |= library.families()[name]
            target = folder / f"{row['sampling']}.nc"
            reports[row["sampling"]] = write_grid(target, wavelength, power, block, attrs)
        if not reports and name not in library.installed():
            raise InputError(
                f"The download source has no file of {name}. Check DWARFSCOPE_MIRROR, or import "
                "the publisher's files. The bundled grids work without it."
            )
    return reports | {s: Report(notes=["The download source lacks this sampling."]) for s in absent}
