"""Each plot has one definition, and both renderers draw all of it."""

import holoviews as hv
import numpy as np
import pytest
import xarray as xr
from bokeh.models import Legend, Line, Scatter
from bokeh.plotting import figure
from helpers import ROOT
from hypothesis import example, given
from hypothesis import strategies as st
from matplotlib.colors import rgb_to_hsv, to_hex, to_rgb
from matplotlib.path import Path
from samples import HOSTILE, real_pixels

import dwarfscope
from dwarfscope._util.progress import finish
from dwarfscope.checks import benchmarks as published
from dwarfscope.checks.coverage import calibrate
from dwarfscope.checks.evaluate import evaluate
from dwarfscope.checks.lc2st import lc2st
from dwarfscope.checks.report_card import report_card
from dwarfscope_app import plots
from dwarfscope_app.plots import benchmarks, forest, physics
from dwarfscope_app.plots import report_card as card_plots
from dwarfscope_app.plots.palette import grid_colour
from dwarfscope_app.plots.posterior import Geometry, Layer, _contours, _ticks

TITLES = {"diamondback": "Diamondback", "sand": "SAND"}
X = np.linspace(1, 2, 20)


def local_test():
    rng = np.random.default_rng(0)
    truth, data, drawn = rng.normal(size=(3, 200, 1))
    return finish(lc2st(truth, data, drawn, data[0], drawn, rng, trials=3))


def joint_fit():
    return dwarfscope.load_fit(ROOT / "tests" / "stored" / "fit-1-joint.nc")


def profile():
    band = {key: ("pressure", 1000 * X * n) for key, n in (("low", 1), ("median", 2), ("high", 3))}
    return xr.Dataset(band, {"pressure": 10**X})


PLOTS = {
    "spectrum": lambda fit: plots.spectrum(
        dwarfscope.make_spectrum(*real_pixels(), name=HOSTILE + "{$\\frac$}"), [(1.3, 1.4)]
    ),
    "fit": plots.fit_spectrum,
    "joint fit": lambda fit: plots.fit_spectrum(joint_fit()),
    "corner": plots.corner,
    "corner of a pair": lambda fit: plots.corner(joint_fit()),
    "corner of all grids": lambda fit: plots.corner(fit, "all grids"),
    "corner of instruments": lambda fit: plots.corner(joint_fit(), "instruments alone"),
    "corner of the adopted values": lambda fit: plots.corner(fit, "adopted posterior"),
    "type": plots.spectral_type,
    "tracks": plots.tracks,
    "profile": lambda fit: physics.temperature_profile(profile(), "#123456"),
    "importance": lambda fit: plots.importance(
        [("One", "#123456", fit["fits/diamondback/rfr/importance"].dataset)], (X, X)
    ),
    "predicted": lambda fit: plots.real_versus_predicted(finish(evaluate("cholla"))),
    "depths": lambda fit: forest.depths([finish(evaluate("cholla"))]),
    "matrix": lambda fit: forest.r2_matrix(
        TITLES, "teff", {("sand", "sand"): 0.9, ("sand", "diamondback"): np.nan}
    ),
    "overlay": lambda fit: forest.overlay({"sand": ("SAND", X, X * 1e7)}, "Teff = 900"),
    "coverage": lambda fit: plots.coverage(finish(calibrate("cholla", "rfr", 10))),
    "card": lambda fit: card_plots.scores(finish(report_card("atmo2020pp"))),
    "card residuals": lambda fit: card_plots.residuals(finish(report_card("atmo2020pp"))),
    "losses": lambda fit: plots.losses({"training": X, "validation": 2 * X}),
    "lc2st": lambda fit: plots.lc2st(local_test()),
    "companions": lambda fit: benchmarks.companions(published.published(), "sand", "SAND"),
    "adopted": lambda fit: benchmarks.adopted(published.published().assign(method="adopted")),
    "sequence": lambda fit: benchmarks.sequence(published.published().iloc[:0], TITLES),
}


def panels(plot):
    """Each panel on the page, with the same one in print."""
    page = plots.to_bokeh(plot)
    figures = [page] if isinstance(page, figure) else [f for r in page.children for f in r.children]
    return list(zip(figures, plots.to_matplotlib(plot).axes, strict=True))


