"""Lessons, each of which sets the page up in one click. A test checks each one's claims."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Lesson:
    """What to load and set, where to look, and what to notice there."""

    title: str
    text: str
    example: str
    view: str
    fields: dict[str, Any] = field(default_factory=dict)
    choices: dict[str, Any] = field(default_factory=dict)


LESSONS = {
    "grids": Lesson(
        "Why the grid matters more than the method",
        "Two cloudy grids fit the young L dwarf G 196-3B, here with their measured errors switched "
        "off. In each card, set RFR beside MCMC: they agree on Teff within 150 K. Then look from "
        "card to card: the grids differ by over 400 K, and by many times MCMC's error bars. Under "
        "Advanced settings, choose the measured model error and fit again: the intervals overlap.",
        "G 196-3B",
        "Fit",
        {
            "grid1": "diamondback",
            "grid2": "btsettl",
            "grid3": "none",
            "range": "0.9:2.39",
            "error_model": "fractional",
        },
    ),
    "forest": Lesson(
        "What the forest looks at",
        "The lines show where the forest's knowledge of each parameter comes from. No one band "
        "decides Teff: the water bands hold about their share. Gravity leans on 0.97-1.26 µm, "
        "where FeH and K I lie, and on 1.45-1.6 µm, the blue side of the H band. Metallicity leans "
        "on 2-2.39 µm. In the Data view, exclude 0.9:1.45 and fit again: R² stays above 0.85 for "
        "Teff, and falls for log g.",
        "HD 89744B",
        "Forest",
        {
            "grid1": "diamondback",
            "grid2": "none",
            "grid3": "none",
            "methods": "rfr",
            "range": "0.9:2.39",
            "limits": "logg=4.5:5.5",
        },
    ),
    "errors": Lesson(
        "Why χ² error bars mislead",
        "Luminosity and age put G 62-33B at 1939 K. The naive MCMC takes each pixel's error as "
        "independent, and is sure to about ten kelvin of a temperature some 400 K too low. The "
        "other knows how this grid differs from real dwarfs: it is over ten times wider, and it "
        "holds the truth. Noise is not what limits a fit.",
        "G 62-33B",
        "Posterior",
        {
            "grid1": "diamondback",
            "grid2": "none",
            "grid3": "none",
            "methods": "mcmc,naive",
            "range": "0.9:2.39",
        },
        choices={"zoom": False},
    ),
    "gravity": Lesson(
        "Why log g depends on the model",
        "A forest learned gravity from Diamondback and is now shown BT-Settl models. Teff carries "
        "over; log g hardly does. The signs of gravity are small, and each grid's clouds and "
        "alkali lines imitate them differently. Test on Diamondback itself to see the contrast.",
        "Gliese 584C",
        "Compare",
        choices={
            "train": "diamondback",
            "test": "btsettl",
            "cut": True,
            "forest": "default",
            "enlarge": False,
            "own_noise": False,
            "scored": "teff",
            "overlay_teff": 1500,
            "overlay_logg": 5,
        },
    ),
    "molecules": Lesson(
        "Which molecule makes which band",
        "The atmosphere of a cloud-free Y dwarf, with a slider for each gas. Pin the "
        "curve, lower one gas by 2 dex, and see where the light gets out: H₂O at 1.4, 1.9, 2.7 and "
        "6.5 µm; CH₄ at 1.67, 3.3 and 7.7 µm; NH₃ at 10.4 µm; CO at 4.7 µm. Raise CO₂ by 2 dex, "
        "and it darkens 4.27 µm. Then set every temperature ratio to 1: in an isothermal "
        "atmosphere no gas makes any band.",
        "none",
        "Explore",
        choices={"explored": "atmosphere"},
    ),
}
