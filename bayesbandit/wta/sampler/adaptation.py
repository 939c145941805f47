"""Learn from some draws the reparameterisation that will suit the next ones."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats, Ints, Mask
from bayesbandit.wta.model.design import Params
from bayesbandit.wta.model.terms import KNOTS
from bayesbandit.wta.sampler.compiled import compiled_model, evaluate
from bayesbandit.wta.sampler.reparameterisation import Knots, Reparameterisation, SamplerData

# The parameters that get a dense mass matrix, whose cost is their square. Scalars and spreads do
# even if they are more.
_MOST_DENSE = 64
_MOST_DRAWS = 200  # of each chain, to learn from
_NO_COVARIANCE = pd.DataFrame(dtype=float)
_RIDGE = 0.02  # keeps a covariance from few draws away from zero in any direction
_WELL_MEASURED = 0.5  # the data's share of a value's precision, from which on it is sheared


class Collinearity(NamedTuple):
    """The settings of steps 3 to 5 of a `Reparameterisation`, by the free values' names."""

    likelihoods: pd.DataFrame  # each one's `precision` and `linear` coefficient
    pairs: pd.DataFrame  # one that is `sheared`, its `source`, and that source's `weight`
    curve_axes: Floats
    lift_lines: pd.DataFrame  # per amount residual: the slope along each axis, then the intercept


class AdaptationState(NamedTuple):
    """Where the chains stand, and what their draws have shown of the posterior's shape.

    All is keyed by `ModelData.param_names`, so that it can serve a part of the same data too.
    """

    knots: Knots
    last_params: pd.DataFrame  # a row for each chain
    spread_unit: pd.Series
    collinearity: Collinearity
    covariance: pd.DataFrame  # of the positions that get a dense mass matrix

    def is_compatible(self, data: SamplerData) -> bool:
        """Whether it can serve other data. Knots are named by number, so they must be the same."""
        return np.array_equal(self.knots.log_amount, data.knots.log_amount)

    def starts(self, data: SamplerData) -> Params:
        """The parameters that each chain goes on from."""
        return np.asarray(self.last_params.reindex(columns=data.param_names, fill_value=0.0), float)

    def reparameterisation(self, data: SamplerData) -> Reparameterisation:
        """The one that suits the draws so far, with the first guess for what was not learned."""
        names, guess = pd.Index(data.param_names), Reparameterisation.first_guess(data)
        spreads, raws = names[data.spread_slice], names[data.raw_slice]

        def filled(learned: pd.Series, wanted: pd.Index, otherwise: Floats) -> Floats:
            values = learned.reindex(wanted).to_numpy()
            return np.where(np.isnan(values), otherwise, values)

        dense = np.flatnonzero(names.isin(self.covariance.index)).astype(np.uint32)
        root = np.linalg.cholesky(self.covariance.loc[names[dense], names[dense]].to_numpy())
        residuals = raws[data.knots.amount_residuals]
        likelihoods, pairs, curve_axes, lift_lines = self.collinearity
        pairs = pairs[pairs.sheared.isin(raws) & pairs.source.isin(raws)]
        lines = lift_lines.reindex(residuals, fill_value=0.0).to_numpy()
        return Reparameterisation(
            dense_index=dense,
            dense_cholesky=root.T.ravel(),
            spread_unit=filled(self.spread_unit, spreads, guess.spread_unit),
            likelihood_precision=filled(likelihoods.precision, raws, guess.likelihood_precision),
            likelihood_shift=filled(likelihoods.linear, raws, guess.likelihood_shift),
            curve_axes=curve_axes,
            lift_slopes=lines[:, :-1].ravel(),
            lift_intercepts=lines[:, -1],
            sheared=raws.get_indexer([*residuals, *pairs.sheared]).astype(np.uint32),
            shear_sources=raws.get_indexer(pairs.source).astype(np.uint32),
            shear_weight=np.array([*residuals.isin(likelihoods.index), *pairs.weight], float),
        )


def initial_state(data: SamplerData, chains: int, rng: np.random.Generator) -> AdaptationState:
    """Starts scattered around the priors' centre, with nothing learned."""
    guess, raws = Reparameterisation.first_guess(data), np.zeros(len(data.arrays.free_term))
    centre = np.concatenate([data.arrays.prior_mean, np.log(guess.spread_unit), raws])
    starts = centre + rng.uniform(-0.5, 0.5, (chains, len(centre)))
    unknown = Collinearity(
        pd.DataFrame(columns=["precision", "linear"], dtype=float),
        pd.DataFrame(columns=["sheared", "source", "weight"]),
        guess.curve_axes,
        pd.DataFrame(columns=range(data.curve_size + 1), dtype=float),
    )
    last_params = pd.DataFrame(starts, columns=data.param_names)
    return AdaptationState(data.knots, last_params, pd.Series(dtype=float), unknown, _NO_COVARIANCE)


