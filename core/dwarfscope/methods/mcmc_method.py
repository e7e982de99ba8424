"""MCMC as a `Method`, with the checks that need its chain."""

from dataclasses import replace

import numpy as np

from dwarfscope._util.notes import Note
from dwarfscope._util.progress import Progress, Steps, relayed
from dwarfscope.methods.base import Method
from dwarfscope.methods.mcmc.ensemble import sample_by_ensemble
from dwarfscope.methods.mcmc.sampler import Chain, sample
from dwarfscope.methods.published.chain import sample_as_in_paper
from dwarfscope.methods.result import Result, collect
from dwarfscope.models.likelihood import Likelihood
from dwarfscope.models.problem import Problem

_EMCEE = "2013PASP..125..306F"
_CHAINS, _DRAWS = 4, 1000  # where nothing has to be sampled
_RIVAL_CHI2 = 4.0  # per independent residual: within 2σ of the best minimum
_APART = 0.75  # of a parameter's step; minima that are closer lie in one cell of a grid
_NAMED = 0.5  # steps by which a parameter must differ to be worth naming
_VALLEY = 2.0  # in log posterior, between two minima that are really separate
_UNCORRELATED = 0.1  # beyond the lag where the autocorrelation falls to this, it is mostly noise


def _correlation_length(result: Result) -> float:
    """How many neighbouring residuals count as one: 1 for noise, tens for model error."""
    data = result.problem.observation
    residual = ((data.flux - result.band[1]) / result.sigma)[~data.limit]
    power = np.abs(np.fft.rfft(residual, 2 * len(residual))) ** 2
    correlation = np.fft.irfft(power)[: len(residual)]
    correlation /= correlation[0] + 1e-300
    end = np.argmax(np.r_[correlation, 0] < _UNCORRELATED)
    return float(1 + 2 * correlation[1:end].sum())


def _rivals(likelihood: Likelihood, chain: Chain, correlation: float) -> list[Note]:
    """Whether a separate minimum fits nearly as well, given that residuals are correlated."""
    assert chain.modes is not None
    rows, levels = chain.modes.points, chain.modes.log_posterior
    apart = np.where(likelihood.physical, np.abs(rows - rows[0]) / likelihood.step, 0)
    is_near = 2 * (chain.peak - levels) / correlation <= _RIVAL_CHI2
    others = np.flatnonzero(is_near & (apart.max(axis=1) >= _APART))
    between = np.linspace(rows[0], rows[others], 9)[1:-1]
    floors = likelihood.log_posterior(np.concatenate(between)).reshape(len(between), -1).min(axis=0)
    for other in others[floors < levels[others] - _VALLEY][:1]:
        values = likelihood.model.values(likelihood.points(rows[[other]]))
        names = [likelihood.names[i] for i in np.flatnonzero(apart[other] > _NAMED)]
        return [Note("rival", at={name: values[name][0].item() for name in names[:3]})]
    return []


class Mcmc(Method):
    """The default sampler, or the paper's chain. Progress carries the draws so far, by name."""

    name, title = "mcmc", "MCMC"
    references = ("terbraak2008", "2021BayAn..16..667V")
    rank: int | None = 2

    def refusal(self, problem: Problem) -> str:
        if problem.model.continuous:
            return ""
        return (
            f"{problem.model.title} is a table of simulations, which cannot be interpolated for "
            "MCMC. It takes the rfr and npe methods."
        )

    def run(self, problem: Problem) -> Steps[Result]:
        rng, as_in_paper = problem.generator(self.name, problem.only), problem.recipe == "paper"
        likelihood = Likelihood(problem, plain=as_in_paper)
        if not likelihood.names and likelihood.correlated:  # the radius and the error still vary
            result = collect(likelihood, np.empty((_CHAINS, _DRAWS, 0)), rng)
            result.ess_min, result.rhat_max = _CHAINS * _DRAWS, 1.0
            return result
        likelihood.check_free()

        def by_name(state: Progress) -> Progress:
            if state.detail is None:
                return state
            columns = np.moveaxis(state.detail.points, 2, 0)
            return replace(state, detail=dict(zip(likelihood.names, columns, strict=True)))

        sampler = sample_as_in_paper if as_in_paper else sample
        if problem.model.core.is_free_form:
            sampler = sample_by_ensemble
        chain = yield from relayed(sampler(likelihood, rng), by_name)
        result = collect(likelihood, chain.points, rng, best_row=chain.best, seeks_closest=True)
        if sampler is sample_by_ensemble:
            result.about["references"] = _EMCEE, *self.references
        result.ess_min, result.rhat_max, result.converged = chain.ess, chain.rhat, chain.converged
        if not chain.converged:
            result.flags.append(Note("not_converged"))
        if as_in_paper:
            result.flags.append(Note("not_a_posterior"))
        else:
            correlation = 1.0 if likelihood.correlated else _correlation_length(result)
            result.flags += _rivals(likelihood, chain, correlation)
        return result


class Naive(Mcmc):
    """MCMC that takes every pixel's error as independent, to set beside the default."""

    name, title = "naive", "Naive MCMC"
    rank = -1

    def run(self, problem: Problem) -> Steps[Result]:
        return super().run(replace(problem, error_model="fractional"))


class Binary(Mcmc):
    """MCMC on a pair of objects. Its result is weighed against the single one's, and not ranked."""

    name, title = "binary", "Binary"
    rank = None
