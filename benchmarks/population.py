"""The section of docs/validation.md on each grid's posterior. `validate.py` runs it."""

from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from unittest.mock import Mock, patch

import numpy as np
import pandas as pd
from common import build, markdown, reference_data, spex_library

import dwarfscope
from dwarfscope.calibration.sample import YOUNG_GYR, bundled_sample
from dwarfscope.checks.report_card import LEAST_LOGG_ERROR, sigmas
from dwarfscope.classification import impostors, kinds
from dwarfscope.classification.references import References, references
from dwarfscope.models.grid import whole_grid

GRIDS = ("diamondback", "btsettl", "sand", "atmo2020pp")
ENDS = ("low", "median", "high")


@cache
def library():
    table = build.library_table(build.wheel("splat"))
    return table.set_index(table["DATA_FILE"] + ".gz")


@contextmanager
def unseen(file):
    """Hide every reference spectrum of the same object as a library file."""
    known = references()
    kept = known.table["source"].to_numpy() != library()["SOURCE_KEY"][file]
    others = Mock(return_value=References(known.table[kept], known.flux[kept]))
    with patch.object(kinds, "references", others), patch.object(impostors, "references", others):
        yield


def judged(file, **options):
    """The summary of a library file's fit, with no reference spectrum of the same object."""
    with unseen(file):
        return dwarfscope.summarize(dwarfscope.fit(spex_library() / file, **options))


@cache
def population():
    table = pd.read_csv(reference_data() / "reference" / "population.csv")
    return table.assign(logg_err=table["logg_err"].clip(LEAST_LOGG_ERROR))


def summary(row, **options):
    return judged(population()["file"][row], **options)


def distance_of(row):
    known = population().loc[row]
    return {
        "mag": dwarfscope.Photometry("2MASS.J", known["j_2mass"], known["j_2mass_err"]),
        "parallax": (known["parallax_mas"], known["parallax_err_mas"]),
    }


def flat(row, estimates, **labels):
    values = {f"{name}_{end}": estimates[name][end] for name in estimates for end in ENDS}
    return {**population().loc[row], "row": row, **labels, **values}


def by_grid(job):
    row, grid, methods, is_measured = job
    if is_measured:
        fits = summary(row, grids=grid, methods=methods)["fits"]
    else:
        with patch("dwarfscope.models.errors.empirical.residuals_of", return_value=None):
            fits = summary(row, grids=grid, methods=methods)["fits"]
    ending = "" if is_measured else ", with the fitted term alone"
    labels = [{"grid": e["title"], "method": e["method_title"] + ending} for e in fits]
    return [flat(row, e["parameters"], **own) for e, own in zip(fits, labels, strict=True)]


def gathered(work, jobs, chunksize=4):
    spex_library(), library()
    with ProcessPoolExecutor() as pool:
        return pd.DataFrame(
            [row for rows in pool.map(work, jobs, chunksize=chunksize) for row in rows]
        )


def within(table, name, count, *, alone=False):
    error = 0 if alone else table[f"{name}_err"]
    found = sigmas(table[name], error, *(table[f"{name}_{end}"] for end in ENDS))
    return f"{(found < count).mean():.0%}" if len(table) else ""


def miss(table, name):
    return (table[f"{name}_median"] - table[name]).abs()


def scores(table):
    young, cold = table["age_max_gyr"] <= YOUNG_GYR, table["type_number"] >= 20
    return [
        len(table),
        f"{np.sqrt((miss(table, 'teff') ** 2).mean()):.0f}",
        *(within(table, "teff", count) for count in (1, 2)),
        within(table, "logg", 1),
        *(within(table[own], "teff", 1) for own in (young, cold)),
    ]


def posteriors():
    jobs = []
    for grid in GRIDS:
        span = whole_grid(grid).parameters["teff"]
        rows = population().index[population()["teff"].between(span.low, span.high)]
        jobs += [(row, grid, ("rfr", "mcmc"), True) for row in rows]
        if grid == GRIDS[0]:
            jobs += [(row, grid, ("naive",), True) for row in rows]
            jobs += [(row, grid, ("mcmc",), False) for row in rows]
    table = gathered(by_grid, jobs)
    groups = list(table.groupby(["grid", "method"], sort=False))
    headings = ["Grid", "Method", "Dwarfs", "RMS (K)", "In 1σ", "In 2σ", "log g in 1σ"]
    headings += ["Young in 1σ", "T in 1σ"]
    every = [[*key, *scores(own)] for key, own in groups]
    default = [(key, own) for key, own in groups if key[1] in ("RFR", "MCMC")]
    odd = [[*key, *scores(own[own["row"] % 2 == 1])] for key, own in default]
    return f"""## Each grid's posterior on real dwarfs

The population is {len(population())} M6-T9 dwarfs with SpeX spectra, of which the {len(bundled_sample().table)} published ones are the
[calibration sample](methods.md#the-calibration-sample). Each is fitted by its shape alone, without its own residual, on each grid
whose range holds its Teff. σ includes the reference's error, of at least {LEAST_LOGG_ERROR} dex in log g. "With the fitted term
alone" hides the sample, to show what to expect where it says nothing.

{markdown(headings, every)}

The error model's [constants](methods.md#the-likelihood) were chosen on the even rows of the population, after its form had been
tried on all. The forest's settings were compared on the even rows too, but for ATMO2020++ on all, and a first choice was revised on seeing all rows.
These are the odd rows alone.

{markdown(headings, odd)}"""
