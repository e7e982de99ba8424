"""The methods that can be asked for by name, in the order in which a fit runs them."""

from collections.abc import Iterable

from dwarfscope._util.errors import InputError, unknown
from dwarfscope.methods.base import Method
from dwarfscope.methods.forest_method import RandomForest
from dwarfscope.methods.mcmc_method import Mcmc, Naive
from dwarfscope.methods.npe.method import Npe

METHODS: dict[str, Method] = {
    method.name: method for method in (RandomForest(), Mcmc(), Npe(), Naive())
}


def chosen(asked: Iterable[str | Method]) -> list[Method]:
    """The named methods in their order, then the user's own; or why one cannot be run."""
    names = [each for each in asked if isinstance(each, str)]
    for name in names:
        if name not in METHODS:
            raise unknown("method", name, METHODS)
    methods = [method for method in METHODS.values() if method.name in names]
    methods += [each for each in asked if not isinstance(each, str)]
    for method in methods:
        if missing := method.missing():
            raise InputError(missing)
    return methods
