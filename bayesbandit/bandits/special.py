"""Tails and quantiles of Beta mixtures, for compiled code that cannot call SciPy.

Tails are handled as −log P(rate > x). The 1 − 1/t quantile is where that equals log t, and on
that scale Newton's method is quick even far out.
"""

import math

from bayesbandit._util.arrays import Floats
from bayesbandit._util.jit import kernel

_HALF_LOG_2_PI = 0.9189385332046727
_LARGE = 10  # from here on, Stirling's series is exact to rounding


@kernel
def _stirling_series(x: float) -> float:
    r = 1 / (x * x)
    terms = 1 / 1260 - r * (1 / 1680 - r * (1 / 1188 - r * 691 / 360360))
    return (1 / 12 - r * (1 / 360 - r * terms)) / x


@kernel
def log_gamma(x: float) -> float:
    """For x above 0. It is several times quicker than numba's `math.lgamma`."""
    passed = 1.0
    while x < _LARGE:  # Γ(x) = Γ(x + 1) / x
        passed, x = passed * x, x + 1
    stirling = (x - 0.5) * math.log(x) - x + _HALF_LOG_2_PI + _stirling_series(x)
    return stirling if passed == 1 else stirling - math.log(passed)


@kernel
def _stirling_error(x: float) -> float:
    if x < _LARGE:
        return log_gamma(x) - (x - 0.5) * math.log(x) + x - _HALF_LOG_2_PI
    return _stirling_series(x)


@kernel
def _beta_front(a: float, b: float, x: float) -> float:
    """x^a (1 − x)^b / B(a, b), arranged so that huge counts do not cancel."""
    n = a + b
    exponent = a * math.log(x * n / a) + b * math.log((1 - x) * n / b)
    exponent += _stirling_error(n) - _stirling_error(a) - _stirling_error(b)
    return math.exp(exponent) * math.sqrt(a * b / (2 * math.pi * n))


@kernel
def _continued_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function (DLMF 8.17.22), run forwards."""
    top_before, top, bottom_before, bottom = 1.0, 1.0, 1.0, 1 - (a + b) * x / (a + 1)
    value = top / bottom
    for m in range(1, 100_000):
        k = a + 2 * m
        shared = x / ((k - 1) * k * (k + 1))
        even = m * (b - m) * (k + 1) * shared
        odd = -(a + m) * (a + b + m) * (k - 1) * shared
        top_before, bottom_before = top + even * top_before, bottom + even * bottom_before
        top, bottom = top_before + odd * top, bottom_before + odd * bottom
        if abs(bottom) < 1e-100:
            top, top_before = top * 1e100, top_before * 1e100
            bottom, bottom_before = bottom * 1e100, bottom_before * 1e100
        previous, value = value, top / bottom
        if abs(value - previous) < 1e-14 * abs(value):
            break
    return value


@kernel
def neg_log_survival(weights: Floats, a: Floats, b: Floats, x: float) -> tuple[float, float]:
    """−log P(rate > x) under a mixture of Betas, and its slope in x."""
    tail = density = 0.0
    for component in range(len(weights)):
        if weights[component] < 1e-18:
            continue
        front = _beta_front(a[component], b[component], x)
        density += weights[component] * front
        if x * (a[component] + b[component] + 2) > a[component] + 1:
            tail += (
                weights[component]
                * front
                * _continued_fraction(b[component], a[component], 1 - x)
                / b[component]
            )
        else:
            tail += weights[component] * (
                1 - front * _continued_fraction(a[component], b[component], x) / a[component]
            )
    if tail < 1e-300:
        return math.inf, 0.0
    return -math.log(tail), density / (x * (1 - x) * tail)


@kernel
def newton_step(
    x: float, excess: float, slope: float, low: float, high: float
) -> tuple[float, float, float, bool]:
    """One step towards the root of a rising function, bisecting where Newton would stray.

    Returns the next point, the narrowed bracket, and whether the root is found.
    """
    if excess > 0:
        high = x
    else:
        low = x
    step = excess / slope
    # Convergence is quadratic, so after a step this small the error is near rounding.
    if abs(step) < 1e-8 * min(x, 1 - x) and abs(excess) < 1e-6:
        return x - step, low, high, True
    if low < x - step < high:
        return x - step, low, high, False
    return (low + high) / 2, low, high, high - low < 4e-16 * high or high < 1e-30
