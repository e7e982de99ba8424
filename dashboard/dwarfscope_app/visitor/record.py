"""The object on a visitor's page: its data, its values and its fit, and whether that is stale."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import param
import xarray as xr

from dwarfscope._util.errors import InputError
from dwarfscope.fitting.settings import Settings
from dwarfscope.readers.catalogue import key_of
from dwarfscope_app.visitor.allowance import Allowance, Share
from dwarfscope_app.visitor.form import DEFAULTS, OF_THE_OBJECT, Form
from dwarfscope_app.visitor.jobs import Runner
from dwarfscope_app.visitor.lessons import LESSONS
from dwarfscope_app.visitor.source import Source

OWN_DATA, NO_SPECTRUM, MYSTERY = "own", "none", "mystery"
CHOICES_OF_THE_OBJECT = ("point", "pins", "overlay")

Inputs = tuple[list[Source], Settings | None]


class Snapshot(NamedTuple):
    """Everything needed to put an object back on the page, after a reload or a lesson."""

    record: dict[str, Any]
    fields: dict[str, Any]
    lent: dict[str, Any]
    filters: dict[str, Any]
    choices: dict[str, Any]

    @property
    def size(self) -> int:
        """The bytes of its files, spectra and fit."""
        sources = {*self.record["sources"], *self.record["finished_from"][0]}
        fit, earlier = self.record["finished"], self.record["before_lesson"]
        size = sum(source.size for source in sources)
        return size + (fit.nbytes if fit else 0) + (earlier.size if earlier else 0)


def _readings(sources: list[Source]) -> list[tuple[object, dict[str, Any]]]:
    return [(source.key, source.options) for source in sources]


class Record(param.Parameterized):
    """The parameters that views watch. `State` adds what a visitor can do to them."""

    form = param.ClassSelector(class_=Form)
    runner = param.ClassSelector(class_=Runner)
    view = param.String("Fit")
    dark = param.Boolean(False)
    filters = param.Dict({})
    faults = param.Dict({}, doc="What is wrong with the form, by field.")
    stale = param.Boolean(False)
    coverages = param.Dict({}, doc="Results of `calibrate`, by grid, method and recipe.")
    cards = param.Dict({}, doc="Results of `report_card`, by grid.")
    library_version = param.Integer(0)
    choices = param.Dict({}, doc="What the views' own controls are set to, for the address.")
    turns = param.Integer(0, doc="How many times an object has been loaded, even the same one.")

    # The object's record. `replace_object` puts all of it back to these defaults.
    example = param.String(NO_SPECTRUM, doc="An example's name, or where else the data are from.")
    sources = param.List([])
    corrections = param.Dict({}, doc="The reading options typed in Data, by `Source.key`.")
    misread = param.Dict({}, doc="Why the last reading of a file failed, by `Source.key`.")
    given = param.Dict({}, doc="The fields that came with the object.")
    notes = param.Parameter((), doc="On its tables of photometry.")
    found = param.Dict({}, doc="What a lookup matched.")
    looked_up_as = param.String("", doc="What the Name field held after that lookup.")
    lesson = param.String("")
    before_lesson = param.Parameter(None, doc="The `Snapshot` that leaving the lesson restores.")
    mystery = param.Parameter(None)
    row = param.Parameter(None, doc="The sheet and the row of triage that it was opened from.")
    finished = param.Parameter(None, doc="Its last whole fit; only that is saved.")
    finished_from = param.Parameter(([], None), doc="The `Inputs` of that fit.")
    RECORD = (
        *("example", "sources", "corrections", "misread", "given", "notes", "found"),
        *("looked_up_as", "lesson", "before_lesson", "mystery", "row", "finished", "finished_from"),
    )
    # What is under way for it, which a reload does not keep.
    fit = param.Parameter(None, doc="What the views show: while a fit runs, its stages.")
    live = param.Parameter(None, doc="The `Update` of the method that is running.")
    unread = param.Parameter(None, doc="The `Unread` file that was last refused.")

    def __init__(self) -> None:
        super().__init__(form=Form(), runner=Runner())
        self.allowance = Allowance()
        self._share: Share | None = None  # of a record that came whole
        self._running: Inputs | None = None  # of this object's fit, while one runs
        self.form.param.watch(self._check_form, list(DEFAULTS))
        self.form.param.watch(self._check_name, "name")

    @property
    def spectra(self) -> list[xr.Dataset]:
        """The loaded spectra."""
        return [source.spectrum for source in self.sources if source.spectrum is not None]

    @property
    def files(self) -> list[Source]:
        """The loaded spectra's sources, then any file that was refused."""
        return [*self.sources, *([self.unread.source] if self.unread else [])]

    @property
    def is_own(self) -> bool:
        """Whether the data are the visitor's own files or photometry, which no link carries."""
        return self.example == OWN_DATA or (
            self.example == NO_SPECTRUM and bool(self.form.photometry)
        )

    def settings(self) -> Settings:
        """The settings as they are typed now, or an InputError."""
        return replace(self.form.settings(self.filters, self.notes), found=self.found)

    def awaiting_corrections(self) -> list[Source]:
        """The files that have not yet been read with the options typed for them."""
        return [
            source
            for source in self.files
            if not source.is_read_with(self.corrections.get(source.key, {}))
        ]

    def refuse(self, error: object) -> None:
        """Say why something could not be done."""
        self.runner.say(str(error), failed=True)

    @param.depends("filters", "corrections", watch=True)
    def _check_form(self, *events: object) -> None:
        if self.runner.failed:  # a refusal is of what was typed then
            self.runner.say("")
        self.faults = self.form.faults(self.filters)
        self._check_stale()

    @param.depends("sources", "unread", watch=True)
    def _check_stale(self) -> None:
        inputs = self.finished_from if self.fit is self.finished else self._running
        sources, settings = inputs or ([], None)
        self.stale = self.fit is not None and (
            bool(self.faults or self.awaiting_corrections())
            or _readings(sources) != _readings(self.sources)
            or settings != self.settings()
        )

    def _check_name(self, event: object) -> None:
        """Clear the values that a lookup filled in once the name is that of another object."""
        match = self.found
        if not match or key_of(self.form.name) in map(key_of, (self.looked_up_as, match["name"])):
            return
        self.param.update(found={}, looked_up_as="")
        if cleared := self.form.without_values_of(match):
            self.form.param.update(cleared)
            self.runner.say(
                f"The name has changed, so the values looked up for {match['name']} were cleared: "
                f"{', '.join(OF_THE_OBJECT[name] for name in cleared)}."
            )

    def _choices_for_next_object(self) -> dict[str, Any]:
        """The views' controls, without those that this object or its lesson set."""
        choices = {k: v for k, v in self.choices.items() if k not in CHOICES_OF_THE_OBJECT}
        for key in LESSONS[self.lesson].choices if self.lesson else ():
            choices.pop(key, None)
            if key in self.before_lesson.choices:
                choices[key] = self.before_lesson.choices[key]
        return choices

    def replace_object(
        self,
        fields: Mapping[str, Any],
        share: Share | None = None,
        choices: Mapping[str, Any] | None = None,
        **record: Any,
    ) -> str:
        """Load another object, which has these fields and this record, and nothing of the last.

        ``choices`` sets some of the views' controls. Returns a sentence on what was cleared, or
        nothing.
        """
        if self._running:
            self.runner.cancel()
        self._running, self._share = None, share
        names = *self.RECORD, "live", "unread"
        values = {name: copy(self.param[name].default) for name in names}
        values |= {"given": dict(fields), "turns": self.turns + 1} | record
        values["choices"] = self._choices_for_next_object() | dict(choices or {})
        with param.parameterized.batch_call_watchers(self):
            self.param.update(values, fit=values["finished"])
            cleared = ", ".join(self.form.turn(fields))
        self._check_stale()
        return f" A new object starts afresh, so these were cleared: {cleared}." if cleared else ""

    def check_same_object(self, turns: int) -> None:
        """Raise if another object was loaded since `turns` had this value."""
        if turns != self.turns:
            raise InputError(
                "Another object was loaded meanwhile. If it is that one's, drop it again."
            )

    def snapshot(self) -> Snapshot:
        """The object and the settings as they are now."""
        record = {name: getattr(self, name) for name in self.RECORD}
        return Snapshot(record, self.form.values(), self.form.lent, self.filters, self.choices)

    def restore(self, snapshot: Snapshot, share: Share | None) -> None:
        """Put a snapshot back on the page. ``share`` accounts for its memory."""
        self.filters = snapshot.filters | self.filters
        self.replace_object(snapshot.fields, share, snapshot.choices, **snapshot.record)
        self.form.lent = snapshot.lent
