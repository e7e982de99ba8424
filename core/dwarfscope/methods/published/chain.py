"""The chain of Lueber & Burgasser (2025), section 2.3.1. Its spread is not a posterior."""

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.progress import Progress, Steps
from dwarfscope.methods.mcmc.convergence import diagnose
from dwarfscope.methods.mcmc.sampler import Chain
from dwarfscope.methods.published.forest import enlarged
from dwarfscope.models.likelihood import Likelihood

STEPS = 5000
_STEP_SIZES = {
    "teff": 25.0,
    "logg": 0.2,
    "mh": 0.2,
    "alpha": 0.2,
    "co": 0.05,
    "logkzz": 0.2,
    "fsed": 0.25,
}
_AHEAD = 8  # proposals evaluated per call; those after the first accepted one are discarded


def geweke(chain: Array) -> bool:
    """Whether the first 10% and the last half of a chain (step, parameter) agree within 3σ."""
    early, late = chain[: len(chain) // 10], chain[len(chain) // 2 :]
    spread = np.sqrt(early.var(axis=0) + late.var(axis=0))
    return bool(np.all(np.abs(early.mean(axis=0) - late.mean(axis=0)) <= 3 * spread + 1e-9))


def sample_as_in_paper(likelihood: Likelihood, rng: np.random.Generator) -> Steps[Chain]:
    """One chain from the best node, by equation 4, with its first quarter dropped."""
    model = likelihood.model
    nodes = enlarged(model)[:, likelihood.free]
    at_nodes = likelihood.solve(nodes).chi2
    here = best = nodes[at_nodes.argmin()]
    current = least = at_nodes.min()
    sizes = np.array(
        [
            0 if name in model.categories else _STEP_SIZES.get(name, step / 4)
            for name, step in zip(likelihood.names, likelihood.step, strict=True)
        ]
    )
    chain: list[Array] = []
    reported = 0
    while len(chain) < STEPS:
        trials = (here + sizes * rng.normal(size=(_AHEAD, len(here)))).clip(
            likelihood.low, likelihood.high
        )
        valid = model.contains(likelihood.points(trials))
        chi2 = np.where(valid, likelihood.solve(trials).chi2, np.inf)
        for trial, value, threshold in zip(trials, chi2, rng.uniform(0, 0.5, _AHEAD), strict=True):
            accepted = value - current < threshold * least
            if accepted:
                here, current = trial, value
                if current < least:
                    best, least = here, current
                elif current > 2 * least:
                    here, current = best, least
            chain.append(here)
            if accepted:
                break
        if len(chain) >= reported + 250:
            reported = len(chain)
            yield Progress(
                f"step {reported} of {STEPS}", reported / STEPS, Chain(np.array(chain)[None])
            )
    steps = np.array(chain[:STEPS])
    kept = steps[None, STEPS // 4 :]
    return Chain(kept, geweke(steps), diagnose(kept)[0], best=best)
