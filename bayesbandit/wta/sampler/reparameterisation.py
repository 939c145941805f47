"""The change of variables under which the sampler moves. It never changes the posterior.

The sampler is quick where its coordinates are nearly independent and normal. Five steps lead from
its "position" to the model's parameters:

1. Dense mass matrix. The parameters that all cells share, and the smallest terms, are strongly
   correlated. So they are multiplied by a Cholesky factor of their covariance.
2. Softplus spreads. A spread is `spread_unit` × log(1 + exp(position)). It moves by factors when
   small and by steps when large, which spares the sampler the steep wall of a log scale.
3. Partial centring. A raw value is measured from where the data would put it, given its spread.
   The spread can then move without dragging all its coefficients along.
4. The same for the curve, along its main axes. The larger the amount residuals may be, the freer
   the curve is.
5. Shear. The data pin down sums, such as a wave's baseline plus its effect of money. So the other
   parts of such a sum are subtracted from the baseline's term, and can then move freely.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from bayesbandit._util.arrays import Floats, Indices
from bayesbandit.wta.model.design import ModelData, Params, expand_zero_sum
from bayesbandit.wta.model.equations import CURVE, TARGETS, dose_response
from bayesbandit.wta.model.terms import KNOTS, THRESHOLD

# The share of a level's Fisher information taken not to be shared with other terms. It is only the
# first guess for step 3.
_UNSHARED_INFORMATION = dict.fromkeys(TARGETS, 0.05) | {"baseline": 0.3, "midpoint": 0.0}


def times(vectors: Any, matrix: Any) -> Any:
    """A product with a small matrix, in a form that PyTensor compiles to a plain loop."""
    return (vectors[..., None] * matrix).sum(axis=-2)


class Knots(NamedTuple):
    """The amounts at which response may leave the smooth curve: the promise's, then any prepaid.

    Many people pin down the response at each, which is the curve plus a residual. Whatever the
    curve gains, the residual must then lose. Matrices are flattened.
    """

    paid: Floats  # per knot, as in `design.Parts`
    log_amount: Floats
    prepaid: Floats
    share: Floats  # one over the number of knots of its part
    amount_residuals: Indices  # the free values of the baseline's terms by amount alone
    to_residuals: Floats  # (knot, amount residual)
    threshold_offsets: Indices  # the free values of the threshold term
    from_offsets: Floats  # (threshold offset, knot)

    @classmethod
    def from_model(cls, model_data: ModelData) -> Self:
        terms, levels, scales = model_data.terms, model_data.levels, model_data.units.scales
        by_amount = [index for index, term in enumerate(terms) if term.is_by_amount]
        levels = levels.assign(free_index=levels.free.cumsum() - 1)[levels.term.isin(by_amount)]
        is_offset = np.array([terms[index].name == THRESHOLD.name for index in levels.term], bool)
        knots, offsets = levels[~is_offset], levels[is_offset]
        parts = np.array([KNOTS[terms[index].across] for index in knots.term])
        amounts = {part: np.append(0, scale.knots) / scale.top for part, scale in scales.items()}
        relative = np.array(
            [amounts[part][int(level)] for part, level in zip(parts, knots.level, strict=True)]
        )
        # The threshold term has the promise's knots, which come first.
        from_offsets = expand_zero_sum(np.eye(offsets.free.sum()), offsets)
        from_offsets = np.pad(from_offsets, [(0, 0), (0, len(knots) - len(offsets))])
        return cls(
            paid=1.0 * (relative > 0) * (parts == "amount"),
            log_amount=np.log(np.where(relative > 0, relative, 1.0)),
            prepaid=1.0 * (relative > 0) * (parts == "prepaid"),
            share=1 / knots.members.to_numpy(float),
            amount_residuals=knots.free_index[knots.free].to_numpy(np.uint32),
            # The transpose of the expansion leads back to free values, less the knots' mean.
            to_residuals=expand_zero_sum(np.eye(knots.free.sum()), knots).T.ravel(),
            threshold_offsets=offsets.free_index[offsets.free].to_numpy(np.uint32),
            from_offsets=from_offsets.ravel(),
        )

    def lift(self, xp: Any, scalars: Mapping[str, Any], free: Any) -> tuple[Any, Any]:
        """What an average group's curve adds: to the baseline, and to each amount residual."""
        knots, offsets = self.share.shape[0], self.threshold_offsets
        offset = times(free[..., offsets], self.from_offsets.reshape((offsets.shape[0], knots)))
        curve = {**scalars, "log_midpoint": scalars["log_midpoint"] + offset}
        lift = scalars["effect"] * dose_response(xp, curve, "", self.paid, self.log_amount)
        if "overlap" in scalars:
            gift = dose_response(xp, scalars, "prepaid_", self.prepaid, self.log_amount)
            lift = lift + scalars["prepaid_effect"] * gift
        matrix = self.to_residuals.reshape((knots, self.amount_residuals.shape[0]))
        return (lift * self.share).sum(axis=-1), times(lift, matrix)


