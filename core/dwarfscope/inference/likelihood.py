"""A Gaussian likelihood with a fitted model error, and the priors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from dwarfscope.constants import JUPITER_DILUTION, M_JUP, R_JUP, Array, G
from dwarfscope.errors import InputError
from dwarfscope.inference.model import Model, wants
from dwarfscope.settings import Settings

MODEL_ERROR_RANGE = (-3.5, 0.0)  # log10 of the fraction of the local flux
_MOST_BAND_ERROR = -0.6  # with more, any model at all would pass through a few bands
RADIUS_RANGE = (0.2, 20.0)
_RADIUS_RATIO_PRIOR = (1.0, 0.15)
_TINY = np.float32(1e-30)


def mass_mjup(logg: Array, radius_rjup: Array) -> Array:
    """Mass from surface gravity and radius."""
    return 10**logg * (radius_rjup * R_JUP) ** 2 / G / M_JUP


def log_prior(settings: Settings, values: Mapping[str, Array], flux_error: float) -> Array | float:
    """The normal priors, the dynamical mass and the radius limit, on named values."""
    total: Array | float = 0.0
    for name, (mean, sigma) in {"radius_ratio": _RADIUS_RATIO_PRIOR, **settings.priors}.items():
        if name in values:
            total = total - 0.5 * ((values[name] - mean) / sigma) ** 2
    if settings.mass and "radius_rjup" in values and "logg" in values:
        mean, sigma = settings.mass
        mass = mass_mjup(values["logg"], values["radius_rjup"])
        total = total - 0.5 * (mass - mean) ** 2 / (sigma**2 + (flux_error * mean) ** 2)
    return total


@dataclass(frozen=True)
class Solution:
    """Scaled models on (draw, pixel), over the observation's ``reference``, and their values."""

    flux: Array
    weight: Array  # inverse variance, with the model error
    chi2: Array  # with the file's own errors
    values: dict[str, Array]
    scales: list[float]  # the median factor from surface flux to each part's flux


