"""The page of one visitor: the sidebar, the views, and the URL that mirrors them."""

import threading
from functools import cache

import panel as pn
import panel_material_ui as pmui
import param
from panel.util import edit_readonly
from threadpoolctl import threadpool_limits

from dwarfscope._util.errors import InputError
from dwarfscope._util.progress import finish
from dwarfscope.fitting.pipeline import fit_steps
from dwarfscope.fitting.settings import Settings
from dwarfscope.readers.examples import example
from dwarfscope_app.plots.style import DARK_PAPER
from dwarfscope_app.views import GROUPS, VIEWS
from dwarfscope_app.views.base import View
from dwarfscope_app.visitor import access, address
from dwarfscope_app.visitor.form import DEFAULTS
from dwarfscope_app.visitor.kept import Keeping
from dwarfscope_app.visitor.record import MYSTERY, OWN_DATA
from dwarfscope_app.visitor.state import FIRST_EXAMPLE, State
from dwarfscope_app.visitor.worksheet import first_format_path
from dwarfscope_app.widgets import mends, ui
from dwarfscope_app.widgets.banner import Banner
from dwarfscope_app.widgets.frame import Address, Logout, Status, Tabs
from dwarfscope_app.widgets.sidebar import Sidebar

_IN_THE_ADDRESS = (
    *("view", "example", "dark", "choices", "lesson"),
    *("sources", "corrections", "found", "finished", "filters"),  # these decide `Keeping.key`
)
_SHARED = {
    "components": {
        "MuiOutlinedInput": {
            "styleOverrides": {
                "root": {"minHeight": 36},
                "input": {"paddingTop": 7, "paddingBottom": 7},
            }
        }
    },
    "typography": {"fontSize": 13.5, "button": {"textTransform": "none"}},
    "shape": {"borderRadius": 6},
}
_THEME = {
    "light": {"palette": {"primary": {"main": "#5B3FA8"}}, **_SHARED},
    "dark": {
        "palette": {
            "primary": {"main": "#B9A4F4"},
            "background": {"default": DARK_PAPER, "paper": DARK_PAPER},
        },
        **_SHARED,
    },
}
_FRAME = {
    "& .MuiAppBar-root": {"background": "#2B2150", "color": "#fff", "boxShadow": "none"},
    "& .MuiAppBar-root *": {"color": "#fff"},
}
_STICKY = {"position": "sticky", "top": "0", "z-index": "50"}
_STICKY["background"] = "var(--mui-palette-background-paper)"
_SENDERS_OWN = (
    "This link was made with data of the sender's own, which it does not carry. Drop them here, "
    "or choose an example."
)


@cache
def _configure() -> None:
    pn.extension("tabulator")
    threadpool_limits(1, "blas")  # the matrices are small, and threads only contend


@cache
def _train_opening_forests() -> None:
    """Fill the cache while the first visitor reads. An earlier fit shares the training."""
    opening = example(FIRST_EXAMPLE)
    settings = Settings(methods=("rfr",), **opening.options)
    threading.Thread(target=finish, args=[fit_steps(opening.spectrum(), settings)]).start()


