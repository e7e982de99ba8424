import sys

from helpers import dashboard, wait_until
from playwright.sync_api import expect

BRIEF = """
from dwarfscope.methods.mcmc import ensemble
from dwarfscope_app.cli import main
ensemble._BURN_IN, ensemble._ROUND, ensemble._MAX_STEPS = (200, 200), 400, 800
main()
"""


def test_from_no_opacities_to_a_retrieval_and_its_sliders(visit, data, home):
    server = [sys.executable, "-c", BRIEF], "serve", "--no-browser"
    with dashboard(*server, DWARFSCOPE_MIRROR=str(data / "mirror")) as (address, _):
        tab = visit("example=Gliese+570D&view=Atmosphere", at=address)
        tab.button("Fetch the starter opacities").click()
        tab.button("Retrieve the atmosphere").click(timeout=240_000)
        tab.see("MCMC on Atmosphere (approximate opacities)")
        tab.button("Cancel").click()
        tab.see("Cancelled.")
        tab.run("Retrieve the atmosphere")
        expect(tab.page.locator(".retrieved .log_vmr_h2o .value")).to_contain_text("−3.")
        expect(tab.page.locator(".retrieved .log_vmr_co2 .value")).to_contain_text("< −")
        expect(tab.page.locator(".beside")).to_contain_text("Adopted")
        tab.open("Posterior")
        tab.see("for MCMC on Atmosphere")

        tab.open("Explore")
        tab.choose("Grid", "Free atmosphere")
        tab.wait_for_model("profile")
        tab.button("Start from the closest model").click()
        tab.link("v_point=atmosphere")
        before = tab.model("profile", "m.data.x[20]")
        tab.page.get_by_role("slider").nth(8).press("End")
        wait_until(lambda: tab.model("profile", "m.data.x[20]") > 1.2 * before)
        tab.titled("Reduced χ²")

        tab.open("Learn")
        tab.button("Start lesson 5").click()
        tab.titled("One Jupiter radius at 10 pc")
        tab.close()
