"""A report in one HTML file, with no script and nothing to fetch."""

import base64
from pathlib import Path

import jinja2
import xarray as xr

from dwarfscope._util.quantities import label
from dwarfscope.report.summary import summarize
from dwarfscope_app import wording
from dwarfscope_app.answer import answer
from dwarfscope_app.export import bibtex, figures, repeat


def html(fit: xr.DataTree) -> str:
    """The answer, the figures, the tables, and how to repeat and cite the fit."""
    summary = summarize(fit)
    template = jinja2.Template(
        Path(__file__).with_name("report.html").read_text(encoding="utf-8"), autoescape=True
    )
    return template.render(
        name=summary["name"],
        answer=answer(summary),
        label=label,
        has_data=bool(summary["fits"]),
        has_posterior=bool(summary["probabilities"]),
        posteriors=wording.posteriors_heading(summary),
        table=wording.results_table(summary),
        folded=summary["folded"].values(),
        readings=[
            (facts["name"], wording.reading(facts), facts["notes"]) for facts in summary["spectra"]
        ],
        figure=lambda name: base64.b64encode(figures.printed(name, "svg", fit)).decode(),
        retrieved=wording.retrieved(summary),
        atmosphere=summary["atmosphere"],
        atmosphere_table=wording.atmosphere_table(summary),
        command=repeat.command(fit),
        python=repeat.python(fit),
        references=bibtex.references(fit),
        version=fit.attrs["dwarfscope_version"],
    )
