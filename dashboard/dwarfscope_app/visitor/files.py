"""Reading a visitor's files: adding, correcting and removing them."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from dwarfscope._util.errors import InputError
from dwarfscope.fitting.prepare import check_spectra
from dwarfscope_app.answer import missing_for_luminosity
from dwarfscope_app.visitor.record import OWN_DATA, Record
from dwarfscope_app.visitor.source import Source

# With a file added or removed, the data are no longer those of an example or a mystery object.
_EDITED = {"example": OWN_DATA, "mystery": None}


class Unread(NamedTuple):
    """A file that was refused, with the other arguments of `Files.read` for the next attempt."""

    source: Source
    add: bool
    row: Any
    fields: dict[str, Any]


def _without(by_file: dict[object, Any], source: Source) -> dict[object, Any]:
    return {key: value for key, value in by_file.items() if key is not source.key}


class Files(Record):
    """The part of `State` that changes the object's spectra."""

    def __init__(self) -> None:
        super().__init__()
        self._correcting = asyncio.Lock()

    def _counted(self, source: Source) -> Source:
        return replace(source, share=self.allowance.take(source.size))

    async def read(
        self,
        source: Source,
        *,
        add: bool = False,
        instead_of: Source | None = None,
        row: Any = None,
        **fields: Any,
    ) -> bool:
        """Read a file, and return whether that worked. If it did not, the page keeps its object.

        The file becomes a new object with these ``fields`` and this ``row`` of triage, unless it
        is to be added to the present one, or to stand ``instead_of`` one of its sources.
        """
        turns = self.turns
        try:
            source = self._counted(await self.runner.call(source.read))
        except InputError as error:
            if turns == self.turns:
                if instead_of is None:
                    self._keep_unread(Unread(source, add, row, fields))
                self._note_misread(source, error)
            else:
                self.refuse(f"{source.name}: {error}")
            return False
        said = f"Read {source.name}."
        if instead_of is not None:
            sources = [source if old.key is instead_of.key else old for old in self.sources]
            self.param.update(sources=sources, misread=_without(self.misread, source))
        elif add:
            try:
                self._add(source, turns)
            except InputError as error:
                self._note_misread(source, error)
                return False
        else:
            said += self.replace_object(fields, sources=[source], example=OWN_DATA, row=row)
        with suppress(InputError):  # a field's fault already stands beside it
            if missing := missing_for_luminosity(self.settings(), self.spectra):
                said += f" For a measured luminosity, give {missing}."
        self.runner.say(said)
        return True

    def _keep_unread(self, unread: Unread) -> None:
        """Hold a refused file so that it can be corrected, if there is room for it."""
        if all(unread.source.key is not source.key for source in self.files):
            with suppress(InputError):  # then it has to be dropped again
                source = self._counted(replace(unread.source, spectrum=None))
                self.unread = unread._replace(source=source)

    def _note_misread(self, source: Source, error: InputError) -> None:
        errors = self.misread | {source.key: str(error)}
        self.misread = {file.key: errors[file.key] for file in self.files if file.key in errors}
        self.refuse(f"{source.name}: {error}")

    def _add(self, source: Source, turns: int) -> None:
        self.check_same_object(turns)
        assert source.spectrum is not None
        check_spectra([*self.spectra, source.spectrum])
        misread = _without(self.misread, source)
        self.param.update(_EDITED, sources=[*self.sources, source], unread=None, misread=misread)

    def remove(self, gone: Source) -> None:
        """Drop one file. The object keeps its values, and its fit becomes stale."""
        kept = [source for source in self.sources if source.key is not gone.key]
        changes: dict[str, Any] = {"corrections": _without(self.corrections, gone)}
        said = f"Removed {gone.name}."
        if len(kept) == len(self.sources):
            changes["unread"] = None
        else:
            changes |= _EDITED | {"sources": kept}
            said += " The object's name, calibration and other values are unchanged."
            if gone.key is self.sources[0].key:  # a row of triage describes the first file
                changes["row"] = None
        self.param.update(changes)
        self.runner.say(said)

    def correct(self, source: Source, **typed: str | bool) -> None:
        """Note some options of `READING` as they were typed for a file."""
        typed = self.corrections.get(source.key, {}) | typed
        self.corrections = self.corrections | {source.key: typed}
        if source.spectrum is not None:  # a refused file's error says what has to be typed
            self.misread = _without(self.misread, source)

    async def read_again(self, source: Source) -> bool:
        """Read one of `files` with its corrections, and return whether that worked."""
        try:
            corrected = source.corrected(self.corrections.get(source.key, {}))
        except InputError as error:
            self._note_misread(source, error)
            return False
        if (unread := self.unread) and unread.source.key is source.key:
            return await self.read(corrected, add=unread.add, row=unread.row, **unread.fields)
        return await self.read(corrected, instead_of=source)

    async def apply_corrections(self, only: Source | None = None) -> bool:
        """Read the files that have new corrections, or only one; False if a file is refused."""
        async with self._correcting:
            for key in [only.key] if only else [source.key for source in self.files]:
                for source in self.awaiting_corrections():
                    if source.key is key and not await self.read_again(source):
                        return False
        return True
