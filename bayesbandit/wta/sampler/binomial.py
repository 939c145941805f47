"""The binomial log likelihood of all cells as one quick step of a PyTensor graph.

Exponentials and logarithms would take most of a large fit's time. So log(1 + odds) is looked up
in a table, and a Taylor series leads on from the nearest entry. The error is below 1e-13 a person.
"""

from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify
from scipy.special import expit

from bayesbandit._util.arrays import Floats

_REACH = 40  # in log-odds. Beyond it, log(1 + odds) is a straight line to within rounding.
_ENTRIES_PER_UNIT = 64


def _taylor_coefficients() -> Floats:
    logit = np.linspace(-_REACH, _REACH, 2 * _REACH * _ENTRIES_PER_UNIT + 1)
    rate = expit(logit)
    variance = rate * (1 - rate)
    higher = [variance / 2, variance * (1 - 2 * rate) / 6, variance * (1 - 6 * variance) / 24]
    return np.column_stack([np.logaddexp(0, logit), rate, *higher])


_TABLE = _taylor_coefficients()


@numba.njit(error_model="numpy")  # type: ignore[untyped-decorator]
def log_likelihood(logits: Floats, trials: Any, completes: Any) -> tuple[Floats, Floats]:
    """The total, without its constant, and its slope in each cell's log-odds."""
    total, slopes = 0.0, np.empty(len(logits))
    for cell in range(len(logits)):
        # In this form a NaN, too, stays within the table. It still reaches the total.
        logit = logits[cell] if logits[cell] > -_REACH else -_REACH
        entry = np.uint32((min(logit, _REACH) + _REACH) * _ENTRIES_PER_UNIT + 0.5)
        off = logit - (entry / _ENTRIES_PER_UNIT - _REACH)
        c0, c1, c2 = _TABLE[entry, 0], _TABLE[entry, 1], _TABLE[entry, 2]
        c3, c4 = _TABLE[entry, 3], _TABLE[entry, 4]
        log_of_1_plus_odds = c0 + off * (c1 + off * (c2 + off * (c3 + off * c4)))
        rate = c1 + off * (2 * c2 + off * (3 * c3 + off * 4 * c4))
        total += completes[cell] * logits[cell] - trials[cell] * log_of_1_plus_odds
        slopes[cell] = completes[cell] - trials[cell] * rate
    return np.array(total), slopes


class LogLikelihood(Op):  # type: ignore[misc]
    """`log_likelihood` for PyTensor, which can differentiate the total."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Any:
        return Apply(self, inputs, [pt.dscalar(), pt.dvector()])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0], output_storage[1][0] = log_likelihood(*inputs)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        _, trials, completes = inputs
        return [cotangents[0] * outputs[1], trials.zeros_like(float), completes.zeros_like(float)]


numba_funcify.register(LogLikelihood)(lambda op, **_: log_likelihood)
