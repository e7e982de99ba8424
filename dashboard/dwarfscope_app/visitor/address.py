"""A visitor's set-up as the query of an address, and back. It holds nothing private."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from dwarfscope._util.option import MAX_TEXT
from dwarfscope.readers.examples import examples
from dwarfscope_app.visitor.form import DEFAULTS, OF_THE_OBJECT
from dwarfscope_app.visitor.lessons import LESSONS
from dwarfscope_app.visitor.record import CHOICES_OF_THE_OBJECT, MYSTERY, NO_SPECTRUM, OWN_DATA
from dwarfscope_app.visitor.state import FIRST_EXAMPLE, State

Query = Mapping[str, str]
MYSTERY_SNRS = (5, 10, 20, 50, 100, 200)
_CHOICE = "v_"
_PRIVATE = (*OF_THE_OBJECT, *(_CHOICE + key for key in CHOICES_OF_THE_OBJECT))
_MOST_CHOICES = 60


def of(state: State) -> str:
    """The query that sets the same page up. What an example or a lesson brings goes unsaid."""
    values: dict[str, Any] = {"view": state.view, "example": state.example, "lesson": state.lesson}
    if state.example == MYSTERY:
        values[MYSTERY] = ":".join(map(str, state.mystery[:3]))
    values |= {"theme": "dark" if state.dark else "default", **state.form.values()}
    values |= {_CHOICE + key: value for key, value in state.choices.items()}
    unsaid = DEFAULTS | {"theme": "default", "lesson": ""}
    if state.is_own:
        values = {key: value for key, value in values.items() if key not in _PRIVATE}
        values["example"] = OWN_DATA
    else:
        unsaid |= state.given
    said = {k: v for k, v in values.items() if v != unsaid.get(k) and len(str(v)) <= MAX_TEXT}
    return "?" + urlencode(said, safe=":,")


def _take_settings(query: Query, state: State) -> None:
    if query.get("example") == OWN_DATA:  # they may be from an old link, and the file is not here
        query = {key: text for key, text in query.items() if key not in _PRIVATE}
    state.form.read(query)
    keys = [key for key in query if key.startswith(_CHOICE) and key != f"{_CHOICE}sheet"]
    chosen = {key.removeprefix(_CHOICE): query[key][:MAX_TEXT] for key in keys[:_MOST_CHOICES]}
    state.choices = state.choices | chosen
    if any(len(text) > MAX_TEXT for text in query.values()):
        state.refuse(f"Parts of this link are over {MAX_TEXT:,} characters, and were ignored.")


def follow(query: Query, state: State) -> None:
    """Set a new visitor's state up as their address says, but for a mystery object."""
    asked, lesson = query.get("example"), LESSONS.get(query.get("lesson", ""))
    if lesson and asked in (None, lesson.example):
        state.load_example(lesson.example)  # what remains when the lesson is left
        state.load_lesson(query["lesson"])
    elif asked not in (OWN_DATA, NO_SPECTRUM, MYSTERY):
        state.load_example(asked if asked in examples() else FIRST_EXAMPLE)
    _take_settings(query, state)
    state.dark = query.get("theme") == "dark"


async def follow_mystery(query: Query, state: State) -> None:
    """Make the mystery object that an address names, which takes too long to do while it loads."""
    try:
        grid, snr, seed = query.get(MYSTERY, "")[:200].split(":")
        numbers = int(snr), int(seed)
        if numbers[0] not in MYSTERY_SNRS or not 0 <= numbers[1] < 2**32:
            raise ValueError
    except ValueError:
        state.refuse("This link's mystery object is garbled. Make a new one in the Learn view.")
        return
    if await state.load_mystery(grid, *numbers):
        _take_settings(query, state)
