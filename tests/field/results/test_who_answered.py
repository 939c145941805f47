"""Nonresponse bias, and how respondents differ by offer."""

import numpy as np
import pytest

import bayesbandit as bb
from tests.helpers import frame, study


def test_weighting_removes_the_bias_on_a_margin_and_not_on_another_column(fielded):
    _, made, people, results = fielded
    bias, answered = results.bias.set_index(["column", "category"]), people.last_wave == "answered"
    weights, done = people.base_weight, people.case_id.isin(made.case_id[made.done])
    by_hand = np.average(answered[done], weights=weights[done]) - np.average(
        answered, weights=weights
    )
    (silent,) = bias.loc["last_wave"].itertuples()  # of two categories, only one is shown
    assert silent.bias_before == pytest.approx(-by_hand)
    assert silent.high < -0.02
    assert (bias.bias_after["age"] == 0).all()
    assert bias.index[bias.clear].tolist() == [("last_wave", silent.Index)]
    assert bias.low["noise", "mean"] < 0 < bias.high["noise", "mean"]
    assert bias.high["noise", "mean"] - bias.bias_after["noise", "mean"] == pytest.approx(
        1.96 * np.sqrt(1 / results.status.effective_n - 1 / len(people)), rel=0.15
    )


def test_only_a_real_difference_in_who_answered_is_called_clear(fielded, tmp_path):
    results = fielded[-1]
    (clear,) = results.composition[results.composition.clear].itertuples()
    assert (clear.item, clear.offer, clear.brought_in) == (
        "waited",
        "a follow-up",
        pytest.approx(21, abs=0.2),
    )
    bb.report(results, tmp_path / "final.html")
    page = (tmp_path / "final.html").read_text("utf-8")
    assert "Those who answered a follow-up differ on waited" in page
    assert "Households were drawn and given offers at random within 8 groups" in page
    assert not any(case_id in page for case_id in ("P00001", "Elm Street"))


@pytest.mark.parametrize(
    ("change", "columns", "message"),
    [
        (lambda table: table.assign(case_id="x" + table.case_id), ["age"], "Most ids"),
        (lambda table: table.assign(email="a@example.org"), ["email"], "contact details"),
        (lambda table: table, ["home"], "the limit is 20"),
        (lambda table: table.head(50), ["age"], "blank for most cases"),
        (lambda table: table, [], "go together"),
    ],
)
def test_a_frame_that_cannot_show_bias_is_refused(fielded, change, columns, message):
    with pytest.raises(bb.InputError, match=message):
        fielded[0].results(frame=change(fielded[2]), columns=columns)


def test_the_ineligible_are_no_part_of_the_frame_that_bias_is_measured_against(ledger):
    """All who have moved are ineligible and all others answer, so there is no bias at all."""
    design = study(groups={"all": {"target_share": 1, "cases": 2000}}, policy="uniform")
    people = frame(design).assign(moved=lambda table: 1 * (table.index % 4 == 0))
    running = bb.Campaign.create(ledger, design, people)
    invited = people[people.case_id.isin(running.assign("2027-01-04").case_id)]
    outcome = np.where(invited.moved, "ineligible", "complete")
    running.record(invited[["case_id"]].assign(outcome=outcome, date="2027-01-05"), "2027-01-06")
    (row,) = running.results(frame=people, columns=["moved"]).bias.itertuples()
    assert len(invited) < 500
    assert row.low < 0 < row.high
    assert not row.clear
