"""Weigh the results of every grid and method against each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from dwarfscope._util.constants import Array
from dwarfscope._util.notes import Note
from dwarfscope.adopted.estimates import cleared
from dwarfscope.classification.kinds import Identity, identity_of
from dwarfscope.fitting import atmosphere, flags
from dwarfscope.fitting.adoption import Adopted, adopt, withheld
from dwarfscope.fitting.prepare import Target
from dwarfscope.methods.result import Result
from dwarfscope.models.atmosphere import Atmosphere
from dwarfscope.physics.derived import derive, temperature_profile

_BINARY_BIC = 10.0  # "very strong" on the scale of Kass & Raftery (1995)
_WITHOUT_A_TYPE = ("not_a_dwarf", "unmatched", "f_nu")
_AS_WELL = 1.5  # times the least misfit


@dataclass(frozen=True)
class Verdict:
    """The best result of each grid, best first, and what is concluded from them."""

    ranked: list[Result]
    identity: Identity | None
    adopted: Adopted
    flags: list[Note]  # about the data as a whole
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


def annotate(result: Result, target: Target) -> None:
    """Add to a result its flags, and what follows from its parameters."""
    if isinstance(core := result.model.core, Atmosphere):
        atmosphere.complete(result, core)
    else:
        _derive(result)
    result.flags = flags.of_result(result, target) + result.flags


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


def ranking(results: Sequence[Result]) -> list[Result]:
    """Each model's most thorough result, best first: by evidence, or as in the paper by χ²."""
    ranked = [result for result in results if result.rank is not None]
    ranked.sort(key=lambda result: result.rank or 0)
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
    teffs = [pair.median("teff"), pair.median("teff_b")]
    preferred, title = score > _BINARY_BIC, pair.model.title
    statement = Note(
        "binary", preferred=preferred, teffs=teffs, title=title, score=score, needed=_BINARY_BIC
    )
    return {
        "preferred": preferred,
        "delta_bic": score,
        "grid": pair.model.name,
        "statement": statement,
    }


def _identity(target: Target, best: Result) -> Identity | None:
    """That of the data less any extinction or other effect that a good fit found."""
    if best.model is best.model.core or flags.is_poor(best):
        return target.identity
    found = identity_of(cleared(target.data, best), target.match)
    return found and found.given(target.selection.teff)


def judge(target: Target, results: Sequence[Result]) -> Verdict:
    """Rank the grids, type the spectrum, adopt values, and flag what no grid explains."""
    ranked = ranking(results)
    if not any(part.has_signal for part in target.observation.parts):
        return Verdict(ranked, None, adopted := withheld("no_signal"), adopted.flags)
    identity = _identity(target, ranked[0])
    least = min(each.misfit for each in (*ranked, identity) if each)
    oddity = flags.oddity(target, least)
    found = flags.of_data(target, ranked, least, oddity)
    binary = _binary(results)
    log_pair_odds = binary["delta_bic"] / 2 if binary else 0.0
    adopted = adopt(target, ranked, weights(ranked), identity, found, log_pair_odds)
    if identity and (code := adopted.about.get("withheld_code")) in _WITHOUT_A_TYPE:
        identity = identity.as_other() if identity.impostor and code != "f_nu" else None
    codes = {flag["code"] for flag in found}
    found += [flag for flag in adopted.flags if flag["code"] not in codes]
    return Verdict(ranked, identity, adopted, found, binary, oddity)
