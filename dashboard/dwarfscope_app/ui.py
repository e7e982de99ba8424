"""Small pieces of the page. All markup is made with `Markup.format`, which escapes its values."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import panel as pn
import panel_material_ui as pmui
from markupsafe import Markup

from dwarfscope.diagnostics.flags import code
from dwarfscope_app.explanations import FLAGS, PLOTS

STATIC = Path(__file__).with_name("static")
WIDE: dict[str, Any] = {"sizing_mode": "stretch_width"}
FIELD: dict[str, Any] = {"size": "small", "margin": (6, 4), **WIDE}


@cache
def _stylesheet() -> str:
    return (STATIC / "page.css").read_text()


class Html(pn.pane.HTML):
    """A pane that shows `Markup` as markup and any other text as text."""

    def __init__(self, content: str = "", **options: Any) -> None:
        options = {
            "margin": (2, 4),
            "stylesheets": [_stylesheet()],
            "disable_math": True,
            **WIDE,
        } | options
        super().__init__(self._wrapped(content), **options)

    @staticmethod
    def _wrapped(content: str) -> str:
        return str(Markup('<div class="ds">{}</div>').format(content))

    def show(self, content: str) -> None:
        """Replace what is shown."""
        self.object = self._wrapped(content)


def tag(name: str, *content: str, style: str = "") -> Markup:
    """An element of the given CSS classes around escaped content."""
    return Markup('<{0} class="{1}">{2}</{0}>').format(name, style, Markup("").join(content))


def why(key: str) -> Markup:
    """A folded explanation."""
    return tag(
        "details", tag("summary", "What am I looking at?"), tag("p", PLOTS[key]), style="why"
    )


def heading(title: str, key: str = "") -> Html:
    """A section's title, with its explanation."""
    return Html(tag("h2", title) + (why(key) if key else ""))


def empty(text: str) -> Html:
    """What will fill a view that is still empty."""
    return Html(tag("div", text, style="empty"))


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    """A table whose first column names each row."""
    head = tag("tr", *(tag("th", text) for text in headings)) if headings else ""
    return tag(
        "table",
        head,
        *(tag("tr", tag("th", row[0]), *(tag("td", cell) for cell in row[1:])) for row in rows),
    )


def bullets(lines: Iterable[str]) -> Markup:
    """A list."""
    return tag("ul", *(tag("li", line) for line in lines))


def flag(text: str, prefix: str = "") -> Markup:
    """A flag, which unfolds into its explanation."""
    summary = tag("summary", prefix, text.partition(": ")[2])
    return tag("details", summary, tag("p", FLAGS.get(code(text), "")), style="flag")


def figure(model: Any) -> pn.pane.Bokeh:
    """A Bokeh figure or layout, as wide as its place."""
    return pn.pane.Bokeh(model, margin=(0, 4), **WIDE)


def row(*items: Any, **options: Any) -> pn.Row:
    """Items side by side."""
    return pn.Row(*items, **WIDE | options)


def column(*items: Any, **options: Any) -> pn.Column:
    """Items one above another."""
    return pn.Column(*items, **WIDE | options)


def offer(select: pmui.Select, options: dict[str, Any], value: Any) -> None:
    """Replace a list's options. The browser knows a choice by its label, so that is sent again."""
    select.param.update(options=options, value=value)
    select.param.trigger("value")


def button(
    label: str, action: Callable[[Any], Any], *, primary: bool = False, **options: Any
) -> pmui.Button:
    """A button that calls ``action`` with the event."""
    options = {
        "variant": "contained" if primary else "outlined",
        "margin": (6, 4),
        "align": "center",
    } | options
    return pmui.Button(
        label=label, on_click=action, color="primary", disable_elevation=True, **options
    )
