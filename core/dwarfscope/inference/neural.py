"""The door to neural posterior estimation, which needs the ``npe`` extra."""

from importlib.util import find_spec

from dwarfscope.errors import InputError
from dwarfscope.inference.model import Model
from dwarfscope.inference.result import Result
from dwarfscope.progress import Steps

HOW_TO_INSTALL = 'NPE needs torch and zuko. In the dwarfscope checkout, run: pip install ".[npe]"'


def available() -> bool:
    """Whether torch and zuko are installed."""
    return all(find_spec(name) for name in ("torch", "zuko"))


def require() -> None:
    """Refuse to go on without them."""
    if not available():
        raise InputError(HOW_TO_INSTALL)


def by_npe(model: Model) -> Steps[Result]:
    """Train or load the estimator that suits the data, and ask it."""
    require()
    from dwarfscope.inference.npe import retrieve

    return retrieve(model)
