"""The plots and tables that set the forest beside MCMC, for every kind of fit."""

import asyncio

import numpy as np
import pytest
from bokeh.events import Tap
from helpers import ROOT, shown

import dwarfscope
from dwarfscope._util.progress import finish
from dwarfscope.checks.omission import without_range
from dwarfscope.checks.predictions import forest_predictions
from dwarfscope.fitting.nodes import about
from dwarfscope.methods.published import forest
from dwarfscope.report import results
from dwarfscope.report.folding import shown_nodes
from dwarfscope.saved.fitfile import fit_bytes
from dwarfscope_app import plots, wording
from dwarfscope_app.answer import doubts
from dwarfscope_app.page import Page
from dwarfscope_app.plots.overlays import GRIDS, overlays
from dwarfscope_app.widgets.importance import bands_table
from dwarfscope_app.widgets.predictions import Predictions
from dwarfscope_app.widgets.results import cards

EXAMPLE = dwarfscope.example("Gliese 584C")
BANDS = ["2MASS.J=16.06+-0.07", "2MASS.H=14.93+-0.08", "2MASS.Ks=14.35+-0.07", "WISE.W1=13.5+-0.03"]
KINDS = {
    "photometry": {"spectra": (), "photometry": BANDS, "parallax": (56, 1)},
    "joint": {"photometry": BANDS[:3]},
    "paper": {"recipe": "paper", **EXAMPLE.options},
    "reddened": {"extinction": True, "fixed": "fsed=3"},
    "noise alone": {"error_model": "fractional", "limits": "logg=4.5:5.5"},
}


def fitted(name, **options):
    example = dwarfscope.example(name)
    return dwarfscope.fit(example.spectrum(), **example.options | options)


@pytest.mark.parametrize("kind", KINDS)
def test_the_forest_of_any_fit_is_tested_drawn_and_trained_without_a_range(kind, monkeypatch):
    monkeypatch.setattr(forest, "PAPER_TREES", 40)
    options = {"spectra": EXAMPLE.spectrum(), "grids": "diamondback", "methods": "rfr"}
    fit = dwarfscope.fit(**options | KINDS[kind])
    result = fit["fits/diamondback/rfr"]
    tested = finish(forest_predictions(result))
    assert not tested.attrs["retrained"]
    assert tested["r2"].sel(parameter="teff") > 0.6
    predictions = Predictions(tested)
    _, place = predictions.laid_out()
    real, predicted = (tested[key].values[0, 3] for key in ("real", "predicted"))
    predictions._tapped("teff", Tap(None, x=real, y=predicted))
    drawn = place[0].object.select_one({"name": "tested spectrum"}).data["y"]
    assert np.nanmax(drawn) == pytest.approx(1)
    assert predictions._rings["teff"].data["x"] == [real]
    shares = [("Diamondback", "#123456", result["importance"].dataset)]
    assert "elsewhere" in bands_table(shares)
    assert plots.to_bokeh(plots.importance(shares)).name == "importance"
    again = finish(without_range(fit, (1.4, 1.5)))
    assert results.settings_of(again).exclude == ((1.4, 1.5),)


def test_the_gains_end_at_the_differences_between_the_grids():
    fit = fitted("G 196-3B", grids="diamondback,btsettl", methods="mcmc")
    ranked = shown_nodes(fit, ranked=True)
    drawn, (first, second) = plots.to_bokeh(plots.gains(ranked)), map(about, ranked)

    def gain(of):
        return drawn.select_one({"name": f"Gain in {of} on {second['grid']}"}).data["y"][-1]

    assert gain("reduced χ²") == pytest.approx(second["chi2_reduced"] - first["chi2_reduced"])
    assert gain("ln likelihood") == pytest.approx(
        first["log_evidence"] - second["log_evidence"], abs=3
    )


def test_a_folded_grid_sets_no_axis_and_raises_no_warning():
    fit = fitted("Gliese 570D", methods="mcmc")
    summary = dwarfscope.summarize(fit)
    assert "btsettl" in summary["folded"]
    assert "BT-Settl" not in " ".join(doubt.text for doubt in doubts(summary))
    assert "BT-Settl" not in [row[0] for row in wording.results_table(summary)[1]]
    for unfolded in (False, True):
        (overlay,) = (each for each in overlays(fit, unfolded=unfolded) if each.key == GRIDS)
        assert ("BT-Settl" in [layer.label for layer in overlay.layers]) == unfolded


def test_no_card_shows_a_share_of_the_evidence_where_no_grid_fits():
    fit = fitted("T9 standard", grids="diamondback,btsettl", methods="mcmc")
    assert "evidence" not in cards(dwarfscope.summarize(fit), results.grids_of(fit))


@pytest.mark.parametrize("name", ["fit-1-joint.nc", "fit-2.nc"])
def test_an_earlier_fit_has_rfr_beside_mcmc_and_its_importance(name):
    fit = dwarfscope.load_fit(ROOT / "tests" / "stored" / name)

    async def scene():
        page = Page({"v_objects": "fitted"}, owner=True)
        await page.state.upload("fit.nc", fit_bytes(fit))
        table = (await shown(page, "Benchmarks")).numbers.object
        view = await shown(page, "Forest")
        page.close()
        return table, view

    table, view = asyncio.run(scene())
    assert ", MCMC" in table
    assert any("elsewhere" in str(getattr(each, "object", "")) for each in view.content)