@pytest.mark.parametrize("name", PLOTS)
def test_the_page_and_print_agree(name, benchmark_fit):
    plot = PLOTS[name](benchmark_fit)
    for page, printed in panels(plot):
        assert (page.x_range.start, page.x_range.end) == pytest.approx(printed.get_xlim())
        assert (page.y_range.start, page.y_range.end) == pytest.approx(printed.get_ylim())
        assert (page.xaxis[0].axis_label or "") == printed.get_xlabel()
        assert page.toolbar.active_scroll is None  # or the wheel would zoom, and not scroll
        lines = [r for r in page.renderers if isinstance(r.glyph, Line)]
        for line, same in zip(lines, printed.lines, strict=True):
            np.testing.assert_array_equal(line.data_source.data["y"], same.get_ydata())
            assert to_hex(line.glyph.line_color) == to_hex(same.get_color())
        texts = [t for r in page.renderers for t in r.data_source.data.get("text", [])]
        assert texts == [text.get_text() for text in printed.texts]
        entries = [item.label.value for legend in page.select(Legend) for item in legend.items]
        legend = printed.get_legend()
        assert sorted(entries) == sorted(t.get_text() for t in (legend.texts if legend else ()))


def test_holoviews_itself_renders_a_plot_in_either_backend(benchmark_fit):
    plot = plots.fit_spectrum(benchmark_fit)
    assert len(hv.render(plot, backend="bokeh").children) == 2
    colours = {
        to_hex(line.get_color()) for line in hv.render(plot, backend="matplotlib").axes[0].lines
    }
    assert grid_colour("diamondback").lower() in colours


def test_the_printed_spectrum_shows_limits_the_predictive_band_and_what_was_not_fitted():
    fit = joint_fit()
    top = plots.to_matplotlib(plots.fit_spectrum(fit)).axes[0]
    dots = {each.get_label(): each.get_offsets()[:, 0].tolist() for each in top.collections}
    assert dots["Upper limit"] == pytest.approx([2.16], abs=0.01)
    assert dots["Data"] == pytest.approx([1.24], abs=0.01)
    assert dots["Not fitted"] == pytest.approx([4.6], abs=0.1)
    band = top.collections[0]
    x, y = band.get_paths()[0].vertices.T
    at_peak = y[x == x[y.argmax()]]
    assert np.ptp(at_peak) / at_peak.mean() > 0.1
    assert to_hex(band.get_facecolor()[0]) == grid_colour("burrows2006")


@given(st.floats(-1e4, 1e4), st.floats(1e-4, 1e4))
@example(0, 39.9)
def test_any_axis_of_a_corner_plot_has_ticks_inside_it(low, width):
    shares, texts = _ticks(low, low + width)
    assert 2 <= len(texts) <= 4
    np.testing.assert_allclose(list(map(float, texts)), low + shares * width, atol=1e-3 * width)


def test_a_narrow_posterior_is_no_speck_beside_a_forests_and_is_framed_beside_another_grids():
    rng = np.random.default_rng(0)
    narrow, far, broad = (
        {name: rng.normal(middle, width, (4, 500)) for name in "ab"}
        for middle, width in ((0, 1), (300, 1), (0, 100))
    )
    chain = Layer("MCMC", "red", narrow)
    low, high = Geometry("ab", [Layer("RFR", "grey", broad, is_rough=True), chain]).spans[0]
    assert low < -3 < 3 < high < 12
    frames = Geometry("ab", [chain, Layer("Other", "blue", far)]).contours(chain)[-1]
    assert isinstance(frames, hv.Scatter)


def test_contours_hold_their_share_of_the_draws():
    x, y = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 4000).T
    held = [Path(outline).contains_points(np.c_[x, y]).mean() for outline in _contours(x, y)]
    assert held == pytest.approx([0.95, 0.68], abs=0.06)


def test_the_benchmarks_axes_hold_every_point():
    table = published.published().assign(grid="sand")
    table[["median", "low", "high"]] *= 3
    standards = table[table["parameter"] == "teff"].assign(name="L0 standard")
    for plot in (
        benchmarks.companions(table, "sand", "SAND"),
        benchmarks.adopted(table.assign(method="adopted")),
        benchmarks.sequence(standards, TITLES),
    ):
        for page in plots.to_bokeh(plot).select({"type": figure}):
            marks = [r for r in page.renderers if isinstance(r.glyph, Scatter | Line)]
            y = np.concatenate([mark.data_source.data["y"] for mark in marks])
            assert page.y_range.start < np.nanmin(y) < np.nanmax(y) < page.y_range.end


@pytest.mark.parametrize("other", ["sand", "lowz", "elfowl", "diamondback", "atmo2020pp"])
def test_no_grid_that_is_fitted_beside_bt_settl_has_its_hue(other):
    first, second = (rgb_to_hsv(to_rgb(grid_colour(name)))[0] for name in ("btsettl", other))
    assert 360 * abs(first - second) > 35
