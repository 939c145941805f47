"""Bayes-UCB, for a batch."""

import numpy as np
from scipy.special import betainccinv

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.optimise.planner import Planner
from bayesbandit.allocation.rules.base import Rule
from bayesbandit.allocation.state import DecisionState


class BayesUCB(Rule):
    """Acts on the 1 − 1/t quantiles, for one slice of the batch after another.

    For each group, t is its offers so far and in this batch, plus its prior's sample size. An offer
    that is out will be learned about in any event. So a cell's optimism shrinks with its open
    offers and with those of the earlier slices, as if they had turned out as expected.
    """

    description = "Bayes-UCB"

    def rates(self, state: DecisionState, planner: Planner, rng: np.random.Generator) -> Floats:
        problem, history, posterior = state.problem, state.history, state.forecast.posterior
        t = problem.prior_sample_size + np.einsum("sbgo->sg", history.offers)
        t += history.uninvited / (state.batches_after + 1)
        mean, size = posterior.mean, posterior.matching_size
        quantile = betainccinv(mean * size, (1 - mean) * size, 1 / np.maximum(t, 2)[..., None])

        pending, tables = posterior.average(state.forecast.liability.open_trials), list[Floats]()
        for _ in range(problem.tuning.ucb_slices):
            if tables:
                pending += planner.batch(tables[-1][:, None]) / problem.tuning.ucb_slices
            tables.append(mean + (quantile - mean) * np.sqrt((size + 1) / (size + 1 + pending)))
        return np.stack(tables, axis=1)