def adapt(draws: Params, data: SamplerData) -> AdaptationState:
    """Learn the posterior's shape from draws (chain, draw, parameter)."""
    names, dense = pd.Index(data.param_names), _choose_dense(data)
    params = draws[:, :: math.ceil(draws.shape[1] / _MOST_DRAWS)]
    pooled = np.concatenate(params)  # all chains together
    state = AdaptationState(
        knots=data.knots,
        last_params=pd.DataFrame(draws[:, -1], columns=names),
        spread_unit=pd.Series(_spread_units(pooled, data), data.spread_names),
        collinearity=_measure_collinearity(pooled, dense, data),
        covariance=_NO_COVARIANCE,
    )
    positions, gradients = _with_gradients(params, data, state.reparameterisation(data))
    covariance = _best_covariance(positions[..., dense], gradients[..., dense])
    return state._replace(covariance=pd.DataFrame(covariance, names[dense], names[dense]))


def _with_gradients(
    params: Params, data: SamplerData, transform: Reparameterisation
) -> tuple[Params, Params]:
    """The sampler's positions at some parameters, and the log density's gradient there."""
    positions = transform.inverse(params, data)
    return positions, evaluate(compiled_model(data, transform), positions)[1]


def _raw_gradients(params: Params, data: SamplerData) -> Params:
    # With no likelihood precision, a position is the raw value itself. The curve is still sheared
    # out of the baseline, as it will be when these gradients are put to use.
    guess = Reparameterisation.first_guess(data)
    transform = guess._replace(likelihood_precision=0 * guess.likelihood_precision)
    return _with_gradients(params, data, transform)[1][:, data.raw_slice]


def _spread_units(params: Params, data: SamplerData) -> Floats:
    """The unit of each spread's softplus: as a rule, its median.

    A spread by amount rests on the few amounts that the curve does not account for, so it has a
    long tail. Its unit is kept large, so that it moves by factors there too.
    """
    median = np.exp(np.median(params[:, data.spread_slice], axis=0))
    by_amount = [term.is_by_amount for term in data.terms if term.pooled]
    return np.maximum(median, Reparameterisation.first_guess(data).spread_unit * by_amount)


def _choose_dense(data: SamplerData) -> Ints:
    """The parameters for the dense mass matrix: scalars, spreads, and whole terms while they fit.

    The terms by amount come first, being tied to the curve. Then the smallest do.
    """
    free_term, first_raw = data.arrays.free_term, data.raw_slice.start
    sizes = np.bincount(free_term, minlength=len(data.terms))
    order = np.lexsort((sizes, np.array([not term.is_by_amount for term in data.terms])))
    chosen = order[first_raw + np.cumsum(sizes[order]) <= _MOST_DENSE]
    raws = np.flatnonzero(np.isin(free_term, chosen))
    return np.concatenate([np.arange(first_raw), first_raw + raws])


def _best_covariance(positions: Params, gradients: Params) -> Floats:
    """The inverse mass matrix, from positions and gradients as (chain, draw, parameter).

    For a normal posterior, the gradients' covariance is the inverse of the draws'. The geometric
    mean of those two estimates is far steadier than either, as in nutpie's low-rank adaptation.
    """
    positions, gradients = (
        (values - values.mean(axis=1, keepdims=True)).reshape(-1, values.shape[-1])
        for values in (positions, gradients)
    )
    scale = np.sqrt((positions.std(axis=0) + 1e-9) / (gradients.std(axis=0) + 1e-9))
    ridge = _RIDGE * np.eye(len(scale))
    of_draws, of_gradients = (
        np.cov(values.T) + ridge for values in (positions / scale, gradients * scale)
    )
    root, inverse_root = _power(of_gradients, 0.5), _power(of_gradients, -0.5)
    mean = inverse_root @ _power(root @ of_draws @ root, 0.5) @ inverse_root
    return np.asarray(mean * np.outer(scale, scale))


def _power(matrix: Floats, exponent: float) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * values**exponent) @ vectors.T)


