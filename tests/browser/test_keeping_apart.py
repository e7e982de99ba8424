"""Nothing passes from one object or fit to another."""

import re

import pytest
from playwright.sync_api import expect
from samples import CASES

import dwarfscope
from dwarfscope.saved.fitfile import fit_bytes

QUICK = "grid2=none&grid3=none&methods=rfr"
L5, T2 = ((f"{kind}.fits.gz", dwarfscope.example(f"{kind} standard").data) for kind in ("L5", "T2"))
TYPED = {"Magnitude": "15.86+-0.03", "Parallax (mas)": "55.15+-0.03", "Age (Gyr)": "2:3"}


@pytest.mark.parametrize("reload", [True, False], ids=["after a reload", "at once"])
def test_the_next_file_has_none_of_the_last_ones_values(visit, reload):
    tab = visit(QUICK + "&view=Data")
    tab.drop("spectrum", T2)
    tab.see("Read T2.fits.gz")
    for label, text in (TYPED | {"Exclude (µm)": "telluric"}).items():
        tab.type(label, text)
    expect(tab.page.locator(".also-set")).to_contain_text("Exclude (µm): telluric")
    tab.open("Fit")
    tab.run()
    tab.type("Age (Gyr)", "1:2")
    tab.see("Stale: inputs changed")
    assert "55.15" not in tab.link("example=own")
    if reload:
        tab.reload()
        tab.see("kept through the reload")
        tab.see("Stale: inputs changed")
    tab.drop("spectrum", L5)
    tab.see("these were cleared: magnitude, parallax, age, exclude")
    for label in TYPED:
        expect(tab.field(label)).to_have_value("")
    expect(tab.page.locator(".also-set")).not_to_contain_text("telluric")
    tab.run()
    tab.see("From the shape of the spectrum")


def test_a_parallax_typed_before_a_drop_is_not_ignored_in_silence(visit):
    tab = visit(QUICK)
    tab.type("Parallax (mas)", "95+-1")
    tab.drop("spectrum", L5)
    tab.see("these were cleared: magnitude, parallax")
    tab.type("Magnitude", "13.4+-0.03")
    tab.type("Parallax (mas)", "95+-1")
    tab.run()
    expect(tab.figure("log_lbol")).to_contain_text("−4.")


def test_cancel_leaves_the_finished_fit(visit, torch):
    tab = visit(QUICK)
    tab.run()
    finished = tab.figure().text_content()
    tab.type("Age (Gyr)", "0.1:0.2")
    tab.choose("Grid 2", "BT-Settl")
    tab.button("Advanced settings").click()
    tab.choose("Methods", "RFR, MCMC, NPE")  # so that the run outlasts a slow browser's click
    tab.button("Fit").click()
    tab.see("Unfinished")
    tab.button("Cancel").click()
    tab.see("Cancelled.")
    expect(tab.figure()).to_have_text(finished)
    tab.see("Stale: inputs changed")
    tab.open("Save")
    saved = dwarfscope.summarize(dwarfscope.load_fit(tab.download("The fit (netCDF)")))
    assert finished.startswith(f"{saved['adopted']['teff']['median']:.0f}")


def test_a_saved_fit_brings_its_age_and_its_grids_and_takes_them_away(visit):
    known = dwarfscope.example("Gliese 570D")
    fit = dwarfscope.fit(known.spectrum(), methods="rfr", age=(1, 2.5))
    tab = visit()
    expect(tab.field("Age (Gyr)")).to_have_value("1:2.5")
    tab.drop("spectrum", ("fit.nc", fit_bytes(fit)))
    tab.see("Opened the saved fit")
    expect(tab.field("Age (Gyr)")).to_have_value("1:2.5")
    expect(tab.combobox("Grid 1")).to_have_text(dwarfscope.summarize(fit)["fits"][0]["title"])
    expect(tab.page.get_by_text("Stale")).to_have_count(0)
    tab.drop("spectrum", L5)
    expect(tab.combobox("Grid 1")).to_have_text("To suit the object")
    tab.drop("spectrum", ("cut.nc", fit_bytes(fit)[:-2000]))
    expect(tab.status).to_have_text(re.compile(r"cut\.nc: .*\(it is damaged[a-zA-Z, ]*\)\. Give"))


def test_the_same_data_are_not_added_twice(visit):
    tab = visit("view=Data")
    tab.drop("spectrum", L5)
    tab.see("Read L5.fits.gz")
    tab.drop("add", ("copy.fits.gz", L5[1]))
    tab.see("the same spectrum as L5.fits.gz")
    tab.type("Photometry, one band per line", "W2 = 12.260 +- 0.03")
    tab.drop("photometry", ("bands.csv", b"filter,mag,err\nWISE.W2,12.26,0.03\n"))
    tab.see("in the photometry already")


