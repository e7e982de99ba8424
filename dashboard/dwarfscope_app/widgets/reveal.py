"""The truth about a mystery object, beside the student's guess and the fit, and why they differ."""

import math

from markupsafe import Markup

from dwarfscope._util.quantities import label, quantity, symbol
from dwarfscope.report import sentences
from dwarfscope_app import wording
from dwarfscope_app.visitor.mystery import Mystery
from dwarfscope_app.widgets import ui
from dwarfscope_app.widgets.results import stacked
from dwarfscope_app.widgets.sidebar import grid_title
from dwarfscope_app.wording import Facts

_EFFECTS = {
    "teff": "Teff sets the depth of the water and methane bands and the overall slope.",
    "logg": "Gravity changes the shape of the H band, the K-band flux and the alkali lines.",
    "mh": "Metallicity changes the K-band flux much as gravity does, in the opposite sense.",
    "fsed": "A lower fsed makes thicker clouds, which redden the spectrum and fill in its bands.",
}
_AS_GOOD = 1.2  # ratio of reduced χ²: about three standard deviations for 400 pixels


def _number(name: str, value: float | str | None) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if not math.isfinite(value):
        return ""
    if name == "age_gyr":
        return f"{value:.2g}"
    return f"{value:.0f}" if quantity(name).unit == "K" else f"{value:z.2f}".replace("-", "−")


def _entry(mystery: Mystery, summary: Facts) -> Facts:
    """The last method's result on the grid that made the object; failing that, the best result."""
    entries = [entry for entry in summary["fits"] if entry["grid"] == mystery.grid]
    return entries[-1] if entries else sentences.best_entry(summary)


def _table(mystery: Mystery, summary: Facts) -> Markup:
    entry, adopted, names = _entry(mystery, summary), summary["adopted"], list(mystery.truth)
    rows = [["Truth", *(_number(name, mystery.truth[name]) for name in names)]]
    if guess := mystery.guess:
        rows.append(["Your guess", *(_number(name, guess.values.get(name)) for name in names)])
    estimates = entry["parameters"]
    fitted = (stacked(estimates[n]) if n in estimates else wording.value(entry, n) for n in names)
    rows.append([f"{entry['title']}, {entry['method_title']}", *fitted])
    rows.append(["Adopted", *(stacked(adopted[n]) if n in adopted else "" for n in names)])
    return ui.table(["", *map(label, names)], rows)


def explain_guess(mystery: Mystery) -> str:
    """How well the student's model fits, and which parameter is most to blame if it does not."""
    if (guess := mystery.guess) is None:
        return "You made no guess. Next time, move the sliders in Explore before you press Fit."
    if math.isnan(guess.chi2):
        return f"{grid_title(guess.grid)} has no model where you left the sliders."
    said = f"Your model has a reduced χ² of {guess.chi2:.1f}"
    if guess.grid != mystery.grid:
        return (
            f"{said}. It is from {grid_title(guess.grid)}, and grids give different spectra for "
            "the same parameters, so even its best match would miss the true values."
        )
    said += f", and the true one has {guess.true_chi2:.1f}."
    if guess.chi2 <= _AS_GOOD * guess.true_chi2:
        return f"{said} At this S/N the two can hardly be told apart, so your guess is a good one."
    costs = {name: chi2 for name, chi2 in guess.chi2_by_error.items() if math.isfinite(chi2)}
    if not costs:
        return said
    worst = max(costs, key=costs.__getitem__)
    said += f" The error that matters most is in {symbol(worst)}"
    if not isinstance(true := mystery.truth[worst], str):
        said += f", which you set too {'low' if float(guess.values[worst]) < true else 'high'}"
    said += "."
    if costs[worst] > 2 * guess.chi2:
        said += (
            f" On its own it would give χ² = {costs[worst]:.1f}, but your other values partly make "
            "up for it: the parameters are degenerate."
        )
    return f"{said} {_EFFECTS.get(worst, '')}".strip()


def _miss(estimate: Facts, truth: float) -> str:
    """How far an estimate of Teff lies from the truth."""
    miss = estimate["median"] - truth
    where = "inside" if estimate["low"] <= truth <= estimate["high"] else "outside"
    direction = "high" if miss > 0 else "low"
    return f"is {abs(miss):.0f} K too {direction}, and the truth is {where} its 68% interval."


def explain_grid(mystery: Mystery, summary: Facts) -> str:
    """Why the grid's posterior misses the true Teff by as much as it does."""
    entry = _entry(mystery, summary)
    if "teff" not in entry["parameters"]:
        return ""
    miss = _miss(entry["parameters"]["teff"], float(mystery.truth["teff"]))
    if entry["grid"] != mystery.grid:
        cause = "The object was simulated from another grid, whose spectra differ."
    elif summary["error_model"] == "empirical":
        cause = (
            "The fit allows for errors in the models, as it must for a real dwarf. A simulation "
            "has none, so the interval is wider than the noise requires, and may be off centre."
        )
    else:
        cause = "Noise alone puts the truth outside such an interval about one time in three."
    return f"{entry['title']}'s Teff {miss} {cause}"


def explain_adopted(mystery: Mystery, summary: Facts) -> str:
    """The miss of the adopted Teff, split between the luminosity and the radius."""
    adopted, truth = summary["adopted"], mystery.truth
    if "teff" not in adopted:
        return "No Teff was adopted: this simulated spectrum is too unlike those of real dwarfs."
    said = f"The adopted Teff {_miss(adopted['teff'], float(truth['teff']))}"
    if summary["adopted_from"]["basis"] != "luminosity":
        return f"{said} It is from {sentences.of_basis(summary)}, which a simulation can mislead."
    log_ratio = adopted["log_lbol"]["median"] - float(truth["log_lbol"])
    by_luminosity = float(truth["teff"]) * (10 ** (log_ratio / 4) - 1)
    by_radius = adopted["teff"]["median"] - float(truth["teff"]) - by_luminosity
    return (
        f"{said} It follows from L = 4πR²σT⁴: the error in the luminosity accounts for "
        f"{by_luminosity:+z.0f} K, and that in the radius for {by_radius:+z.0f} K. The radius is "
        f"read from evolutionary tracks at an age of {summary['adopted_from']['age_prior']}, while "
        f"the true age is {float(truth['age_gyr']):.2g} Gyr. The shape of the spectrum counts "
        "too, as it would for a real dwarf, and a model's can mislead."
    )


def reveal(mystery: Mystery, summary: Facts) -> Markup:
    """The truth, the guess and the finished fit in one table, with an account of each miss."""
    lines = [explain_guess(mystery)]
    source = f"It was simulated from {grid_title(mystery.grid)}"
    if "teff" in mystery.truth:
        lines += [explain_grid(mystery, summary), explain_adopted(mystery, summary)]
        source += f" with Teff = {_number('teff', mystery.truth['teff'])} K"
    if summary["kind"] == "subdwarf":
        lines.append("It is classed as a subdwarf only because this model resembles that standard.")
    lead = ui.tag("p", ui.tag("b", "The mystery object revealed. "), f"{source}.")
    explained = ui.bullets(filter(None, lines))
    return ui.tag("div", lead, _table(mystery, summary), explained, style="box reveal")
