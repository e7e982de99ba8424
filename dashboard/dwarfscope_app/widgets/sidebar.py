"""The steps in order: spectrum, calibration, grids, run."""

from typing import Any

import panel as pn
import panel_material_ui as pmui
import param
from markupsafe import Markup

from dwarfscope._util.errors import clipped
from dwarfscope.fitting import spelling
from dwarfscope.fitting.spelling import AUTOMATIC
from dwarfscope.grids import library
from dwarfscope.methods.registry import METHODS
from dwarfscope.models.atmosphere import names_atmosphere
from dwarfscope.photometry.filter_names import bundled_names, system_of
from dwarfscope.readers import simbad
from dwarfscope.readers.examples import examples
from dwarfscope.spectra.schema import inspect
from dwarfscope.spectra.table import MAX_BYTES
from dwarfscope_app import wording
from dwarfscope_app.visitor.form import (
    DEFAULTS,
    FIELDS,
    MAGNITUDE_EXAMPLE,
    NO_GRID,
    SEATS,
    TOGETHER,
)
from dwarfscope_app.visitor.lookup import look_up
from dwarfscope_app.visitor.record import MYSTERY, NO_SPECTRUM, OWN_DATA
from dwarfscope_app.visitor.state import State
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.dropper import Dropper
from dwarfscope_app.widgets.fetching import fetch
from dwarfscope_app.widgets.fields import faults, field

_IN_SIGHT = ("name", "parallax", "age")
_ELSEWHERE = (*_IN_SIGHT, "methods", "photometry")  # any other option is an advanced one


def grid_title(name: str) -> str:
    """What a grid is called."""
    if names_atmosphere(name):
        return "the atmosphere"
    return str(library.families().get(name, {}).get("title", name))


def grid_titles() -> dict[str, str]:
    """The installed grids' titles, by name."""
    return {name: grid_title(name) for name in library.installed()}


def _method_choices() -> dict[str, str]:
    ready = [method for method in METHODS.values() if not method.missing()]
    choices = {"RFR, then MCMC": DEFAULTS["methods"]}
    choices |= {f"{method.title} only": method.name for method in ready}
    sound = [method for method in ready if method.name != "naive"]
    everything = ",".join(method.name for method in sound)
    if everything not in choices.values():
        choices[", ".join(method.title for method in sound)] = everything
    return choices | {"MCMC beside the naive one": "mcmc,naive"}


def _small_button(label: str, action: Any) -> Any:
    look = {"textTransform": "none", "padding": "0 6px"}
    return ui.button(label, action, size="small", variant="text", margin=0, sx=look)