class Likelihood:
    """The posterior of a `Model`, for many points per call.

    A point holds the model's parameters, then each part's error term and calibration factor.
    The scale (R/d)² is integrated out, with a prior flat in its logarithm, unless a prior or
    an upper limit needs it as a parameter. ``plain`` leaves only the file's errors and the
    least-squares scale. ``only`` fits some of the parts and still predicts all.
    """

    def __init__(
        self, model: Model, *, plain: bool = False, only: Sequence[int] | None = None
    ) -> None:
        self.model, self.settings = model, model.settings
        data = self.observation = model.observation
        parts = range(len(data.parts)) if only is None else only
        self.active = np.isin(data.source, parts) & ~data.limit
        self.limits = np.flatnonzero(np.isin(data.source, parts) & data.limit)
        self._flux = (data.flux / data.reference).astype(np.float32)
        self._variance = ((data.error / data.reference) ** 2).clip(1e-12, 1e12).astype(np.float32)
        self._groups = [self._slice(data.group == g) for g in range(data.group.max() + 1)]
        self._fitted_groups = sorted(set(data.group[self.active]))
        self.has_radius = data.absolute and any(data.parts[i].calibrated for i in parts)
        self._errors: list[tuple[int, slice | Array, Array | float]] = []
        self._factors: list[tuple[int, slice | Array]] = []
        self._rows = list(zip(model.names, model.low, model.high, model.step, strict=True))
        self._scale_column = -1
        if not plain:
            self._add_nuisances(parts)
        self.all_names = [row[0] for row in self._rows]
        low, high, step = np.array([row[1:] for row in self._rows], float).reshape(-1, 3).T
        self.free = np.flatnonzero(high > low)
        self._pinned = low
        self.names = [self.all_names[i] for i in self.free]
        self.low, self.high, self.step = low[self.free], high[self.free], step[self.free]
        self._needs_values = bool(self.settings.priors or self.settings.mass or model.own)

    @staticmethod
    def _slice(chosen: Array) -> slice | Array:
        index = np.flatnonzero(chosen)
        return slice(index[0], index[-1] + 1) if index[-1] - index[0] < len(index) else index

    def _add(self, name: str, low: float, high: float, step: float) -> int:
        self._rows.append((name, *self.settings.bounds.get(name, (low, high)), step))
        return len(self._rows) - 1

    def _add_nuisances(self, parts: Sequence[int]) -> None:
        data, settings = self.observation, self.settings
        calibrated = [i for i in parts if data.parts[i].calibrated]
        anchor = next((i for i in calibrated if data.parts[i].bands), next(iter(calibrated), None))
        for i in parts:
            suffix, pixels = f"_{i + 1}" * (len(data.parts) > 1), self._slice(data.source == i)
            if settings.error_model == "fractional":
                low, high = (
                    MODEL_ERROR_RANGE[0],
                    _MOST_BAND_ERROR if data.parts[i].bands else MODEL_ERROR_RANGE[1],
                )
                self._errors.append(
                    (self._add(f"log_model_error{suffix}", low, high, 0.2), pixels, 1.0)
                )
            elif settings.error_model == "additive":
                level = 2 * np.log10(np.median(data.reference[pixels]))
                column = self._add(f"b{suffix}", level + 2 * MODEL_ERROR_RANGE[0], level + 1, 0.4)
                self._errors.append((column, pixels, data.reference[pixels] ** -2.0))
            if i in calibrated and i != anchor and settings.calibration_prior:
                column = self._add(f"calibration{suffix}", 0.1, 10, settings.calibration_prior / 3)
                self._factors.append((column, pixels))
        if self.has_radius and (wants(settings, "radius_rjup") or settings.mass):
            radii = np.clip(settings.bounds.get("radius_rjup", RADIUS_RANGE), 1e-3, 1e3)
            self._scale_column = self._add("log_scale", *np.log(self._scale(radii)), 0.1)  # type: ignore[call-arg]
        elif len(self.limits) and 0 in self._fitted_groups:
            self._scale_column = self._add("log_scale", -30, 30, 0.1)

    def _scale(self, radius: Array) -> Array:
        return radius**2 * JUPITER_DILUTION / self.model.unit

    def full(self, points: Array) -> Array:
        """Rows of free parameters with the fixed ones put back."""
        if len(self.free) == len(self._pinned):
            return points
        theta = np.tile(self._pinned, (len(points), 1))
        theta[:, self.free] = points
        return theta

    def _prepare(self, theta: Array) -> tuple[Array, Array, Array]:
        """Unscaled models, their weights, and which points are in the grid."""
        flux, valid = self.model.spectra(theta)
        for column, pixels in self._factors:
            flux[:, pixels] *= theta[:, [column]].astype(np.float32)
        variance = np.tile(self._variance, (len(theta), 1))
        for column, pixels, per_unit in self._errors:
            power = theta[:, [column]] * (2 if np.isscalar(per_unit) else 1)
            variance[:, pixels] += (10**power * per_unit).astype(np.float32)
        return flux, np.reciprocal(variance, out=variance), valid

    def _best_scale(self, flux: Array, weight: Array, group: int) -> tuple[Array, Array]:
        """The least-squares scale of one group (equation 2 of paper 1), and its variance."""
        pixels = self._groups[group]
        weighted = flux[:, pixels] * weight[:, pixels]
        variance = 1 / (np.einsum("np,np->n", weighted, flux[:, pixels]) + _TINY)
        return np.maximum((weighted @ self._flux[pixels]) * variance, _TINY), variance

    def _fitted(self, weight: Array) -> Array:
        return weight if self.active.all() else weight * self.active

    def log_posterior(self, points: Array) -> Array:
        """The log posterior of rows of free parameters, up to a constant."""
        inside = ((points >= self.low) & (points <= self.high)).all(axis=1)
        result = np.full(len(points), -np.inf)
        if not inside.any():
            return result
        theta = self.full(points[inside])
        flux, weight, valid = self._prepare(theta)
        total = 0.5 * (np.log(weight) @ self.active.astype(np.float32)).astype(float)
        weight, main = self._fitted(weight), None
        for group in self._fitted_groups:
            if group == 0 and self._scale_column >= 0:
                scale = main = np.exp(theta[:, self._scale_column]).astype(np.float32)
            else:
                scale, variance = self._best_scale(flux, weight, group)
                total += 0.5 * np.log(variance / (scale.astype(float) ** 2 + variance))
            flux[:, self._groups[group]] *= scale[:, None]
        if len(self.limits):
            margin = (self._flux - flux)[:, self.limits] / np.sqrt(self._variance[self.limits])
            total += log_ndtr(margin).sum(axis=1)
        flux -= self._flux
        total -= 0.5 * np.einsum("np,np->n", flux * weight, flux)
        for column, _ in self._factors:
            total -= 0.5 * ((theta[:, column] - 1) / self.settings.calibration_prior) ** 2
        if self._needs_values:
            total += log_prior(
                self.settings, self._values(theta, main), self.observation.flux_error
            )
        result[inside] = np.where(valid & np.isfinite(total), total, -np.inf)
        return result

    def _values(self, theta: Array, scale: Array | None) -> dict[str, Array]:
        values = self.model.values(theta)
        if self.has_radius and scale is not None:
            values["radius_rjup"] = np.sqrt(scale / self._scale(np.ones(1)))
        size = len(self.model.names)
        nuisances = zip(self.all_names[size:], theta[:, size:].T, strict=True)
        return values | {name: column for name, column in nuisances if name != "log_scale"}

    def solve(
        self, points: Array, rng: np.random.Generator | None = None, radius: Array | None = None
    ) -> Solution:
        """Scale each point's model to the data, or to ``radius`` if that is given.

        With ``rng`` the scale is a draw from its posterior, and the radius carries the error
        of the magnitude and parallax.
        """
        theta, data = self.full(points), self.observation
        flux, weight, _ = self._prepare(theta)
        fitted, scales = self._fitted(weight), []
        for group, pixels in enumerate(self._groups):
            scale, variance = self._best_scale(
                flux, fitted if group in self._fitted_groups else weight, group
            )
            if group == 0 and self._scale_column >= 0:
                scale = np.exp(theta[:, self._scale_column])
            elif group == 0 and radius is not None:
                scale = self._scale(radius)
            elif rng is not None:
                scale = scale * np.exp(
                    np.minimum(np.sqrt(variance) / scale, 1) * rng.normal(size=len(scale))
                )
            flux[:, pixels] *= scale[:, None].astype(np.float32)
            scales.append(scale)
        values = self._values(theta, scales[0])
        if rng is not None and "radius_rjup" in values and not wants(self.settings, "radius_rjup"):
            values["radius_rjup"] *= np.exp(0.5 * data.flux_error * rng.normal(size=len(theta)))
        chi2 = (np.square(flux - self._flux) @ (self.active / self._variance)).astype(float)
        typical = [
            float(np.median(scales[group])) * self.model.unit for group in data.group_of_part
        ]
        return Solution(flux, weight, chi2, values, typical)

    def starts(self, points: Array, rng: np.random.Generator) -> Array:
        """Rows of free parameters from points of the model, with fitting nuisance values."""
        theta = np.tile(self._pinned, (len(points), 1))
        theta[:, : len(self.model.names)] = self.model.complete(points, rng)
        flux = self.model.spectra(theta)[0]
        weight = np.tile(self.active / (self._variance + np.float32(0.01)), (len(theta), 1))
        for group in self._fitted_groups:
            scale = self._best_scale(flux, weight, group)[0]
            flux[:, self._groups[group]] *= scale[:, None]
            if group == 0 and self._scale_column >= 0:
                theta[:, self._scale_column] = np.log(scale)
        for column, _ in self._factors:
            theta[:, column] = 1
        excess = (flux - self._flux) ** 2 - self._variance
        for column, pixels, per_unit in self._errors:
            level = np.maximum(
                np.median(excess[:, pixels] / per_unit, axis=1), 1e-5 / np.median(per_unit)
            )
            theta[:, column] = np.log10(level) / (2 if np.isscalar(per_unit) else 1)
        if not len(self.free):
            raise InputError("Every parameter is fixed, so there is nothing to fit. Free one.")
        return theta[:, self.free].clip(self.low, self.high)
