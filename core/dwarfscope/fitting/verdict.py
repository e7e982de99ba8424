"""Weigh the results of every grid and method against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from dwarfscope._util.constants import Array
from dwarfscope.fitting import atmosphere, flags, withholding
from dwarfscope.fitting.adopted import Adopted, adopt, withheld
from dwarfscope.fitting.prepare import Case
from dwarfscope.fitting.shape import cleared
from dwarfscope.methods.result import Flag, Result
from dwarfscope.models.atmosphere import Atmosphere
from dwarfscope.physics.derived import derive, temperature_profile
from dwarfscope.physics.kinds import Identity, identity_of

_BINARY_BIC = 10.0  # "very strong" on the scale of Kass & Raftery (1995)
_AS_WELL = 1.5  # times the least misfit


@dataclass(frozen=True)
class Verdict:
    """The best result of each grid, best first, and what is concluded from them."""

    ranked: list[Result]
    identity: Identity | None
    adopted: Adopted
    flags: list[Flag]  # about the data as a whole
    binary: dict[str, Any] | None = None
    oddity: float = np.nan

    @property
    def kind(self) -> str:
        """The identity's kind; or no_signal, not_a_dwarf or unknown, for data that have none."""
        if (code := self.adopted.about.get("withheld_code")) in ("no_signal", "not_a_dwarf"):
            return str(code)
        return self.identity.kind if self.identity else "unknown"

    def weight(self, result: Result) -> float:
        """The share of the evidence that a result's model has."""
        names = [each.model.name for each in self.ranked]
        return float(weights(self.ranked)[names.index(result.model.name)])


def annotate(result: Result, case: Case) -> None:
    """Add to a result its flags, and what follows from its parameters."""
    if isinstance(core := result.model.core, Atmosphere):
        atmosphere.complete(result, core)
    else:
        _derive(result)
    result.flags = flags.of_result(result, case) + result.flags


def _derive(result: Result) -> None:
    shape = next(iter(result.draws.values())).shape
    fixed = {name: np.full(shape, value) for name, value in result.model.fixed.items()}
    result.draws |= derive(fixed | result.draws)
    if (profile := temperature_profile(result.draws)) is not None:
        result.extras["temperature_profile"] = profile.copy


def _passed_over(results: Sequence[Result]) -> list[bool]:
    """Which need an impossible radius, while another fits about as well without one."""
    is_possible = [all(flag["code"] != "radius" for flag in result.flags) for result in results]
    least = min(result.misfit for result in results)
    fits = [not flags.is_poor(result) or result.misfit < _AS_WELL * least for result in results]
    has_rival = any(a and b for a, b in zip(is_possible, fits, strict=True))
    return [has_rival and not possible for possible in is_possible]


def weights(results: Sequence[Result]) -> Array:
    """Each model's share of the evidence, given one result of each."""
    evidence = [result.evidence.log for result in results]
    return softmax(np.where(_passed_over(results), -np.inf, evidence))


def rank(results: Sequence[Result]) -> list[Result]:
    """Each model's most thorough result, best first: by evidence, or as in the paper by χ²."""
    ranked = [result for result in results if result.thoroughness is not None]
    ranked.sort(key=lambda result: result.thoroughness or 0)
    ranked = list({result.model.name: result for result in ranked}.values())
    if not ranked or ranked[0].problem.recipe == "paper":
        return sorted(ranked, key=lambda result: result.chi2_reduced)
    order = np.lexsort(([-result.evidence.log for result in ranked], _passed_over(ranked)))
    return [ranked[i] for i in order]


def _binary(results: Sequence[Result]) -> dict[str, Any] | None:
    """Whether two objects explain the data better than one: ΔBIC, from the evidence itself."""
    pairs = [result for result in results if result.method == "binary"]
    if not pairs:
        return None
    pair = max(pairs, key=lambda result: result.evidence.log)
    single = max(result.evidence.log for result in results if result.method != "binary")
    score = 2 * (pair.evidence.log - single)
    evidence = f"ΔBIC = {score:.0f} in favour of two, where {_BINARY_BIC:.0f} is needed"
    statement = f"The data do not prefer a binary ({evidence})."
    if preferred := score > _BINARY_BIC:
        statement = (
            f"The data prefer a binary: {pair.median('teff'):.0f} K and "
            f"{pair.median('teff_b'):.0f} K on {pair.model.title} ({evidence}). The adopted "
            "values treat the combined light as one object."
        )
    grid = pair.model.name
    return {"preferred": preferred, "delta_bic": score, "grid": grid, "statement": statement}


def _identity(case: Case, best: Result) -> Identity | None:
    """That of the data less any extinction or other effect that a good fit found."""
    if best.model is best.model.core or flags.is_poor(best):
        return case.identity
    found = identity_of(cleared(case.data, best))
    return found and found.given(case.seating.teff)


def judge(case: Case, results: Sequence[Result]) -> Verdict:
    """Rank the grids, type the spectrum, adopt values, and flag what no grid explains."""
    ranked = rank(results)
    if not any(part.has_signal for part in case.observation.parts):
        return Verdict(ranked, None, adopted := withheld("no_signal"), adopted.flags)
    identity = _identity(case, ranked[0])
    least = min(each.misfit for each in (*ranked, identity) if each)
    oddity = flags.oddity(case.observation, least)
    found = flags.of_data(case, ranked, least, oddity)
    if reason := withholding.before_adopting(identity, ranked, found):
        adopted = withheld(reason)
        if identity and reason != "unjoined":
            identity = identity.as_other() if identity.impostor and reason != "f_nu" else None
    else:
        adopted = adopt(case, ranked, weights(ranked), identity)
    codes = {flag["code"] for flag in found}
    found += [flag for flag in adopted.flags if flag["code"] not in codes]
    return Verdict(ranked, identity, adopted, found, _binary(results), oddity)
