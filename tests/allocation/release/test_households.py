from dataclasses import replace

import numpy as np
import pytest

from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.release.households import Households, find_kinds
from bayesbandit.allocation.release.risk import shortfall
from bayesbandit.study.frame_summary import Frame, Members
from tests.helpers import study
from tests.histories import PRIOR, bills, simulator


def frame_of(groups, households):
    members = Members(np.array(groups), np.ones(len(groups)), np.array(households))
    return Frame.from_members([], [None] * (max(groups) + 1), members)


def test_households_are_of_one_kind_only_if_their_members_are_alike():
    rng = np.random.default_rng(1)
    household = np.unique(rng.integers(300, size=700), return_inverse=True)[1]
    cell = rng.integers(3, size=700)
    members, kind = find_kinds(cell, household, 3)
    counted = np.zeros((household.max() + 1, 3))
    np.add.at(counted, (household, cell), 1)
    np.testing.assert_array_equal(members.toarray()[kind], counted)
    assert members.shape[0] == len(np.unique(counted, axis=0))


def test_a_household_has_its_members_mean_chances_of_the_offers_that_all_may_get():
    groups = {"young": {"target_share": 0.5}, "old": {"target_share": 0.5, "amounts": [0, 10]}}
    problem = Problem.from_study(study(groups=groups), PRIOR)
    members, kind = find_kinds(np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1]), 2)
    households = Households.from_members(problem, members, np.ones((1, 2)))
    selection, chances = households.chances(np.array([[[0.1, 0.3, 0.2], [0.2, 0, 0.1]]]))
    np.testing.assert_allclose(selection[0, kind], [0.6, (0.6 + 2 * 0.3) / 3])
    np.testing.assert_allclose(chances[0, kind], [[1 / 6, 3 / 6, 2 / 6], [5 / 9, 0, 4 / 9]])


@pytest.mark.parametrize("largest", [1, 5])
@pytest.mark.parametrize(
    "old", [{}, {"amounts": [10]}, {"chances": {"2.5": 0.35, "10": 0.65}}], ids=str
)
def test_releases_keep_a_hard_cap_at_the_least_budget_that_is_accepted(largest, old):
    rng = np.random.default_rng(largest)
    homes = np.repeat(np.arange(61), rng.integers(1, largest + 1, 61))
    frame = frame_of(homes % 2, homes)
    groups = {"young": {"target_share": 0.5}, "old": {"target_share": 0.5, **old}}
    design = study(groups=groups, overspend_risk=0, pay_late=False, release=[0.3, 0.17, 0.23])
    design = replace(design, contact_cost=1, budget=1)
    problem = Problem.from_study(design, PRIOR, frame)
    reason = shortfall(problem, problem.before_any_batch(frame.cases))
    design = replace(design, budget=1 + reason.extra)
    problem = Problem.from_study(design, PRIOR, frame)
    everyone = replace(simulator(design, np.ones((200, 2, 3)), frame=frame), cases=frame.cases)
    for seed in range(2):
        studies = replace(everyone, seed=seed).studies(problem)
        assert bills(design, studies).max() <= 1
        assert (
            abs(studies.offers[:, :3].sum(axis=(1, 2, 3)) - 0.7 * len(homes)).max() <= 2 * largest
        )
