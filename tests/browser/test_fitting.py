import re
import sys

import numpy as np
from helpers import dashboard, wait_until
from playwright.sync_api import expect
from samples import HOSTILE, real_pixels, text_file

import dwarfscope

ONE_GRID = "grid2=none&grid3=none"
CORNER = "Array.from(m.data.x).slice(0, 20).join()"
# A server whose chains never end, so that no machine is too fast to watch them.
ENDLESS = """
from dwarfscope.methods.mcmc import sampler
from dwarfscope_app.cli import main
sampler.MIN_ESS = sampler._MAX_STEPS = 10**9
main()
"""


def test_a_running_chain_is_watched_and_cancelled(visit):
    with dashboard([sys.executable, "-c", ENDLESS], "serve", "--no-browser") as (address, _):
        tab = visit(ONE_GRID + "&view=Posterior", at=address)
        tab.button("Fit").click()
        frames = set()
        wait_until(lambda: frames.add(tab.model("corner MCMC", CORNER)) or len(frames - {None}) > 2)
        tab.button("Cancel").click()
        tab.see("Cancelled.")
        tab.button("Advanced settings").click()
        tab.choose("Methods", "RFR only")
        tab.run()
        tab.wait_for_model("corner RFR")
        tab.close()


def test_upload_and_fit(visit):
    tab = visit("recipe=default")
    assert tab.button("Fit").bounding_box()["y"] < 680
    tab.drop("spectrum", ("hn-peg-b.fits.gz", dwarfscope.example("HN Peg B").data))
    tab.see("Read hn-peg-b.fits.gz")
    expect(tab.page.get_by_label("Magnitude", exact=True)).to_have_value("")
    tab.type("Magnitude", "15.86+-0.03")
    tab.type("Parallax (mas)", "55.15+-0.03")
    tab.choose("Age preset", "Adolescent")
    tab.open("Posterior")
    tab.run()
    tab.see("Converged: R-hat")
    tab.open("Fit")
    expect(tab.figure()).to_have_text(re.compile("^11"))
    expect(tab.page.locator(".answer .figure")).to_have_count(7)
    expect(tab.page.locator(".answer .basis")).to_contain_text("age of 0.15-1 Gyr")
    expect(tab.page.locator(".cards .box, .folded div")).to_have_count(3)
    tab.type("Parallax (mas)", "far")
    tab.see("Stale: inputs changed")
    tab.button("Fit").click()
    expect(tab.status).to_contain_text("'far' cannot be read")
    expect(tab.page.locator(".cards .box, .folded div")).to_have_count(3)


def test_a_selection_draws_models_and_the_forest_view_fills(visit):
    tab = visit(ONE_GRID + "&view=Posterior")
    tab.run()
    tab.see("Converged")
    tab.wait_for_model("selected MCMC")
    start, end = tab.screen("corner", 0.02, 3.92), tab.screen("corner", 0.92, 3.02)
    tab.page.mouse.move(*start)
    tab.page.mouse.down()
    tab.page.mouse.move(*end, steps=4)
    tab.page.mouse.up()
    tab.wait_for_model("selected MCMC", "m.data.xs.length == 25")
    tab.open("Forest")
    tab.see("Feature importance")
    tab.titled("Teff (K)\nR² = 0.9")


def test_three_grids_stand_side_by_side_after_one_press(visit):
    tab = visit("view=Posterior&example=HN+Peg+B")
    tab.run()
    tab.wait_for_model("contours Diamondback")
    expect(tab.page.locator(".layers")).not_to_contain_text("ATMO2020++")  # it has no weight
    tab.page.get_by_text("Show the folded grids").click()
    grids = "Diamondback", "BT-Settl", "ATMO2020++"
    for grid in grids:
        tab.wait_for_model(f"contours {grid}", "m.data.x.some(Number.isFinite)")
        expect(tab.page.locator(".layers")).to_contain_text(grid)
    tab.choose("Show", "BT-Settl, by method")
    expect(tab.page.locator(".layers")).to_contain_text("RFR")
    tab.link("v_overlay=btsettl")
    tab.open("Forest")
    for grid in grids:
        tab.wait_for_model(f"importance {grid}")
    assert {"H₂O", "CH₄"} <= set(
        tab.model("importance", "m.renderers.flatMap(r => r.data_source.data.text ?? [])")
    )
    tab.page.wait_for_function(
        """() => [...Bokeh.documents[0].all_models]
            .filter(m => m.text?.startsWith?.("Teff (K)\\nR² = 0.")).length == 3"""
    )


