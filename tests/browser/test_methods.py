"""The forest beside MCMC, as a lecturer would show them."""

import re

from helpers import dashboard, wait_until
from playwright.sync_api import expect

TWO_GRIDS = "example=G+196-3B&grid1=diamondback&grid2=btsettl&grid3=none"
LEGENDS = """() => [...Bokeh.documents[0].all_models]
    .filter(m => m.type == "LegendItem").map(m => m.label.value)"""


def wait_for_legend(tab, text):
    tab.page.wait_for_function(f"text => ({LEGENDS})().includes(text)", arg=text)


def test_each_chi2_on_a_card_has_its_curve_and_explore_starts_at_the_closest(visit):
    tab = visit(TWO_GRIDS)
    tab.run()
    tab.see(re.compile("Diamondback is the most probable grid .* BT-Settl is the closest"))
    row = tab.page.locator(".cards tr", has_text="Reduced χ²").first
    forest, chain = row.locator("td").all_inner_texts()
    wait_for_legend(tab, f"Diamondback, reduced χ² = {chain}")
    tab.titled("Where Diamondback is more probable")
    tab.choose("Models", "RFR: the model of its answer")
    wait_for_legend(tab, f"Diamondback, reduced χ² = {forest}")
    tab.choose("Models", "The posterior's median and band")
    wait_for_legend(tab, "Diamondback")
    tab.link("v_models=posterior")
    tab.button("Set RFR beside MCMC").click()
    table = tab.page.locator(".benchmark-table")
    expect(table.locator("tr", has_text="Diamondback, RFR")).to_contain_text(forest)
    expect(table).to_contain_text("Expected")
    tab.open("Explore")
    tab.wait_for_model("readout", f"m.text.includes('Reduced χ² = {chain}')")


def test_a_range_is_left_out_and_a_point_shows_its_spectrum(visit):
    tab = visit("grid1=diamondback&grid2=none&grid3=none&methods=rfr&view=Forest")
    tab.run()
    expect(tab.page.locator(".bands")).to_contain_text("FeH")
    tab.wait_for_model("dwarfs teff")
    point = tab.model("dwarfs teff", "[m.data.x[0], m.data.y[0]]")
    tab.click_at("predicted teff by diamondback", *point)
    tab.wait_for_model("tested spectrum")
    start, end = (tab.screen("importance", micron, 2) for micron in (1.1, 1.4))
    tab.page.mouse.move(*start)
    tab.page.mouse.down()
    tab.page.mouse.move(*end, steps=4)
    tab.page.mouse.up()
    expect(tab.page.locator(".without")).to_contain_text(re.compile(r"without 1\.[01]\d*-1\.[34]"))
    tab.type("Leave out (µm)", "blue")
    expect(tab.status).to_contain_text("blue")
    tab.page.get_by_text("Noise-free, as in the papers").click()
    tab.titled("Teff (K)\nR² = 0.99")


def test_a_grid_that_cannot_hold_the_object_is_one_line(visit):
    tab = visit("example=Gliese+570D")
    tab.run()
    tab.see("BT-Settl is folded away: its models do not reach this temperature.")
    expect(tab.page.locator(".cards")).not_to_contain_text("BT-Settl")
    expect(tab.page.locator(".flags")).not_to_contain_text("BT-Settl")
    tab.page.get_by_text("Show the folded grids").click()
    expect(tab.page.locator(".cards")).to_contain_text("BT-Settl")


def test_the_opening_forests_are_trained_while_the_visitor_reads(visit, tmp_path):
    with dashboard(DWARFSCOPE_HOME=str(tmp_path)) as (address, _):
        tab = visit(at=address)
        wait_until(lambda: len(list(tmp_path.glob("cache/forest-*.npz"))) == 3)
        trained = set(tmp_path.glob("cache/forest-*.npz"))
        tab.run()
        assert set(tmp_path.glob("cache/forest-*.npz")) == trained
        tab.page.goto("about:blank")
