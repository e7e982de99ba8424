"""Neural posterior estimation as a `Method`. Torch is imported only when it runs."""

from importlib.util import find_spec

import numpy as np
import xarray as xr

from dwarfscope._util.errors import InputError
from dwarfscope._util.notes import Note
from dwarfscope._util.progress import Steps
from dwarfscope.methods.base import Method
from dwarfscope.methods.result import Result
from dwarfscope.models.problem import Problem

_DRAWS = 4000
_OUTSIDE = 0.99  # of the simulations are less strange than a spectrum that is flagged
_LEAST_INSIDE = 0.5  # of the draws; a network that puts more in holes is lost


class Npe(Method):
    """Vasist et al. (2025)'s method. Progress carries the loss curves."""

    name, title = "npe", "NPE"
    references = ("npe-wise1738",)

    def missing(self) -> str:
        if find_spec("torch") and find_spec("zuko"):
            return ""
        return 'NPE needs torch and zuko. In the dwarfscope checkout, run: pip install ".[npe]"'

    def run(self, problem: Problem) -> Steps[Result]:
        from dwarfscope.methods.npe.estimator import Estimator

        estimator = Estimator(problem)
        yield from estimator.train()
        model, features = estimator.model, estimator.observe(problem.observation)
        points = estimator.sample(features, _DRAWS, problem.generator("network"))[0]
        valid = model.core.contains(model.members(points)[0])
        if not valid.any():
            raise InputError(
                f"NPE puts this spectrum in a hole of {model.title}. Use MCMC or another grid."
            )
        result = self.conclude(problem, points[valid])
        result.own_spectra = model.continuous
        result.about["rarity"] = rarity = estimator.rarity(features)
        if rarity > _OUTSIDE or valid.mean() < _LEAST_INSIDE:
            result.flags.append(Note("outside_simulations", rarity=rarity))
        training, validation = estimator.stored["losses"].T[:2]
        result.extras["losses"] = lambda: xr.Dataset(
            {"training": ("epoch", training), "validation": ("epoch", validation)},
            coords={"epoch": np.arange(1, len(training) + 1)},
        )
        return result
