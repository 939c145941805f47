import numpy as np
import pytest

from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.release.households import Households
from bayesbandit.allocation.release.rounding import rounded, rounding_margin
from bayesbandit.priors.matching import flat_prior
from tests.helpers import PACKAGES, study
from tests.histories import bills, fielded

OFFERS = {"dear": {"promised": 40}, "none": {}, "gift": {"prepaid": 3}, "twin": {"promised": 3}}


def thin(count):
    return {f"g{n}": {"target_share": 1 / count} for n in range(count)}


@pytest.mark.parametrize("groups", [1, 3, 40])
def test_counts_are_unbiased_and_their_cost_is_within_the_bound(groups):
    design = study(**PACKAGES | {"offers": OFFERS}, groups=thin(groups))
    problem, rng = Problem.from_study(design, flat_prior(design)), np.random.default_rng(groups)
    planned = rng.dirichlet([0.1, 2, 1, 0.5], groups) * rng.uniform(0.6, 6, (groups, 1))
    planned[-1, 2] = 0
    households = Households.alone(problem, problem.before_any_batch(np.full(groups, 9.0)))
    selection, chances = households.chances(planned[None] / 9)
    expected = households.selected(selection, np.array([0.5]))[..., None] * chances
    (batch,) = households.offers_by_group(expected)
    assert abs(batch.sum() - planned.sum()) <= 0.5

    whole = rounded(np.tile(expected, (10_000, 1, 1)), households.most_cost, rng)
    counts = households.offers_by_group(whole)
    assert (counts >= 0).all()
    assert not counts[:, -1, 2].any()
    assert abs(counts.sum(axis=2) - batch.sum(axis=1)).max() < 1e-9
    np.testing.assert_allclose(counts.mean(axis=0), batch, atol=0.02)
    extra = (counts - batch).sum(axis=1) @ (problem.per_invitation + problem.per_complete)
    assert extra.max() <= rounding_margin(expected, households.most_cost)[0] + 1 <= 40e6 + 1


@pytest.mark.parametrize(
    ("groups", "amounts", "budget"), [(96, [0, 2, 5, 20], 1100), (500, [5], 1200)]
)
def test_many_thin_groups_use_a_prepaid_budget_and_never_pass_it(groups, amounts, budget):
    design = study(
        groups=thin(groups),
        amounts=amounts,
        budget=budget,
        payment="prepaid",
        contact_cost=1,
        batches=3,
    )
    waves = np.tile(np.linspace(0.2, 0.6, len(amounts)), (10, groups, 1))
    spent = bills(design, fielded(design, flat_prior(design), waves, cases=20))
    assert 0.97 < spent.min() <= spent.max() <= 1


def test_no_case_is_lost_from_a_huge_row():
    totals = np.arange(909_000.0, 909_300)
    counts = np.repeat(totals[:, None, None] * 0.02, 50, axis=2)
    whole = rounded(counts, np.arange(50.0)[None], np.random.default_rng(1))
    np.testing.assert_array_equal(whole.sum(axis=(1, 2)), totals)
