"""What surrounds the views: tabs, messages, links, reloads, and the server's comings and goings."""

import re

import pytest
from helpers import COMMAND, PANEL, ROOT, dashboard, free_port, wait_until
from playwright.sync_api import expect

import dwarfscope
from dwarfscope_app.views import VIEWS

QUICK = "grid2=none&grid3=none&methods=rfr"
L5 = "L5.fits.gz", dwarfscope.example("L5 standard").data
# Bokeh opens its websocket as soon as `embed_items` is called.
SLOW = """
const waiting = setInterval(() => {
    if (!window.Bokeh?.embed) return;
    clearInterval(waiting);
    const embed = Bokeh.embed;
    const late = (...given) => setTimeout(() => embed.embed_items(...given), 10_000);
    Bokeh.embed = {...embed, embed_items: late};
    window.wasSlowed = true;
});"""
# Controls and figures that reach beyond the window, and titles that are wider than their plot.
CLIPPED = """() => {
    const found = [];
    const look = root => root.querySelectorAll("*").forEach(node => {
        const box = node.getBoundingClientRect();
        const counts = node.matches("button, input, [role=combobox], canvas, .estimate");
        const scrolls = node.matches(".scroll") && node.scrollWidth > node.clientWidth + 1;
        if (scrolls || (counts && box.width && box.right > innerWidth + 1)) found.push(node);
        if (node.shadowRoot) look(node.shadowRoot);
    });
    look(document);
    const pen = document.createElement("canvas").getContext("2d");
    pen.font = "12.5px Helvetica";
    for (const view of Bokeh.index.all_views()) {
        if (view.model.type != "Figure" || !view.el?.isConnected) continue;
        if (!view.has_finished()) return [view];
        const lines = view.model.title?.text.split("\\n") ?? [];
        const room = view.bbox.width - view.frame.bbox.left;
        found.push(...lines.filter(line => pen.measureText(line).width > room));
    }
    return found;
}"""


def test_the_tabs_are_grouped_and_back_returns_to_the_last_view(visit):
    tab = visit("view=Grids")
    groups = tab.page.get_by_role("tablist").locator(".group")
    expect(groups).to_have_text(
        [
            "ObjectDataFitPosteriorForestAtmosphereExploreSave",
            "ModelsGridsCompareChecksBenchmarks",
            "Triage",
            "Learn",
        ]
    )
    for view in ("Learn", "Save"):
        tab.open(view)
        tab.link(f"view={view}")
    tab.type("Age (Gyr)", "2:3")
    tab.link("age=2:3")
    for step, view in (("back", "Learn"), ("back", "Grids"), ("forward", "Learn")):
        tab.page.evaluate(f"history.{step}()")
        tab.page.locator(f".view-{view.lower()}").wait_for()
        tab.link(f"view={view}", "age=2:3")


def test_an_error_stands_beside_its_field_until_it_is_mended(visit):
    tab = visit(QUICK)
    tab.type("Parallax (mas)", "far")
    fault = tab.page.locator(".fault:visible")
    expect(fault).to_contain_text("'far' cannot be read")
    assert 0 < fault.bounding_box()["y"] - tab.field("Parallax (mas)").bounding_box()["y"] < 60
    tab.button("Fit").click()
    expect(tab.status).to_contain_text("'far' cannot be read")
    tab.type("Parallax (mas)", "")
    expect(tab.page.get_by_text("cannot be read")).to_have_count(0)


def test_progress_and_cancel_stay_in_sight(visit):
    tab = visit("view=Checks&v_trials=1000", size=(1024, 500))
    tab.button("Measure").click()
    tab.see("Neural posterior: training").scroll_into_view_if_needed()
    expect(tab.button("Make the report card")).not_to_be_in_viewport(ratio=1)
    for part in (tab.button("Cancel"), tab.status, tab.page.locator("progress")):
        expect(part).to_be_in_viewport()
        assert part.bounding_box()["y"] > 64  # below the header
    tab.button("Cancel").click()
    tab.see("Cancelled.")


def test_a_link_holds_the_view_example_settings_and_theme(visit):
    tab = visit("recipe=nonsense&view=Nowhere?")
    tab.choose("Spectrum", "HD 3651B (T7)")
    tab.choose("Grid 2", "Cholla")
    tab.type("Age (Gyr)", "")
    tab.open("Data")
    again = visit(tab.link("Data", "cholla", "age=") + "&theme=dark")
    again.page.locator(".view-data").wait_for()
    expect(again.field("Age (Gyr)")).to_have_value("")
    expect(again.field("Magnitude")).to_have_value("16.08+-0.03")
    expect(again.combobox("Grid 2")).to_have_text("Cholla")


def test_a_link_from_explore_holds_its_sliders_pins_and_axes(visit):
    tab = visit("view=Explore")
    tab.titled("Reduced χ²")
    tab.button("Pin this curve").click()
    tab.link("v_pins=")
    tab.click_at("map", 2000, 4.5)
    tab.choose("Map up", "fsed")
    again = visit(tab.link("v_point=", "v_up=fsed"))
    again.wait_for_model("pins", "m.data.xs.length == 1")
    expect(again.page.get_by_role("slider").first).to_have_attribute(
        "aria-valuenow", re.compile("^(199|200)")
    )
    expect(again.combobox("Map up")).to_have_text("fsed")
    assert again.titled("Reduced χ²") == tab.titled("Reduced χ²")


def reload_while_the_address_changes(tab, view):
    """Open a view and reload at once, on a server that is slow to send the new page."""
    held = []
    tab.link("example=own")
    tab.page.route("**/?*", lambda route: held.append(route), times=1)
    with tab.page.expect_event("framenavigated", lambda frame: f"view={view}" in frame.url):
        button = tab.page.get_by_role("tab", name=view)
        button.evaluate("button => { location.reload(); button.click() }")
    wait_until(lambda: tab.page.wait_for_timeout(0) or held)  # Playwright's events need a call
    with tab.page.expect_event("load"):
        held[0].continue_()
    tab.wait_for_load()