def test_a_misread_file_is_corrected_on_the_page(visit):
    w, f, e = real_pixels()
    tab = visit(ONE_GRID + "&view=Data")
    tab.drop("spectrum", ("odd.txt", text_file([w, f, f / e], "", " ").encode()))
    tab.see("could be flux and S/N")
    tab.see("could not be read as it is")
    expect(tab.page.locator(".reading")).to_contain_text("“Columns” in the Data view")
    expect(tab.status).not_to_contain_text("--")
    tab.type("Columns", "1, 2")
    tab.type("Resolving power", "120")
    tab.button("Read again").click()
    tab.see("Read odd.txt")
    expect(tab.page.locator(".reading")).to_contain_text("the noise was estimated")
    expect(tab.page.locator(".reading")).not_to_contain_text("could be flux")
    tab.button("Read as F_ν").click()
    tab.see("Flux: relative F_ν")
    tab.page.get_by_label("Mask telluric bands").check()
    expect(tab.page.get_by_label("Exclude (µm)")).to_have_value("telluric")
    tab.wait_for_model("masks", "Math.abs(m.data.left[0] - 1.35) < 1e-6")


def test_a_large_upload_arrives_whole(visit):
    wavelength = np.linspace(0.9, 2.4, 600_000)
    data = text_file([wavelength, 1e-13 * wavelength, 1e-15 * wavelength], form="%.9g").encode()
    tab = visit("view=Data")
    tab.drop("spectrum", ("large.csv", data))
    assert len(data) > 20e6
    tab.see("600,000, of which 600,000 are usable")


def test_instruments_and_photometry_together(visit):
    w, f, e = real_pixels()
    tab = visit(ONE_GRID + "&view=Data&methods=mcmc&separate=True")
    tab.drop("spectrum", ("j.csv", text_file([x[w < 1.7] for x in (w, f, e)]).encode()))
    tab.see("Read j.csv")
    tab.drop("add", ("k.csv", text_file([x[w > 1.5] for x in (w, f, e)]).encode()))
    tab.see("Read k.csv")
    expect(tab.page.get_by_role("combobox", name="Spectrum")).to_contain_text("j.csv + k.csv")
    tab.drop("filter", ("mine.txt", b"2.0 0\n2.05 1\n2.2 1\n2.25 0\n"))
    tab.see("Added the filter mine")
    tab.drop(
        "photometry",
        ("bands.csv", b"filter,mag,err\n2MASS.J,16.06,0.1\nmine,14.3,0.1\nWISE.W4,>8,\n"),
    )
    tab.see("Read 3 bands")
    tab.type("Parallax (mas)", "56+-1")
    tab.run()
    tab.open("Fit")
    tab.see("What each instrument alone predicts")
    tab.see("Not fitted, because the grids span")
    tab.open("Posterior")
    labels = "1. j.csv alone", "2. k.csv alone", "Joint"
    for label in labels:
        tab.wait_for_model(f"contours {label}")
        expect(tab.page.locator(".layers tr", has_text=label)).to_contain_text(
            re.compile(r"\d{4}\+")
        )
    tab.choose("Show", "Diamondback, by method")
    expect(tab.page.locator(".layers")).not_to_contain_text("alone")
    tab.open("Save")
    saved = tab.download("Corner plot (SVG)").decode()
    assert all(label in saved for label in labels)