class Page(param.Parameterized):
    """Views are built when first seen, and redrawn only while in sight."""

    state = param.ClassSelector(class_=State)

    def __init__(self, query: dict[str, str], *, owner: bool, user: str = "") -> None:
        address.follow(query, state := State(owner=owner, user=user))
        state.old_sheet = first_format_path(query.get("v_sheet", ""))
        view = "Triage" if state.old_sheet else query.get("view", state.view)
        state.view = view if view in VIEWS else "Fit"
        super().__init__(state=state)
        self.keeping, self._query = Keeping(state, user), query
        self._addressed = ""  # the view that the browser's address names, once it is ours to write
        self.views: dict[str, View] = {}
        self.tabs = Tabs(groups=GROUPS, active=state.view, margin=(0, 2), **ui.WIDE)
        self.address = Address(self._go_back, self.keeping.page_key, user)
        self.banner, self.body = Banner(state), ui.column(margin=(0, 4, 24, 4))
        bar = ui.column(self.tabs, Status(state.runner), styles=_STICKY)
        self.frame = pmui.Page(
            title="dwarfscope",
            template=mends.TEMPLATE,
            logo=ui.STATIC / "logo.svg",
            favicon=ui.STATIC / "logo.svg",
            sidebar=[Sidebar(state).__panel__()],
            sidebar_width=300,
            header=[Logout(user)] if user else [],
            main=[ui.column(bar, self.address, self.banner, self.body)],
            theme_config=_THEME,
            dark_theme=state.dark,
            busy_indicator=None,
            sx=_FRAME,
        )
        # The frame follows a flag that all sessions share, and walks its every model when that
        # changes: with 20 visitors the server would do little else.
        with edit_readonly(self.frame):
            self.frame.busy = False
        pn.bind(setattr, state, "dark", self.frame.param.dark_theme, watch=True)
        pn.bind(self._open, self.tabs.param.active, watch=True)
        pn.bind(self.arrive, self.address.param.before, watch=True)
        # Not in the declaration below: param loses events when one mixes depths of objects.
        state.form.param.watch(self._write_address, list(DEFAULTS))
        self._show_view()

    def wait_for_browser(self) -> None:
        """Take no input until the page has loaded: Panel drops the updates made before that."""
        self.state.runner.ready.clear()
        self._let_in(False)
        pn.state.onload(self.state.runner.ready.set)

    def _let_in(self, is_open: bool) -> None:
        for part in (*self.frame.sidebar, *self.frame.main):
            part.styles = {} if is_open else {"pointer-events": "none"}

    async def arrive(self, key: str) -> None:
        """The browser has drawn the page. ``key`` is that of the page that it reloaded, if any."""
        state, asked = self.state, self._query.get("example")
        await state.runner.ready.wait()
        # The browser may not yet have been told that its last page had something to keep.
        key = next(filter(self.keeping.holds, self.address.recent.split()), key)
        try:
            if key:
                with pn.io.hold():
                    self.keeping.restore(key)
            elif asked == OWN_DATA:
                state.runner.say(_SENDERS_OWN)
        except InputError as error:
            state.refuse(error)
        if asked == MYSTERY and not state.sources:
            await address.follow_mystery(self._query, state)
        self._addressed = state.view
        self._write_address()
        self._let_in(True)
        if state.example == FIRST_EXAMPLE:
            _train_opening_forests()

    def close(self) -> None:
        """The tab has gone."""
        self.keeping.close()
        self.state.close()

    def _open(self, view: str) -> None:
        if view in VIEWS:
            self.state.view = view

    def _go_back(self, view: str) -> None:
        self._addressed = view if view in VIEWS else "Fit"
        self.state.view = self._addressed

    @param.depends("state.view", watch=True)
    def _show_view(self) -> None:
        name = self.state.view
        with pn.io.hold():
            if name not in self.views:
                self.views[name] = VIEWS[name](self.state)
            self.tabs.active = name
            self.views[name].refresh()
            if self.body.objects != (shown := [self.views[name].__panel__()]):
                self.body.objects = shown

    @param.depends(*(f"state.{name}" for name in _IN_THE_ADDRESS), watch=True)
    def _write_address(self, *events: object) -> None:
        if self._addressed:
            entries = self.address.entries + (self.state.view != self._addressed)
            search, self._addressed = address.of(self.state), self.state.view
            self.address.param.update(entries=entries, search=search, key=self.keeping.key)


def create_page(host: str | None = None) -> pmui.Page:
    """A new visitor's page. ``host`` is what the server is bound to; by default, Panel's."""
    _configure()
    mends.apply()
    arguments = pn.state.session_args or {}
    query = {key: values[0].decode(errors="replace") for key, values in arguments.items()}
    host = access.panel_address() if host is None else host
    page = Page(
        query, owner=access.is_owner(host, pn.state.headers or {}), user=pn.state.user or ""
    )
    if (doc := pn.state.curdoc) is not None and doc.session_context is not None:
        # A session that is lost has been closed here, so only a reload can take it up again.
        doc.config.update(reconnect_session=False, notify_connection_status=False)
        page.wait_for_browser()
        pn.state.on_session_destroyed(lambda context: page.close())
    return page.frame
