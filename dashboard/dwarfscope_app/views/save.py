"""Taking results away."""

import asyncio
import io
from collections.abc import Sequence
from functools import partial
from typing import Any

import panel_material_ui as pmui

from dwarfscope.errors import InputError
from dwarfscope.synthetic import synthetic_magnitudes
from dwarfscope_app import export, parsing, ui, wording
from dwarfscope_app.export import repeat
from dwarfscope_app.state import State
from dwarfscope_app.views.base import View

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
        "corner.pdf": "Corner plot (PDF)",
        "corner.svg": "Corner plot (SVG)",
    },
)


class SaveView(View):
    """Files, the lines that repeat the fit, and synthetic magnitudes."""

    name = "Save"
    depends = ("fit",)

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.rows = [
            ui.row(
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
            for labels in _LABELS
        ]
        self.mark = self.stale_mark()
        self.bands = pmui.TextInput(
            label="Filters", value="2MASS.J, 2MASS.H, 2MASS.Ks, WISE.W1, WISE.W2", **ui.FIELD
        )
        self.bands.param.watch(self.invalidate, "value")

    async def _file(self, product: str) -> io.BytesIO:
        return io.BytesIO(await asyncio.to_thread(export.render, self.state.fit, product))

    def draw(self) -> Sequence[Any]:
        """Everything here describes the last fit."""
        if (fit := self.state.fit) is None:
            return [
                ui.empty(
                    "After a fit, its file, report, tables, figures and references can be saved "
                    "here."
                )
            ]
        try:
            found = synthetic_magnitudes(
                fit, parsing.items(self.bands.value)[:20], curves=self.state.filters
            )
            magnitudes = ui.table(
                ["Filter", "Vega magnitude"],
                [(name, wording.magnitude(value)) for name, value in found.items()],
            )
        except InputError as error:
            magnitudes = ui.tag("p", str(error), style="bad")
        kinds = (
            "Apparent with a parallax or an apparent flux; absolute with only an absolute "
            "magnitude. For a relative spectrum only colours mean anything."
        )
        return [
            ui.row(ui.heading("Download"), self.mark),
            *self.rows,
            ui.Html(ui.tag("p", "To reopen the fit, drop its file in the sidebar.", style="muted")),
            ui.heading("Repeat this fit"),
            ui.Html(
                ui.tag("pre", repeat.command(fit)) + ui.tag("pre", repeat.python(fit)),
                css_classes=["repeat"],
            ),
            ui.heading("Synthetic magnitudes of the best fit"),
            self.bands,
            ui.Html(
                magnitudes + ui.tag("p", kinds, style="muted small"), css_classes=["magnitudes"]
            ),
        ]
