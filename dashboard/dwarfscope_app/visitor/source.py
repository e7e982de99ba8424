"""A visitor's file, and the spectrum that is read from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import xarray as xr

from dwarfscope._util.errors import InputError
from dwarfscope.readers.examples import example
from dwarfscope.readers.options import READING
from dwarfscope.readers.read import read_spectrum
from dwarfscope_app.visitor.allowance import Share

WITHOUT_FILE = "This spectrum came without its file. Drop the file to read it another way."


@dataclass(frozen=True, eq=False)
class Source:
    """A file and the options to read it with. One from a saved fit has only its spectrum."""

    name: str
    data: bytes | None = None
    options: dict[str, Any] = field(default_factory=dict)
    spectrum: xr.Dataset | None = None
    is_example: bool = False
    share: Share | None = None  # of the visitor's allowance
    key: object = field(default_factory=object)  # the same however the file is read

    @property
    def size(self) -> int:
        """The bytes that it holds."""
        return len(self.data or b"") + (0 if self.spectrum is None else self.spectrum.nbytes)

    @property
    def has_file(self) -> bool:
        """Whether it can be read again with other options."""
        return self.is_example or self.data is not None

    def typed_options(self) -> dict[str, str | bool]:
        """Every option of `READING` as a field or a switch shows it."""
        typed: dict[str, str | bool] = {}
        for name, option in READING.items():
            value = self.options.get(name)
            typed[name] = bool(value) if option.is_switch else "".join(option.entries(value))
        return typed

    def corrected(self, typed: Mapping[str, str | bool]) -> "Source":
        """The source with some options as they were typed; a blank leaves one to the reader."""
        options = dict(self.options)
        for name, value in typed.items():
            options.pop(name, None)
            if given := value.strip() if isinstance(value, str) else value:
                options[name] = READING[name].read(given)
        return replace(self, options=options)

    def is_read_with(self, typed: Mapping[str, str | bool]) -> bool:
        """Whether some typed options are the ones that it already has."""
        try:
            # Compared as text, because NaN is a number that can be typed and equals nothing.
            return self.corrected(typed).typed_options() == self.typed_options()
        except InputError:
            return False

    def read(self) -> "Source":
        """The source with its spectrum."""
        if self.is_example:
            return replace(self, spectrum=example(self.name).spectrum(**self.options))
        if self.data is None:
            raise InputError(WITHOUT_FILE)
        return replace(self, spectrum=read_spectrum(self.data, name=self.name, **self.options))
