"""The one path from data to results, for the page, the commands, the API, triage and the checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from dwarfscope._util.cache import CACHE, Cache
from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError
from dwarfscope._util.progress import Progress, Steps, finish, relayed, steadily, timed, within
from dwarfscope.calibration.sample import bundled_sample
from dwarfscope.fitting import motion, retrieval
from dwarfscope.fitting.adoption import adopt_without_data
from dwarfscope.fitting.lookup import looked_up
from dwarfscope.fitting.motion import SHIFT, VSINI, Motion
from dwarfscope.fitting.prepare import Target, prepare
from dwarfscope.fitting.settings import Settings
from dwarfscope.fitting.tree import adopted_alone, build_tree
from dwarfscope.fitting.verdict import Verdict, annotate, judge, ranking
from dwarfscope.methods import registry
from dwarfscope.methods.base import Method
from dwarfscope.methods.evidence import Evidence, weigh
from dwarfscope.methods.mcmc_method import Binary
from dwarfscope.methods.result import Result
from dwarfscope.models.base import ForwardModel
from dwarfscope.models.effects import Moved
from dwarfscope.models.problem import Problem
from dwarfscope.readers.read import read_spectrum

Source = str | Path | bytes | xr.Dataset
Job = tuple[Method, Problem]


@dataclass(frozen=True)
class Update:
    """The ``detail`` of a fit's progress: the fit so far, or the state of a running method."""

    fit: xr.DataTree | None = None
    grid: str = ""
    method: str = ""
    live: dict[str, Array] | None = None  # draws on (chain, draw), or NPE's loss curves


class Run:
    """Each method in turn on each of a target's models, best first.

    After the first method, only the ``finalists`` best models go on; by default, all.
    """

    def __init__(
        self, target: Target, *, finalists: int | None = None, cache: Cache = CACHE
    ) -> None:
        self.target, self._finalists, settings = target, finalists, target.settings
        self.results: list[Result] = []
        self.separate: dict[int, Result] = {}  # by the part that was fitted alone
        self.methods = registry.chosen(settings.methods)
        problems = [target.problem(model, cache=cache) for model in target.models]
        self._problems = {problem.model.name: problem for problem in problems}
        self._motions: dict[str, Motion] = {}
        self._evidence: dict[ForwardModel, Evidence] = {}
        self._stages = [self._supported(method, problems) for method in self.methods]
        for problem in problems:
            if all(refusals := [method.refusal(problem) for method in self.methods]):
                raise InputError(refusals[0])
        if settings.binary:
            self.methods.append(Binary())
            pairs = [target.problem(model, binary=True, cache=cache) for model in target.models]
            self._stages.append(self._supported(self.methods[-1], pairs))
        parts = target.observation.parts
        detected = [i for i, part in enumerate(parts) if len(part.detections.flux)]
        self._alone = detected if settings.separate and len(parts) > 1 else []
        self._jobs = sum(map(len, self._stages)) + len(self._alone)

    def _supported(self, method: Method, problems: Sequence[Problem]) -> list[Job]:
        jobs = []
        for problem in problems:
            if not (refusal := method.refusal(problem)):
                jobs.append((method, problem))
            elif refusal not in self.target.notes:
                self.target.notes.append(refusal)
        return jobs

    def _best_first(self, jobs: list[Job]) -> list[Job]:
        if not self.results:
            return jobs
        places = {result.model.name: i for i, result in enumerate(ranking(self.results))}
        jobs = sorted(jobs, key=lambda job: places.get(job[1].model.name, len(places)))
        return jobs[: self._finalists]

    def own(self, problem: Problem) -> Steps[Problem]:
        """A problem at its model's own resolution, velocity and rotation."""
        target, model = self.target, problem.model
        if target.settings.asks_velocity and model.name not in self._motions:
            self._motions[model.name] = yield from motion.measure(target, problem)
            target.notes.extend(self._motions[model.name].notes)
        if speeds := self._motions.get(model.name):
            model = Moved(model, speeds.value(SHIFT), speeds.value(VSINI))
        elif model.name not in target.sharper:
            return problem
        data = target.sharper.get(model.name, target.observation)
        return problem.shared.of("own", lambda: replace(problem, model=model, observation=data))

    def _one(self, method: Method, problem: Problem, part: int | None = None) -> Steps[Result]:
        model, done = problem.model, len(self.results) + len(self.separate)
        earlier = [r for r in ranking(self.results) if r.model.name == model.name]
        title = f"{method.title} on {model.title}"
        if part is not None:
            title += f", data set {part + 1} alone"

        def labelled(state: Progress) -> Progress:
            update = Update(None, model.name, method.name, state.detail)
            return replace(state, detail=update if state.detail else None)

        yield (waiting := Progress(title, done / self._jobs))
        if model.core.is_free_form:  # it is weighed against nothing
            self._evidence[model] = Evidence(0.0, model.nodes)
        elif model not in self._evidence:
            self._evidence[model] = yield from steadily(
                weigh(problem, self.target.youngest), waiting
            )
        evidence = self._evidence[model]
        problem = yield from steadily(self.own(problem), waiting)
        found = [evidence.points, *(result.points for result in earlier)]
        guesses = np.vstack([points[:, : len(model.core.names)] for points in found])
        steps = method.run(problem.starting_from(guesses, None if part is None else [part]))
        share = done / self._jobs, (done + 1) / self._jobs
        result, seconds = yield from timed(within(relayed(steps, labelled), *share, f"{title}: "))
        result.method, result.rank = method.name, method.rank
        result.seconds, result.evidence = seconds, evidence
        if model.core.is_free_form:
            result.evidence = replace(evidence, points=result.points)
        result.about["method_title"] = method.title
        result.about.setdefault("references", method.references)
        annotate(result, self.target)
        if model.name in self._motions and part is None:
            self._motions[model.name].add_to(result)
        return result

    def steps(self, *, interim: bool = False) -> Steps[list[Result]]:
        """Run every job. With ``interim``, a state after each method carries the fit so far."""
        for stage in filter(None, self._stages):
            for method, problem in self._best_first(stage):
                self.results.append((yield from self._one(method, problem)))
            if interim and len(self.results) < self._jobs:
                update = Update(self.tree(finished=False))
                done = len(self.results) / self._jobs
                yield Progress("ranking the grids", done, update, urgent=True)
        mcmc = registry.METHODS["mcmc"]
        for best in [result for result in ranking(self.results) if result.method == mcmc.name][:1]:
            for part in self._alone:
                self.separate[part] = yield from self._one(
                    mcmc, self._problems[best.model.name], part
                )
        return self.results

    def tree(self, *, finished: bool = True, verdict: Verdict | None = None) -> xr.DataTree:
        """The fit, from the results so far."""
        verdict = verdict or judge(self.target, self.results)
        return build_tree(self.target, self.results, verdict, self.separate, finished=finished)


