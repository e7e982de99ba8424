"""Taking results away."""

import io
from collections.abc import Sequence
from functools import partial
from typing import Any

import panel_material_ui as pmui
import param
from markupsafe import Markup

from dwarfscope._util.errors import InputError
from dwarfscope._util.option import items
from dwarfscope.report.results import atmosphere_of
from dwarfscope.synthetic import synthetic_magnitudes, why_no_magnitudes
from dwarfscope_app import export, wording
from dwarfscope_app.export import repeat
from dwarfscope_app.views.base import View
from dwarfscope_app.widgets import ui

_LABELS = (
    {
        "fit.nc": "The fit (netCDF)",
        "report.html": "Report (HTML)",
        "table.csv": "Table (CSV)",
        "table.tex": "Table (LaTeX)",
        "references.bib": "BibTeX",
    },
    {
        "spectrum.pdf": "Spectrum (PDF)",
        "spectrum.svg": "Spectrum (SVG)",
        "closest.pdf": "Closest models (PDF)",
        "corner.pdf": "Corner plot (PDF)",
        "corner.svg": "Corner plot (SVG)",
        "adopted.pdf": "Adopted posterior (PDF)",
    },
)
_OF_AN_ATMOSPHERE = {
    "atmosphere.pdf": "Atmosphere's spectrum (PDF)",
    "profile.pdf": "Temperature profile (PDF)",
    "abundances.pdf": "Abundances (PDF)",
}
_KINDS = (
    "Apparent with a parallax or an apparent flux; absolute with only an absolute magnitude. For "
    "a relative spectrum only colours mean anything."
)


class SaveView(View):
    """Files, the lines that repeat the fit, and synthetic magnitudes."""

    title = "Save"

    def build(self) -> Sequence[Any]:
        self.rows = [
            ui.wrapped(
                *(
                    pmui.FileDownload(
                        label=label,
                        filename=f"dwarfscope-{product}",
                        callback=partial(self._file, product),
                        color="primary",
                        variant="outlined",
                        margin=4,
                    )
                    for product, label in labels.items()
                )
            )
            for labels in (*_LABELS, _OF_AN_ATMOSPHERE)
        ]
        self.mark = self.stale_mark()
        self.bands = pmui.TextInput(
            label="Filters", value="2MASS.J, 2MASS.H, 2MASS.Ks, WISE.W1, WISE.W2", **ui.FIELD
        )
        self.choice(self.bands, "predicted")
        self.bands.param.watch(self._predict, "value")
        self.magnitudes = ui.Html(css_classes=["magnitudes"])
        return []

    async def _file(self, product: str) -> io.BytesIO:
        return io.BytesIO(await self.state.runner.call(export.render, self.state.finished, product))

    def _predict(self, *events: object) -> None:
        fit, text, curves = self.state.finished, self.bands.value, self.state.filters
        if fit is None:
            return

        def work() -> Markup:
            found = synthetic_magnitudes(fit, items(text)[:20], curves=curves)
            rows = [(name, wording.magnitude(name, value)) for name, value in found.items()]
            return ui.table(["Filter", "Magnitude"], rows) + ui.tag(
                "p", _KINDS, style="muted small"
            )

        def refused(error: InputError) -> None:
            self.magnitudes.show(ui.tag("p", str(error), style="bad"))

        self.magnitudes.show(ui.tag("p", "Working them out…", style="muted"))
        self.compute("magnitudes", work, self.magnitudes.show, refused)

    @param.depends("state.finished")
    def draw(self) -> Sequence[Any]:
        """Everything here describes the last finished fit."""
        if (fit := self.state.finished) is None:
            return [
                ui.empty(
                    "After a fit, its file, report, tables, figures and references can be saved "
                    "here."
                )
            ]
        if reason := why_no_magnitudes(fit):
            magnitudes = [ui.Html(ui.tag("p", reason, style="muted"))]
        else:
            magnitudes = [self.bands, self.magnitudes]
            self._predict()
        return [
            ui.row(ui.heading("Download"), self.mark),
            *(self.rows if atmosphere_of(fit) is not None else self.rows[:-1]),
            ui.Html(ui.tag("p", "To reopen the fit, drop its file in the sidebar.", style="muted")),
            ui.heading("Repeat this fit"),
            ui.Html(
                ui.tag("pre", repeat.command(fit)) + ui.tag("pre", repeat.python(fit)),
                css_classes=["repeat"],
            ),
            ui.heading("Synthetic magnitudes of the most probable grid"),
            *magnitudes,
        ]