def _measure_collinearity(params: Params, dense: Ints, data: SamplerData) -> Collinearity:
    """From draws (draw, parameter): what the data say of each free value, alone and in sums."""
    names, residuals = pd.Index(data.param_names[data.raw_slice]), data.knots.amount_residuals
    raw, sd = params[:, data.raw_slice], data.prior_sds(params)
    value = raw * sd
    slope = (_raw_gradients(params, data) + raw) / sd  # without the prior's part, which is −raw

    from_data = 1 - 1 / (1 + (sd**2).mean(axis=0) * slope.var(axis=0))
    sheared, source = _shear_pairs(data, from_data > _WELL_MEASURED)
    weight = _regression(slope[:, source], slope[:, sheared])
    # The data see each sum as a whole, and a source only in what the shear does not absorb.
    value[:, residuals] += data.knots.lift(np, data.scalars_at(params), value)[1]
    np.add.at(value.T, sheared, (weight * value[:, source]).T)
    slope[:, source] -= from_data[sheared] * weight * slope[:, sheared]

    # A value's marginal precision is less than its precision when the other terms are held. The
    # first moves the spreads faster and the second diverges less, so take their mean.
    marginal = -_regression(slope, value)
    products = (slope - slope.mean(axis=0)) * (slope * sd - raw) * sd
    conditional = products.sum(axis=0) / (sd**2).sum(axis=0)  # Stein's identity
    precision = (marginal.clip(0) + conditional.clip(0)) / 2
    linear = slope.mean(axis=0) + precision * value.mean(axis=0)
    likelihoods = pd.DataFrame({"precision": precision, "linear": linear}, names)

    # A dense value is too closely tied to others to have a likelihood, unless as part of a sum.
    is_tied = np.isin(np.arange(len(names)) + data.raw_slice.start, dense)
    is_tied[np.concatenate([residuals, sheared, source])] = False
    axes, lines = _curve_axes(params, precision[residuals], data)
    pairs = pd.DataFrame({"sheared": names[sheared], "source": names[source], "weight": weight})
    return Collinearity(
        likelihoods[~is_tied], pairs, axes.ravel(), pd.DataFrame(lines, names[residuals])
    )


def _shear_pairs(data: SamplerData, well_measured: Mask) -> tuple[Ints, Ints]:
    """Free values of the baseline, and others for the same level: a wave's and its effect's, say.

    The terms by amount are left out, because their source is the whole curve.
    """
    terms = pd.DataFrame(data.terms).filter(["target", "across", "within"])
    free = data.levels[data.levels.free].join(terms, on="term")
    free = free.assign(free_index=range(len(free)), well_measured=well_measured)
    free = free[~free.across.isin(list(KNOTS))]
    of_baseline = free.target == "baseline"
    pairs = free[of_baseline & free.well_measured].merge(
        free[~of_baseline], on=["across", "within", "block", "level"], suffixes=("", "_of_source")
    )
    return pairs.free_index.to_numpy(), pairs.free_index_of_source.to_numpy()


def _regression(outcomes: Floats, predictors: Floats) -> Floats:
    """The slope of each column of one on the same column of the other."""
    centred = predictors - predictors.mean(axis=0)
    return np.asarray((outcomes * centred).sum(axis=0) / ((centred**2).sum(axis=0) + 1e-300))


def _curve_axes(params: Params, precision: Floats, data: SamplerData) -> tuple[Floats, Floats]:
    """The curve's axes and `Collinearity.lift_lines`, given each amount residual's `precision`.

    Along these axes, the priors and the data both leave the curve's scalars independent.
    """
    knots, arrays, curve = data.knots, data.arrays, data.curve_slice
    sd = data.prior_sds(params)
    smooth_lifts = knots.lift(np, data.scalars_at(params), free=np.zeros_like(sd))[1]
    standard = (params[:, curve] - arrays.prior_mean[curve]) / arrays.prior_sd[curve]
    predictors = np.column_stack([standard, np.ones(len(params))])
    *slopes, intercepts = np.linalg.lstsq(predictors, smooth_lifts)[0]
    typical_sd = np.median(sd, axis=0)[knots.amount_residuals]
    precision = precision / (1 + typical_sd**2 * precision)
    axes = np.linalg.eigh((slopes * precision) @ np.transpose(slopes)).eigenvectors.T
    return axes * arrays.prior_sd[curve], np.vstack([axes @ slopes, intercepts]).T
