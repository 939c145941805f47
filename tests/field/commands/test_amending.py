"""Changing a design, and withdrawing cases."""

import pandas as pd
import pytest

import bayesbandit as bb
from tests import panels
from tests.helpers import campaign, day, frame, outcomes, run_weeks, study, tight_prior


def test_amendments_that_cannot_be_meant_are_refused(ledger):
    running = run_weeks(campaign(ledger), 1)
    with pytest.raises(bb.InputError, match="already spent"):
        running.amend(budget="3.500")
    with pytest.raises(bb.InputError, match="same people"):
        running.amend(frame=frame(study()).assign(case_id=lambda table: "0" + table.case_id))


def test_amendments(ledger):
    running = run_weeks(campaign(ledger), 4)
    more = pd.concat(
        [frame(study()), pd.DataFrame({"case_id": [f"n{n}" for n in range(60)], "group": "old"})]
    )
    running.amend(budget=2000, batches=5, frame=more, withdraw=[10])
    offers = running.assign(on=day(28))
    assert offers.case_id.str.startswith("n").any()
    assert offers.amount.max() == 2.5
    assert running.status().groups.cases.tolist() == [200, 260]
    assert "Budget from 1,000 to 2,000" in running.results().amendments.change.item()
    with pytest.raises(bb.InputError, match="nothing to offer"):
        running.amend(withdraw=[0, 2.5])


def test_a_frame_cannot_be_amended_into_other_households_or_weights(tmp_path, ledger):
    running, people = bb.Campaign.create(ledger, panels.everything(tmp_path)), panels.members()
    member = people[people.case_id == running.assign(day(0)).case_id[0]]
    for changed, message in [
        (member.assign(case_id="new"), "households that have had their offer"),
        (member.assign(home="elsewhere"), "in another household"),
        (people.assign(base_weight=people.base_weight / 2), "another design weight"),
    ]:
        with pytest.raises(bb.InputError, match=message):
            running.amend(frame=changed)
    assert "Added 1 cases" in running.amend(frame=member.assign(case_id="new", home="elsewhere"))
    running.record(outcomes([]), day(7), up_to_date=True)
    assert "new" in running.assign(day(7)).case_id.tolist()


def test_a_case_that_opts_out_is_never_invited(cli, ledger):
    running = campaign("study.db", budget=90_000, batches=1)
    assert "field withdraw" in cli("field correct study.db 000007 refusal", expect=2).err
    cli("field withdraw study.db 000007 000300")
    running.amend(frame=frame(study()))
    invited = running.assign(on=day(0)).case_id
    assert set(frame(study()).case_id) - set(invited) == {"000007", "000300"}
    assert running.status().groups.withdrawn.tolist() == [1, 1]
    assert "invited already" in cli("field withdraw study.db 000008", expect=2).err


@pytest.mark.parametrize("seed", range(6))
def test_an_opt_out_does_not_let_rounding_pass_a_prepaid_budget(tmp_path, ledger, seed):
    prior = tight_prior(tmp_path, [[0.1, 0.9]], [10, 11], ["all"])
    keys = {"amounts": [10, 11], "payment": "prepaid", "contact_cost": 0, "release": [0.25] * 3}
    groups = {"all": {"target_share": 1, "cases": 400}}
    running = campaign(ledger, **keys, groups=groups, budget=3000, prior=prior, seed=seed)
    invited = running.assign(on=day(0)).case_id
    running.withdraw([min({f"{n:06d}" for n in range(400)} - set(invited))])
    for week in (1, 2):
        running.assign(on=day(7 * week))
    assert 2980 <= running.status().paid <= 3000
