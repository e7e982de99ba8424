"""The free atmosphere of Vasist et al. (2025): ten temperatures, and constant abundances."""

from itertools import pairwise, product
from typing import TYPE_CHECKING

import numpy as np

from dwarfscope._util.constants import SIGMA_SB, Array
from dwarfscope._util.gases import VMR, mass_of
from dwarfscope._util.progress import Steps
from dwarfscope._util.quantities import ATMOSPHERE
from dwarfscope._util.random import truncated_normal
from dwarfscope.grids.library import installed as installed_grids
from dwarfscope.models.base import ForwardModel, Predict, Sampling
from dwarfscope.models.parameter import Parameter
from dwarfscope.opacities import library
from dwarfscope.opacities.sampling import BINS_PER_EFOLD, cross_sections, sampled
from dwarfscope.physics import column
from dwarfscope.physics.column import Columns

if TYPE_CHECKING:  # Numba is slow to import
    from dwarfscope.opacities.transfer import Transfer

CLOUD = Parameter("log_p_cloud", -2.0, 3.0, step=0.3, value=3.0)
NODE_BAR = np.geomspace(*column.PRESSURE_RANGE_BAR, column.NODES)[::-1]  # from the bottom
_AT_ONE_BAR = int(np.abs(np.log(NODE_BAR)).argmin())
_RATIO_RANGE = (0.4, 1.0)  # of a node's temperature to the next below: no adiabat is steeper
_USUAL_RATIOS = (0.55, 0.55, 0.57, 0.62, 0.7, 0.8, 0.87, 0.92, 0.95)
_ROUGHNESS = 0.1  # the prior's width on the difference of neighbouring ratios
_SWEEPS = 60  # of Gibbs sampling, after which the ratios have forgotten their start
_USUAL_LOG_VMR = {"h2o": -3.2, "ch4": -3.3, "nh3": -4.6, "co": -5.0, "co2": -8.0, "k": -7.5}
_LEAST_LOG_VMR, _MOST_LOG_VMR = {"h2o": -6.0, "ch4": -6.5}, -1.5
_TRACE_LOG_VMR, NO_LOG_VMR = -9.0, -11.0
_FITTED_WITHOUT_POTASSIUM_UM = 1.1  # its red wing shapes the Y band
_PLAIN_MEANS = 10.0 * BINS_PER_EFOLD  # as a resolving power: nothing is blurred from bin to bin
_OF_THE_STARTER_SET = ("exomol-cross-sections", "photochem-data")
_TAIL_BINS, _TAIL_UM = 40, 1000.0
_AT_ONCE = 2000  # points
_TRANSFERS: dict[str, "Transfer"] = {}  # of the last set that was used: all its models share it


def _parameters(gases: list[str], cloud: bool) -> list[Parameter]:
    found = [Parameter("logg", 3.5, 5.5, step=0.2, value=4.75)]
    for gas in gases:
        low, usual = _LEAST_LOG_VMR.get(gas, NO_LOG_VMR), _USUAL_LOG_VMR.get(gas, _TRACE_LOG_VMR)
        found.append(Parameter(VMR + gas, low, _MOST_LOG_VMR, step=0.3, value=usual))
    found.append(Parameter("t_1bar", 120.0, 1600.0, step=40.0, value=500.0))
    for i, (below, above) in enumerate(pairwise(NODE_BAR)):
        ends = (np.format_float_positional(p, 6, trim="-") for p in (above, below))
        name, symbol = f"t_node_{i + 1}", "T({})/T({} bar)".format(*ends)
        usual = _USUAL_RATIOS[i]
        found.append(Parameter(name, *_RATIO_RANGE, symbol=symbol, step=0.05, value=usual))
    return [*found, CLOUD] if cloud else found


