"""The stepwise "budgeted-thompson" policy, a batch at a time, for plans to compare with."""

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.allocation.optimise.planner import Planner
from bayesbandit.allocation.rules.base import Rule
from bayesbandit.allocation.stacked import ratio
from bayesbandit.allocation.state import DecisionState
from bayesbandit.bandits.costs import GAMMA, cost_adjustment
from bayesbandit.study.study import Study


class BudgetedThompson(Rule):
    """Each draw spends an equal part of the money on the best rate over adjusted cost."""

    description = "budgeted Thompson sampling, by response over adjusted cost"

    def suits(self, study: Study) -> bool:
        return not (study.release or study.follow_up)  # it knows nothing of either

    def propose(self, state: DecisionState, planner: Planner, rng: np.random.Generator) -> Floats:
        problem, supply, draws = state.problem, state.supply, state.problem.tuning.draws
        scores = state.forecast.posterior.draw(draws, rng) * supply.eligible[:, None]
        scores *= problem.menu / np.maximum(problem.most_cost, 1)
        best_offers, best_scores = scores.argmax(axis=3), scores.max(axis=3)

        money = state.free_money.clip(0) / (state.batches_after + 1) / draws
        cases, completes = state.history.uninvited.copy(), supply.in_hand.copy()
        committed, study = problem.budget - state.free_money, np.arange(len(money))
        proposal = np.zeros(supply.yields.shape)
        for draw in range(draws):
            shares = ratio(completes, completes.sum(axis=1, keepdims=True), problem.targets.shares)
            spent = np.minimum(committed / problem.budget, 1)[:, None]
            adjustment = cost_adjustment(spent, shares - problem.targets.shares, GAMMA)
            group = ((cases > 0) * ratio(best_scores[:, draw], adjustment)).argmax(axis=1)
            cell = (study, group, best_offers[study, draw, group])
            cost = np.maximum(supply.costs[cell], 1)
            invited = np.minimum(money / cost, cases[study, group])
            proposal[cell] += invited
            cases[study, group] -= invited
            completes[study, group] += invited * supply.yields[cell]
            committed += invited * cost
        return proposal

    def cheaper(self, planner: Planner, proposal: Floats, part: Floats) -> Floats:
        return proposal * part[:, None, None]  # it plans nothing, not even in the last batch
