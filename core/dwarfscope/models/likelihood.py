"""A Gaussian likelihood with a model error; docs/methods.md has its equation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from dwarfscope._util.arrays import CACHED_VALUES, in_box
from dwarfscope._util.constants import JUPITER_DILUTION, Array
from dwarfscope._util.errors import InputError
from dwarfscope.models.bins import fitted_points
from dwarfscope.models.errors.independent import WITH_A_TERM, FileError
from dwarfscope.models.parameter import Parameter
from dwarfscope.models.problem import Problem
from dwarfscope.spectra.scaling import SCALING_FLOOR, best_scale

RADIUS_RANGE = (0.2, 20.0)  # Jupiter radii: wide, so that an impossible radius shows as one
_TYPICAL_MISFIT = 0.1  # of the local flux; weights the scale of a starting point
_LEAST_BATCH = 128  # rows; with fewer, a call's own cost rules
_TINY = np.float32(1e-30)


@dataclass(frozen=True)
class Solution:
    """Scaled models on (draw, pixel), over the observation's ``reference``, and their values."""

    flux: Array
    weight: Array  # inverse variance, with the model error
    chi2: Array  # with the file's own errors
    values: dict[str, Array]
    scales: list[float]  # the median factor from surface flux to each part's flux


class Shown(NamedTuple):
    """The ``flux`` and ``chi2`` of a `Solution`, and each group's scale of every draw."""

    flux: Array
    chi2: Array
    scales: list[Array]


def _slice(chosen: Array) -> slice | Array:
    index = np.flatnonzero(chosen)
    return slice(index[0], index[-1] + 1) if index[-1] - index[0] < len(index) else index


