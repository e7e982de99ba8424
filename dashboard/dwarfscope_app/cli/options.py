"""The commands' options, made from those of `Settings` and of reading a file."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, TypeVar

import typer

from dwarfscope._util.option import Option
from dwarfscope.fitting.settings import OPTIONS

Command = TypeVar("Command", bound=Callable[..., None])
Texts = list[str] | None
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def _parameter(name: str, option: Option, per_file: bool) -> inspect.Parameter:
    kind: Any = Texts if option.split or per_file else str | None
    more = ""
    if per_file and not option.is_switch:
        more = " Give it once, or once per file with auto for no change."
    if option.split:
        more = " Repeat it for several."
    metavar = "|".join(option.choices) or option.example or None
    declared = typer.Option(option.flag_for(name), metavar=metavar, help=option.help + more)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if option.is_switch else None,
        annotation=Annotated[bool if option.is_switch else kind, declared],
    )


def taking(
    settings: Iterable[str] = (), per_file: Mapping[str, Option] | None = None
) -> Callable[[Command], Command]:
    """Give a command some options of `Settings`, and some for each file, as its ``**given``."""

    def add(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        own += [_parameter(name, OPTIONS[name], False) for name in settings]
        own += [_parameter(name, option, True) for name, option in (per_file or {}).items()]
        command.__dict__["__signature__"] = signature.replace(parameters=own)
        return command

    return add


def chosen(given: Mapping[str, Any]) -> dict[str, Any]:
    """The values of the options of `Settings` that were given."""
    return {
        name: OPTIONS[name].read(text) for name, text in given.items() if text and name in OPTIONS
    }