def _with_atmosphere(
    spectra: Sequence[xr.Dataset], settings: Settings, interim: bool
) -> Steps[xr.DataTree]:
    """The grids, which say what kind of object it is; then the atmosphere, if that suits it."""
    for_grids, for_atmosphere = yield from within(
        retrieval.both_targets(spectra, settings), 0, 0.03
    )
    free = Run(for_atmosphere)
    if for_grids is None:
        yield from free.steps()
        return retrieval.restated(free.tree(), settings)
    grids = Run(for_grids)
    yield from within(grids.steps(), 0.03, 0.06)
    verdict = judge(grids.target, grids.results)
    fit = retrieval.restated(grids.tree(verdict=verdict), settings)
    if reason := retrieval.objection(verdict):
        return retrieval.restated(fit, settings, no_atmosphere=reason)
    if interim:
        so_far = retrieval.restated(fit.copy(), settings, finished=False)
        yield Progress("retrieving the atmosphere", 0.06, Update(so_far), urgent=True)
    yield from within(free.steps(), 0.06, 1)
    return retrieval.with_atmosphere(fit, retrieval.restated(free.tree(), settings))


def fit_steps(
    spectra: Source | Sequence[Source], settings: Settings | None = None, *, interim: bool = True
) -> Steps[xr.DataTree]:
    """`fit` as a generator of `Progress` states, which returns the fit. Close it to cancel.

    With ``interim``, a state after each method carries the fit so far.
    """
    yield Progress("preparing the data")
    sources = [spectra] if isinstance(spectra, Source) else spectra
    loaded = [each if isinstance(each, xr.Dataset) else read_spectrum(each) for each in sources]
    settings = looked_up(settings or Settings(), loaded)
    if settings.log_lbol and not (loaded or settings.photometry):
        return adopted_alone(settings, adopt_without_data(settings, bundled_sample().tuned))
    if settings.atmosphere:
        return (yield from _with_atmosphere(loaded, settings, interim))
    run = Run(prepare(loaded, settings))
    yield from run.steps(interim=interim)
    return run.tree()


def fit(
    spectra: Source | Sequence[Source] = (),
    settings: Settings | None = None,
    *,
    progress: Callable[[Progress], object] | None = None,
    **options: Any,
) -> xr.DataTree:
    """Fit one object.

    Parameters
    ----------
    spectra
        One or several, each a path, a file's bytes, or a Dataset from `read_spectrum`.
    progress
        Is called with each `Progress` state.
    options
        Fields of `Settings`, which override those of ``settings``.
    """
    steps = fit_steps(spectra, replace(settings or Settings(), **options), interim=bool(progress))
    with threadpool_limits(1, "blas"):  # the matrices are small, and threads only contend
        return finish(steps, progress) if progress else finish(steps)
