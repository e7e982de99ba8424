"""Lueber et al. (2023): every grid against every other."""

import itertools
from collections.abc import Sequence

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError
from dwarfscope._util.progress import Progress, Steps, within
from dwarfscope.checks.evaluate import Trial, evaluate, overlapping, report, usual_span
from dwarfscope.spectra.schema import selected

Matrix = dict[tuple[str, str], dict[str, float] | str]


def r2_matrix(grids: Sequence[str], trial: Trial) -> Steps[Matrix]:
    """R² by parameter for each pair (train, test), or why the pair cannot be compared.

    After each pair, the progress state carries the matrix so far.
    """
    matrix: Matrix = {}
    pairs = list(itertools.product(grids, repeat=2))
    for i, (train, test) in enumerate(pairs):
        try:
            steps = within(
                evaluate(train, test, trial),
                i / len(pairs),
                (i + 1) / len(pairs),
                f"{train} on {test}: ",
            )
            matrix[train, test] = report((yield from steps))["r2"]
        except InputError as error:
            matrix[train, test] = str(error)
        yield Progress(f"{train} on {test}", (i + 1) / len(pairs), dict(matrix))
    return matrix


def at_equal_parameters(
    first: str, second: str, trial: Trial, teff: float, logg: float
) -> tuple[dict[str, float], dict[str, tuple[str, Array, Array]]]:
    """The common Teff and log g nearest those asked, and each grid's title, wavelength and flux.

    Metallicity is solar where it can be, and other parameters take their middle value.
    """
    pair, spectra = overlapping(first, second, trial), {}
    wanted = {"teff": teff, "logg": logg, "mh": 0.0, "alpha": 0.0}
    for model in pair:
        middle = np.percentile(model.nodes, 50, axis=0, method="lower")
        point = np.array([wanted.get(name, middle[i]) for i, name in enumerate(model.names)])
        point = point.clip(model.low, model.high)
        used = {n: float(point[i]) for i, n in enumerate(model.names) if n in ("teff", "logg")}
        keep = selected(model.wavelength, usual_span(pair, trial.range))
        flux = model.spectra(point[None])[0]
        spectra[model.name] = model.title, model.wavelength[keep], flux[keep]
    return used, spectra
