"""What the chosen columns mean: their units, errors, flags and resolving power."""

import re
from dataclasses import dataclass, replace
from typing import Any

import astropy.units as u
import numpy as np
from scipy import sparse

from dwarfscope._util.cells import to_number
from dwarfscope._util.constants import C_KMS, Array
from dwarfscope._util.errors import InputError, unknown
from dwarfscope.readers.columns import Roles, contrast_refusal, dwarfs_flux, is_contrast
from dwarfscope.readers.conventions import FLAG_RULES, Convention
from dwarfscope.readers.names import is_flux_by_name, role_of, words
from dwarfscope.spectra import content, instruments, units
from dwarfscope.spectra.clean import Pixels
from dwarfscope.spectra.table import Column, RawTable

FLAG_CHOICES = ("bad", "good", "ignore")
_BRIGHTEST_JY = 100.0  # no cool dwarf comes near
_BRIGHT_JY = 0.4  # above the brightest brown dwarfs
_NEAR_ONE = (0.4, 2.5)  # the peak of a spectrum that was normalised in some band
_MOST_MASKED = 0.8  # beyond this, a mask of unknown convention is likelier to mark good pixels
_LEAST_POWER = 10  # a smaller number under one of these keywords is a width in some unit
_POWER_KEYWORDS = (
    *("SPEC_RES", "RP", "RES", "SPECRES", "SPEC_RP", "RESOLUTI", "RESOLVE", "RESPOWER"),
    *("RESOLUTION", "RESOLVING_POWER"),
)
_SCALE_KEYWORD = "FSCALE"  # Euclid's: flux is the column times this
_MEDIUM = re.compile(
    r"(?i)[\s,;(\[_]{0,4}(?<![a-z])(?:in )?(air|vac(?:uum)?)(?![a-z])[\s,;)\]]{0,4}"
)
_SPOKEN = {"f_lambda": "F_λ", "f_nu": "F_ν", "lambda_f_lambda": "λF_λ"}


