"""What a fit has to say, as codes and values. `dwarfscope.report` puts them in words."""

from typing import Any


class Note(dict[str, Any]):
    """A ``code``, and the values that its sentence needs. A flag is a note that gives a doubt."""

    def __init__(self, code: str, **values: Any) -> None:
        super().__init__(code=code, **values)


Notes = list[Note | str]  # text is from outside the fit: a reader, a grid's caveat, a user's method