@dataclass(frozen=True)
class SamplerData(ModelData):
    """A model's data, with what the sampler alone needs of them."""

    knots: Knots
    precision_guess: Floats  # per free value, of `Reparameterisation.likelihood_precision`

    @classmethod
    def from_model(cls, model_data: ModelData) -> Self:
        free = model_data.levels[model_data.levels.free]
        unshared = np.array([_UNSHARED_INFORMATION[term.target] for term in model_data.terms])
        guess = free.information.to_numpy(float) * unshared[free.term]
        return cls(**vars(model_data), knots=Knots.from_model(model_data), precision_guess=guess)

    @property
    def curve_size(self) -> int:
        """How many scalars shape the curves of the offer's parts."""
        return len(CURVE) * len(self.units.scales)

    @property
    def curve_slice(self) -> slice:
        """Where the curves' scalars are among the parameters. They follow the baseline."""
        return slice(1, 1 + self.curve_size)

    def scalars_at(self, params: Params) -> dict[str, Floats]:
        """A view of each scalar in `params`, with a last axis of length one."""
        return {name: params[..., index, None] for index, name in enumerate(self.scalars)}


class Reparameterisation(NamedTuple):
    """The settings of the five steps from the sampler's position to the model's parameters."""

    dense_index: Indices  # the parameters that have a dense mass matrix
    dense_cholesky: Floats  # the square matrix that multiplies them, flattened
    spread_unit: Floats
    # Per free value x, the data's log likelihood is taken as shift × x − precision × x² / 2.
    # For a sheared one, x stands for the sum: itself plus each source times its weight.
    likelihood_precision: Floats
    likelihood_shift: Floats
    # The curve's scalars are their priors' means plus a distance along each axis. Their lift at
    # each of the `Knots.amount_residuals` is taken as a straight line in those distances.
    curve_axes: Floats  # (axis, scalar), flattened
    lift_slopes: Floats  # (amount residual, axis), flattened
    lift_intercepts: Floats
    sheared: Indices  # free values: the amount residuals, then one for each of `shear_sources`
    shear_sources: Indices  # free values. The amount residuals' source is the curve.
    shear_weight: Floats  # per entry of `sheared`

    @classmethod
    def first_guess(cls, data: SamplerData) -> Self:
        """Settings from the priors and the numbers of people alone, before any draws."""
        residuals, no_indices = data.knots.amount_residuals, np.zeros(0, np.uint32)
        return cls(
            dense_index=no_indices,
            dense_cholesky=np.zeros(0),
            spread_unit=data.arrays.spread_scale / 2,  # typical under its half-normal prior
            likelihood_precision=data.precision_guess,
            likelihood_shift=0 * data.precision_guess,
            curve_axes=np.diag(data.arrays.prior_sd[data.curve_slice]).ravel(),
            lift_slopes=np.zeros(len(residuals) * data.curve_size),
            lift_intercepts=np.zeros(len(residuals)),
            sheared=residuals,
            shear_sources=no_indices,
            shear_weight=np.zeros(len(residuals)),  # until draws have shown what the sums are
        )

    @property
    def matrix(self) -> Any:
        return self.dense_cholesky.reshape((self.dense_index.shape[0], self.dense_index.shape[0]))

    def axes(self, curve_size: int) -> Any:
        return self.curve_axes.reshape((curve_size, curve_size))

    def raw_given(self, xp: Any, sd: Any) -> tuple[Any, Any]:
        """Step 3: the raw values' conditional mean and standard deviation, given the prior `sd`."""
        width = 1 / xp.sqrt(1 + sd * sd * self.likelihood_precision)
        return self.likelihood_shift * sd * width * width, width

    def curve_given(self, xp: Any, knots: Knots, curve_size: int, sd: Any) -> tuple[Any, Any]:
        """Step 4: the conditional mean and standard deviation along each of the curve's axes."""
        residuals = knots.amount_residuals
        slopes = self.lift_slopes.reshape((residuals.shape[0], curve_size))
        precision, shift = self.likelihood_precision[residuals], self.likelihood_shift[residuals]
        # The curve is held only by what a residual does not absorb. Its priors are taken as normal.
        unabsorbed = 1 / (1 + sd[..., residuals] ** 2 * precision)
        width = 1 / xp.sqrt(1 + times(unabsorbed * precision, slopes * slopes))
        shift_along_axes = times(unabsorbed * (shift - precision * self.lift_intercepts), slopes)
        return shift_along_axes * width * width, width

    def shear(
        self, xp: Any, knots: Knots, scalars: Mapping[str, Any], raw: Any, sd: Any
    ) -> tuple[Any, Any]:
        """Step 5: what is subtracted from the baseline, and from each raw value in `sheared`.

        No source and no part of the curve may itself be sheared. The shear is then the same before
        and after the step, so that adding it back undoes it and the Jacobian is 1.
        """
        free = raw * sd
        level, lifts = knots.lift(xp, scalars, free)
        source = self.shear_weight * xp.concatenate([lifts, free[..., self.shear_sources]], axis=-1)
        sd, precision = sd[..., self.sheared], self.likelihood_precision[self.sheared]
        return level, source * precision * sd / (1 + sd * sd * precision)

    def forward(self, positions: Params, data: SamplerData) -> Params:
        """The model's parameters at the sampler's positions."""
        params, spreads, raws = positions.copy(), data.spread_slice, data.raw_slice
        curve, size = data.curve_slice, data.curve_size
        params[..., self.dense_index] = positions[..., self.dense_index] @ self.matrix
        params[..., spreads] = np.log(self.spread_unit * np.logaddexp(0, params[..., spreads]))
        sd = data.prior_sds(params)
        mean, width = self.raw_given(np, sd)
        params[..., raws] = mean + width * params[..., raws]
        mean, width = self.curve_given(np, data.knots, size, sd)
        off_centre = (mean + width * params[..., curve]) @ self.axes(size)
        params[..., curve] = data.arrays.prior_mean[curve] + off_centre
        self._add_shear(params, -1, sd, data)
        return params

    def inverse(self, params: Params, data: SamplerData) -> Params:
        """The sampler's positions at the model's parameters."""
        positions, spreads, raws = params.copy(), data.spread_slice, data.raw_slice
        curve, size, dense = data.curve_slice, data.curve_size, self.dense_index
        sd = data.prior_sds(params)
        self._add_shear(positions, +1, sd, data)
        mean, width = self.curve_given(np, data.knots, size, sd)
        off_centre = params[..., curve] - data.arrays.prior_mean[curve]
        positions[..., curve] = (off_centre @ np.linalg.inv(self.axes(size)) - mean) / width
        mean, width = self.raw_given(np, sd)
        positions[..., raws] = (positions[..., raws] - mean) / width
        relative = np.exp(params[..., spreads]) / self.spread_unit
        positions[..., spreads] = relative + np.log(-np.expm1(-relative))
        positions[..., dense] = positions[..., dense] @ np.linalg.inv(self.matrix)
        return positions

    def _add_shear(self, params: Params, sign: int, sd: Floats, data: SamplerData) -> None:
        scalars, raw = data.scalars_at(params), params[..., data.raw_slice]
        of_baseline, of_raws = self.shear(np, data.knots, scalars, raw, sd)
        scalars["baseline"] += sign * of_baseline[..., None]
        np.add.at(raw.T, self.sheared, sign * of_raws.T)  # one may have several sources
