"""The coordinates in which the sampler moves. They change its speed, and never the posterior.

The sampler is quick where the coordinates are nearly independent and normal. Three steps lead from
its "position" in them to a "point" of the model:

1. The parameters that all cells share, and the smallest terms, are tied closely together. So they
   are "mixed": multiplied by a square root of their covariance.
2. A spread is `spread_unit` × log(1 + exp(position)). It moves by factors when small and by steps
   when large, which spares the sampler the steep wall of a log scale.
3. A raw value is measured from where the data would put it, given its spread. The spread can then
   move without dragging all its coefficients along.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesbandit.arrays import Floats
from bayesbandit.wta.model_data import ModelData, Points


class Coordinates(NamedTuple):
    """The settings of those three steps."""

    mixed: NDArray[np.int32]  # the places that are mixed
    mixing: Floats  # the square matrix that multiplies them, flattened
    spread_unit: Floats
    # Per free value x, the data's log likelihood is taken as pull × x − information × x² / 2.
    information: Floats
    pull: Floats

    @property
    def matrix(self) -> Any:
        return self.mixing.reshape((self.mixed.shape[0], self.mixed.shape[0]))

    def raw_given(self, xp: Any, sd: Any) -> tuple[Any, Any]:
        """The raw values' mean and standard deviation, under that likelihood and a prior `sd`."""
        variance = 1 / (1 + sd * sd * self.information)
        return self.pull * sd * variance, xp.sqrt(variance)

    def to_points(self, positions: Points, model_data: ModelData) -> Points:
        points, spreads, raws = positions.copy(), model_data.spread_places, model_data.raw_places
        points[..., self.mixed] = positions[..., self.mixed] @ self.matrix
        points[..., spreads] = np.log(self.spread_unit * np.logaddexp(0, points[..., spreads]))
        mean, width = self.raw_given(np, model_data.prior_sds(points))
        points[..., raws] = mean + width * points[..., raws]
        return points

    def to_positions(self, points: Points, model_data: ModelData) -> Points:
        positions, spreads, raws = points.copy(), model_data.spread_places, model_data.raw_places
        mean, width = self.raw_given(np, model_data.prior_sds(points))
        positions[..., raws] = (points[..., raws] - mean) / width
        relative = np.exp(points[..., spreads]) / self.spread_unit
        positions[..., spreads] = relative + np.log(-np.expm1(-relative))
        positions[..., self.mixed] = positions[..., self.mixed] @ np.linalg.inv(self.matrix)
        return positions


def first_guess(model_data: ModelData) -> Coordinates:
    """Coordinates from the priors and the numbers of people alone."""
    unit = model_data.arrays.spread_scale / 2  # a typical spread under its half-normal prior
    information = model_data.information
    return Coordinates(np.zeros(0, np.int32), np.zeros(0), unit, information, 0 * information)
