"""Where the user's grids and caches live, and how files get there whole."""

import errno
import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock

from dwarfscope._util.errors import InputError

_SCRATCH = ".partial-dwarfscope-"


def home() -> Path:
    """The folder of the user's grids and caches; ``DWARFSCOPE_HOME`` moves it."""
    return Path(os.environ.get("DWARFSCOPE_HOME") or platformdirs.user_data_dir("dwarfscope"))


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write, such as a full disk, into a refusal."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path} ({error.strerror or error}). Choose a folder that exists, "
            "is writable and has room."
        ) from error


def check_replaceable(path: Path, is_own: Callable[[Path], bool], kind: str) -> None:
    """Refuse to write anywhere but a new file, an empty one, or one of this output's own kind."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")
    try:
        if not path.exists() or (path.is_file() and (not path.stat().st_size or is_own(path))):
            return
    except (OSError, ValueError, TypeError):  # what cannot be read is not known to be ours
        pass
    raise InputError(f"{path} exists and is not {kind}. Choose another name, or delete it.")


def sweep(parent: Path) -> None:
    """Delete the scratch folders that killed runs have left in a folder."""
    # Earlier releases used the bare prefix, which outside our home could be another program's.
    prefix = ".partial-" if parent.is_relative_to(home()) else _SCRATCH
    for path in parent.glob(f"{prefix}*"):
        folder = path.with_name(path.name.removesuffix(".lock"))
        with suppress(OSError), FileLock(f"{folder}.lock", timeout=0):  # a live run holds it
            shutil.rmtree(folder, ignore_errors=True)
            Path(f"{folder}.lock").unlink()


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A folder that is deleted afterwards; if the process is killed, by the next `sweep`."""
    if not parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    sweep(parent)
    folder = parent / f"{_SCRATCH}{secrets.token_hex(6)}"
    try:
        with FileLock(f"{folder}.lock", thread_local=False):
            try:
                folder.mkdir()
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
    finally:
        with suppress(OSError):
            Path(f"{folder}.lock").unlink()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` only if the block succeeds.

    A file that is replaced keeps its permissions, and a link keeps pointing to it.
    """
    target = path.resolve() if path.is_symlink() else path
    with writing(path), scratch_folder(target.parent) as folder:
        folder.chmod(0o700)
        yield folder / path.name
        if target.exists():
            shutil.copymode(target, folder / path.name)
        (folder / path.name).replace(target)


def digest(*parts: object) -> str:
    """A short, stable hash of arrays and JSON-like values."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(part.tobytes())
        else:
            total.update(json.dumps(part, sort_keys=True, default=repr).encode())
    return total.hexdigest()[:24]
