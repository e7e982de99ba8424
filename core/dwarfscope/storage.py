"""Where the user's grids and caches live, and how files get there whole."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import platformdirs

from dwarfscope.errors import InputError


def home() -> Path:
    """The folder of the user's grids and caches; ``DWARFSCOPE_HOME`` moves it."""
    return Path(os.environ.get("DWARFSCOPE_HOME") or platformdirs.user_data_dir("dwarfscope"))


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` only if the block succeeds."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
            scratch = Path(folder) / path.name
            yield scratch
            scratch.replace(path)
    except OSError as error:
        raise InputError(
            f"Cannot write {path} ({error.strerror or error}). Choose a folder that exists, "
            "is writable and has room."
        ) from error


def digest(*parts: object) -> str:
    """A short, stable hash of arrays and JSON-like values."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(part.tobytes())
        else:
            total.update(json.dumps(part, sort_keys=True, default=repr).encode())
    return total.hexdigest()[:24]
