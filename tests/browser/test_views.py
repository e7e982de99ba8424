import re

import pytest
from filelock import FileLock
from helpers import dashboard, wait_until
from playwright.sync_api import expect
from samples import real_pixels, text_file

ONE_GRID = "grid2=none&grid3=none"


def test_explore(visit):
    tab = visit("view=Explore")
    first = tab.titled("Reduced χ²")
    assert 0.7 < float(re.search(r"Radius = ([\d.]+)", first)[1]) < 0.9
    tab.button("Pin this curve").click()
    tab.wait_for_model("pins", "m.data.xs.length == 1")
    tab.click_at("map", 2000, 4.5)
    expect(tab.page.get_by_role("slider").first).to_have_attribute(
        "aria-valuenow", re.compile("^(199|200)")
    )
    moved = wait_until(lambda: (title := tab.titled("Reduced χ²")) != first and title)
    tab.page.get_by_role("slider").first.press("ArrowLeft")
    wait_until(lambda: tab.titled("Reduced χ²") != moved)
    tab.button("Start from the closest model").click()
    wait_until(lambda: tab.titled("Reduced χ²") == first)
    tab.choose("Spectrum", "No spectrum")
    tab.choose("Grid", "Lacy & Burrows")
    tab.titled("One Jupiter radius")
    tab.page.get_by_role("combobox", name="cloud").wait_for()


def test_the_spectrum_stays_in_sight_above_the_last_slider(visit):
    tab = visit("view=Explore", size=(1280, 610))
    tab.wait_for_model("map")
    tab.screen("map", 1500, 4)  # which waits for the layout
    last = tab.page.locator(".view-explore .MuiSlider-root").last
    last.evaluate("slider => slider.scrollIntoView({block: 'end'})")
    spectrum = tab.page.locator(".view-explore .bk-Figure").first.bounding_box()
    assert tab.status.bounding_box()["y"] < spectrum["y"]
    assert spectrum["y"] + spectrum["height"] < last.bounding_box()["y"] < 610


def test_the_matrix_of_all_pairs_opens_a_pair(visit):
    tab = visit("view=Compare&v_train=cholla&v_test=cholla&v_cut=True")
    tab.button("All pairs").click()
    tab.wait_for_model("cells", "m.data.left.length >= 2")
    tab.button("Cancel").click()
    tab.see("Cancelled.")
    tab.click_at("matrix", 1, 0)
    tab.see("Trained on Diamondback, tested on BT-Settl")
    for heading in ("Importance side by side", "At equal parameters", "Tree depths"):
        tab.see(heading)
    tab.page.get_by_label("Noise at the object's level").check()
    tab.see("Stale: inputs changed")


def test_compare_names_its_forest_and_the_causes_of_its_dashes(visit):
    tab = visit("view=Compare&v_train=btsettl&v_test=lacy2023")
    tab.button("Compare").click()
    expect(tab.status).to_contain_text("BT-Settl and Lacy & Burrows overlap too little")
    tab.choose("Train on", "ATMO2020++")
    tab.choose("Test on", "ATMO2020++")
    tab.run("Compare")
    assert float(tab.titled("Radius (RJup)").partition("= ")[2]) > 0
    tab.field("Enlarge in log g (paper's forest)").check()
    expect(tab.combobox("Forest")).to_have_text("Paper")


def test_pins_follow_the_data_when_the_magnitude_is_cleared(visit):
    tab = visit("view=Explore")
    tab.titled("Reduced χ²")
    tab.button("Pin this curve").click()
    tab.link("v_pins=")
    tab.type("Magnitude", "")
    tab.wait_for_model("readout", "m.text.startsWith('Reduced') && !m.text.includes('Radius')")
    tab.wait_for_model("pins", "m.data.ys.length == 1")
    assert tab.model("pins", "Math.max(...m.data.ys[0].filter(Number.isFinite))") == pytest.approx(
        1, abs=0.2
    )


def test_a_mask_switch_keeps_the_corrections_that_are_typed(visit):
    tab = visit("view=Data")
    tab.type("Resolving power", "120")
    tab.field("Mask telluric bands").check()
    tab.wait_for_model("masks")
    expect(tab.field("Resolving power")).to_have_value("120")
    expect(tab.page.locator(".reading")).to_contain_text("Resolving power120")  # with no button