@pytest.mark.parametrize(
    ("number", "shown"),
    [
        (1, "2. Diamondback"),
        (2, "Feature importance"),
        (3, "Naive MCMC"),
        (4, "Trained on Diamondback, tested on BT-Settl"),
    ],
)
def test_a_lesson_sets_the_page_up_in_one_click_and_can_be_left(visit, number, shown):
    tab = visit("view=Learn&binary=True&seed=7")
    tab.run(f"Start lesson {number}")
    tab.see("Lesson: ")
    tab.see(shown)
    assert not re.search("binary|seed", tab.link("lesson="))
    tab.button("Leave the lesson").click()
    expect(tab.page.get_by_text("Lesson: ")).to_be_hidden()
    expect(tab.page.locator(".also-set .ds")).to_have_text("Also set. Seed: 7; Test for a binary")


def test_a_mystery_object_has_its_grid_and_nothing_of_a_lesson_and_travels_in_a_link(visit):
    tab = visit("view=Learn&lesson=grids&v_mystery=cholla")
    tab.button("New mystery object").click()
    tab.see("A mystery object is loaded")
    expect(tab.combobox("Grid 1")).to_have_text("Cholla")
    expect(tab.page.locator(".also-set")).to_be_hidden()
    expect(tab.page.get_by_text("Lesson: ")).to_be_hidden()
    assert tab.page.get_by_text("simulated from").count() == 0
    truths, link = [], tab.link("example=mystery", "view=Explore")
    for each in (visit(f"{link}&{QUICK}") for _ in range(2)):
        each.run("Reveal the answer")
        truths.append(each.see("It was simulated from Cholla with Teff =").inner_text())
    assert truths[0] == truths[1]


def test_fifty_lesson_starts_and_quick_fits_leave_no_wrong_value_or_stuck_button(visit):
    tab = visit(QUICK + "&view=Learn")
    lessons = {2: "HD 89744B", 3: "G 62-33B"}
    for turn in range(50):
        if turn % 2:
            name = ("Gliese 584C (L8)", "HN Peg B (T2.5)")[turn // 2 % 2]
            tab.choose("Spectrum", name)
            tab.run()
            name = name.partition(" (")[0]
        else:
            number = 2 + turn // 2 % 2
            tab.open("Learn")
            tab.run(f"Start lesson {number}")
            name = lessons[number]
        magnitude = dwarfscope.example(name).options["abs_mag"]
        expect(tab.field("Magnitude")).to_have_value(str(magnitude).partition("=")[2])
        expect(tab.combobox("Kind")).to_have_text("Absolute")
        expect(tab.button("Fit")).to_be_enabled()
        tab.open("Save")
        expect(tab.page.locator(".repeat")).to_contain_text(f"--abs-mag {magnitude} ")
        expect(tab.page.get_by_text("Stale")).to_have_count(0)


def test_noise_gets_no_answer(visit):
    tab = visit(QUICK)
    tab.drop("spectrum", CASES / "pure_noise.csv")
    tab.see("Read pure_noise.csv")
    tab.run()
    expect(tab.page.locator(".answer .lead")).to_contain_text("no significant signal")
    expect(tab.page.locator(".cards, .figure")).to_have_count(0)


def test_a_hostile_link_and_a_long_table_are_refused(visit):
    tab = visit("view=Explore&magnitude=x&band=" + "%2B" * 2000)
    tab.see("is not a measurement")
    tab.open("Data")
    tab.drop("photometry", ("long.csv", b"filter,mag,err\n" + b"W1,12,0.1\n" * 54_000))
    tab.see("over 2,000 rows")
    assert "W1" not in tab.query


def test_a_value_that_is_already_past_does_not_come_back(visit):
    """Two values follow each other by a few of a slow browser's tasks."""
    script = """async () => {
        const field = [...Bokeh.documents[0].all_models].find(m => m.data?.label == 'Magnitude')
        const task = () => new Promise(done => {
            const {port1, port2} = new MessageChannel()
            port1.onmessage = done
            port2.postMessage(0)
        })
        const wrong = []
        for (let i = 0; i < 20; i++) {
            field.data.setv({value: `first ${i}`}, {sync: false})
            for (let k = 0; k < i % 4; k++) await task()
            field.data.setv({value: `second ${i}`}, {sync: false})
            await new Promise(done => setTimeout(done, 300))
            if (field.data.value != `second ${i}`) wrong.push(field.data.value)
        }
        return wrong
    }"""
    tab = visit(QUICK)
    tab.context.new_cdp_session(tab.page).send("Emulation.setCPUThrottlingRate", {"rate": 10})
    assert tab.page.evaluate(script) == []


def test_a_value_that_comes_while_a_widget_is_first_drawn_is_shown(visit):
    tab = visit(QUICK)
    tab.context.new_cdp_session(tab.page).send("Emulation.setCPUThrottlingRate", {"rate": 4})
    # The button is changed in the task after the one in which it appears.
    tab.page.evaluate(
        """() => {
            const {port1, port2} = new MessageChannel()
            port1.onmessage = () => {
                const views = [...Bokeh.index.all_views()]
                const view = views.find(v => v.model.data?.label == "Start lesson 1")
                if (view?.shadow_el.querySelector("button")) view.model.data.label = "Changed"
                else port2.postMessage(0)
            }
            port2.postMessage(0)
        }"""
    )
    tab.open("Learn")
    tab.button("Changed").wait_for()
