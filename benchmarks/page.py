"""The page in Chromium, beside the last release. Arguments: alone, checks, class, or by default
all three; or, of this checkout only, tabs for the memory that closed tabs leave, or atmosphere.

The browser shares the machine's cores with the server. The class and the closed tabs are
Bokeh's own clients, which hold real sessions without drawing them.
"""

import itertools
import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from common import Memory, fresh_home, machine, side_by_side
from helpers import FIND, Visitor, dashboard, launch
from playwright.sync_api import sync_playwright

from dwarfscope.readers.examples import benchmarks

DRAWN = (
    "() => window.Bokeh && [...Bokeh.index.all_views()].some(v => v.model.type == 'Figure' && "
    "v.has_finished())"
)
ALL_ELEVEN = "() => [...Bokeh.documents[0].all_models].some(m => m.text?.includes?.('over 11'))"
TEFFS = itertools.cycle(range(1003, 1700, 23))
# From a change of the slider's value to the frame after the server's answer.
ROUND_TRIP = f"""async ([name, label, value]) => {{
    const slider = [...Bokeh.documents[0].all_models].find(m => m.label?.startsWith?.(label));
    const answered = new Promise(done => {FIND}.properties.text.change.connect(done));
    const start = performance.now();
    slider.value = value;
    await answered;
    await new Promise(requestAnimationFrame);
    await new Promise(setTimeout);
    return performance.now() - start;
}}"""
# From the next click to the frame after each pattern first stands in the page's text.
WATCH = """patterns => {
    const holds = (root, pattern) => root.textContent?.includes(pattern)
        || [...root.querySelectorAll("*")].some(e => e.shadowRoot && holds(e.shadowRoot, pattern));
    const frame = () => new Promise(requestAnimationFrame);
    window.watched = new Promise(go => addEventListener("click", go, true)).then(async () => {
        const start = performance.now(), seconds = [];
        for (const pattern of patterns) {
            while (!holds(document.body, pattern))
                await new Promise(go => setTimeout(go, 10 + (performance.now() - start) / 50));
            await frame();
            seconds.push((performance.now() - start) / 1000);
        }
        return seconds;
    });
}"""


def round_trips(page, count=30, label="Teff", values=TEFFS):
    return [page.evaluate(ROUND_TRIP, ["readout", label, next(values)]) for _ in range(count)]


def opening(browser, address):
    page, start = browser.new_page(), time.perf_counter()
    page.goto(address, wait_until="commit")
    page.wait_for_function(DRAWN)
    seconds = time.perf_counter() - start
    page.close()
    return seconds


def opened(browser, address, query=""):
    """A page that has finished drawing."""
    tab = Visitor(browser, address, query, guard=False)
    tab.page.wait_for_timeout(2000)
    return tab


def pressed(tab, button, *patterns):
    """The seconds from a press until each pattern is in a text that the page has painted."""
    tab.page.evaluate(WATCH, patterns)
    tab.button(button).click()
    return tab.page.evaluate("() => window.watched")


def alone(browser, address, server):
    found = {"First plot, with an empty browser cache (s)": opening(browser, address)}
    for when in ("the first time", "cached"):
        tab = opened(browser, address)
        ranked, done = pressed(tab, "Fit", "Reduced χ²", "Done in")
        assert not tab.page.get_by_text("did not pass its convergence").count()
        found |= {f"Fit's first ranking, {when} (s)": ranked, f"Its end, {when} (s)": done}
        tab.close()
    found["Server memory (MB)"] = Memory(server.pid).now()
    explore = opened(browser, address, "view=Explore")
    return found | {"A slider's redraw (ms)": np.median(round_trips(explore.page))}


def checks(browser, address, server):
    found = {}
    for view, button in (("Compare", "All pairs"), ("Benchmarks", "Fit them all")):
        tab = opened(browser, address, f"view={view}")
        start = time.perf_counter()
        pressed(tab, button, "Done in")
        if view == "Benchmarks":
            tab.page.wait_for_function(ALL_ELEVEN, polling=200)
        found[f"{view}: {button} (s)"] = time.perf_counter() - start
        tab.close()
    return found


def clients(address, *arguments):
    script = Path(__file__).with_name("clients.py")
    words = [sys.executable, script, address, *map(str, arguments)]
    return subprocess.Popen(words, stdout=subprocess.PIPE)


def classroom(browser, address, server):
    """Twenty visitors with twenty objects, on a server with no forests."""
    names = [*benchmarks().index, *(f"L{i} standard" for i in range(9))]
    explore, memory = opened(browser, address, "view=Explore"), Memory(server.pid)
    with clients(address, "fit", *names) as visitors:
        visitors.stdout.readline()  # all have opened their pages
        trips = []
        while visitors.poll() is None:
            trips += round_trips(explore.page, 1)
            time.sleep(0.5)
        ended, drawn = np.transpose(json.loads(visitors.stdout.read()))
    return {
        "20 visitors press Fit: the last has a result (s)": max(ended),
        "Half have one (s)": np.median(ended),
        "The last has the models' plot too (s)": max(drawn),
        "Meanwhile, another page's slider: median (ms)": np.median(trips),
        "And slowest (ms)": max(trips),
        "Server memory (MB)": memory.peak,
    }


def closed_tabs(browser, address, server):
    readings = []
    for count in (25, 50, 50):
        clients(address, "open", count).communicate()
        time.sleep(12)
        readings.append(round(Memory(server.pid).now()))
    print(f"server MB after 25 closed tabs, and after 50 and 100 more: {readings}")


def gas_slider(browser, address, server):
    tab = opened(browser, address, "example=Gliese+570D&view=Explore&v_explored=atmosphere")
    tab.wait_for_model("profile")
    trips = round_trips(tab.page, 100, "log H₂O", iter(np.linspace(-4.5, -2, 100).tolist()))
    print(f"a gas's slider, in ms: median {np.median(trips):.0f}, slowest {max(trips):.0f}")


def served(measure):
    with dashboard() as (address, server), sync_playwright() as playwright:
        return measure(launch(playwright), address, server)


print(machine())
for name in sys.argv[1:] or ("alone", "checks", "class"):
    if name == "tabs":
        with fresh_home():
            served(closed_tabs)
    elif name == "atmosphere":
        with fresh_home(opacities=True):
            served(gas_slider)
    else:
        side_by_side(partial(served, {"alone": alone, "checks": checks, "class": classroom}[name]))