class Atmosphere(ForwardModel):
    """Thermal emission, in bins of 0.5%. The radius follows from the flux's scale, as ever.

    Temperatures are ratios of each node to the one below, held at 1 bar and not at the
    bottom, where no light comes from.
    """

    is_free_form = True

    def __init__(self, transfer: "Transfer", *, cloud: bool = False) -> None:
        self._transfer, self.opacities = transfer, transfer.samples.opacities
        self._every, gases = transfer.samples.wavelength, self.opacities.gases
        bluest = 0 if "k" in gases else _FITTED_WITHOUT_POTASSIUM_UM
        self._bins = np.flatnonzero(self._every > bluest)
        wavelength, checksum = self._every[self._bins], self.opacities.key
        is_rough = " (approximate opacities)" if self.opacities.approximate else ""
        facts = {"title": f"Atmosphere{is_rough}", "checksum": checksum}
        power = np.full(len(wavelength), _PLAIN_MEANS)
        super().__init__(
            ATMOSPHERE, _parameters(gases, cloud), wavelength, power, checksum, **facts
        )
        self._gases = slice(1, 1 + len(gases))
        self._ratios = slice(2 + len(gases), 1 + len(gases) + column.NODES)
        self._masses, self.has_cloud = np.array(list(map(mass_of, gases))), cloud

    def temperature_nodes(self, points: Array) -> Array:
        """In K on (point, node), from the top down."""
        upward = np.cumprod(np.c_[np.ones(len(points)), points[:, self._ratios]], axis=1)
        return (upward * points[:, [self._gases.stop]] / upward[:, [_AT_ONE_BAR]])[:, ::-1]

    def _columns(self, points: Array) -> Columns:
        cloud = 10 ** points[:, -1] if self.has_cloud else None
        shares, nodes = 10 ** points[:, self._gases], self.temperature_nodes(points)
        return Columns.of(nodes, points[:, 0], shares, self._masses, cloud)

    def _flux(self, points: Array, bins: Array) -> Array:
        pieces = np.array_split(points, len(points) // _AT_ONCE + 1)
        return np.concatenate([self._transfer.flux(self._columns(own), bins) for own in pieces])

    def spectra(self, points: Array) -> Array:
        return self._flux(points, self._bins).astype(float)

    def bind(self, target: Sampling) -> Predict:
        """Only the bins that the target needs are computed."""
        operator = target.operator(self.wavelength, self.power)
        needed = np.unique(operator.indices)
        operator = operator[:, needed].astype(np.float32)

        def predict(points: Array) -> tuple[Array, Array]:
            flux = (operator @ self._flux(points, self._bins[needed]).T).T
            return np.ascontiguousarray(flux), np.ones(len(points), bool)

        return predict

    def bolometric(self, points: Array) -> Array:
        """Beyond the opacities' red end, the atmosphere is as bright as it is just within it."""
        flux = self._flux(points, np.arange(len(self._every))).astype(float)
        trials = np.geomspace(30, 5000, 200)[:, None]  # of that brightness temperature
        beyond = np.geomspace(self._every[-1] * np.exp(0.5 / BINS_PER_EFOLD), _TAIL_UM, 300)
        at_end = column.planck(self._every[-_TAIL_BINS:], trials).sum(axis=1)
        tails = np.trapezoid(column.planck(beyond, trials), beyond)
        tail = np.interp(np.log(flux[:, -_TAIL_BINS:].sum(axis=1)), np.log(at_end), np.log(tails))
        return flux @ self._every / BINS_PER_EFOLD + np.exp(tail)

    def teff(self, points: Array) -> Array:
        return (self.bolometric(points) / SIGMA_SB) ** 0.25

    def contributions(self, point: Array) -> Array:
        """The share of one point's flux that each layer gives, on (layer, wavelength)."""
        samples, columns = self._transfer.samples, self._columns(point[None])
        sigma = cross_sections(self.opacities, samples.logs, columns.nodes[0])
        passed = column.transmissions(columns, sigma).reshape(-1, *samples.weights.shape)
        passed = (passed * samples.weights).sum(axis=1)[:, self._bins]
        found = column.contributions(self.wavelength, columns.nodes[0], passed).clip(0)
        return found / found.sum(axis=0)

    @property
    def references(self) -> tuple[str, ...]:
        """Keys of the bundled bibliography."""
        return "npe-wise1738", *(_OF_THE_STARTER_SET if self.opacities.approximate else ())

    def log_prior(self, points: Array) -> Array:
        return -0.5 * np.square(np.diff(points[:, self._ratios]) / _ROUGHNESS).sum(axis=1)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Each ratio is drawn in turn between its neighbours, until they follow the prior."""
        points, low, high = (
            super().draw(count, rng),
            self.low[self._ratios],
            self.high[self._ratios],
        )
        ratios = rng.uniform(*_RATIO_RANGE, (count, 1)).clip(low, high)
        for _, i in product(range(_SWEEPS), range(len(low))):
            beside = [k for k in (i - 1, i + 1) if 0 <= k < len(low)]
            mean, sigma = ratios[:, beside].mean(axis=1), _ROUGHNESS / np.sqrt(len(beside))
            ratios[:, i] = truncated_normal(mean, sigma, low[i], high[i], rng.random(len(mean)))[0]
        points[:, self._ratios] = ratios
        return points

    @property
    def nodes(self) -> Array:
        """Ordinary atmospheres over the whole range of temperature."""
        pairs = np.array(list(product((4.0, 4.5, 5.0), np.geomspace(150, 1400, 41))))
        points = self.complete(np.empty((len(pairs), 0)), np.random.default_rng(0))
        points[:, [0, self._gases.stop]] = pairs
        return points.clip(self.low, self.high)


def names_atmosphere(name: str) -> bool:
    """Whether a name, where a grid's could stand, means this model."""
    return name == ATMOSPHERE and name not in installed_grids()


def atmosphere(*, cloud: bool = False) -> Steps[Atmosphere]:
    """The model on the installed opacities, with a grey cloud if that is asked for."""
    opacities = library.installed()
    if (transfer := _TRANSFERS.get(opacities.key)) is None:
        from dwarfscope.opacities.transfer import Transfer

        transfer = Transfer((yield from sampled(opacities)))
        _TRANSFERS.clear()
        _TRANSFERS[opacities.key] = transfer
    return Atmosphere(transfer, cloud=cloud)
