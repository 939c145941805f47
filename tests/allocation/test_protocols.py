"""Whole studies with follow-ups, and with many thin groups."""

from dataclasses import replace

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.allocation.decide import decide
from bayesbandit.allocation.history import before_any_batch
from bayesbandit.allocation.outlook import outlook_of
from bayesbandit.allocation.problem import problem_of
from bayesbandit.bandits.streams import new_streams
from bayesbandit.planning.fielding import Fielded
from bayesbandit.planning.oracle import best_offers
from bayesbandit.priors.matching import flat_prior
from tests.helpers import study
from tests.histories import bills, exponential, fielded, history

FOLLOW_UP = {"amounts": [0, 10], "follow_up": {"amounts": [0, 10, 25]}, "contact_cost": 0.5}
# 0 and 10; then the follow-ups to 0, and those to 10.
RATES = np.array(
    [[0.15, 0.3, 0.05, 0.23, 0.35, 0.12, 0.27], [0.3, 0.4, 0.12, 0.27, 0.35, 0.2, 0.3]]
)


def prior_about(design, worth=150):
    alpha = worth * RATES[None] * np.array([0.8, 1, 1.2])[:, None, None]
    offers = list(design.all_offers)
    return bb.Prior(list(design.groups), [], [0.3, 0.4, 0.3], alpha, worth - alpha, offers=offers)


@pytest.mark.parametrize(
    ("changes", "arrived"),
    [
        ({"pay_late": False, "release": [0.4, 0.6]}, exponential(2)),
        ({"pay_late": False, "release": [1], "batches": 2}, exponential(2)),
        ({"pay_late": False, "response_window_days": 14}, exponential(5)),
        ({"release": [1]}, exponential(2)),
        ({}, exponential(10)),
        ({"policy": "bayes-ucb"}, exponential(5)),
        ({"policy": "uniform"}, exponential(2)),
    ],
)
def test_follow_ups_keep_the_risk_and_use_the_money(changes, arrived):
    design = study(**FOLLOW_UP, **changes, overspend_risk=0.05, budget=1800)
    prior = prior_about(design)
    studies = fielded(design, prior, prior.draw(500, 1), arrived)
    spent = bills(design, studies)
    assert np.mean(spent > 1 + 1e-9) <= 0.05
    assert np.mean(spent) > 0.6
    assert all(each.offers[..., 2:].any() for each in studies)


def test_money_is_held_for_the_second_offer():
    design = study(**FOLLOW_UP, release=[1], batches=2, pay_late=False, budget=12_000)
    prior = prior_about(design)
    studies = fielded(design, prior, [RATES] * 50, cases=2000)
    on_the_second = [bills(design, [Fielded(*(table[1:] for table in each))]) for each in studies]
    assert np.mean(on_the_second) > 0.5
    # With known rates and one offer each, the same money could do no better than this.
    single = replace(design, follow_up=None)
    best = best_offers(
        problem_of(single, flat_prior(single)), np.full(2, 2000.0), RATES[None, :, :2]
    )
    assert np.mean([each.completes.sum() for each in studies]) > 1.1 * (best * RATES[:, :2]).sum()


def test_what_thin_groups_learn_reaches_one_that_has_had_no_offer():
    groups = {f"g{n}": {"target_share": 1 / 300} for n in range(300)}
    design, rates = study(groups=groups, pay_late=False), np.array([0.05, 0.1, 0.3])
    problem, offers = problem_of(design, flat_prior(design)), np.full((300, 3), 4.0)
    offers[0] = 0
    completes = np.random.default_rng(1).binomial(offers.astype(int), rates)
    believed = outlook_of(problem, history(problem, offers, completes / 4)).beliefs.mean
    np.testing.assert_allclose(believed[0], rates, atol=0.03)
    assert abs(believed - rates).mean() < 0.02


def test_a_release_takes_a_dearer_gift_where_the_cheapest_promise_is_too_risky():
    offers = {"promise": {"promised": 10}, "gift": {"prepaid": 2.2}}
    design = study(amounts=None, payment=None, offers=offers, release=[0.3], batches=2, budget=390)
    alpha = np.array([[[1, 1.25]] * 2])
    prior = bb.Prior(["young", "old"], [10, 2.2], [1], alpha, 5 - alpha, offers=list(design.menu))
    problem = problem_of(design, prior)
    batch = decide(problem, before_any_batch(problem, np.array([200.0, 200])), new_streams(1))

    promises, gifts = batch.offers.sum(axis=0).astype(int)
    rng = np.random.default_rng(1)
    completes = rng.binomial(promises, rng.beta(1, 4, 100_000))
    assert promises + gifts == 120
    assert np.mean(120 * 0.1 + 2.2 * gifts + 10 * completes > 390) <= 0.01
