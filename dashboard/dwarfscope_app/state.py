"""What one visitor has loaded, chosen and computed."""

import asyncio
from dataclasses import dataclass, field, replace
from typing import Any

import param
import xarray as xr

from dwarfscope import results
from dwarfscope.errors import InputError
from dwarfscope.inference.prepare import MAX_SPECTRA
from dwarfscope.pipeline import Update, fit_steps
from dwarfscope.settings import Settings
from dwarfscope.spectra.examples import example
from dwarfscope.spectra.read import read_spectrum
from dwarfscope_app import parsing
from dwarfscope_app.form import OF_THE_OBJECT, Form
from dwarfscope_app.jobs import Runner

FIRST_EXAMPLE = "Gliese 584C"
OWN_DATA, NO_SPECTRUM = "own", "none"
_HDF5 = b"\x89HDF"


@dataclass(frozen=True, eq=False)
class Source:
    """A file and the options to read it with. One from a saved fit has only its spectrum."""

    name: str
    data: bytes | None = None
    options: dict[str, Any] = field(default_factory=dict)
    spectrum: xr.Dataset | None = None
    is_example: bool = False

    def read(self) -> "Source":
        """The source with its spectrum."""
        if self.is_example:
            return replace(self, spectrum=example(self.name).spectrum(**self.options))
        if self.data is None:
            raise InputError(
                "This spectrum came without its file. Drop the file to read it another way."
            )
        return replace(self, spectrum=read_spectrum(self.data, name=self.name, **self.options))


class State(param.Parameterized):
    """Views read this and call its methods; they hold no science."""

    view = param.String("Fit")
    dark = param.Boolean(False)
    example = param.String(NO_SPECTRUM)
    sources = param.List([])
    unread = param.Parameter(None, doc="A file that was refused, and whether it was to be added.")
    filters = param.Dict({})
    fit = param.Parameter(None)
    stale = param.Boolean(False)
    live = param.Parameter(None, doc="The `Update` of the method that is running.")
    truth = param.Parameter(None, doc="The grid and parameters of a mystery object.")
    lesson = param.String("")
    coverages = param.Dict({}, doc="Results of `calibrate`, by grid, method and recipe.")
    library_version = param.Integer(0)
    choices = param.Dict({}, doc="What the views' own controls are set to, for the URL.")

    def __init__(self, *, owner: bool = False) -> None:
        super().__init__()
        self.owner, self.form, self.runner = owner, Form(), Runner()
        self._fitted: tuple[list[Source], Settings | None] = ([], None)
        self._inherited: dict[str, Any] = {}
        self.fitting = False
        self.form.param.watch(self._check_stale, list(Form.defaults()))
        self.param.watch(self._check_stale, ["sources", "filters"])

    @property
    def spectra(self) -> list[xr.Dataset]:
        """The loaded spectra."""
        return [source.spectrum for source in self.sources]

    def settings(self) -> Settings:
        """The settings as they are typed now, or an InputError."""
        return self.form.settings(self.filters)

    def refuse(self, error: object) -> None:
        """Say why something could not be done."""
        self.runner.say(str(error), failed=True)

    def _check_stale(self, *events: object) -> None:
        try:
            self.stale = self.fit is not None and self._fitted != (self.sources, self.settings())
        except InputError:
            self.stale = self.fit is not None

    def _mark_inherited(self) -> None:
        self._inherited = {name: getattr(self.form, name) for name in OF_THE_OBJECT}

    def replace_object(
        self, sources: list[Source], choice: str = OWN_DATA, truth: Any = None, **fields: Any
    ) -> None:
        """Turn to another object. The last one's calibration goes, unless it was typed in since."""
        if self.fitting:
            self.fitting = False
            self.runner.cancel()
        gone = {
            n: ""
            for n in OF_THE_OBJECT
            if choice != OWN_DATA or fields or getattr(self.form, n) == self._inherited.get(n)
        }
        self.form.param.update(
            gone | ({"kind": "apparent"} if "magnitude" in gone else {}) | fields
        )
        self._mark_inherited()
        self.param.update(
            sources=sources, example=choice, unread=None, truth=truth, fit=None, live=None
        )

    def load_example(self, name: str) -> None:
        """Load a bundled spectrum with its magnitude and age; ``none`` empties the page."""
        if name == NO_SPECTRUM:
            self.replace_object([], name)
            return
        fields, known = {}, example(name).options
        if known:
            point = known["abs_mag"]
            fields = {
                "band": point.filter,
                "kind": "absolute",
                "age": parsing.write_span(known["age"]),
            }
            fields["magnitude"] = parsing.write_measurement((point.value, point.error))
        self.replace_object([Source(name, is_example=True).read()], name, **fields)

    async def upload(self, name: str, data: bytes, *, add: bool = False, **fields: Any) -> None:
        """Take a dropped file: a spectrum, or a saved fit."""
        await self.runner.ready.wait()
        if data.startswith(_HDF5) and not add:
            await self._open_fit(name, data)
        elif add and len(self.sources) >= MAX_SPECTRA:
            self.refuse(f"One fit takes up to {MAX_SPECTRA} spectra. Remove one first.")
        else:
            await self.read(Source(name, data), add=add, **fields)

    async def read(
        self, source: Source, *, add: bool = False, instead_of: Source | None = None, **fields: Any
    ) -> None:
        """Read a source, and only if that works put it in its place."""
        try:
            source = await asyncio.to_thread(source.read)
        except InputError as error:
            if instead_of is None:
                self.unread = source, add
            self.refuse(
                f"{source.name}: {error}"
                + " The Data view has these options." * ("(--" in str(error))
            )
            return
        if instead_of is not None:
            self.sources = [source if old is instead_of else old for old in self.sources]
        elif add:
            self.param.update(sources=[*self.sources, source], unread=None, example=OWN_DATA)
        else:
            self.replace_object([source], **fields)
        hint = " For a radius, give a magnitude and a parallax." * (
            not self.form.magnitude and not self.form.parallax
        )
        self.runner.say(f"Read {source.name}.{hint}")

    async def _open_fit(self, name: str, data: bytes) -> None:
        try:
            fit = await asyncio.to_thread(results.load_fit, data)
            settings = results.settings_of(fit)
        except InputError as error:
            self.refuse(f"{name}: {error}")
            return
        self.replace_object([Source(s.attrs["name"], spectrum=s) for s in results.spectra_of(fit)])
        self.filters = dict(settings.filters)
        self.form.fill(settings)
        self._mark_inherited()
        self._fitted = self.sources, self.settings()
        self.param.update(fit=fit, stale=False)
        self.runner.say(f"Opened the saved fit {name}.")

    async def run_fit(self) -> None:
        """Fit what is loaded, showing each stage as it ends."""
        await self.runner.ready.wait()
        try:
            sources, settings = self.sources, self.settings()
        except InputError as error:
            self.refuse(error)
            return
        if self.runner.busy:
            return

        def publish(fit: xr.DataTree) -> None:
            if self.fitting:
                self._fitted = sources, settings
                self.param.update(fit=fit, live=None)
                self._check_stale()

        def watch(updates: list[Update]) -> None:
            for stage in [update.fit for update in updates if update.fit is not None][-1:]:
                publish(stage)
            if updates[-1].fit is None and self.fitting:
                self.live = updates[-1]

        self._mark_inherited()
        self.fitting = True
        try:
            if (fit := await self.runner.run(fit_steps(self.spectra, settings), watch)) is not None:
                publish(fit)
            elif (
                self.fitting and self.fit is not None
            ):  # what a stopped fit had found stands in full
                self.param.trigger("fit")
        finally:
            self.fitting, self.live = False, None
