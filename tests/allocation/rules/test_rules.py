from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bayesbandit as bb
from bayesbandit.allocation.decide import decide
from bayesbandit.allocation.forecast.forecast import Forecast
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.rules import ADAPTIVE_RULES, RULES
from bayesbandit.allocation.rules.base import Rule
from bayesbandit.priors.matching import flat_prior
from bayesbandit.study.study import POLICIES
from tests.helpers import campaign, run_weeks, study
from tests.histories import PRIOR, bills, history, simulator


def test_a_cold_bayes_ucb_counts_its_own_and_the_open_offers():
    design = study(policy="bayes-ucb", contact_cost=1, budget=4000, reminders=[])
    problem = Problem.from_study(design, flat_prior(design))

    def free_share(open_offers):
        so_far = history(problem, [open_offers, 0, 0], ages=[0], cases=600)
        return decide(problem, so_far, np.random.default_rng(1)).probabilities[0, 0, 0]

    assert 0.1 < free_share(0) < 0.7
    assert free_share(150) < 0.75 * free_share(0)


def test_thompsons_draws_are_the_posteriors():
    problem = Problem.from_study(study(), PRIOR)
    posterior = Forecast.from_history(problem, history(problem, ages=())).posterior
    draws = posterior.draw(20_000, np.random.default_rng(1))[0]
    betas = stats.beta(PRIOR.alpha[:, 0, 2], PRIOR.beta[:, 0, 2])
    assert (
        stats.kstest(draws[:, 0, 2], lambda x: betas.cdf(x[:, None]) @ PRIOR.weights).pvalue > 0.001
    )
    np.testing.assert_allclose(draws.var(axis=0), posterior.variance[0], rtol=0.05)


@pytest.mark.parametrize("name", ADAPTIVE_RULES)
def test_every_rule_keeps_a_hard_cap_and_learns_that_money_does_nothing(name):
    design = study(overspend_risk=0, pay_late=False, contact_cost=1, budget=3000)
    problem = replace(Problem.from_study(design, flat_prior(design)), rule=name)
    studies = simulator(design, np.full((50, 2, 3), 0.4), cases=5000).studies(problem)
    assert bills(design, studies).max() <= 1
    assert studies.offers[:, -1, :, 0].sum() > 0.7 * studies.offers[:, -1].sum()


def test_a_new_rule_is_compared_in_plans(monkeypatch, tmp_path):
    class OnlyTheDearest(Rule):
        description = "faith in money"

        def rates(self, state, planner, rng):
            return state.forecast.posterior.mean[:, None] * [0.001, 0.001, 1]

    for table in (ADAPTIVE_RULES, RULES):
        monkeypatch.setitem(table, "faith", OnlyTheDearest())
    PRIOR.save(tmp_path / "prior.json")
    design = study(prior=tmp_path / "prior.json", pay_late=False, contact_cost=1, budget=500)
    plan = bb.plan(design, waves=20)
    dearest = plan.chances.query("amount == 10").groupby("design").chance.mean()
    assert dearest["faith"] > dearest["thompson-warm"] + 0.1
    assert plan.descriptions["faith"] == "faith in money"


@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_runs_a_study_to_its_methods_paragraph(ledger, policy):
    methods = run_weeks(campaign(ledger, policy=policy), 2).results().methods
    assert (RULES[policy].description in methods) == (policy != "uniform")