def test_a_long_legend_wraps(visit):
    tab = visit("view=Data", size=(1024, 768))
    wavelength, flux, error = real_pixels()
    for i in range(3):
        name = f"jw01386-o008_t008_nirspec_g140h-f100lp_x1d_{i}.csv"
        tab.drop("add", (name, text_file([x[i::3] for x in (wavelength, flux, error)]).encode()))
        tab.see(f"Read {name}")
    expect(tab.page.locator(".bk-Legend .bk-item", has_text="x1d_2.csv")).to_be_in_viewport(ratio=1)


def test_checks(visit):
    tab = visit("view=Checks&v_trials=20&v_method=rfr,default")
    tab.run("Measure")
    tab.titled("RFR on Diamondback,\ndefault recipe, 20 spectra")
    tab.wait_for_model("diagonal", "m.data.y.join() == '0,1'")
    tab.see("Holds the truth")
    tab.choose("Grid", "ATMO2020++")
    tab.button("Make the report card").click()
    tab.titled("The 68% interval holds")
    tab.titled("Real dwarfs less ATMO2020++")
    tab.choose("Grid", "Lacy & Burrows")
    tab.button("Make the report card").click()
    tab.see("it has no report card")


def test_benchmarks(visit):
    tab = visit(ONE_GRID + "&view=Benchmarks")
    tab.titled("Not yet computed")
    tab.run("Fit them all")
    tab.page.wait_for_function(
        "() => [...Bokeh.documents[0].all_models].some(m => /K RMS over 11/.test(m.text))"
    )
    row = tab.page.locator(".benchmark-table tr", has_text="Gliese 570D")
    expect(row).to_contain_text(
        re.compile(r"^Gliese 570D771\+18−18\d{3}\+\d+−\d+MCMC\d{3,4}\+\d+−\d+$")
    )
    tab.choose("Recipe", "Published")  # which outlasts a slow browser's click
    tab.button("Fit them all").click()
    tab.button("Cancel").click()
    tab.see("Cancelled.")
    tab.choose("Objects", "L0-T8 sequence")
    tab.see("along the spectral sequence")
    tab.run("Fit them all")
    tab.page.wait_for_function(
        "() => [...Bokeh.documents[0].all_models].some(m => m.data?.y?.length == 19)"
    )


def test_one_button_fetches_and_the_library_removes(visit, data, home, serve_folder):
    serve_folder(data / "mirror")
    with dashboard() as (address, _):
        tab = visit(at=address)
        tab.open("Grids")
        expect(tab.button("Remove…")).to_be_disabled()
        tab.button("Get Elf Owl and SAND").click()
        tab.see("762 models installed")
        tab.choose("Grid 3", "SAND")
        expect(tab.page.locator(".library")).to_contain_text("700-3000")
        tab.button("Remove…").dblclick()
        tab.see("Delete SAND?")
        tab.button("Do not").click()
        assert (home / "grids" / "sand").exists()
        tab.button("Remove…").click()
        tab.button("Delete").click()
        expect(tab.page.get_by_role("combobox", name="Grid 3")).to_have_text("To suit the object")


def test_a_failed_download_is_said_and_harms_nothing(visit):
    tab = visit()
    tab.button("Get Elf Owl and SAND").click()
    tab.see("The bundled grids work without it")
    expect(tab.button("Fit")).to_be_enabled()


def test_npe_trains_live_and_stops_when_its_tab_closes(visit, home, torch):
    (home / "cache").unlink()
    with dashboard() as (address, _):
        tab = visit("grid1=cholla&grid2=none&grid3=none&methods=npe&view=Checks", at=address)
        tab.button("Fit").click()
        tab.see("epoch 2")
        tab.wait_for_model("losses")
        (lock,) = (home / "cache").glob("npe-*.lock")
        tab.close()
        with FileLock(lock, timeout=60):  # which the training holds for as long as it runs
            stored = (home / "cache").glob("npe-*.npz")
            assert [path.stem.endswith("-paused") for path in stored] == [True]
