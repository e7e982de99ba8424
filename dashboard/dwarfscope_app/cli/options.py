"""Options that several commands share."""

from typing import Annotated

from typer import Option

Texts = list[str] | None

Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Grids = Annotated[
    Texts, Option("--grid", metavar="NAME", help="A grid to fit; repeat for several.")
]
Recipe = Annotated[str, Option(metavar="default|paper", help="Our best, or what paper 1 did.")]
Range = Annotated[str | None, Option("--range", metavar="UM:UM", help="The wavelengths to use.")]
Exclude = Annotated[
    Texts, Option(metavar="UM:UM", help="Wavelengths to leave out; or telluric, or below-1.2.")
]
Limits = Annotated[Texts, Option(metavar="NAME=LOW:HIGH", help="Bound a parameter.")]
Age = Annotated[
    str | None, Option(metavar="GYR:GYR", help="The age range; or young, adolescent, field or old.")
]
Seed = Annotated[int, Option(help="The same seed gives the same numbers.")]
