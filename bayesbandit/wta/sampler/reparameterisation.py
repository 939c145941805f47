"""The coordinates in which the sampler moves. They change its speed, and never the posterior.

The sampler is quick where the coordinates are nearly independent and normal. Five steps lead from
its "position" in them to a "point" of the model:

1. The parameters that all cells share, and the smallest terms, are tied closely together. So they
   are "mixed": multiplied by a square root of their covariance.
2. A spread is `spread_unit` × log(1 + exp(position)). It moves by factors when small and by steps
   when large, which spares the sampler the steep wall of a log scale.
3. A raw value is measured from where the data would put it, given its spread. The spread can then
   move without dragging all its coefficients along.
4. So is the curve, along its main axes. The further amounts may depart from it, the freer it is.
5. The data pin down sums, such as a wave's baseline plus its effect of money. So the baseline and
   its terms "give way" to their "rivals" in those sums, which can then move freely.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats, Indices
from bayesbandit.wta.model.design import ModelData, Points
from bayesbandit.wta.sampler.knots import Knots, times


class Coordinates(NamedTuple):
    """The settings of those five steps."""

    mixed: Indices  # the places that are mixed
    mixing: Floats  # the square matrix that multiplies them, flattened
    spread_unit: Floats
    # Per free value x, the data's log likelihood is taken as pull × x − information × x² / 2.
    # For one that gives way, x stands for the sum: itself plus each rival times its weight.
    information: Floats
    pull: Floats
    # The curve's scalars are their priors' means plus a distance along each axis. Their lift at
    # each of the `Knots.departures` is taken as a straight line in those distances.
    curve_axes: Floats  # (axis, scalar), flattened
    lift_slopes: Floats  # (departure, axis), flattened
    lift_intercepts: Floats
    giving_way: Indices  # free values: the `Knots.departures`, then one for each of the `rivals`
    rivals: Indices  # free values. The departures' rival is the curve.
    rival_weight: Floats  # per entry of `giving_way`

    @property
    def matrix(self) -> Any:
        return self.mixing.reshape((self.mixed.shape[0], self.mixed.shape[0]))

    def axes(self, curve_size: int) -> Any:
        return self.curve_axes.reshape((curve_size, curve_size))

    def raw_given(self, xp: Any, sd: Any) -> tuple[Any, Any]:
        """The raw values' mean and standard deviation, under that likelihood and a prior `sd`."""
        width = 1 / xp.sqrt(1 + sd * sd * self.information)
        return self.pull * sd * width * width, width

    def curve_given(self, xp: Any, knots: Knots, curve_size: int, sd: Any) -> tuple[Any, Any]:
        """The same for the distances along the curve's axes, taking their priors as normal."""
        slopes = self.lift_slopes.reshape((knots.departures.shape[0], curve_size))
        information, pull = self.information[knots.departures], self.pull[knots.departures]
        # The curve has to answer only for what a departure does not make up for.
        answerable = 1 / (1 + sd[..., knots.departures] ** 2 * information)
        width = 1 / xp.sqrt(1 + times(answerable * information, slopes * slopes))
        pull_along_axes = times(answerable * (pull - information * self.lift_intercepts), slopes)
        return pull_along_axes * width * width, width

    def way_given(
        self, xp: Any, knots: Knots, scalars: Mapping[str, Any], raw: Any, sd: Any
    ) -> tuple[Any, Any]:
        """What the baseline loses in step 5, and what each raw value of `giving_way` does.

        No rival and no part of the curve may itself give way. The losses are then the same before
        and after the step, so that adding them back undoes it and the density needs no correction.
        """
        free = raw * sd
        level, lifts = knots.lift(xp, scalars, free)
        rival = self.rival_weight * xp.concatenate([lifts, free[..., self.rivals]], axis=-1)
        own_sd, information = sd[..., self.giving_way], self.information[self.giving_way]
        return level, rival * information * own_sd / (1 + own_sd * own_sd * information)

    def to_points(self, positions: Points, model_data: ModelData) -> Points:
        points, spreads, raws = positions.copy(), model_data.spread_places, model_data.raw_places
        curve, size = model_data.curve_places, model_data.curve_size
        points[..., self.mixed] = positions[..., self.mixed] @ self.matrix
        points[..., spreads] = np.log(self.spread_unit * np.logaddexp(0, points[..., spreads]))
        sd = model_data.prior_sds(points)
        mean, width = self.raw_given(np, sd)
        points[..., raws] = mean + width * points[..., raws]
        mean, width = self.curve_given(np, model_data.knots, size, sd)
        off_centre = (mean + width * points[..., curve]) @ self.axes(size)
        points[..., curve] = model_data.arrays.prior_mean[curve] + off_centre
        self._add_way_given(points, -1, sd, model_data)
        return points

    def to_positions(self, points: Points, model_data: ModelData) -> Points:
        positions, spreads, raws = points.copy(), model_data.spread_places, model_data.raw_places
        curve, size = model_data.curve_places, model_data.curve_size
        sd = model_data.prior_sds(points)
        self._add_way_given(positions, +1, sd, model_data)
        mean, width = self.curve_given(np, model_data.knots, size, sd)
        off_centre = points[..., curve] - model_data.arrays.prior_mean[curve]
        positions[..., curve] = (off_centre @ np.linalg.inv(self.axes(size)) - mean) / width
        mean, width = self.raw_given(np, sd)
        positions[..., raws] = (positions[..., raws] - mean) / width
        relative = np.exp(points[..., spreads]) / self.spread_unit
        positions[..., spreads] = relative + np.log(-np.expm1(-relative))
        positions[..., self.mixed] = positions[..., self.mixed] @ np.linalg.inv(self.matrix)
        return positions

    def _add_way_given(self, points: Points, sign: int, sd: Floats, model_data: ModelData) -> None:
        scalars, raw = model_data.scalars_at(points), points[..., model_data.raw_places]
        of_baseline, of_raws = self.way_given(np, model_data.knots, scalars, raw, sd)
        scalars["baseline"] += sign * of_baseline[..., None]
        np.add.at(raw.T, self.giving_way, sign * of_raws.T)  # one may have several rivals


def first_guess(model_data: ModelData) -> Coordinates:
    """Coordinates from the priors and the numbers of people alone."""
    departures, no_places = model_data.knots.departures, np.zeros(0, np.uint32)
    return Coordinates(
        mixed=no_places,
        mixing=np.zeros(0),
        spread_unit=model_data.arrays.spread_scale / 2,  # a typical one under its half-normal prior
        information=model_data.information,
        pull=0 * model_data.information,
        curve_axes=np.diag(model_data.arrays.prior_sd[model_data.curve_places]).ravel(),
        lift_slopes=np.zeros(len(departures) * model_data.curve_size),
        lift_intercepts=np.zeros(len(departures)),
        giving_way=departures,
        rivals=no_places,
        rival_weight=np.zeros(len(departures)),  # until draws have shown what the sums are
    )
