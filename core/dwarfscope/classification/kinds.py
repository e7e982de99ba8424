"""What kind of dwarf a spectrum is of: ordinary, young or a subdwarf; and its type as that kind."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dwarfscope._util.constants import Array
from dwarfscope._util.quantities import Normal
from dwarfscope.calibration.relation import predict
from dwarfscope.calibration.sample import CalibrationMatch
from dwarfscope.classification.classify import TYPES, Classification, classify, closest
from dwarfscope.classification.impostors import TWO_BANDS, Impostor, impostor, smooth_distance
from dwarfscope.classification.indices import GRAVITY_TYPES, Index, Score, gravity_scores, measure
from dwarfscope.classification.references import FIELD, METAL_POOR, YOUNG, Comparison, references
from dwarfscope.spectra.observation import Part

T9, Y0 = 28.75, 30.0  # T9 is the last standard, so a match to it says only "this cold or colder"
WARMEST_Y = 500.0  # K
_AMMONIA_OF_Y = 0.45  # NH3-H; the T9 standard has 0.55, and each subtype takes off about 0.08
_VERY_LOW_SCORE = 1.5  # Allers & Liu (2013)
_CLEAR_BANDS = 0.4**2  # of the distance from a smooth curve


@dataclass(frozen=True)
class Identity:
    """An object's kind and type, the standard that it matches, and what they rest on."""

    kind: str  # dwarf, young, subdwarf or not_a_dwarf
    name: str | None  # such as L5, sdT7 or Y0
    number: float  # 0 is M0, 10 is L0, 20 is T0, 30 is Y0
    as_field: Classification
    standard: str  # the name of the one that is shown
    standard_flux: Array  # scaled to the spectrum
    bibcode: str  # of the standard
    misfit: float  # of the nearest standard of any kind
    has_bands: bool  # some standard follows the spectrum far better than a smooth curve does
    gravity_class: str | None = None  # field, intermediate or very_low
    metallicity_class: str | None = None
    indices: dict[str, Index] = field(default_factory=dict)
    scores: dict[str, int] = field(default_factory=dict)
    impostor: Impostor | None = None
    youth: float = np.nan  # see `youth_of`

    @property
    def is_y(self) -> bool:
        """Whether it is later than every standard."""
        return self.number == Y0

    @property
    def span(self) -> list[str] | None:
        """The earliest and the latest type that the noise allows; it is known for field dwarfs."""
        return (
            self.as_field.span if self.kind == "dwarf" and self.name == self.as_field.name else None
        )

    @property
    def is_metal_poor(self) -> bool:
        """Whether it is a subdwarf too unlike the field for the calibration sample to speak of."""
        return self.metallicity_class in ("sd", "esd")

    def given(self, teff: float) -> "Identity":
        """The same, but a Y dwarf if no standard is as late and the models find it that cold."""
        if self.kind == "dwarf" and self.number > T9 and teff < WARMEST_Y:
            return replace(self, name="Y0", number=Y0)
        return self

    def as_other(self) -> "Identity":
        """The same, for what is no dwarf: only its nearest standard and its indices are left."""
        unclassed = replace(self, gravity_class=None, metallicity_class=None, scores={})
        return replace(unclassed, kind="not_a_dwarf", name=None, number=np.nan)


def _nearest(distances: Array, *families: str) -> int:
    rows = references().rows(*families)
    return int(rows[distances[rows].argmin()])


def youth_of(parts: Sequence[Part], scores: dict[str, Score], match: CalibrationMatch) -> Normal:
    """A statistic that is about 0 for an old dwarf and 1 for a young one, and its noise.

    It is the empirical relation's, moved by the indices' mean score; NaN if there is neither.
    """
    tuned = match.sample.tuned.gravity
    by_shape = [found.youth for part in parts if not part.bands and (found := predict(part, match))]
    if not scores:
        return Normal(float(np.mean(by_shape or np.nan)), 0.0)
    weight = tuned.score_weight if by_shape else tuned.score_weight_alone
    points, errors = weight * np.transpose(list(scores.values()))
    value = np.mean(by_shape or match.sample.young) + points.mean() - weight * tuned.usual_score
    return Normal(value, float(np.linalg.norm(errors)) / len(errors))


