"""How each file was read, with corrections; masks; more instruments; photometry."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import panel as pn
import panel_material_ui as pmui
import param
from markupsafe import Markup

from dwarfscope._util.errors import InputError
from dwarfscope._util.option import MAX_TEXT, check_length, items
from dwarfscope.fitting import spelling
from dwarfscope.photometry.points import once_each
from dwarfscope.readers import photometry_table
from dwarfscope.readers.filter_curve import MAX_CURVE_BYTES, read_filter
from dwarfscope.readers.options import READING
from dwarfscope.spectra.schema import inspect
from dwarfscope.spectra.table import MAX_BYTES
from dwarfscope_app import wording
from dwarfscope_app.views.base import View
from dwarfscope_app.views.fit import loaded_spectrum
from dwarfscope_app.visitor.source import WITHOUT_FILE, Source
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.dropper import Dropper
from dwarfscope_app.widgets.fields import faults, field

_PRESETS = {"telluric": "Mask telluric bands", "below-1.2": "Mask below 1.2 µm"}
_MAX_FILTERS = 20
_MAX_NOTES = 50


def _how_it_was_read(source: Source, error: str) -> Markup:
    """What was made of a file, and why its last reading failed if it did."""
    if source.spectrum is None:
        advice = "This file could not be read as it is. Give what it lacks, and read it again."
        said = ui.tag("p", advice, style="bad")
    else:
        facts = inspect(source.spectrum)
        columns = "All columns", ", ".join(facts.get("available_columns", ()))
        said = ui.table([], [*wording.reading(facts), columns]) + ui.notes(facts["notes"])
    if not source.has_file:
        said += ui.tag("p", WITHOUT_FILE, style="muted")
    return said + ui.tag("p", wording.on_the_page(error), style="bad")


class DataView(View):
    """Everything about the input."""

    title = "Data"

    def build(self) -> Sequence[Any]:
        state = self.state
        self._listed: list[object] = []  # the `Source.key` of each file in the list
        self._chosen: object = None  # one of those
        self.file = ui.select("File", {"": 0}, width=260)
        pn.bind(self._choose, self.file, watch=True)
        self.inputs = {name: ui.control(option) for name, option in READING.items()}
        for name, widget in self.inputs.items():
            pn.bind(self._correct, name, widget, watch=True)
        self.presets = {name: ui.switch(label) for name, label in _PRESETS.items()}
        for name, widget in self.presets.items():
            pn.bind(self._toggle, name, widget, watch=True)
        masks = ui.share(400, ui.row(field(state, "range"), field(state, "exclude")))
        switches = ui.wrapped(masks, *self.presets.values())
        self.masks = ui.column(switches, faults(state, "range", "exclude"))
        fields = [self.inputs[name] for name, option in READING.items() if not option.is_switch]
        self.again = ui.button("Read again", self._reread, primary=True)
        corrections = ui.share(
            330,
            *(ui.row(*fields[i : i + 2]) for i in range(0, len(fields), 2)),
            *(self.inputs[name] for name, option in READING.items() if option.is_switch),
            ui.row(self.again, ui.button("Remove this file", self._remove)),
        )
        # These stay on the page when it is redrawn, so that a field keeps the focus and its text.
        self.plot, self.facts = ui.column(margin=0), ui.Html(css_classes=["reading"])
        self.reading = ui.column(
            ui.heading("How the file was read", "reading"),
            ui.wrapped(ui.share(330, self.file, self.facts), corrections),
        )
        typed = pmui.TextAreaInput(
            label="Photometry, one band per line",
            placeholder="WISE.W2=12.26+-0.03\nMIRI.F1000W=1.2+-0.1mJy\nWISE.W4>8.9",
            rows=4,
            max_length=MAX_TEXT,
            margin=(6, 4),
            **ui.WIDE,
        )

        def drop(kind: str, receive: Any, what: str, limit: int) -> Dropper:
            return Dropper(kind, receive, state, prompt=f"Add {what}", limit=limit)

        drops = ui.share(
            300,
            drop(
                "add", partial(state.upload, add=True), "another instrument's spectrum", MAX_BYTES
            ),
            drop(
                "photometry", self._add_bands, "a table of photometry", photometry_table.MAX_BYTES
            ),
            drop(
                "filter", self._add_filter, "a filter curve, named after its file", MAX_CURVE_BYTES
            ),
        )
        heading = ui.heading("More data of the same object")
        bands = field(state, "photometry", typed), faults(state, "photometry")
        self.more = ui.column(heading, ui.wrapped(ui.share(300, *bands), drops))
        return []

    def _source(self) -> Source | None:
        """The file that is chosen in the list."""
        return next((source for source in self.state.files if source.key is self._chosen), None)

    def _typed(self, source: Source) -> dict[str, str | bool]:
        return source.typed_options() | dict(self.state.corrections.get(source.key, {}))

    def _list_files(self) -> Source:
        """Offer the object's files, and return the chosen one: at first, the newest."""
        files = self.state.files
        keys = [source.key for source in files]
        if keys[-1] not in self._listed or self._chosen not in keys:
            self._chosen = keys[-1]
        self._listed, chosen = keys, keys.index(self._chosen)
        ui.offer(self.file, {f"{i + 1}. {s.name[:60]}": i for i, s in enumerate(files)}, chosen)
        return files[chosen]

    @param.depends(
        "state.sources", "state.unread", "state.misread", "state.form.range", "state.form.exclude"
    )
    def draw(self) -> Sequence[Any]:
        """The plot with its masks, then the chosen file's reading."""
        excluded = items(self.state.form.exclude)
        for name, widget in self.presets.items():
            widget.value = name in excluded
        self.plot.objects = [loaded_spectrum(self)]
        if not self.state.files:
            return [self.plot, self.more]
        source = self._list_files()
        for name, value in self._typed(source).items():
            self.inputs[name].param.update(value=value, disabled=not source.has_file)
        self.again.disabled = not source.has_file
        self.facts.show(_how_it_was_read(source, self.state.misread.get(source.key, "")))
        if self.state.unread:
            return [self.reading, self.plot, self.masks, self.more]
        return [self.plot, self.masks, self.reading, self.more]

    def _choose(self, index: int) -> None:
        if not self._drawing and index in range(len(self._listed)):
            self._chosen = self._listed[index]
            self.invalidate()

    def _toggle(self, name: str, on: bool) -> None:
        excluded = items(self.state.form.exclude)
        if on != (name in excluded):
            others = [item for item in excluded if item != name]
            self.state.form.exclude = ", ".join([*others, name] if on else others)

    def _correct(self, name: str, value: str | bool | None) -> None:
        """Apply a correction at once; but a refused file may need several, and waits for them."""
        source, value = self._source(), "" if value is None else value
        if source and value != self._typed(source)[name]:
            self.state.correct(source, **{name: value})
            if source.spectrum is not None:
                pn.state.execute(partial(self.state.apply_corrections, source))

    async def _reread(self, event: object) -> None:
        if source := self._source():
            await self.state.read_again(source)

    def _remove(self, event: object) -> None:
        if source := self._source():
            self.state.remove(source)

    async def _add_bands(self, name: str, data: bytes) -> None:
        state, turns = self.state, self.state.turns
        table = await state.runner.call(photometry_table.read_photometry, data)
        table = table.with_curves(state.filters)
        state.check_same_object(turns)
        bands = spelling.bands(state.form.photometry)
        known = once_each(spelling.points(bands), state.filters)
        if not (new := once_each([*known, *table], state.filters)[len(known) :]):
            raise InputError("Its bands are all in the photometry already.")
        spelling.points(bands := [*bands, *map(str, new)])  # which refuses too many
        check_length(text := "\n".join(bands))
        state.notes = tuple(dict.fromkeys((*state.notes, *table.notes)))[-_MAX_NOTES:]
        state.form.photometry = text
        state.runner.say(" ".join([f"Read {len(new)} bands from {name}.", *table.notes]))

    async def _add_filter(self, name: str, data: bytes) -> None:
        band = re.sub(r"[^\w.-]+", "_", name.rpartition(".")[0] or name)[:40]
        curve = await self.state.runner.call(read_filter, data)
        if len(self.state.filters) >= _MAX_FILTERS:
            raise InputError(f"A page holds up to {_MAX_FILTERS} curves of your own.")
        done = "Replaced" if band in self.state.filters else "Added"
        self.state.filters = self.state.filters | {band: curve}
        self.state.runner.say(f"{done} the filter {band}.")
