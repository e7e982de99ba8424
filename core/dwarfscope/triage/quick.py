"""The method of triage: the draws that weighing a grid has given already."""

from dwarfscope._util.progress import Steps
from dwarfscope.methods.evidence import importance_sample
from dwarfscope.methods.forest_method import RandomForest
from dwarfscope.methods.result import Result, collect_numbers
from dwarfscope.models.likelihood import Likelihood
from dwarfscope.models.problem import Problem

_DRAWS = 120  # about as many as the importance sample is worth


class Quick(RandomForest):
    """It needs no training. A table of simulations, or another error model, takes the forest."""

    title = "Quick look"

    def run(self, problem: Problem) -> Steps[Result]:
        if not (problem.is_empirical and problem.model.continuous):
            return (yield from super().run(problem))
        likelihood = Likelihood(problem)
        _, rows = yield from importance_sample(likelihood)
        return collect_numbers(likelihood, rows[:_DRAWS], problem.generator(self.name))