def _gravity_class(
    youth: Normal, points: Sequence[int], match: CalibrationMatch, is_wide: bool
) -> str | None:
    """None if noise could have decided it. One band cannot tell the two low classes apart."""
    tuned, least = match.sample.tuned.gravity, youth.value - youth.error
    if youth.value + youth.error <= tuned.low:
        return "field"
    if not least > tuned.low:
        return None
    by_indices = len(points) > 1 and np.mean(points) >= _VERY_LOW_SCORE
    return "very_low" if is_wide and (by_indices or least > tuned.very_low) else "intermediate"


def _matched(identity: Identity, row: int, **changes: Any) -> Identity:
    """An identity with another standard, which is scaled to the whole spectrum."""
    known, found = references(), identity.as_field
    flux, misfit = closest(found.flux, found.error, known.flux[[row]])
    entry = known.entries[row]
    own = {"standard": entry["name"], "standard_flux": flux, "bibcode": entry["bibcode"]}
    return replace(identity, misfit=min(misfit, found.misfit), **own, **changes)


def identity_of(parts: Sequence[Part], match: CalibrationMatch) -> Identity | None:
    """What an object's spectra say that it is; None if they cannot be typed."""
    spectra = [(part.wavelength, part.flux, part.error) for part in parts if not part.bands]
    if (found := classify(spectra)) is None:
        return None
    known, spectrum = references(), Comparison(found.flux, found.error)
    plain, measured = spectrum.distances(known.flux) + 1e-12, measure(spectra)
    ordinary, poor = _nearest(plain, *FIELD, *YOUNG), _nearest(plain, *METAL_POOR)
    smooth, tuned = smooth_distance(spectrum), match.sample.tuned
    identity = Identity(
        kind="dwarf",
        name=found.name,
        number=found.number,
        as_field=found,
        standard=found.name,
        standard_flux=found.standard,
        bibcode=found.bibcode,
        misfit=found.misfit,
        has_bands=bool(plain[[ordinary, poor]].min() < _CLEAR_BANDS * smooth),
        indices=measured,
        impostor=impostor(spectrum, smooth, tuned.impostors),
    )
    name, number, family = (known.entries[poor][key] for key in ("name", "number", "family"))
    ratio = tuned.subdwarfs.nearer_if_t if number >= TYPES.index("T0") else tuned.subdwarfs.nearer
    is_wide = spectrum.span > TWO_BANDS  # in one band, most matches to a subdwarf are by chance
    if is_wide and plain[_nearest(plain, *METAL_POOR, "subdwarf")] < ratio * plain[ordinary]:
        own = {"name": name, "number": float(number), "metallicity_class": family}
        return _matched(identity, poor, kind="subdwarf", **own)
    if found.number > T9 and sum(measured.get("NH3-H", (1, 0))) < _AMMONIA_OF_Y:
        return replace(identity, name="Y0", number=Y0)

    # Dust makes a young dwarf red, and its J band like a later type's, so each band is typed alone.
    standards = known.flux[: known.rows(*FIELD, *YOUNG).max() + 1]
    by_band = spectrum.by_band(standards)
    number = float(known.entries[_nearest(by_band, *FIELD)]["number"])
    earliest, latest = GRAVITY_TYPES
    if number <= earliest:
        return identity
    scores = gravity_scores(measured, number) if number < latest else {}
    is_unjoined = identity.impostor and identity.impostor.what == "unjoined"
    youth = youth_of(() if is_unjoined else parts, scores, match)  # each index is of one band
    points = {name: score.points for name, score in scores.items()}
    gravity = _gravity_class(youth, [*points.values()], match, is_wide) if number < latest else None
    identity = replace(identity, gravity_class=gravity, scores=points, youth=youth.value)
    own = {"name": TYPES[int(number)], "number": number}
    if gravity in (None, "field"):
        return _matched(identity, _nearest(by_band, *FIELD), **own) if is_unjoined else identity
    return _matched(identity, _nearest(by_band, *YOUNG), kind="young", **own)
