"""Refit the constants of ``tuned.toml`` on the calibration sample: ``python assets/tune.py``.

Every dwarf is predicted by the others. `refit` also serves ``benchmarks/adopted.py``, which calls
it without the dwarfs that it then tests.
"""

import itertools
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import tomlkit
from sklearn.linear_model import LogisticRegression

from build import library_table, wheel
from dwarfscope._util.constants import Array
from dwarfscope.adopted.population import CLASSES, VERY_YOUNG_GYR, Cells
from dwarfscope.calibration.relation import predict
from dwarfscope.calibration.sample import (
    POWER,
    YOUNG_GYR,
    CalibrationMatch,
    CalibrationSet,
    bundled_sample,
)
from dwarfscope.classification.kinds import identity_of
from dwarfscope.classification.references import references
from dwarfscope.physics.tracks import TRACKS, effective_temperature, load_tracks
from dwarfscope.readers.read import read_spectrum
from dwarfscope.spectra.observation import Part
from dwarfscope.spectra.schema import usable
from dwarfscope_assets import ROOT
from known_kinds import LIBRARY, type_number

Table = dict[str, Any]
FALSE_ALARMS = 0.065  # the share of old M6-L8 dwarfs that may be classed as of low gravity
AGE_CLASSES = np.array([0, VERY_YOUNG_GYR, YOUNG_GYR, np.inf])


def _with(sample: CalibrationSet, name: str, values: Table) -> CalibrationSet:
    tuned = deepcopy(sample.tuned)
    vars(getattr(tuned, name)).update(values)
    return replace(sample, tuned=tuned)


def _dwarfs(sample: CalibrationSet) -> list[tuple[Part, CalibrationMatch]]:
    """Each dwarf's spectrum, and the match that leaves it out."""
    found = []
    for row, seen in enumerate(np.isfinite(sample.error)):
        columns = sample.wavelength[seen], sample.flux[row, seen], sample.error[row, seen]
        part = Part("", *columns, np.full(seen.sum(), POWER), calibrated=False)
        found.append((part, CalibrationMatch(sample, row)))
    return found


def _age_shares(sample: CalibrationSet) -> Array:
    """The share of each dwarf's range of ages that is very young, young and old."""
    first, last = sample.table[["age_min_gyr", "age_max_gyr"]].to_numpy().T[..., None]
    return np.diff(AGE_CLASSES.clip(first, last)) / (last - first)


def relation(sample: CalibrationSet) -> Table:
    """The kernels that miss the dwarfs' log Teff, and then their youth, least."""

    def misses(values: Table) -> Array:
        found = [predict(*dwarf) for dwarf in _dwarfs(_with(sample, "relation", values))]
        rows = [
            (f.log_teff.value, f.if_young, f.youth) if f else (np.nan, 0, np.nan) for f in found
        ]
        log_teff, if_young, youth = np.transpose(rows)
        in_teff = np.abs(log_teff + if_young * sample.young - np.log10(sample.teff))
        return np.nanmean([in_teff, (youth.clip(0, 1) - sample.young) ** 2], axis=1)

    pairs = itertools.product((1.0, 2.0, 4.0), (0.1, 0.15, 0.2))
    tried = ({"detail": detail, "scatter": scatter} for detail, scatter in pairs)
    best = min(tried, key=lambda values: misses(values)[0])
    tried = (best | {"youth_length": length} for length in (0.25, 0.5, 1.0))
    return min(tried, key=lambda values: misses(values)[1])


def gravity(sample: CalibrationSet) -> Table:
    """Logistic regressions of youth on the relation's statistic and the indices' score."""
    rows = []
    for part, match in _dwarfs(sample):
        identity, found = identity_of([part], match), predict(part, match)
        assert identity is not None
        score = float(np.mean(list(identity.scores.values()) or np.nan))
        rows.append((found.youth if found else np.nan, score))
    by_shape, score = np.transpose(rows)
    has_both = np.isfinite(by_shape + score)
    both = np.column_stack([by_shape, score])[has_both]
    weights = LogisticRegression(C=30).fit(both, sample.young[has_both]).coef_[0]
    values = {"score_weight": weights[1] / weights[0], "usual_score": score[has_both].mean()}
    # Without the relation's statistic, the score also stands in for what it predicts of that.
    slope = np.polyfit(score[has_both], by_shape[has_both], 1)[0]
    values["score_weight_alone"] = values["score_weight"] + slope
    youth = by_shape + values["score_weight"] * np.nan_to_num(score - values["usual_score"])
    known, shares = np.isfinite(youth), _age_shares(sample)
    labels, repeated = np.tile(np.arange(3), known.sum()), np.repeat(youth[known], 3)[:, None]
    model = LogisticRegression(C=30).fit(repeated, labels, shares[known].ravel())
    lines = np.column_stack([model.intercept_ - np.log(shares[known].mean(axis=0)), model.coef_])
    values["very_young"], values["young"] = lines[:2] - lines[2]
    values["low"] = np.quantile(youth[has_both & ~sample.young], 1 - FALSE_ALARMS)
    intercept, slope = lines[0] - lines[1]
    return values | {"very_low": -intercept / slope}  # where the two young classes are as likely


