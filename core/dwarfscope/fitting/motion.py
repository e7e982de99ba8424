"""The radial velocity and the rotation by one model's lines, on the data's own pixels.

They are measured first, and the model is then fitted as moved and broadened by them.
"""

from dataclasses import dataclass, field

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.errors import InputError
from dwarfscope._util.notes import Note, Notes
from dwarfscope._util.progress import Progress, Steps
from dwarfscope.fitting.prepare import Target
from dwarfscope.methods.result import Result
from dwarfscope.models.matching import covered
from dwarfscope.models.problem import Problem
from dwarfscope.physics import velocity
from dwarfscope.physics.correlation import FASTEST, Template, Window, element_of, windows_of
from dwarfscope.physics.velocity import Curve
from dwarfscope.readers.header import GEOCENTRE_ERROR, frame_of
from dwarfscope.spectra.observation import Part, pixel_widths

SHIFT, VSINI = "shift_kms", "vsini_kms"
_REACH = 500.0  # km/s: faster dwarfs would leave the Galaxy
_ELEMENTS = 1.5  # of resolution: the reach, where that is more
_AS_SHARP = 2.0  # times the least resolution element: a blurrier spectrum would add only its errors
_UNKNOWN = 0.7  # of the reach: a 95% interval as wide as this is little more than the prior
_RIM = 0.95  # of the reach: a peak further out is the slope of one that was not reached
_RESOLVED = 0.01  # the most that the likelihood of no rotation may be, over the peak's
_LIMIT = 0.95


@dataclass
class Motion:
    """The posterior or the fixed value of each speed that is known, and why any other is not."""

    curves: dict[str, Curve] = field(default_factory=dict)
    fixed: dict[str, float] = field(default_factory=dict)
    upper_limits: dict[str, float] = field(default_factory=dict)
    notes: Notes = field(default_factory=list)

    def value(self, name: str) -> float:
        """What the model is moved or broadened by; zero if that was not detected."""
        if name in self.curves and name not in self.upper_limits:
            return float(self.curves[name].at([0.5])[0])
        return self.fixed.get(name, 0.0)

    def add_to(self, result: Result) -> None:
        """Give a result draws of the speeds, which do not depend on its other parameters."""
        shape, rng = next(iter(result.draws.values())).shape, result.problem.generator("motion")
        for name, curve in self.curves.items():
            count = np.prod(shape)
            result.draws[name] = curve.at((rng.permutation(count) + 0.5) / count).reshape(shape)
        result.draws |= {name: np.full(shape, value) for name, value in self.fixed.items()}
        if self.upper_limits:
            result.about["upper_limits"] = result.about.get("upper_limits", {}) | self.upper_limits


def _is_usable(part: Part) -> bool:
    return not part.bands and part.has_signal


def _windows(target: Target, problem: Problem) -> tuple[list[Window], float]:
    """Those of the sharpest spectra, and the largest shift that is tried."""
    core = problem.model.core
    flux = core.spectra(problem.model.members(problem.correlated.closest[None])[0])[0]
    power = np.minimum(core.power, core.wavelength / pixel_widths(core.wavelength))
    template = Template(core.wavelength, np.nan_to_num(flux).astype(float), power)
    span = core.wavelength[0], core.wavelength[-1]
    spectra = [own for part in target.data if _is_usable(part) and (own := covered(part, span))]
    elements = [element_of(part, template) for part in spectra]
    least = min(elements, default=0.0)
    reach, windows = max(_ELEMENTS * least, _REACH), []
    for part, element in zip(spectra, elements, strict=True):
        if element < _AS_SHARP * least:
            windows += windows_of(part, template, reach)
    return windows, reach


def _posterior(curve: Curve, name: str, problem: Problem) -> Curve:
    """A likelihood under the user's limit and prior."""
    low, high = problem.bounds.get(name, (-np.inf, np.inf))
    first, last = curve.speed[[0, -1]]
    if high <= first or low >= last:
        raise InputError(f"{name} runs from {first:.0f} to {last:.0f}. Give a limit within that.")
    speed = np.linspace(max(low, first), min(high, last), len(curve.speed))
    mean, sigma = problem.priors.get(name, (0.0, np.inf))
    log: Array = np.log(np.interp(speed, curve.speed, curve.density) + 1e-300)
    log -= 0.5 * ((speed - mean) / sigma) ** 2
    return Curve(speed, np.exp(log - log.max()))


def _fixed(problem: Problem) -> dict[str, float]:
    spans = {name: problem.bounds[name] for name in (SHIFT, VSINI) if name in problem.bounds}
    fixed = {name: low for name, (low, high) in spans.items() if low == high}
    if not 0 <= fixed.get(VSINI, 0) <= FASTEST or abs(fixed.get(SHIFT, 0)) > 20 * _REACH:
        raise InputError(
            f"Fix {VSINI} between 0 and {FASTEST:.0f}, and {SHIFT} within ±{20 * _REACH:.0f}."
        )
    return fixed


def _add_rotation(motion: Motion, windows: list[Window], problem: Problem) -> None:
    # Where lines are blends, a model that has them wrong fits the better for being blurred.
    if min(window.element for window in windows) > FASTEST:
        motion.notes.append(Note("too_coarse_for_rotation", title=problem.model.title))
        return
    curve = _posterior(velocity.rotation_curve(windows, motion.value(SHIFT)), VSINI, problem)
    is_resolved = curve.speed[0] > 0 or curve.density[0] < _RESOLVED
    limit = float(curve.at([_LIMIT])[0])
    if limit > (_RIM if is_resolved else _UNKNOWN) * FASTEST:
        motion.notes.append(Note("too_coarse_for_rotation", title=problem.model.title))
        return
    motion.curves[VSINI] = curve
    if not is_resolved:
        motion.upper_limits[VSINI] = limit


def measure(target: Target, problem: Problem) -> Steps[Motion]:
    """The speeds that the settings ask for, by the lines of a problem's closest model."""
    motion, state = Motion(fixed=_fixed(problem)), Progress("measuring the velocity")
    windows, reach = _windows(target, problem)
    yield state
    if windows and SHIFT not in motion.fixed:
        is_corrected = any(frame_of(spectrum).correction for spectrum in target.spectra)
        rough = velocity.shift_curve(windows, reach, 0).peak
        yield state
        width = velocity.best_broadening(windows, rough)
        curve = velocity.shift_curve(windows, reach, width, GEOCENTRE_ERROR * is_corrected)
        is_within = abs(curve.peak) < _RIM * reach
        curve = _posterior(curve, SHIFT, problem)
        if is_within and np.ptp(curve.at([0.025, 0.975])) < _UNKNOWN * 2 * reach:
            motion.curves[SHIFT] = curve
        yield state
    wants_rotation = target.settings.asks_rotation and VSINI not in motion.fixed
    if SHIFT not in motion.curves | motion.fixed:
        motion.notes.append(Note("no_lines", title=problem.model.title))
    elif wants_rotation and not windows:
        motion.notes.append(Note("no_lines", title=problem.model.title, rotation=True))
    elif wants_rotation:
        _add_rotation(motion, windows, problem)
    return motion
