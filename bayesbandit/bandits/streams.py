"""Random streams that compiled code can draw from in a nanosecond or two.

A stream is four words of xoshiro256++ state (Blackman and Vigna 2021). Normals come from a
ziggurat and gammas from Marsaglia and Tsang's (2000) squeeze.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import kernel

type Stream = NDArray[np.uint64]

_TAIL = 3.6541528853610088  # where the tail of a 256-layer ziggurat starts


def new_streams(seed: int | Sequence[int] | None, *shape: int) -> Stream:
    """Independent streams. The first ones stay the same when more are asked for."""
    return np.random.default_rng(seed).integers(1, 2**64, (*shape, 4), dtype=np.uint64)


def _ziggurat_edges() -> Floats:
    density = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * density + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    edges = [area / density, _TAIL]
    while len(edges) < 256:
        edges.append(math.sqrt(-2 * math.log(area / edges[-1] + math.exp(-(edges[-1] ** 2) / 2))))
    return np.array([*edges, 0.0])


_EDGES = _ziggurat_edges()
_HEIGHTS = np.exp(-(_EDGES**2) / 2)


@kernel
def _bits(stream: Stream) -> np.uint64:
    a, b, c, d = stream[0], stream[1], stream[2], stream[3]
    total = a + d
    result: np.uint64 = ((total << np.uint64(23)) | (total >> np.uint64(41))) + a
    c ^= a
    d ^= b
    stream[0] = a ^ d
    stream[1] = b ^ c
    stream[2] = c ^ (b << np.uint64(17))
    stream[3] = (d << np.uint64(45)) | (d >> np.uint64(19))
    return result


@kernel
def uniform(stream: Stream) -> float:
    """A draw from [0, 1)."""
    return float(np.int64(_bits(stream) >> np.uint64(11))) * 2.0**-53


@kernel
def normal(stream: Stream) -> float:
    while True:
        bits = _bits(stream)
        layer = bits & np.uint64(255)
        x: float = float(np.int64(bits) >> 11) * 2.0**-52 * _EDGES[layer]
        above = layer + np.uint64(1)
        if abs(x) < _EDGES[above]:
            return x
        if layer == 0:
            while True:
                beyond = -math.log(1 - uniform(stream)) / _TAIL
                if -2 * math.log(1 - uniform(stream)) > beyond * beyond:
                    return math.copysign(_TAIL + beyond, x)
        height = _HEIGHTS[layer] + uniform(stream) * (_HEIGHTS[above] - _HEIGHTS[layer])
        if height < math.exp(-x * x / 2):
            return x


@kernel
def gamma_constant(shape: float) -> float:
    """The costly part of a gamma draw, which callers can keep while the shape stays."""
    return 1 / math.sqrt(9 * (shape + (shape < 1)) - 3)


@kernel
def _gamma(stream: Stream, shape: float, constant: float) -> float:
    centre = shape + (shape < 1) - 1 / 3
    while True:
        x = normal(stream)
        root = 1 + constant * x
        if root <= 0:
            continue
        cube, square, u = root * root * root, x * x, uniform(stream)
        if u < 1 - 0.0331 * square * square or math.log(u) < square / 2 + centre * (
            1 - cube + math.log(cube)
        ):
            break
    if shape < 1:
        return max(centre * cube * math.pow(1 - uniform(stream), 1 / shape), 1e-300)
    return centre * cube


@kernel
def beta_with(stream: Stream, a: float, b: float, constant_a: float, constant_b: float) -> float:
    x = _gamma(stream, a, constant_a)
    return x / (x + _gamma(stream, b, constant_b))


@kernel
def pick(stream: Stream, weights: Floats) -> int:
    """An index drawn with the given chances."""
    if len(weights) == 1:
        return 0
    left = uniform(stream)
    for index in range(len(weights) - 1):
        left -= weights[index]
        if left < 0:
            return index
    return len(weights) - 1
