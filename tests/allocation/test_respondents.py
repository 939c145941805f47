from dataclasses import replace

import numpy as np
import pytest

from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.respondents import SharedHouseholds, SimulatedRespondents
from bayesbandit.allocation.rollout import roll_out
from bayesbandit.priors.matching import flat_prior
from bayesbandit.study.frame_summary import Frame, Members
from tests.helpers import study
from tests.histories import MEANS, PRIOR, exponential, fielded


def test_completes_and_their_days_follow_the_rates_and_the_curve():
    design = study(policy="uniform", release=[1], budget=90_000)
    problem, rng = Problem.from_study(design, PRIOR), np.random.default_rng(1)
    curve = exponential(9)(np.arange(128.0))
    alone = SharedHouseholds.from_frame(Frame.from_counts(design))
    rates, curves = np.tile(MEANS[0], (2000, 1, 1, 1)), np.tile(curve / curve[-1], (2000, 1))
    respondents = SimulatedRespondents(problem, rates, curves, alone, rng)
    start = problem.before_any_batch(np.full(2, 300.0), 2000)
    ended, _ = roll_out(problem, start, respondents, rng)
    completes = ended.completes.sum(axis=1)
    np.testing.assert_allclose(completes.mean(axis=0), 100 * MEANS[0], atol=0.4)
    np.testing.assert_allclose(completes.var(axis=0), 100 * MEANS[0] * (1 - MEANS[0]), rtol=0.12)
    by_span = ended.lags.sum(axis=(0, 1, 2)) / completes.sum()
    np.testing.assert_allclose(by_span, np.diff(curve[problem.delays.edges]), atol=0.003)


def test_a_follow_up_that_does_nothing_loses_no_complete_that_was_on_its_way():
    follow_up = {"amounts": [10], "follow_up": {"amounts": [10]}, "policy": "uniform"}
    design = study(**follow_up, release=[0.5, 0.5], budget=90_000)
    rates = np.tile([[0.3, 0.0], [0.5, 0.0]], (500, 1, 1))
    studies = fielded(design, flat_prior(design), rates, exponential(15))
    assert studies.completes[..., 1].sum() > 0.25 * studies.completes.sum()
    np.testing.assert_allclose(studies.completes.sum(axis=(0, 1, 3)) / 500, [60, 100], atol=1.2)


def test_households_get_one_offer_and_answer_alike():
    members = Members(np.arange(600) % 2, np.ones(600), np.arange(600) // 2)  # young with old
    frame = Frame.from_members([], [None, None], members)
    design = study(amounts=[0, 10], follow_up={"amounts": [10, 20]}, release=[1], budget=3000)
    design = replace(design, pay_late=False)
    studies = fielded(design, flat_prior(design), np.full((2000, 2, 6), 0.3), frame=frame)
    np.testing.assert_array_equal(studies.offers[:, 0, 0], studies.offers[:, 0, 1])
    # Two members with a correlation of 0.5 have 1.5 times the variance of two strangers.
    assert studies.completes[:, 0].sum(axis=(1, 2)).var() == pytest.approx(1.5 * 126, rel=0.1)
    silent = (studies.offers - studies.completes)[:, 0, :, :2].sum(axis=2)
    followed = studies.offers[..., 2:].sum(axis=(1, 3))
    assert followed.any()
    assert (followed <= silent).all()
