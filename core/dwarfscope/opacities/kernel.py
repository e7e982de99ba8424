"""`column.emission` compiled, for the hundreds of thousands of spectra that a retrieval needs.

Bins go in blocks, each a row of (sample, bin), so that every inner loop is over vectors that stay
in the processor's cache. Arrays are indexed in full, as a view costs more than its loop.
"""

from collections.abc import Callable
from contextlib import suppress

import numba
import numpy as np

from dwarfscope._util.constants import FIRST_RADIATION, SECOND_RADIATION, Array
from dwarfscope.opacities.sampling import SAMPLES
from dwarfscope.physics.column import COLDEST, COSINE, OPAQUE, SHARE

BLOCK = 16  # bins
_ROW = SAMPLES * BLOCK
f32 = np.float32
_DARK = f32(BLOCK * np.exp(-OPAQUE))  # with less from a level, nothing deeper is computed
_inlined = numba.njit(inline="always")


def _compiled(function: Callable[..., None]) -> Callable[..., None]:
    compiled = numba.njit(fastmath=True, nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder is writable, so every process compiles it anew
        compiled.enable_caching()
    return compiled


@_inlined
def _decay(x: f32) -> f32:
    """exp(-x) to 10⁻⁴ for x up to 30, and to 1% up to 70. The library's is not vectorised."""
    y = x * f32(-1 / 128)
    cubic = f32(1 / 6) + y * (f32(1 / 24) + y * f32(1 / 120))
    series = f32(1) + y * (f32(1) + y * (f32(1 / 2) + y * cubic))
    return series**128


@_inlined
def _passed(slant: f32) -> f32:
    beam = _decay(min(slant, f32(OPAQUE)))
    return beam * (f32(SHARE) + f32(1 - SHARE) * beam * beam)


@_inlined
def _planck_slope(ratio: f32) -> f32:
    """dB / d ln T without its factor of λ⁻⁵, for some hc/λkT."""
    ratio = min(ratio, f32(COLDEST))
    small = _decay(ratio)
    return small * ratio / (f32(1) - small) ** 2


@_compiled
def add_emission(
    flux: Array,
    blocks: Array,
    wavelength: Array,
    weights: Array,
    sigma: Array,
    node: Array,
    amounts: Array,
    cloud: Array,
    temperature: Array,
    warming: Array,
) -> None:
    """Add to ``flux`` (point, block, bin) how far it rises above that of the top.

    Parameters
    ----------
    blocks
        Which those of ``flux`` are, of ``wavelength`` (block, bin) and ``weights`` (block, row).
    sigma
        Cross-sections on (layer, temperature, block, table, row).
    node, amounts
        The temperature below each layer's own, on (point, layer); and the molecules that count at
        it and at the next, on (point, layer, table, 2).
    cloud, temperature, warming
        On (point, level): the cloud's depth, the temperature, and the growth of its logarithm.
    """
    points, layers, tables, _ = amounts.shape
    total, above = np.empty((points, _ROW), f32), np.empty((points, _ROW), f32)
    own, light, passed = np.empty(_ROW, f32), np.empty(_ROW, f32), np.empty(BLOCK, f32)
    for place, block in enumerate(blocks):
        exponent = (SECOND_RADIATION / wavelength[block]).astype(f32)
        height = (FIRST_RADIATION / wavelength[block] ** 5).astype(f32)
        total[:], above[:], is_dark = 0, 0, np.zeros(points, np.bool_)
        for level in range(layers + 1):
            layer, bend = min(level, layers - 1), f32(1 / 24 if level else 0)
            for p in range(points):
                if is_dark[p]:
                    continue
                cool = node[p, layer]
                for j in range(_ROW):
                    own[j] = 0
                for t in range(tables):
                    of_cool, of_warm = amounts[p, layer, t, 0], amounts[p, layer, t, 1]
                    for j in range(_ROW):
                        from_cool = of_cool * sigma[layer, cool, block, t, j]
                        own[j] += from_cool + of_warm * sigma[layer, cool + 1, block, t, j]

                grey, escaping = cloud[p, level], f32(0)
                for j in range(_ROW):
                    depth = total[p, j] + bend * (own[j] - above[p, j]) + grey
                    light[j] = weights[block, j] * _passed(depth * f32(1 / COSINE))
                    escaping += light[j]
                for j in range(_ROW):
                    total[p, j] += own[j]
                    above[p, j] = own[j]
                is_dark[p] = escaping < _DARK

                for b in range(BLOCK):
                    mean = f32(0)
                    for sample in range(SAMPLES):
                        mean += light[sample * BLOCK + b]
                    passed[b] = mean * height[b] * warming[p, level]
                cold = f32(1) / temperature[p, level]
                for b in range(BLOCK):
                    flux[p, place, b] += passed[b] * _planck_slope(exponent[b] * cold)
