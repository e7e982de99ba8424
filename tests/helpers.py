"""Servers and a browser for the tests and the benchmarks. Everything stays on this machine."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

ROOT = Path(__file__).parents[1]
LOCAL = ("127.0.0.1", "lab.localhost")  # Chromium takes every such name for this machine
COMMAND = [sys.executable, "-m", "dwarfscope_app"]
PANEL = [sys.executable, "-m", "panel", "serve", str(ROOT / "dashboard"), "--address", "127.0.0.1"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found


async def shown(page, view):
    """Open a view of a page with no browser, and wait for what it computes in the background."""
    page.state.view = view
    while page.views[view]._requests:
        await asyncio.sleep(0.01)
    return page.views[view]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def process(command, **environment):
    running = subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL)
    try:
        yield running
    finally:
        running.kill()
        running.wait()


@contextmanager
def dashboard(command=COMMAND, *options, port=None, **environment):
    """A server, by default on a free port: its address and its process."""
    port = port or free_port()
    if command is PANEL and "--allow-websocket-origin" not in options:
        options += "--allow-websocket-origin", f"127.0.0.1:{port}"
    if command is COMMAND:
        options = "serve", "--no-browser", *options
    with process([*command, *options, "--port", str(port)], **environment) as server:
        wait_until(lambda: listening(port))
        yield f"http://127.0.0.1:{port}", server


def launch(playwright):
    """The Chromium on PATH, or else Playwright's own."""
    path = (
        os.environ.get("DWARFSCOPE_BROWSER")
        or shutil.which("chromium")
        or shutil.which("chromium-browser")
    )
    return playwright.chromium.launch(executable_path=path)


class Visitor:
    """One browser tab, which notes console errors and refuses any request that leaves localhost."""

    def __init__(
        self, browser, address, query="", size=(1280, 720), *, guard=True, beside=None, first=None
    ):
        """``beside`` is a tab whose storage this one shares; ``first`` gets the blank page."""
        viewport = {"width": size[0], "height": size[1]}
        self.context = beside.context if beside else browser.new_context(viewport=viewport)
        self.page, self.faults = self.context.new_page(), []
        self.page.set_default_timeout(90_000)
        self.page.on("console", lambda line: line.type == "error" and self.faults.append(line.text))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on(
            "dialog",
            lambda dialog: (self.faults.append("a script opened a dialog"), dialog.dismiss()),
        )
        if guard:
            self.page.route(lambda url: urlsplit(url).hostname not in LOCAL, self._refuse)
        if first:
            first(self.page)
        self.page.goto(f"{address}?{query}")
        self.wait_for_load()

    def wait_for_load(self):
        self.button("Fit").click(trial=True)  # the page takes no input until it has loaded

    def reload(self):
        self.page.reload()
        self.wait_for_load()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def _refuse(self, route):
        self.faults.append(f"outside request: {route.request.url}")
        route.abort()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def open(self, view):
        self.page.get_by_role("tab", name=view, exact=True).click()
        self.page.locator(f".view-{view.lower()}").wait_for()

    def see(self, text):
        found = self.page.get_by_text(text).first
        found.wait_for()
        return found

    def type(self, label, text):
        field = self.field(label)
        field.fill(text)
        field.press("Enter")
        field.blur()

    def choose(self, label, option):
        self.combobox(label).click()
        self.page.get_by_role("menuitem", name=option, exact=True).click()

    def drop(self, where, *files):
        """Drop files, each a path or a (name, bytes) pair."""
        files = [(f.name, f.read_bytes()) if isinstance(f, Path) else f for f in files]
        payload = [
            {"name": name, "mimeType": "application/octet-stream", "buffer": data}
            for name, data in files
        ]
        self.page.locator(f".{where}-drop input[type=file]").first.set_input_files(payload)

    def run(self, button="Fit"):
        """Press a button, and wait for the job that it starts."""
        self.button("Cancel").wait_for(state="hidden")
        self.status.evaluate(
            "line => line.textContent = ''"
        )  # an earlier job's end is not this one's
        self.button(button).click()
        self.see("Done in")
        self.button("Cancel").wait_for(state="hidden")

    @property
    def status(self):
        return self.page.locator(".status .line span")

    @property
    def query(self):
        return self.page.evaluate("location.search").lstrip("?")

    def link(self, *parts):
        """The address's query, once it holds some texts."""
        wait_until(lambda: all(part in self.query for part in parts))
        return self.query

    def figure(self, name="teff"):
        """An adopted value of the answer."""
        return self.page.locator(f".answer .{name} .value")

    def titled(self, start):
        """Wait for a figure whose title starts so, and return the title."""
        script = """start => [...Bokeh.documents[0].all_models].map(m => m.text)
            .find(text => text?.startsWith?.(start))"""
        return self.page.wait_for_function(script, arg=start).json_value()

    def download(self, button):
        with self.page.expect_download() as download:
            self.button(button).click()
        return download.value.path().read_bytes()

    def combobox(self, label):
        return self.page.get_by_role("combobox", name=label, exact=True).first

    def text(self, selector):
        return self.page.locator(f"{selector} .ds").first.inner_text()

    def model(self, name, expression):
        """Evaluate JavaScript on ``m``, the Bokeh model of that name; None if there is none."""
        return self.page.evaluate(
            f"name => {{ const m = {FIND}; return m ? {expression} : null }}", name
        )

    def wait_for_model(self, name, condition="true"):
        self.page.wait_for_function(
            f"name => {{ const m = {FIND}; return m && {condition} }}", arg=name
        )

    def click_at(self, figure, x, y):
        """Click a figure at data coordinates."""
        self.page.mouse.click(*self.screen(figure, x, y))

    def screen(self, figure, x, y):
        """Where data coordinates lie on the screen, once the figure has come to rest."""
        script = f"""([name, x, y]) => {{
            const view = Bokeh.index.find_one({FIND});
            if (!view?.has_finished()) return null;
            view.el.scrollIntoView({{block: "center"}});
            const box = view.el.getBoundingClientRect();
            const {{x_scale, y_scale}} = view.frame;
            return [box.left + x_scale.compute(x), box.top + y_scale.compute(y)];
        }}"""
        places = [None]
        while not places[-1] or places[-1] != places[-2]:
            assert len(places) < 200, "the figure never came to rest"
            self.page.wait_for_timeout(300)
            places.append(self.page.evaluate(script, [figure, x, y]))
        return places[-1]

    def close(self):
        self.context.close()


FIND = "[...(window.Bokeh?.documents[0]?.all_models ?? [])].filter(m => m.name == name).at(-1)"