def test_a_reload_keeps_a_spectrum_and_its_fit_from_all_but_their_tab(visit):
    port = free_port()
    with dashboard(port=port) as (address, _):
        tab = visit(QUICK, at=address)
        tab.drop("spectrum", L5)
        tab.see("Read L5.fits.gz")
        tab.type("Magnitude", "13.4+-0.03")
        tab.type("Parallax (mas)", "95+-1")
        tab.run()
        teff = tab.figure().text_content()
        assert not re.search(r"L5|13\.4|95|[0-9a-f]{20}", tab.query)
        for _ in range(2):
            tab.reload()
            expect(tab.figure()).to_have_text(teff)
        reload_while_the_address_changes(tab, "Save")
        expect(tab.figure()).to_have_text(teff)
        expect(tab.field("Parallax (mas)")).to_have_value("95+-1")
        expect(tab.page.get_by_text("Stale")).to_have_count(0)
        tab.page.goto(f"{address}?lesson=forest")
        tab.see("Lesson: ")
        tab.page.go_back()
        expect(tab.figure()).to_have_text(teff)
        beside = visit(tab.query, at=address, beside=tab)
        beside.see("data of the sender's own")
        expect(beside.field("Parallax (mas)")).to_have_value("")
    tab.see("The connection to the server is lost")
    with dashboard(port=port):
        tab.button("Reload").click()
        tab.see("Your files and your fit are gone")
        expect(tab.field("Parallax (mas)")).to_have_value("")
        tab.close()


@pytest.mark.parametrize(
    "server",
    [(COMMAND,), (PANEL, "--check-unused-sessions", "1000", "--unused-session-lifetime", "4000")],
    ids=["dwarfscope", "panel serve"],
)
def test_a_websocket_that_is_ten_seconds_late_needs_no_internet(visit, server):
    with dashboard(*server) as (address, _):
        address += "/dashboard" if server[0] is PANEL else ""
        tab = visit(
            QUICK + "&view=Triage", at=address, first=lambda page: page.add_init_script(SLOW)
        )
        assert tab.page.evaluate("wasSlowed")
        tab.drop("triage", L5)
        tab.see("1 of 1 rows")
        expect(tab.page.locator(".tabulator-col-title").first).to_have_css("white-space", "nowrap")
        tab.open("Fit")
        tab.run()
        tab.figure().wait_for()
        tab.close()


def test_a_class_reaches_the_server_by_its_origin_and_is_not_its_owner(visit):
    port = free_port()
    with dashboard(COMMAND, "--origin", f"lab.localhost:{port}", port=port):
        tab = visit(QUICK, at=f"http://lab.localhost:{port}")
        tab.run()
        tab.figure().wait_for()
        tab.open("Grids")
        tab.see("only its owner can fetch")
        tab.close()


def test_a_login(visit, tmp_path):
    (tmp_path / "credentials.json").write_text('{"student": "lithium", "<b>next": "lithium"}')
    port = free_port()
    options = "--basic-auth", str(tmp_path / "credentials.json"), "--cookie-secret", "s" * 32
    options += "--basic-login-template", str(ROOT / "dashboard" / "login.html")
    options += "--allow-websocket-origin", f"lab.localhost:{port}"
    address = f"http://lab.localhost:{port}/dashboard"

    def log_in(page, user):
        page.locator("input[name=username]").fill(user)
        page.locator("input[name=password]").fill("lithium")
        page.get_by_role("button", name="Log in").click()
        page.get_by_role("tablist").wait_for()

    def arrive(page):
        page.goto(address)
        log_in(page, "student")

    with dashboard(PANEL, *options, port=port, DWARFSCOPE_ADMIN="0"):
        tab = visit(QUICK, at=address, first=arrive)
        tab.run()
        teff = tab.figure().text_content()
        tab.reload()
        tab.see("data and fit were kept")
        tab.open("Triage")
        assert tab.button("Open").count() == tab.button("Get Elf Owl and SAND").count() == 0
        tab.link("view=Triage")
        beside = visit(at=address, beside=tab)
        tab.button("Log out").click()
        beside.button("Log in").wait_for()
        log_in(tab.page, "<b>next")
        expect(tab.page.locator(".account span")).to_have_text("<b>next")
        with tab.page.expect_request(address):
            tab.page.evaluate("history.go(-2)")  # past the login form, to the student's address
        tab.page.wait_for_url(re.compile("view=Fit"))
        tab.see("Press Fit for this object")
        expect(tab.combobox("Grid 2")).to_have_text("To suit the object")
        expect(tab.status).to_have_text("")
        tab.button("Log out").click()
        log_in(tab.page, "student")
        expect(tab.figure()).to_have_text(teff)
        tab.close()


def test_no_view_is_clipped_on_a_projector_or_a_tablet(visit):
    tab = visit("example=HN+Peg+B&v_trials=20&v_method=rfr,default")
    tab.run()
    for view in VIEWS:
        tab.open(view)
        if view in ("Compare", "Checks"):
            tab.run("Measure" if view == "Checks" else view)
        if view in ("Compare", "Forest"):
            tab.titled("Radius (RJup)")
        if view == "Explore":
            tab.titled("Reduced χ²")
        if view == "Triage":
            tab.drop("triage", L5)
            tab.see("1 of 1 rows")
        for width, height in ((1024, 768), (768, 1024)):
            tab.page.set_viewport_size({"width": width, "height": height})
            tab.page.wait_for_function(f"() => !({CLIPPED})().length")
