from dataclasses import replace

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.rollout import offers_to_come
from bayesbandit.allocation.state import DecisionState
from bayesbandit.planning.oracle import best_offers
from bayesbandit.planning.simulator import SimulatedStudies
from bayesbandit.priors.matching import flat_prior
from tests.helpers import PACKAGES, study
from tests.histories import PRIOR, bills, exponential, fielded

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
    design = study(**FOLLOW_UP, **changes, overspend_risk=0.05, budget=1800, reminders=[])
    prior = prior_about(design)
    studies = fielded(design, prior, prior.draw(500, 1), arrived)
    spent = bills(design, studies)
    assert np.mean(spent > 1 + 1e-9) <= 0.05
    assert np.mean(spent) > 0.6
    assert studies.offers[..., 2:].any(axis=(1, 2, 3)).all()


def test_money_is_held_for_the_second_offer():
    design = study(**FOLLOW_UP, release=[1], batches=2, pay_late=False, budget=12_000)
    prior = prior_about(design)
    studies = fielded(design, prior, [RATES] * 50, cases=2000)
    on_the_second = bills(design, SimulatedStudies(*(table[:, 1:] for table in studies)))
    assert np.mean(on_the_second) > 0.5
    # With known rates and one offer each, the same money could do no better than this.
    single = replace(design, follow_up=None)
    best = best_offers(
        Problem.from_study(single, flat_prior(single)), np.full(2, 2000.0), RATES[None, :, :2]
    )
    assert studies.completes.sum() / 50 > 1.1 * (best * RATES[:, :2]).sum()


def with_reminder(days):
    return 0.65 * exponential(1)(days) + 0.35 * exponential(1)(days - 10)


@pytest.mark.parametrize(
    ("changes", "arrived"),
    [
        ({}, exponential(2)),
        ({"batches": 3}, exponential(14)),
        ({"batches": 2}, exponential(14)),
        (
            {
                "response_window_days": 21,
                "batches": 2,
                "overspend_risk": 0.01,
                "reminders": [{"day": 10, "cost": 0}],
            },
            with_reminder,
        ),
        ({"pay_late": False}, exponential(2)),
        ({"pay_late": False, "response_window_days": 20}, exponential(8)),
        ({"pay_late": False, "overspend_risk": 0}, exponential(2)),
        ({"policy": "bayes-ucb"}, exponential(5)),
        (PACKAGES, exponential(5)),
    ],
)
@pytest.mark.slow
def test_whole_studies_keep_the_risk_and_use_the_money(changes, arrived):
    design = study(**{"overspend_risk": 0.05, "budget": 600} | changes)
    waves = PRIOR.draw(10_000 if design.overspend_risk == 0.01 else 1000, 1)
    spent = bills(design, fielded(design, PRIOR, waves, arrived))
    assert np.mean(spent > 1 + 1e-9) <= design.overspend_risk
    assert np.mean(spent) > 0.6


def test_a_large_slow_study_holds_money_for_the_delays_it_has_not_seen():
    design = study(batches=3, budget=30_000)
    studies = fielded(design, PRIOR, PRIOR.draw(200, 1), exponential(16), cases=9000)
    assert np.mean(bills(design, studies) > 1) <= 0.01


def test_a_projection_is_near_the_mean_of_studies_at_the_expected_rates():
    design = study(**FOLLOW_UP, pay_late=False, budget=9000)
    alpha = 2000 * RATES[None]
    prior = bb.Prior(list(design.groups), [], [1], alpha, 2000 - alpha, offers=design.all_offers)
    problem = Problem.from_study(design, prior)
    start = DecisionState.from_history(problem, problem.before_any_batch(np.full(2, 1500.0)))
    projected, studies = offers_to_come(start), fielded(design, prior, [RATES] * 100, cases=1500)
    for offers in (slice(2), slice(2, None)):
        simulated = studies.offers[..., offers].sum() / 100
        assert projected[:, offers].sum() == pytest.approx(simulated, rel=0.03)
    assert (projected * RATES).sum() == pytest.approx(studies.completes.sum() / 100, rel=0.02)
