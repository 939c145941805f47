from dataclasses import replace

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit._util.money import MONEY_UNIT
from bayesbandit.allocation.decide import decide
from bayesbandit.allocation.exploration import floor_of
from bayesbandit.allocation.outlook import outlook_of
from bayesbandit.allocation.problem import problem_of
from bayesbandit.allocation.risk import overspend_chance
from bayesbandit.allocation.situation import situation_of
from bayesbandit.bandits.streams import new_streams
from bayesbandit.planning.oracle import best_offers
from bayesbandit.priors.matching import flat_prior
from tests.helpers import PACKAGES, study
from tests.histories import MEANS, PRIOR, bills, exponential, fielded, history


@pytest.mark.parametrize("policy", ["thompson", "bayes-ucb", "uniform"])
def test_offers_follow_the_logged_table_and_its_floor(policy):
    groups = {"young": {"target_share": 0.5}, "old": {"target_share": 0.5, "amounts": [0, 10]}}
    problem = problem_of(study(policy=policy, probability_floor=0.03, groups=groups), PRIOR)
    batches = [decide(problem, history(problem), stream) for stream in new_streams(1, 1500)]
    tables = np.array([batch.probabilities for batch in batches])
    offers = np.array([batch.offers for batch in batches])
    np.testing.assert_allclose(tables.sum(axis=2), 1)
    assert tables[:, problem.menu].min() >= 0.03 - 1e-12
    assert not tables[:, 1, 1].any()
    gaps = offers - tables * offers.sum(axis=2, keepdims=True)
    assert abs(gaps).max() < 1
    assert abs(gaps.mean(axis=0)).max() < 0.05


def test_a_groups_own_chances_never_adapt():
    chances = {"2.5": 0.3, "10": 0.7}
    groups = {"young": {"target_share": 0.5}, "old": {"target_share": 0.5, "chances": chances}}
    (done,) = fielded(study(groups=groups), PRIOR, MEANS[:1])
    np.testing.assert_allclose(done.probabilities[:, 1], [[0, 0.3, 0.7]] * 4)
    assert done.probabilities[:, 0].std(axis=0).min() > 0


def test_by_default_exploring_costs_little_and_dear_offers_get_least():
    rates = np.array([[0.1, 0.2, 0.27, 0.4, 0.5]] * 2)
    amounts = [0, 5, 10, 50, 100]
    prior = bb.Prior(["young", "old"], amounts, [1], [4000 * rates], [4000 * (1 - rates)])
    design = study(amounts=amounts, budget=30_000, contact_cost=1, pay_late=False)

    def size(floor):
        studies = fielded(
            replace(design, probability_floor=floor), prior, [rates] * 200, cases=8000
        )
        chances = np.array([each.probabilities for each in studies])
        return np.mean([each.completes.sum() for each in studies]), chances

    (default, chances), (free, _), (flat_floor, _) = map(size, [None, 0, 0.02])
    assert 0.01 < 1 - default / free < 0.025
    assert 1 - flat_floor / free > 0.15
    assert (chances[..., 4] > 0).all()
    assert (np.diff(chances[..., 2:], axis=-1) < 0).all()


def test_a_cold_bayes_ucb_counts_its_own_and_the_open_offers():
    design = study(policy="bayes-ucb", contact_cost=1, budget=4000)
    problem = problem_of(design, flat_prior(design))

    def free_share(open_offers):
        so_far = history(problem, [open_offers, 0, 0], ages=[0], cases=600)
        return decide(problem, so_far, new_streams(1)).probabilities[0, 0]

    assert 0.1 < free_share(0) < 0.7
    assert free_share(150) < 0.75 * free_share(0)


@pytest.mark.parametrize("chance", [0.1, 0.01, 0.002])
def test_the_tail_matches_simulation(chance):
    rng, offers = np.random.default_rng(1), np.array([[5.0, 20, 30], [10, 30, 8]])
    completes = rng.binomial(offers.astype(int), PRIOR.draw(400_000, 1))
    spent = (completes * [0, 2.5, 10] + 0.1 * offers).sum(axis=(1, 2))
    budget = np.quantile(spent, 1 - chance) * MONEY_UNIT
    problem = problem_of(study(), PRIOR)._replace(budget=budget)
    outlook = outlook_of(problem, history(problem, ages=()))
    # It errs on the safe side, by taking the prior's errors to add up.
    assert chance < overspend_chance(problem, outlook, offers) < 2 * chance**0.8


def with_reminder(days):
    return 0.65 * exponential(1)(days) + 0.35 * exponential(1)(days - 10)


@pytest.mark.parametrize(
    ("changes", "arrived"),
    [
        ({}, exponential(2)),
        ({"batches": 3}, exponential(14)),
        ({"batches": 2}, exponential(14)),
        ({"response_window_days": 21, "batches": 2, "overspend_risk": 0.01}, with_reminder),
        ({"pay_late": False}, exponential(2)),
        ({"pay_late": False, "response_window_days": 20}, exponential(8)),
        ({"pay_late": False, "overspend_risk": 0}, exponential(2)),
        ({"policy": "bayes-ucb"}, exponential(5)),
        (PACKAGES, exponential(5)),
    ],
)
def test_whole_studies_keep_the_risk_and_use_the_money(changes, arrived):
    design = study(**{"overspend_risk": 0.05, "budget": 600} | changes)
    spent = bills(design, fielded(design, PRIOR, PRIOR.draw(1000, 1), arrived))
    assert np.mean(spent > 1 + 1e-9) <= design.overspend_risk
    assert np.mean(spent) > 0.6


def test_a_large_slow_study_holds_money_for_the_delays_it_has_not_seen():
    design = study(batches=3, budget=30_000)
    studies = fielded(design, PRIOR, PRIOR.draw(200, 1), exponential(16), cases=9000)
    assert np.mean(bills(design, studies) > 1) <= 0.01


def test_rounding_cannot_pass_a_hard_cap_whatever_the_order_of_the_menu():
    offers = {"dear": {"promised": 40}, "none": {}, "gift": {"prepaid": 3}}
    design = study(**PACKAGES | {"offers": offers}, overspend_risk=0, pay_late=False, budget=300)
    everyone = np.ones((300, 2, 3))
    assert 0.8 < bills(design, fielded(design, PRIOR, everyone)).max() <= 1 + 1e-12


def test_a_cold_start_survives_everyone_responding():
    groups = {f"g{n}": {"target_share": 1 / 40} for n in range(40)}
    design = study(batches=1, groups=groups, amounts=[10], budget=5000)
    (done,) = fielded(design, flat_prior(design), np.ones((1, 40, 1)), cases=99)
    assert 4000 < done.completes.sum() * 10.1 <= 5000


@pytest.mark.parametrize("budget", [900, 1100, 1400, 4000])
@pytest.mark.parametrize("rates", [[0.5] * 4, [0.1, 0.12, 0.2, 0.7]])
def test_the_floor_is_cheap_also_where_money_seems_spare_or_a_dear_offer_is_best(budget, rates):
    amounts, table = [0, 5, 20, 100], np.array([[rates] * 2])
    prior = bb.Prior(["young", "old"], amounts, [1], 50 * table, 50 * (1 - table))
    problem = problem_of(study(amounts=amounts, budget=budget, contact_cost=1), prior)
    start = history(problem, ages=(), cases=500)
    floor = floor_of(problem, situation_of(problem, start), problem.budget)
    free, floored = (
        (best_offers(problem._replace(floor=own), start.uninvited, table) * table).sum()
        for own in (0 * floor, floor)
    )
    assert floored > 0.98 * free
    assert floor.min() > 1e-5
