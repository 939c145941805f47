"""A fit's tables follow their definitions."""

import numpy as np
import pytest

import bayesbandit as bb
from tests.wta.helpers import fit_counts


def test_summaries_follow_their_definitions(fit):
    unpaid, paid = np.moveaxis(fit.curve([0, 10], groups=["18-34"]).values, -1, 0)
    row = fit.summary([10]).iloc[0]
    assert row.lift == pytest.approx((paid - unpaid).mean())
    assert row.cost_per_extra == pytest.approx(np.median(10 * paid / (paid - unpaid)), rel=0.001)
    needed = fit.amount_needed([row.rate, 0.95], groups=["18-34"]).amount
    assert needed[0] == pytest.approx(10, rel=0.06)
    assert needed[1] == "not reached"


@pytest.mark.slow
def test_the_search_for_an_amount_starts_at_the_smallest_tested():
    columns = {"amount": "kwacha", "response": "collected", "trials": "offered"}
    assert (
        bb.fit_wta(bb.example_data("thornton"), **columns, seed=1).amount_needed([0.5]).amount[0]
        == 10
    )


def test_willingness_is_the_steps_of_the_curve(fit):
    table, curve = fit.willingness([0, 5, 20]), fit.curve([0, 5, 20]).mean(["chain", "draw"])
    shares = table.pivot(index="group", columns="up_to", values="share")
    np.testing.assert_allclose(shares, np.diff(curve, prepend=0, append=1), atol=1e-3)


def test_without_an_unpaid_arm_lift_and_cost_are_over_the_least_amount():
    result = fit_counts([5, 10], 8000, [4000, 4800])
    row, contrast = result.summary().iloc[-1], result.contrast(10, 5)
    assert (row.against, row.lift) == (5, pytest.approx(0.1, abs=0.004))
    assert row.cost_per_extra == pytest.approx((10 * 0.6 - 5 * 0.5) / 0.1, rel=0.04)
    assert contrast.mean() == pytest.approx(row.lift)
    assert contrast.std() == pytest.approx(np.sqrt((0.25 + 0.24) / 8000), rel=0.1)
    assert result.summary([5], against=10).lift.item() == pytest.approx(-row.lift)


def test_a_falling_curve_is_searched_from_the_other_end():
    falling = fit_counts([5, 10, 20, 40], 400, [280, 240, 200, 140])
    with pytest.raises(bb.InputError, match="no willingness to accept"):
        falling.willingness()
    needed = falling.amount_needed([0.5, 0.9])
    assert needed.amount[0] == pytest.approx(20, abs=2)
    assert (needed.bound[0], needed.amount[1]) == ("at most", "not reached")
