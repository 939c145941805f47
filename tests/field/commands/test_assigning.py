"""Releasing batches of offers."""

import logging
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesbandit as bb
from tests import panels
from tests.helpers import campaign, day, frame, outcomes, run_weeks, study, tight_prior

NO_PROTOCOL = {"follow_up": None, "release": None}


def test_the_same_date_and_history_give_the_same_offers(tmp_path):
    first = run_weeks(campaign(tmp_path / "a.db"), 1)
    shuffled = frame(study()).sample(frac=1, random_state=1)
    run_weeks(bb.Campaign.create(tmp_path / "b.db", study(), shuffled), 1)
    offers = first.assign(on=day(7))
    first.record(outcomes(offers.case_id[:5], on=8), as_of=day(9))
    pd.testing.assert_frame_equal(first.assign(on=day(7)), offers)
    pd.testing.assert_frame_equal(bb.Campaign.open(tmp_path / "b.db").assign(on=day(7)), offers)
    assert list(offers) == [
        "case_id",
        "group",
        "amount",
        "batch",
        "probability",
        "offer",
        "prepaid",
        "promised",
        "attempt",
    ]


def test_a_dry_run_changes_no_byte(ledger):
    running = campaign(ledger)
    ids, before = running.assign(on=day(0)).case_id, ledger.read_bytes()
    assert running.record(outcomes(ids[:3]), as_of=day(7), dry_run=True).changes.cases.sum() == 3
    preview = running.assign(on=day(7), dry_run=True)
    assert ledger.read_bytes() == before
    pd.testing.assert_frame_equal(running.assign(on=day(7)), preview)


def test_batches_come_in_order_and_run_out(ledger):
    running = run_weeks(campaign(ledger, batches=2), 2)
    for offset, message in [(3, "cannot come before"), (14, "amend")]:
        with pytest.raises(bb.InputError, match=message):
            running.assign(on=day(offset))


def test_assigning_before_recording_wastes_no_batch(ledger):
    running = campaign(ledger, amounts=[10], overspend_risk=0, pay_late=False, batches=2)
    running.assign(on=day(0))
    assert running.assign(on=day(7)).empty
    running.record(outcomes([]), as_of=day(7), up_to_date=True)
    assert len(running.assign(on=day(7))) > 90


def test_with_margins_every_group_is_invited_though_money_is_short(tmp_path, ledger):
    design = panels.everything(tmp_path, **NO_PROTOCOL, household=None, budget=700)
    running, made = panels.run(ledger, design)
    groups, cases = running.status().groups.set_index("group"), running.export_cases()
    assert len(made) < 0.6 * groups.cases.sum()
    assert (groups.invited > 0.1 * groups.cases).all()
    np.testing.assert_allclose(
        cases.groupby("group").invitation_weight.sum()[groups.index], groups.cases
    )


@pytest.mark.slow
def test_a_households_logged_chances_are_its_true_ones(tmp_path):
    """Its members' groups get very different mixes."""
    groups = {
        "young": {"target_share": 0.5, "chances": {"0": 0.1, "10": 0.9}},
        "old": {"target_share": 0.5, "chances": {"0": 0.7, "2.5": 0.1, "10": 0.2}},
    }
    kinds = [["young"], ["old", "old"], ["young", "old"], ["young", "young", "old"]] * 150
    people = pd.DataFrame(
        [
            (f"{home}-{n}", group, home)
            for home, own in enumerate(kinds)
            for n, group in enumerate(own)
        ],
        columns=["case_id", "group", "home"],
    )
    design, cases = study(groups=groups, household="home", budget=1e5, batches=1), []
    for seed in range(40):
        running = bb.Campaign.create(tmp_path / f"{seed}.db", replace(design, seed=seed), people)
        running.assign(day(0))
        cases.append(running.export_cases().merge(people[["case_id", "home"]]))
        assert (cases[-1].groupby("home").amount.nunique() == 1).all()
    by_kind = pd.concat(cases).assign(got_10=lambda t: t.amount == 10, kind=lambda t: t.home % 4)
    means = by_kind.groupby("kind")[["got_10", "p_10", "p_2_50"]].mean()
    np.testing.assert_allclose(means.got_10, means.p_10, atol=0.02)
    np.testing.assert_allclose(means.p_10, [0.9, 0.2, 1.1 / 1.9, 2 / 2.9])
    assert means.p_2_50.tolist() == pytest.approx([0, 0.1, 0, 0])


def test_the_risk_allows_for_households_answering_as_one(tmp_path):
    prior = tight_prior(tmp_path, [[0.3]], [10], ["all"])
    people = pd.DataFrame({"case_id": range(3000), "home": np.arange(3000) // 6})
    design = study(amounts=[10], groups={}, batches=1, budget=3100, prior=prior, pay_late=False)
    alone, together = (
        len(
            bb.Campaign.create(
                tmp_path / f"{home}.db", replace(design, household=home), people
            ).assign(day(0))
        )
        for home in (None, "home")
    )

    def risk(offers):
        return stats.binom.sf((3100 - offers / 10) // 60, offers // 6, 0.3)

    assert 0.002 < risk(together) <= 0.0115
    assert risk(alone) > 0.1


def test_a_release_invites_everyone_and_one_that_cannot_be_paid_for_is_refused(tmp_path, ledger):
    keys = {"amounts": [2, 5], "payment": "prepaid", "contact_cost": 1, "release": [0.25, 0.75]}
    with pytest.raises(bb.InputError, match=r"400 more cases whatever they cost.*Add 200 to the"):
        campaign(ledger, **keys)
    running = run_weeks(campaign(ledger, **keys, budget=1300), 1)
    with pytest.raises(bb.InputError, match="release invites 300 more cases"):
        running.amend(budget=1100)
    running.assign(day(7))
    assert running.export_cases().batch.value_counts().to_dict() == {1: 100, 2: 300}
    assert 1290 < running.status().paid <= 1300


def test_without_a_release_assign_says_how_many_are_left_out(ledger, caplog):
    caplog.set_level(logging.INFO)
    running = run_weeks(campaign(ledger, amounts=[4], payment="prepaid", contact_cost=1), 4)
    told = re.findall(r"(\d+) of the 400 cases will never be invited", caplog.text)
    assert list(map(int, told)) == [200] * 4
    assert running.status().never_invited == 200


@pytest.mark.slow
@pytest.mark.parametrize("household", [None, "home"])
def test_rounding_releases_at_fixed_chances_never_passes_a_prepaid_budget(tmp_path, household):
    keys = {"amounts": [0, 10], "payment": "prepaid", "policy": "uniform", "household": household}
    design = study(**keys, release=[0.333, 0.333, 0.334], batches=3, budget=2040)
    people = frame(design).assign(home=np.arange(400) // 3)
    with pytest.raises(bb.InputError, match=r"Add \d+ to") as refused:
        bb.Campaign.create(tmp_path / "short.db", design, people)
    design = replace(design, budget=2040 + int(re.search(r"Add (\d+)", str(refused.value))[1]))
    for seed in range(15):
        running = bb.Campaign.create(tmp_path / f"{seed}.db", replace(design, seed=seed), people)
        status = run_weeks(running, 3).status()
        assert status.groups.invited.sum() == 400
        assert status.paid <= design.budget


def test_a_pause_in_a_release_waits_for_no_export(ledger):
    running = campaign(ledger, release=[0.5, 0, 0.5], budget=5000)
    assert [len(running.assign(day(7 * week))) for week in range(3)] == [200, 0, 200]