class Sidebar(pn.viewable.Viewer):
    """The controls of a fit."""

    state = param.ClassSelector(class_=State)

    def __init__(self, state: State) -> None:
        super().__init__(state=state)
        self.examples = pmui.Select(label="Spectrum", options={"": ""}, **ui.FIELD)
        self.unit = ui.Html(height=26, margin=(2, 4), align="center")
        self.swap = _small_button("Read as F_ν", self._swap_unit)
        self.bands = pmui.Select(label="Band", options={"2MASS.J": "2MASS.J"}, **ui.FIELD)
        self.seats = [
            pmui.Select(label=f"Grid {i}", options={"": AUTOMATIC}, **ui.FIELD | {"margin": (5, 4)})
            for i in (1, 2, 3)
        ]
        self.get = _small_button("Get Elf Owl and SAND", self._fetch)
        self.fit = ui.button("Fit", self._fit, primary=True, size="large", **ui.WIDE)
        for button in (self.get, self.fit):
            ui.following(button, state.runner)
        self.summary = ui.Html(css_classes=["also-set"])
        state.form.param.watch(self._show_summary, list(DEFAULTS))
        state.param.watch(self._show_summary, "faults")
        self._show_summary()
        self.advanced = ui.column(margin=0)
        self._show_spectrum()
        self._show_library()
        self._show_filters()
        pn.bind(self._choose_example, self.examples, watch=True)

    def __panel__(self) -> pn.Column:
        state, form = self.state, self.state.form
        fold = pmui.Accordion(
            ("Advanced settings", self.advanced),
            title_variant="body2",
            disable_gutters=True,
            variant="outlined",
            margin=4,
            sx={"& .MuiAccordionDetails-root": {"padding": "0 2px"}},
            **ui.WIDE,
        )
        pn.bind(self._unfold, fold.param.active, watch=True)
        presets = {n.capitalize(): spelling.write_span(a) for n, a in spelling.AGE_PRESETS.items()}
        ages = pmui.Select(label="Age preset", options={"Unknown": "", **presets}, **ui.FIELD)
        kinds = {"Apparent": "apparent", "Absolute": "absolute"}
        kind = pmui.Select(label="Kind", options=kinds, **ui.FIELD)
        magnitude = pmui.TextInput(label="Magnitude", placeholder=MAGNITUDE_EXAMPLE, **ui.FIELD)
        prompt = "Drop a spectrum or a saved fit, or browse"
        return ui.column(
            _step("1 · Spectrum"),
            self.examples,
            Dropper("spectrum", state.upload, state, prompt=prompt, limit=MAX_BYTES),
            ui.row(self.unit, self.swap, height=30),
            ui.row(_step("2 · Calibration"), *self._lookups(), height=26),
            field(state, "name"),
            faults(state, "name"),
            ui.row(ui.linked(self.bands, form, "band"), field(state, "magnitude", magnitude)),
            faults(state, "magnitude"),
            ui.row(ui.linked(kind, form, "kind"), field(state, "parallax")),
            faults(state, "parallax"),
            ui.row(field(state, "age"), ui.linked(ages, form, "age", other="As typed")),
            faults(state, "age"),
            ui.row(_step("3 · Grids"), self.get, height=26),
            *(ui.linked(seat, form, name) for seat, name in zip(self.seats, SEATS, strict=True)),
            faults(state, "grids", TOGETHER),
            self.fit,
            self.summary,
            fold,
            margin=(4, 4),
        )

    def _lookups(self) -> list[Any]:
        def button(label: str, **where: bool) -> Any:
            async def press(event: object) -> None:
                await look_up(self.state, **where)

            return _small_button(label, press)

        online = self.state.owner and simbad.is_installed()
        return [button("Look up"), *([button("in SIMBAD", simbad=True)] if online else [])]

    def _show_summary(self, *events: object) -> None:
        """Whatever is set out of sight, in red if it is at fault."""
        form, said = self.state.form, []
        for name, option in FIELDS.items():
            if name not in _IN_SIGHT and (value := getattr(form, name)) != DEFAULTS[name]:
                text = clipped(" ".join(str(option.choices.get(value, value)).split()), 36)
                text = option.label if option.is_switch else f"{option.label}: {text}"
                said.append(ui.tag("span", text, style="bad" if name in self.state.faults else ""))
        self.summary.show(
            ui.tag("p", ui.tag("b", "Also set. "), Markup("; ").join(said), style="small")
        )
        self.summary.visible = bool(said)

    def _unfold(self, active: object) -> None:
        if not self.advanced.objects:
            methods = pmui.Select(label="Methods", options=_method_choices(), **ui.FIELD)
            missing = filter(None, (method.missing() for method in METHODS.values()))
            self.advanced.objects = [
                ui.linked(methods, self.state.form, "methods"),
                *(ui.Html(ui.tag("p", text, style="muted small")) for text in missing),
                *(
                    part
                    for name in FIELDS
                    if name not in _ELSEWHERE
                    for part in (field(self.state, name), faults(self.state, name))
                ),
            ]

    @param.depends("state.sources", "state.example", watch=True)
    def _show_spectrum(self) -> None:
        state = self.state
        options = {
            f"{e.name} ({e.spectral_type})" if e.spectral_type not in e.name else e.name: e.name
            for e in examples().values()
        }
        if state.example in (OWN_DATA, MYSTERY):
            names = (
                " + ".join(source.name for source in state.sources)
                or "Your object, with no spectrum"
            )
            options = {f"{names[:60]} ": state.example, **options}
        ui.offer(self.examples, {**options, "No spectrum": NO_SPECTRUM}, state.example)
        reading = inspect(state.spectra[0]) if state.sources else None
        text = dict(wording.reading(reading))["Flux"] if reading else "no spectrum"
        self.unit.show(ui.tag("span", f"Flux: {text}"[:44], style="muted small"))
        is_nu = bool(reading and reading.get("flux_shape") == "f_nu")
        relative = bool(reading and not reading["flux_unit"] and state.sources[0].has_file)
        self.swap.param.update(visible=relative, label="Read as F_λ" if is_nu else "Read as F_ν")

    @param.depends("state.library_version", watch=True)
    def _show_library(self) -> None:
        titles = grid_titles()
        named = {title: name for name, title in titles.items()}
        for seat in self.seats:
            ui.offer(seat, {"To suit the object": AUTOMATIC, **named, "None": NO_GRID}, seat.value)
        self.get.visible = self.state.owner and not {"elfowl", "sand"} <= set(titles)

    @param.depends("state.filters", watch=True)
    def _show_filters(self) -> None:
        names = (*bundled_names(), *self.state.filters)
        self.bands.options = {f"{n} (AB)" if system_of(n) == "ab" else n: n for n in names}

    def _choose_example(self, name: str) -> None:
        if name not in (self.state.example, OWN_DATA, MYSTERY):
            self.state.runner.say(self.state.load_example(name).strip())

    async def _swap_unit(self, event: object) -> None:
        source = self.state.sources[0]
        other = "f_lambda" if inspect(source.spectrum).get("flux_shape") == "f_nu" else "f_nu"
        self.state.correct(source, flux_unit=other)
        await self.state.apply_corrections(source)

    async def _fetch(self, event: object) -> None:
        await fetch(self.state, {"elfowl": (), "sand": ()})

    async def _fit(self, event: object) -> None:
        await self.state.run_fit()


def _step(title: str) -> ui.Html:
    return ui.Html(ui.tag("p", title, style="step"), margin=(4, 4, 0, 4), height=20)
