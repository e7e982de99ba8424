"""Long work is a generator of `Progress` states that returns its result."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    """How far a job has come. ``detail`` holds whatever can be shown before it ends."""

    message: str
    fraction: float = 0.0
    detail: Any = None


Steps = Generator[Progress, None, T]


def finish(steps: Steps[T], watch: Callable[[Progress], object] = lambda state: None) -> T:
    """Run a job to its end, passing each state to ``watch``, and return its result."""
    try:
        while True:
            watch(next(steps))
    except StopIteration as stop:
        return stop.value
    finally:
        steps.close()


def within(steps: Steps[T], start: float, end: float, prefix: str = "") -> Steps[T]:
    """Run a job as the part of a larger one that spans ``start`` to ``end``."""
    try:
        while True:
            state = next(steps)
            fraction = start + (end - start) * min(state.fraction, 1.0)
            yield replace(state, message=prefix + state.message, fraction=fraction)
    except StopIteration as stop:
        return stop.value
    finally:
        steps.close()