@dataclass
class Reading:
    """A file whose columns have their roles. Each method may add to ``notes``."""

    table: RawTable
    roles: Roles
    convention: Convention
    notes: list[str]

    def __post_init__(self) -> None:
        roles, covariance = self.roles, self.roles.covariance
        if not roles.flux.unit and units.is_physical_flux(roles.flux.name):
            roles.flux.unit = roles.flux.name
        if roles.error is None and covariance is not None:
            variance = covariance.values.diagonal()
            if not np.allclose(variance, 1):  # or else it is a matrix of correlations
                roles.error, roles.error_role = replace(covariance, values=variance), "covariance"
        roles.resolution = self._column(self.convention.width) or roles.resolution
        if flags := self._column(self.convention.flags):
            roles.flags = [flags]
        self._undo_logarithm()

    def _column(self, name: str) -> Column | None:
        return next((c for c in self.table.columns if name and c.name.upper() == name), None)

    def _undo_logarithm(self) -> None:
        """Make a flux that is given as its log10 linear, and its error in dex too."""
        flux, error = self.roles.flux, self.roles.error
        inside = units.inside_logarithm(flux.unit or self.table.flux_unit)
        if inside is None and not re.match(r"(?i)log", flux.name):
            return
        flux.values = np.where(content.is_fill(flux.values), np.nan, 10**flux.values)
        flux.unit = flux.unit if inside is None else inside or "relative"
        is_linear = error and inside is not None and units.is_physical_flux(error.unit)
        if error and self.roles.error_role == "error" and not is_linear:
            error.values, error.unit = error.values * np.log(10) * flux.values, ""
        self.notes.append("The flux column is a logarithm.")

    def unused(self) -> list[str]:
        """The columns and extensions that hold numbers, and that no role was given to."""
        roles = self.roles
        used = [roles.wavelength, roles.flux, roles.error, roles.resolution, *roles.flags]
        # A pipeline's other columns are known not to matter, unless they are a flux.
        is_known = bool(self.convention.name)
        columns = [
            column.title or column.name or f"column {number}"
            for number, column in enumerate(self.table.columns, 1)
            if column not in used
            and (is_flux_by_name(column.name) if is_known else role_of(column.name) != "pixel")
            and not content.is_empty(column.values)
        ]
        matrices = [matrix.name for matrix in self.table.matrices if matrix is not roles.covariance]
        return [*columns, *matrices, *self.table.unused]

    def _is_in_air(self, label: str) -> bool:
        column = self.roles.wavelength
        if said := _MEDIUM.search(label) or _MEDIUM.search(column.name):
            return said[1].lower() == "air"
        return (
            column.in_air
            or re.match(r"(?i)awav|air|wave_?air", column.name) is not None
            or self.table.stated("AIRORVAC").lower().startswith("air")
            or self.table.stated("VACUUM").lower() in ("f", "false")
        )

    def wavelengths(self, asked: str | None) -> tuple[Array, str]:
        """Vacuum wavelengths in µm, NaN where implausible; and the unit that they were read in."""
        column, flux = self.roles.wavelength, self.roles.flux.values
        own = column.unit or self.table.wavelength_unit or self.convention.wavelength_unit
        values, label = column.values, asked or own
        in_air = self._is_in_air(f"{label} {own}")
        if _MEDIUM.search(label):
            label = _MEDIUM.sub("", label).strip("()[] ")
        if log := re.match(r"(?i)log|ln", column.name) or re.match(r"(?i)log|ln|dex", label):
            values = np.exp(values) if log[0].lower() == "ln" else 10**values
            label = re.sub(r"(?i)^(?:log|ln|dex)(?:10)?", "", label)
            self.notes.append("The wavelength column is a logarithm.")
        if label.lower().startswith("pix"):
            raise InputError(
                "The wavelengths are in pixels. Apply the wavelength calibration first."
            )
        known = np.isfinite(values) & (values > 0) & np.isfinite(flux)
        if not known.any():
            raise InputError(
                "No row has both a wavelength and a flux. Check the columns (--columns)."
            )
        if not label and len(column.name) > 1 and units.is_spectral(units.parse_unit(column.name)):
            label = column.name
        if not label or re.fullmatch(r"(?i)obs(erved)?|-+|none|unknown", label):
            if re.search(r"(?i)freq|number", column.name):
                raise InputError(
                    f"The column '{column.name}' has no unit. Give one such as cm-1 or Hz "
                    "(--wavelength-unit)."
                )
            label = units.infer_wavelength_unit(values[known], flux[known])
            self.notes.append(f"No wavelength unit is stated; only {label} is plausible.")
        micron = units.to_micron(values, label)
        units.check_plausible(micron[known], label)
        if in_air:
            micron = units.air_to_vacuum(micron)
            self.notes.append("The wavelengths are in air; they were converted to vacuum.")
        inside = (micron > units.PLAUSIBLE_UM[0]) & (micron < units.PLAUSIBLE_UM[1])
        return np.where(inside, micron, np.nan), label

    def _in_flux_unit(self, sigma: Array, label: str, wavelength: Array) -> Array:
        own = self.roles.flux.unit or self.table.flux_unit
        if not (units.is_physical_flux(label) and units.is_physical_flux(own)):
            return sigma
        return sigma * units.flux_factor(label, wavelength) / units.flux_factor(own, wavelength)

    def errors(self, wavelength: Array, *, trust_units: bool) -> Array | None:
        """One-sigma errors in the unit of the flux column."""
        column, role, flux = self.roles.error, self.roles.error_role, self.roles.flux.values
        if column is None:
            return None
        if role == "snr":
            return np.abs(flux / column.values)
        if column.unit in ("%", "percent"):
            return column.values * np.abs(flux) / 100
        if _is_fraction(column) and not _is_fraction(self.roles.flux):
            return column.values * np.abs(flux)
        power = {"ivar": -2, "weight": -2, "variance": 2, "covariance": 2}.get(role, 1)
        sigma = column.values ** (1 / power)
        label = column.unit if power == 1 else units.root_of(column.unit, power)
        if trust_units:
            sigma = self._in_flux_unit(sigma, label, wavelength)
        if dwarfs_flux(flux, sigma):
            self.notes.append(
                f"The errors in '{column.name}' are many times the flux. If they are S/N or on "
                "another scale, leave them out (--columns) or replace them (--snr)."
            )
        return sigma

    def correlated_pixels(self) -> float:
        """How many neighbouring pixels count as one, by the file's covariance; 1 without one."""
        if self.roles.covariance is None:
            return 1.0
        matrix = sparse.csr_array(self.roles.covariance.values)
        matrix.data = np.nan_to_num(matrix.data, posinf=0, neginf=0)
        variance = matrix.diagonal()
        weight = np.where(variance > 0, variance**-0.5, 0)
        count = max(int(np.count_nonzero(weight)), 1)
        return max(float(weight @ (matrix @ weight)) / count, 1.0)

    def flagged(self, asked: str | None) -> Array:
        """Which pixels the file marks as bad. ``asked`` says what a flag other than zero means."""
        if asked is not None and asked not in FLAG_CHOICES:
            raise unknown("meaning of flags", asked, FLAG_CHOICES)
        is_known = self._column(self.convention.flags) is not None
        bad = np.zeros(len(self.roles.flux.values), bool)
        for column in self.roles.flags:
            rule = asked or (self.convention.flag_rule if is_known else _rule_by_name(column))
            bad |= FLAG_RULES[rule](np.nan_to_num(column.values))
        return bad

    def resolving_power(self, micron: Array) -> Array:
        """λ/FWHM of each pixel, NaN where the file does not say."""
        if (column := self.roles.resolution) is None:
            stated = (to_number(self.table.stated(keyword)) for keyword in _POWER_KEYWORDS)
            power = next((n for n in stated if n >= _LEAST_POWER), np.nan)
            if np.isnan(power) and (instrument := instruments.of_header(self.table)):
                return instruments.resolving_power(instrument, micron)
            return np.full(len(micron), power)
        values, unit = np.where(column.values > 0, column.values, np.nan), column.unit
        if unit == "km/s":
            return C_KMS / values
        width = units.parse_unit(unit)
        if width is None and column.name.upper() == self.convention.width:
            return self.roles.wavelength.values / values
        if width is None or not units.is_spectral(width):
            return values
        return u.um.to(width, micron, u.spectral()) / values

    def _stated_flux_unit(self) -> tuple[str, float]:
        """The file's flux unit, and the scale that it or its convention puts on the numbers."""
        label = self.roles.flux.unit or self.table.flux_unit
        scale = to_number(self.table.stated(_SCALE_KEYWORD))
        scale = scale if 0 < scale < np.inf else 1.0
        if not label:
            return self.convention.flux_unit, scale * self.convention.flux_scale
        return label, scale

    def _is_whole_field(self) -> bool:
        """Whether JWST's pipeline summed a whole integral field. Warns of any extended source."""
        if self.table.stated("SRCTYPE").upper() != "EXTENDED":
            return False
        is_field = self.table.stated("EXP_TYPE").upper() in ("NRS_IFU", "MIR_MRS")
        effect = "its flux is corrected for the slit losses of a uniform source, not of a dwarf"
        if is_field:
            effect = (
                "it is the sum of the whole field with no background annulus, and its flux scale "
                "is not used unless you give its unit"
            )
        self.table.warnings.append(
            f"The spectrum was extracted as an extended source (SRCTYPE = EXTENDED), so {effect}. "
            "For a dwarf, extract it again as a point source."
        )
        return is_field

    def flux_meaning(self, pixels: Pixels, asked: str | None) -> tuple[Array, dict[str, Any]]:
        """The factor that takes the flux to F_λ, and what was decided about its unit."""
        label, scale = (asked, 1.0) if asked else self._stated_flux_unit()
        if not asked and is_contrast(labelled := replace(self.roles.flux, unit=label)):
            raise contrast_refusal(labelled)
        kind = units.flux_kind(label)
        if kind is None and (asked or re.search(r"(?i)jy|erg|w\W{0,9}m|mag|phot|hz", label)):
            raise InputError(
                f"The flux unit '{label[:60]}' is not understood. Give one such as Jy, W/m2/um or "
                "erg/s/cm2/A, or f_lambda or f_nu for a relative spectrum (--flux-unit)."
            )
        stated = units.shape_named(label)
        if kind and units.parse_unit(label) is not None:
            stated = stated or kind[0]
        if not asked:
            stated = stated or units.shape_named(self.roles.flux.name)
        shape, good = stated or "f_lambda", ~pixels.mask
        is_whole_field = self._is_whole_field()
        if kind and kind[1] is not None and (asked or not is_whole_field):
            flux = pixels.flux[good] * scale
            factor = kind[1] * units.to_f_lambda(shape, pixels.wavelength)
            jansky = units.peak_jansky(pixels.wavelength[good], flux * factor[good])
            near_one = not asked and _NEAR_ONE[0] < np.percentile(flux, 95) < _NEAR_ONE[1]
            with_spikes = pixels.flux[good | pixels.spike] * scale
            levels = [measure(f) for f in (flux, with_spikes) for measure in (np.max, np.median)]
            is_one = not asked and np.isclose(levels, 1, rtol=1e-6).any()
            if jansky < (_BRIGHT_JY if near_one else _BRIGHTEST_JY) and not is_one:
                return factor * scale, {
                    "flux_unit": label,
                    "flux_shape": shape,
                    "flux_stated": True,
                    "calibrated": True,
                    "median_flux": pixels.as_read["median_flux"] * scale,
                }
            if near_one and jansky >= _BRIGHT_JY:
                shape, stated = "f_lambda", None
            self.notes.append(
                f"The flux is labelled {label}, but its values look normalised. It was taken as "
                f"relative {_SPOKEN[shape]}, and gives no radius without a magnitude."
            )
        elif not stated:
            cause = "No physical flux unit is stated"
            if kind is None and re.search(r"\w", label):
                cause = f"The flux unit '{label[:60]}' is not understood"
            self.notes.append(f"{cause}; the flux was taken as relative F_λ.")
        factor = units.to_f_lambda(shape, pixels.wavelength)
        return factor / np.median(factor), {
            "flux_unit": None,
            "flux_shape": shape,
            "flux_stated": bool(stated),
            "calibrated": False,
        }


def _is_fraction(column: Column) -> bool:
    return bool({"rel", "relative", "frac", "fractional"} & set(words(column.name)))


def _rule_by_name(column: Column) -> str:
    """What a flag other than zero means in a file of no known pipeline."""
    said = set(words(column.name))
    if said & {"good", "valid", "gpm"}:
        return "good"
    is_only_a_mask = "mask" in said and not said & {"bad", "badpix", "bpm", "dq", "qual"}
    if is_only_a_mask and np.mean(np.nan_to_num(column.values) != 0) > _MOST_MASKED:
        raise InputError(
            f"The column '{column.name}' is set on most pixels, and the file does not say whether "
            "that marks them as good or as bad. Say which (--flags good, bad or ignore)."
        )
    return "bad"
