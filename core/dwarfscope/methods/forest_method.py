"""Random forest retrieval as a `Method`."""

from functools import partial

from dwarfscope._util.progress import Steps
from dwarfscope.methods.base import Method
from dwarfscope.methods.forest.recipes import DefaultRecipe, Recipe
from dwarfscope.methods.forest.sharpening import narrowed
from dwarfscope.methods.published.forest import PaperRecipe
from dwarfscope.methods.result import Result
from dwarfscope.models.problem import Problem

_DRAWS = 200  # about as many as there are training rows in a spectrum's leaves
_PAPER_DRAWS = 1000  # the paper's forest has far more trees


def recipe_for(problem: Problem) -> Recipe:
    """The recipe that a problem names."""
    if problem.recipe == "paper":
        return PaperRecipe(problem.model, problem.observation)
    return DefaultRecipe(problem)


class RandomForest(Method):
    """The posterior is the training rows that share the spectrum's leaves."""

    name, title = "rfr", "RFR"
    references = ("lueber2023", "scikit-learn")
    rank = 0

    def refusal(self, problem: Problem) -> str:
        if problem.model.core.is_free_form:
            return f"{problem.model.title} has too many parameters for a forest. Use mcmc or npe."
        return ""

    def run(self, problem: Problem) -> Steps[Result]:
        recipe = recipe_for(problem)
        forest = yield from recipe.train(problem.cache)
        fold = problem.match.fold if problem.is_empirical else None
        features = recipe.features(recipe.sampled(problem.observation))
        ((rows, weights),) = forest.neighbours(features, fold)
        points = narrowed(problem.model.learnable, forest.points[rows], weights, forest.narrowing)
        if isinstance(recipe, PaperRecipe) and recipe.absolute:  # it has learned the radius
            radius = forest.radius[rows]
            result = self.conclude(problem, points, weights, count=_PAPER_DRAWS, radius=radius)
        else:
            result = self.conclude(problem, points, weights, count=_DRAWS)
        result.about["forest"] = recipe.key
        result.extras["importance"] = partial(recipe.importance, forest)
        return result
