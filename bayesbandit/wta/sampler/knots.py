"""The smooth curve at the amounts where the response may leave it.

Many people pin down the response at each amount, which is the curve plus a departure from it.
Whatever the curve gains, the departure must then lose. The sampler's `Coordinates` see to that.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats, Indices
from bayesbandit.wta.model.equations import rise
from bayesbandit.wta.model.terms import KNOTS, THRESHOLD, Term, Units


def times(vectors: Any, matrix: Any) -> Any:
    """A product with a small matrix, in a form that PyTensor compiles to a plain loop."""
    return (vectors[..., None] * matrix).sum(axis=-2)


class Knots(NamedTuple):
    """The knots of the promise, and then any of the prepaid part. Matrices are flattened."""

    paid: Floats  # per knot, as in `model_data.Parts`
    log_amount: Floats
    prepaid: Floats
    share: Floats  # of its own part's knots
    departures: Indices  # the free values of the baseline's terms by amount alone
    to_departures: Floats  # (knot, departure)
    bends: Indices  # and those of the threshold term
    from_bends: Floats  # (bend, knot)

    def lift(self, xp: Any, scalars: Mapping[str, Any], free: Any) -> tuple[Any, Any]:
        """What an average group's curve adds: to the baseline, and to each of the `departures`."""
        knots = self.share.shape[0]
        bend = times(free[..., self.bends], self.from_bends.reshape((self.bends.shape[0], knots)))
        curve = {**scalars, "log_midpoint": scalars["log_midpoint"] + bend}
        lift = scalars["effect"] * rise(xp, curve, "", self.paid, self.log_amount)
        if "overlap" in scalars:
            gift = rise(xp, scalars, "prepaid_", self.prepaid, self.log_amount)
            lift = lift + scalars["prepaid_effect"] * gift
        matrix = self.to_departures.reshape((knots, self.departures.shape[0]))
        return (lift * self.share).sum(axis=-1), times(lift, matrix)


def knots_of(terms: list[Term], levels: pd.DataFrame, units: Units) -> Knots:
    """Find the terms by amount among a model's `terms` and `levels`, as `ModelData` has them."""
    by_amount = [place for place, term in enumerate(terms) if term.is_by_amount]
    levels = levels.assign(place=levels.free.cumsum() - 1)[levels.term.isin(by_amount)]
    is_bend = np.array([terms[place].name == THRESHOLD.name for place in levels.term], bool)
    knots, bends = levels[~is_bend], levels[is_bend]
    part = np.array([KNOTS[terms[place].across] for place in knots.term])
    relative = np.array(
        [
            np.append(0, units.scales[own].knots)[int(level)] / units.scales[own].top
            for own, level in zip(part, knots.level, strict=True)
        ]
    )
    # The threshold term has the promise's knots, which come first.
    from_bends = np.pad(_from_free(bends), [(0, 0), (0, len(knots) - len(bends))])
    return Knots(
        paid=1.0 * (relative > 0) * (part == "amount"),
        log_amount=np.log(np.where(relative > 0, relative, 1.0)),
        prepaid=1.0 * (relative > 0) * (part == "prepaid"),
        share=1 / knots.members.to_numpy(float),
        departures=knots.place[knots.free].to_numpy(np.uint32),
        to_departures=_from_free(knots).T.ravel(),
        bends=bends.place[bends.free].to_numpy(np.uint32),
        from_bends=from_bends.ravel(),
    )


def _from_free(levels: pd.DataFrame) -> Floats:
    """The matrix from free values to coefficients. Its transpose leads back, less their mean."""
    closing = levels.closing.to_numpy()
    every = np.eye(len(levels)) + (closing[:, None] == closing) * levels.balance.to_numpy()
    return np.asarray(every[levels.free.to_numpy()])