class Likelihood:
    """The posterior of a `Problem`, for many points per call.

    A whole row holds the model's point, then each part's error term and calibration factor. The
    methods take rows of only those that can vary, whose places in a whole row are `free`.
    The scale (R/d)² is integrated out, with a prior flat in its logarithm, unless a prior or
    an upper limit needs it as a parameter. ``plain`` leaves only the file's errors and the
    least-squares scale. ``bare`` keeps an empirical error, but adds nothing to the model's point.
    """

    def __init__(self, problem: Problem, *, plain: bool = False, bare: bool = False) -> None:
        self.problem, self.model = problem, problem.model
        data = self.observation = problem.observation
        parts = problem.parts
        self.active, limits = fitted_points(data, parts)
        self.limits = np.flatnonzero(limits)
        self._flux = (data.flux / data.reference).astype(np.float32)
        kind = FileError if plain or bare else WITH_A_TERM.get(problem.error_model, FileError)
        self._error = kind(data, parts)
        self._variance = self._error.noise
        self._groups = [_slice(data.group == g) for g in range(data.group.max() + 1)]
        self._fitted_groups = np.flatnonzero(np.bincount(data.group[self.active])).tolist()
        self.has_radius = data.absolute and any(data.parts[i].calibrated for i in parts)
        self.parameters, self._size = list(self.model.free), len(self.model.free)
        self._terms: list[int] = []  # the column of each part's error term
        self._factors: dict[int, int] = {}  # the column of each part that has one
        self._scale_column: int | None = None
        self.correlated = problem.correlated if problem.is_empirical and not plain else None
        if not (plain or bare):
            self._add_nuisances(parts)
        self._pinned = np.array([p.low for p in self.parameters], float)
        self.free = np.flatnonzero([p.high > p.low for p in self.parameters])
        varying = [self.parameters[i] for i in self.free]
        self.names = [p.name for p in varying]
        self.low, self.high = self._pinned[self.free], np.array([p.high for p in varying], float)
        self.step = np.array([p.step for p in varying], float)
        self.physical = self.free < self._size  # which of them are the model's
        width = len(self.correlated.used if self.correlated else data.flux)
        self.batch = max(CACHED_VALUES // width, _LEAST_BATCH)  # the rows to give in one call

    def _add(self, name: str, low: float, high: float, step: float) -> int:
        low, high = self.problem.bounds.get(name, (low, high))
        self.parameters.append(Parameter(name, low, high, step=step, role="nuisance"))
        return len(self.parameters) - 1

    def _add_nuisances(self, parts: Sequence[int]) -> None:
        data, problem = self.observation, self.problem
        calibrated = [i for i in parts if data.parts[i].calibrated]
        anchors = [i for i in calibrated if data.parts[i].bands]
        anchors = anchors or [i for i in calibrated if data.parts[i].anchored]
        # With no anchor, no spectrum is believed above another: each has a factor.
        loose = [i for i in calibrated if i not in anchors and len(calibrated) > 1]
        for i in parts:
            suffix = f"_{i + 1}" if len(data.parts) > 1 else ""
            if (error := self._error).name:
                self._terms.append(
                    self._add(error.name + suffix, *error.span(i), 0.4 / error.power)
                )
            if i in loose and problem.calibration_prior:
                step = problem.calibration_prior / 3
                self._factors[i] = self._add(f"calibration{suffix}", 0.1, 10, step)
        if self.has_radius and (problem.constrains_radius or problem.mass):
            radii = np.clip(problem.bounds.get("radius_rjup", RADIUS_RANGE), 1e-3, 1e3)
            low, high = np.log(self._scale(radii))
            self._scale_column = self._add("log_scale", low, high, 0.1)
        elif len(self.limits) and not self.correlated:
            self._scale_column = self._add("log_scale", -30, 30, 0.1)

    def _scale(self, radius: Array) -> Array:
        return radius**2 * JUPITER_DILUTION / self.problem.unit

    def check_free(self) -> None:
        """Refuse to sample when nothing can vary."""
        if not self.names:
            raise InputError("Every parameter is fixed, so there is nothing to fit. Free one.")

    def _whole(self, rows: Array) -> Array:
        if len(self.free) == len(self._pinned):
            return rows
        theta = np.tile(self._pinned, (len(rows), 1))
        theta[:, self.free] = rows
        return theta

    def points(self, rows: Array) -> Array:
        """The model's points, from rows of the parameters that vary."""
        return self._whole(rows)[:, : self._size]

    def row_of(self, point: Array, rows: Array) -> Array:
        """The row of one of the model's points, with the usual nuisance values of some rows."""
        nuisances = self._whole(rows)[:, self._size :].mean(axis=0)
        return np.concatenate([point, nuisances])[self.free]

    def _factors_of(self, theta: Array) -> Array | None:
        """The calibration factors on (row, part); None if there are none."""
        if not self._factors:
            return None
        factors = np.ones((len(theta), len(self.observation.parts)), np.float32)
        factors[:, list(self._factors)] = theta[:, list(self._factors.values())]
        return factors

    def _prepare(self, theta: Array) -> tuple[Array, Array, Array]:
        """Unscaled models, their variance with any sampled term, and which points have a model."""
        flux, valid = self.problem.spectra(theta[:, : self._size])
        if (factors := self._factors_of(theta)) is not None:
            flux *= factors[:, self.observation.source]
        return flux, self._error.variance(theta[:, self._terms]), valid

    def _best_scale(self, flux: Array, weight: Array, group: int) -> tuple[Array, Array]:
        """Each row's least-squares scale in one group, and its variance."""
        pixels = self._groups[group]
        scale, variance = best_scale(self._flux[pixels], flux[:, None, pixels], weight[:, pixels])
        return np.maximum(scale[:, 0], _TINY), variance[:, 0]

    def _fitted(self, weight: Array) -> Array:
        return weight if self.active.all() else weight * self.active

    def _independent(self, theta: Array, main: Array | None) -> tuple[Array, Array]:
        """The log likelihood if no pixel's error depends on another's; and which have a model."""
        flux, variance, valid = self._prepare(theta)
        total, weight = np.zeros(len(theta)), self._fitted(1 / variance)
        for group in self._fitted_groups:
            if group == 0 and main is not None:
                scale = np.exp(main).astype(np.float32)
            else:
                scale, spread = self._best_scale(flux, weight, group)
                total += 0.5 * np.log(spread / (scale.astype(float) ** 2 + spread))
            flux[:, self._groups[group]] *= scale[:, None]
        if len(self.limits):
            margin = (self._flux - flux)[:, self.limits] / np.sqrt(self._variance[self.limits])
            total += log_ndtr(margin).sum(axis=1)
        return total + self._error.log_likelihood(flux - self._flux, variance, self.active), valid

    def log_posterior(self, rows: Array) -> Array:
        """The log posterior of rows on (row, parameter), up to a constant."""
        inside = in_box(rows, self.low, self.high)
        result = np.full(len(rows), -np.inf)
        if not inside.any():
            return result
        theta = self._whole(rows if inside.all() else rows[inside])
        log_scale = None if self._scale_column is None else theta[:, self._scale_column]
        if self.correlated:
            points, factors = theta[:, : self._size], self._factors_of(theta)
            total, valid = self.correlated.log_likelihood(points, factors, log_scale)
        else:
            total, valid = self._independent(theta, log_scale)
        total += self.model.log_prior(theta[:, : self._size])
        for column in self._factors.values():
            total -= 0.5 * ((theta[:, column] - 1) / self.problem.calibration_prior) ** 2
        if self.problem.normal_priors or self.problem.mass:
            scale = None if log_scale is None else np.exp(log_scale)
            total += self.problem.log_prior(self._values(theta, scale))
        result[inside] = np.where(valid & np.isfinite(total), total, -np.inf)
        return result

    def values(
        self, rows: Array, rng: np.random.Generator | None = None, radius: Array | None = None
    ) -> dict[str, Array]:
        """Every parameter by name under the empirical error model, as `solve` has them."""
        assert self.correlated is not None
        theta = self._whole(rows)
        is_new = np.ones(len(theta), bool)  # a chain repeats the row where it refuses a step
        is_new[1:] = np.any(theta[1:] != theta[:-1], axis=1)
        points, factors = theta[is_new, : self._size], self._factors_of(theta[is_new])
        scale, amplitude = self.correlated.nuisances(points, factors, is_new.cumsum() - 1, rng)
        if self._scale_column is not None:
            scale = np.exp(theta[:, self._scale_column])
        elif radius is not None:
            scale = self._scale(radius)
        return self._values(theta, scale, rng) | {"log_model_error": amplitude}

    def _values(
        self, theta: Array, scale: Array | None, rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        values = self.model.values(theta[:, : self._size])
        if self.has_radius and scale is not None and "radius_rjup" not in values:
            values["radius_rjup"] = np.sqrt(scale / self._scale(np.ones(1)))
        if rng is not None and "radius_rjup" in values and not self.problem.constrains_radius:
            error = np.exp(0.5 * self.observation.flux_error * rng.normal(size=len(theta)))
            values["radius_rjup"] = values["radius_rjup"] * error
        for column in range(self._size, len(self.parameters)):
            if column != self._scale_column:
                values[self.parameters[column].name] = theta[:, column]
        return values

    def _to_data(
        self, flux: Array, weight: Array, given: Array | None, rng: np.random.Generator | None
    ) -> list[Array]:
        """Scale models in place, and return each group's scales; the first's may be ``given``."""
        scales, weight = [], np.atleast_2d(weight)
        for group, pixels in enumerate(self._groups):
            own = self._fitted(weight) if group in self._fitted_groups else weight
            scale, variance = self._best_scale(flux, own, group)
            if group == 0 and given is not None:
                scale = given
            elif rng is not None:
                spread = np.minimum(np.sqrt(variance) / scale, 1)
                scale = scale * np.exp(spread * rng.normal(size=len(scale)))
            flux[:, pixels] *= scale[:, None].astype(np.float32)
            scales.append(scale)
        return scales

    def _chi2(self, flux: Array, valid: Array) -> Array:
        chi2 = (np.square(flux - self._flux) @ (self.active / self._variance)).astype(float)
        return np.where(valid, chi2, np.inf)

    def shown(self, rows: Array, rng: np.random.Generator | None = None) -> Shown:
        """Each row's model under the empirical error model, as `solve` has it.

        That error's level belongs to the radius, and only its shape to the spectrum shown.
        """
        flux, _, valid = self._prepare(self._whole(rows))
        scales = self._to_data(flux, 1 / (self._variance + SCALING_FLOOR**2), None, rng)
        return Shown(flux, self._chi2(flux, valid), scales)

    def least_squares(self, rows: Array) -> Shown:
        """Each row's model, at the scale that gives it the least χ² by the file's own errors."""
        flux, _, valid = self._prepare(self._whole(rows))
        scales = self._to_data(flux, 1 / self._variance, None, None)
        return Shown(flux, self._chi2(flux, valid), scales)

    @property
    def freedom(self) -> int:
        """The degrees of freedom of χ²: the fitted points, less the parameters and the scales."""
        fitted = np.count_nonzero(self.physical) + len(self._fitted_groups)
        return max(int(self.active.sum() - fitted), 1)

    def solve(
        self, rows: Array, rng: np.random.Generator | None = None, radius: Array | None = None
    ) -> Solution:
        """Scale each row's model to the data, or to ``radius`` (Jupiter radii) if that is given.

        With ``rng`` the scale is a draw from its posterior, and the radius carries the error
        of the magnitude and parallax. χ² is infinite where there is no model.
        """
        if self.correlated:
            values, (flux, chi2, scales) = self.values(rows, rng, radius), self.shown(rows, rng)
            weight = 1 / (self._variance + self.correlated.variance(values["log_model_error"]))
        else:
            theta, given = self._whole(rows), None if radius is None else self._scale(radius)
            if self._scale_column is not None:
                given = np.exp(theta[:, self._scale_column])
            flux, variance, valid = self._prepare(theta)
            scales = self._to_data(flux, weight := 1 / variance, given, rng)
            values, chi2 = self._values(theta, scales[0], rng), self._chi2(flux, valid)
        groups = self.observation.group_of_part
        typical = [float(np.median(scales[group])) * self.problem.unit for group in groups]
        return Solution(flux, weight, chi2, values, typical)

    def starts(self, points: Array, rng: np.random.Generator) -> Array:
        """Rows from the leading columns of the model's points, with nuisance values that fit."""
        theta = np.tile(self._pinned, (len(points), 1))
        theta[:, : self._size] = self.model.complete(points, rng)
        if len(self.parameters) == self._size:
            return theta[:, self.free]
        flux = self.problem.spectra(theta[:, : self._size])[0]
        weight = self.active / (self._variance + np.float32(_TYPICAL_MISFIT**2))
        for group in self._fitted_groups:
            scale = self._best_scale(flux, weight[None], group)[0]
            flux[:, self._groups[group]] *= scale[:, None]
            if group == 0 and self._scale_column is not None:
                theta[:, self._scale_column] = np.log(scale)
        theta[:, list(self._factors.values())] = 1
        theta[:, self._terms] = self._error.starts(flux - self._flux)
        return theta[:, self.free].clip(self.low, self.high)