def _like_the_sample(sample: CalibrationSet, cells: Cells) -> Array:
    """The cells' prior, with the sample's distribution of Teff."""
    teff = effective_temperature(cells.centres.log_lbol, cells.centres.radius)
    near = np.exp(cells.log_prior - 0.5 * (np.log(teff / sample.teff[:, None]) / 0.04) ** 2)
    return (near / near.sum(axis=1, keepdims=True)).mean(axis=0)


def population(sample: CalibrationSet) -> Table:
    """The birth rates that give the sample's shares of young dwarfs, at its temperatures.

    Young dwarfs count for more, as in the grids' error: they are more of what people fit.
    """
    weights = np.where(sample.young, sample.tuned.error_model.young, 1)
    wanted, excess = weights @ _age_shares(sample), np.ones(3)
    for _ in range(8):
        values = {"very_young_excess": excess[0], "young_excess": excess[1]}
        cells = Cells(_with(sample, "population", values).tuned, None, None)
        weights = _like_the_sample(sample, cells)
        excess *= wanted / np.histogram(cells.centres.age, AGE_CLASSES, weights=weights)[0]
        excess /= excess[2]
    return values


def tracks(sample: CalibrationSet) -> Table:
    """How far the other sets differ from the one that is used, for 68% of such dwarfs."""
    cells, rng = Cells(sample.tuned, None, None), np.random.default_rng(0)
    weights = _like_the_sample(sample, cells) * (cells.centres.metallicity == 0)
    objects = cells.centres.take(rng.choice(len(weights), 5000, p=weights / weights.sum()))
    differences = []
    for place, name in enumerate(TRACKS):
        other = load_tracks(name).solve(objects.log_lbol, objects.age, rng)[:2]
        differences.append(
            np.log10(other / [objects.mass, objects.radius])[:, objects.tracks != place]
        )
    mass, radius = np.nanquantile(np.abs(np.hstack(differences)), 0.68, axis=1)
    return {"mass_error": mass, "radius_error": radius}


def metallicity(sample: CalibrationSet) -> Table:
    """How the even-numbered sources of the SpeX library are classed, by their listed class."""
    splat, names = wheel("splat"), list(CLASSES)
    table = library_table(splat).query("SOURCE_KEY % 2 == 0 and OBJECT_TYPE == 'VLM'")
    table = table[~table["SOURCE_KEY"].isin(references().table["source"])]  # they match themselves
    is_late = table[["SPEX_TYPE", "OPT_TYPE", "NIR_TYPE"]].map(type_number).max(axis=1) >= 6
    listed = table["METALLICITY_CLASS"].fillna("solar").replace("usd", "esd")
    counts, members = pd.DataFrame(0.5, names, names), set(splat.namelist())
    for file, name in zip(
        LIBRARY + table["DATA_FILE"][is_late] + ".gz", listed[is_late], strict=True
    ):
        if file in members:
            parts = [Part(file, *usable(read_spectrum(splat.read(file))), calibrated=False)]
            if identity := identity_of(parts, sample.match(parts)):
                counts.loc[name, identity.metallicity_class or "solar"] += 1
    return {"classed_as": counts.div(counts.sum(axis=1), axis=0).to_numpy()}


def refit(sample: CalibrationSet) -> CalibrationSet:
    """A sample with the constants that follow from its own dwarfs alone."""
    for step in (relation, gravity, population, tracks):
        sample = _with(sample, step.__name__, step(sample))
    return sample


def main() -> None:
    """Rewrite ``tuned.toml``, and keep its comments."""
    sample = refit(bundled_sample())
    tuned = _with(sample, "metallicity", metallicity(sample)).tuned
    path = ROOT / "tuned.toml"
    document: Any = tomlkit.parse(path.read_text(encoding="utf-8"))
    for name in ("relation", "gravity", "metallicity", "population", "tracks"):
        for key, value in vars(getattr(tuned, name)).items():
            document[name][key] = np.round(value, 4).tolist()
    path.write_text(tomlkit.dumps(document), encoding="utf-8")


if __name__ == "__main__":
    main()
