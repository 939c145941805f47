from dataclasses import replace

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.allocation.decide import decide
from bayesbandit.allocation.problem import Problem
from bayesbandit.priors.matching import flat_prior
from tests.helpers import PACKAGES, study
from tests.histories import MEANS, PRIOR, bills, exponential, fielded, history


@pytest.mark.parametrize("policy", ["thompson", "bayes-ucb", "uniform"])
def test_offers_follow_the_logged_table_and_its_floor(policy):
    groups = {"young": {"target_share": 0.5}, "old": {"target_share": 0.5, "amounts": [0, 10]}}
    problem = Problem.from_study(study(policy=policy, probability_floor=0.03, groups=groups), PRIOR)
    batches = decide(problem, history(problem)[np.zeros(1500, int)], np.random.default_rng(1))
    tables, offers = batches.probabilities, batches.offers
    np.testing.assert_allclose(tables.sum(axis=2), 1)
    assert tables[:, problem.menu].min() >= 0.03 - 1e-12
    assert not tables[:, 1, 1].any()
    gaps = offers - tables * offers.sum(axis=2, keepdims=True)
    assert abs(gaps).max() < 1
    assert abs(gaps.mean(axis=0)).max() < 0.05


def test_a_groups_own_chances_never_adapt():
    chances = {"2.5": 0.3, "10": 0.7}
    groups = {"young": {"target_share": 0.5}, "old": {"target_share": 0.5, "chances": chances}}
    done = fielded(study(groups=groups), PRIOR, MEANS[:1])
    np.testing.assert_allclose(done.probabilities[0, :, 1], [[0, 0.3, 0.7]] * 4)
    assert done.probabilities[0, :, 0].std(axis=0).min() > 0


def test_rounding_cannot_pass_a_hard_cap_whatever_the_order_of_the_menu():
    offers = {"dear": {"promised": 40}, "none": {}, "gift": {"prepaid": 3}}
    design = study(**PACKAGES | {"offers": offers}, overspend_risk=0, pay_late=False, budget=300)
    everyone = np.ones((300, 2, 3))
    assert 0.8 < bills(design, fielded(design, PRIOR, everyone)).max() <= 1 + 1e-12


def test_a_cold_start_survives_everyone_responding():
    groups = {f"g{n}": {"target_share": 1 / 40} for n in range(40)}
    design = study(batches=1, groups=groups, amounts=[10], budget=5000)
    done = fielded(design, flat_prior(design), np.ones((1, 40, 1)), cases=99)
    assert 4000 < done.completes.sum() * 10.1 <= 5000


def test_a_release_takes_a_dearer_gift_where_the_cheapest_promise_is_too_risky():
    offers = {"promise": {"promised": 10}, "gift": {"prepaid": 2.2}}
    design = study(amounts=None, payment=None, offers=offers, release=[0.3], batches=2, budget=390)
    alpha = np.array([[[1, 1.25]] * 2])
    prior = bb.Prior(["young", "old"], [10, 2.2], [1], alpha, 5 - alpha, offers=list(design.menu))
    problem = Problem.from_study(design, prior)
    batch = decide(
        problem, problem.before_any_batch(np.array([200.0, 200])), np.random.default_rng(1)
    )

    promises, gifts = batch.offers[0].sum(axis=0).astype(int)
    rng = np.random.default_rng(1)
    completes = rng.binomial(promises, rng.beta(1, 4, 100_000))
    assert promises + gifts == 120
    assert np.mean(120 * 0.1 + 2.2 * gifts + 10 * completes > 390) <= 0.01


@pytest.mark.parametrize("changes", [{}, {"batches": 3}, {"follow_up": {"amounts": [10, 20]}}])
def test_a_study_is_decided_the_same_alone_and_among_others(changes):
    design = study(policy="bayes-ucb", budget=900, contact_cost=1, **changes)
    problem = Problem.from_study(design, flat_prior(design))
    alone = [
        history(problem, 30 * (problem.follows < 0), rate, [14, 7], exponential(days))
        for rate, days in [(0.05, 1), (0.3, 9), (0.6, 3), (0.95, 3)]
    ]
    names = set(vars(alone[0])) - {"age"}
    stacked = {name: np.concatenate([vars(one)[name] for one in alone]) for name in names}
    together = decide(problem, replace(alone[0], **stacked), np.random.default_rng(1))
    for index, one in enumerate(alone):
        batch = decide(problem, one, np.random.default_rng(1))
        np.testing.assert_allclose(batch.probabilities[0], together.probabilities[index], atol=0.02)
        np.testing.assert_allclose(batch.selection[0], together.selection[index], atol=0.02)
    assert together.selection.std(axis=0).max() > 0.05


def test_an_objective_is_one_piece():
    class MostlyTheYoung:
        def weights(self, ending_at):
            completes = ending_at(np.ones(2)).completes
            assert completes.shape == (1, 2)
            return np.array([3.0, 1.0])

    design = study(batches=1, amounts=[10], contact_cost=0, budget=4000)
    problem = replace(Problem.from_study(design, flat_prior(design)), objective=MostlyTheYoung())
    batch = decide(problem, problem.before_any_batch(np.full(2, 900.0)), np.random.default_rng(1))
    assert batch.offers[0, 0, 0] == pytest.approx(3 * batch.offers[0, 1, 0], abs=4)


def test_a_source_of_cases_is_one_piece():
    problem = Problem.from_study(study(batches=1, budget=90_000), PRIOR)

    class OnlyATenthWillCome:
        def intake(self, schedule, history):
            everyone = problem.source.intake(schedule, history)
            return replace(everyone, cases=everyone.cases / 10)

    start = problem.before_any_batch(np.array([200.0, 500]))
    batch = decide(replace(problem, source=OnlyATenthWillCome()), start, np.random.default_rng(1))
    assert batch.offers[0].sum(axis=1).tolist() == [20, 50]
