"""A fit's numbers as markup: the answer, a card for each grid, and a table of results."""

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from dwarfscope._util.gases import VMR
from dwarfscope._util.quantities import KNOWN, Quantity, describe, label, rounded
from dwarfscope_app import wording
from dwarfscope_app.answer import Answer
from dwarfscope_app.plots.palette import grid_colour
from dwarfscope_app.plots.posterior import Layer
from dwarfscope_app.widgets import ui
from dwarfscope_app.wording import Facts

_OF_AN_ATMOSPHERE = ("teff", "log_lbol", "radius_rjup", "logg", "co", "mh", "log_p_cloud")


def stacked(value: Mapping[str, float]) -> Markup:
    """An estimate with its errors one above the other, as in a journal."""
    if "upper_limit" in value:
        return ui.tag("span", describe("", value).replace("-", "−"), style="estimate")
    median, up, down = rounded(value)
    errors = ui.tag("span", f"+{up}", Markup("<br>"), f"−{down}", style="errors")
    return ui.tag("span", median.replace("-", "−"), errors, style="estimate")


def _tile(name: str, value: Markup, style: str = "") -> Markup:
    parts = ui.tag("div", label(name)), ui.tag("div", value, style="value")
    return ui.tag("div", *parts, style=f"figure {name} {style}".strip())


def _figure(summary: Facts, name: str) -> Markup:
    value = stacked(summary["adopted"][name])
    if name == "mass_mjup" and summary["mass_solutions"]:
        light, heavy = summary["mass_solutions"]
        shares = f"({light['share']:.0%}) or", f"({heavy['share']:.0%})"
        first, second = (ui.tag("span", text, style="aside") for text in shares)
        value = stacked(light) + first + stacked(heavy) + second
    return _tile(name, value, "prior" * (name in summary["adopted_from"].get("mostly_prior", ())))


def head(summary: Facts, found: Answer) -> Markup:
    """The type and kind, the adopted values, what they rest on, and what to worry about."""
    figures = [_figure(summary, name) for name in found.figures]
    basis = wording.on_the_page(" ".join(found.basis))
    return Markup().join(
        [
            ui.tag("p", found.title, style="lead"),
            ui.tag("div", *figures, style="figures"),
            ui.tag("p", basis, style="basis muted small" if figures else "basis"),
            ui.tag("div", *map(ui.doubt, found.worries), style="worries"),
        ]
    )


def atmosphere_figures(summary: Facts) -> Markup:
    """The atmosphere's bulk values and its abundances, by the most thorough method."""
    entry = wording.retrieved(summary)[0]
    found, rows = entry["parameters"], []
    gases = [name for name in found if name.startswith(VMR)]
    for names in ([name for name in _OF_AN_ATMOSPHERE if name in found], gases):
        figures = [_tile(name, stacked(found[name])) for name in names]
        rows.append(ui.tag("div", *figures, style="figures"))
    lead = ui.tag("p", f"{entry['title']}, by {entry['method_title']}", style="lead")
    return lead + Markup().join(rows)


def _value(entry: Facts, name: str) -> str:
    if name not in entry["parameters"] or len(set(entry["parameters"][name].values())) == 1:
        return wording.value(entry, name)
    remark = wording.value(entry, name).partition(" (")[2].rstrip(")")
    return stacked(entry["parameters"][name]) + ui.tag("div", remark, style="muted small")


def _card(summary: Facts, grid: str, rank: int) -> Markup:
    entries, rows = [entry for entry in summary["fits"] if entry["grid"] == grid], []
    for name in wording.parameter_names(entries):
        called = wording.called(summary, name)
        is_plain = name in KNOWN and called.unit not in ("K", "RJup")  # a card is narrow
        heading = called.symbol if is_plain else called.label
        rows.append((heading, *(_value(entry, name) for entry in entries)))
    chi2, shares = zip(*(wording.scores(summary, entry) for entry in entries), strict=True)
    rows.append(("Reduced χ²", *chi2))
    rows.append(("Seconds", *(f"{e['seconds']:.2f}" for e in entries)))
    share = shares[0] and f" · {shares[0]} of the evidence"
    title = ui.tag("h3", f"{rank}. {entries[0]['title']}", ui.tag("span", share, style="muted"))
    body = title + ui.table(["", *(entry["method_title"] for entry in entries)], rows)
    return Markup('<div class="box" style="--edge: {}">{}</div>').format(grid_colour(grid), body)


def cards(summary: Facts, ranked: Sequence[str]) -> Markup:
    """Some grids' results, by method. A card is as wide as its columns need."""
    width = 125 + 72 * len({entry["method"] for entry in summary["fits"]})
    ranks = list(dict.fromkeys(entry["grid"] for entry in summary["fits"]))
    each = Markup().join(_card(summary, grid, ranks.index(grid) + 1) for grid in ranked)
    return Markup('<div class="cards" style="--card: {}px">{}</div>').format(width, each)


def folded_lines(summary: Facts) -> Markup:
    """One line for each grid that is folded away."""
    return ui.tag(
        "div", *(ui.tag("div", line) for line in summary["folded"].values()), style="muted folded"
    )


def layers_table(layers: Sequence[Layer], labels: Mapping[str, Quantity]) -> Markup:
    """Each layer's estimate of some parameters."""
    rows = []
    for layer in layers:
        cells = [stacked(layer.estimate(n)) if n in layer.draws else "" for n in labels]
        rows.append([ui.dot(layer.colour, layer.label), *cells])
    return ui.table(["", *(own.label for own in labels.values())], rows)