def test_hostile_names_stay_text_through_a_fit_its_file_and_back(visit):
    tab = visit(ONE_GRID + "&methods=rfr&view=Data")
    data = text_file(real_pixels(), "wave,flux <img src=x onerror=alert`1`>,err").encode()
    tab.drop("spectrum", (HOSTILE, data))
    tab.see(f"Read {HOSTILE}")
    expect(tab.page.locator(".reading")).to_contain_text("<img src=x")
    tab.run()
    tab.open("Save")
    expect(tab.page.locator(".repeat")).to_contain_text(HOSTILE)
    files = {label: tab.download(label) for label in ("The fit (netCDF)", "Report (HTML)")}
    assert b"<img src=x" not in files["Report (HTML)"]
    other = visit()
    other.drop("spectrum", ("saved.nc", files["The fit (netCDF)"]))
    teff = dwarfscope.summarize(dwarfscope.load_fit(files["The fit (netCDF)"]))["adopted"]["teff"]
    expect(other.figure()).to_contain_text(f"{teff['median']:.0f}")
    assert (
        other.page.locator("img[src=x], img[src='x.png']").count()
        == tab.page.locator("img[src=x]").count()
        == 0
    )


def test_the_keyboard_alone_runs_a_fit(visit):
    tab = visit(ONE_GRID + "&methods=rfr")
    for _ in range(30):
        tab.page.keyboard.press("Tab")
        if tab.button("Fit").evaluate("button => button.matches(':focus')"):
            break
    tab.page.keyboard.press("Enter")
    tab.figure().wait_for()
    tab.page.get_by_role("tab", name="Fit").focus()
    tab.page.keyboard.press("ArrowLeft")
    tab.page.keyboard.press("Enter")
    tab.see("How the file was read")


def test_a_young_object_shows_its_kind_its_indices_and_why_each_grid_sits(visit):
    tab = visit("methods=rfr&grid1=cholla")
    tab.choose("Spectrum", "2MASS J0355+1133 (young L)")
    tab.run()
    expect(tab.page.locator(".answer .lead")).to_contain_text("very low gravity (VL-G)")
    tab.see("K: Diamondback is one of the grids of Lueber & Burgasser (2025)")
    expect(tab.page.locator(".cards")).to_contain_text("Cholla")
    expect(tab.page.get_by_role("row").filter(has_text="H-cont")).to_contain_text("very low")


def test_one_click_fetches_the_sampling_that_covers_the_data(visit, data, home):
    with dashboard(DWARFSCOPE_MIRROR=str(data / "mirror")) as (address, _):
        tab = visit(ONE_GRID + "&grid1=btsettl&methods=rfr", at=address)
        tab.drop("spectrum", data / "objects" / "VHS1256b_V2.txt")
        tab.see("Read VHS1256b_V2.txt")
        tab.run()
        tab.see("38% of the spectrum")
        tab.button("Fetch the wider samplings, and fit again").click()
        tab.see("fitted on 0.98-13.")
        expect(tab.button("Fetch the wider samplings, and fit again")).to_have_count(0)
        tab.close()


def test_a_name_is_looked_up_and_fitted(visit, tmp_path):
    (file := tmp_path / "mine.fits.gz").write_bytes(dwarfscope.example("Gliese 570D").data)
    tab = visit()
    tab.drop("spectrum", file)
    tab.see("Read mine.fits.gz")
    tab.type("Name", "<b>Nemo</b>")
    tab.button("Look up").click()
    tab.see("There is nothing called '<b>Nemo</b>'")
    tab.type("Name", "Gl 570 D")
    tab.button("Look up").click()
    tab.see("Matched Gliese 570D")
    expect(tab.field("Parallax (mas)")).to_have_value("169.3+-1.7")
    expect(tab.field("Magnitude")).to_have_value("15.324+-0.048")
    tab.run()
    tab.see("the luminosity")
    assert "570" not in tab.query
