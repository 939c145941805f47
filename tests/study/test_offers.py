"""Offers with two parts and with conditions, from past waves to the final report. All simulated."""

import html
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayesbandit as bb
from tests.helpers import PACKAGES, campaign, day, frame, outcomes, run_weeks, study

COLUMNS = {"amount": "promised", "response": "y", "trials": "n", "groups": ["group"]}
SAMPLE = ["chain", "draw"]
BY_MODE = {
    "web, 10 after": {"promised": 10, "at": {"mode": "web"}},
    "mail, 10 after": {"promised": 10, "contact_cost": 3, "at": {"mode": "mail"}},
    "mail, both": {"prepaid": 2, "promised": 10, "contact_cost": 3, "at": {"mode": "mail"}},
}


def true_rate(rows):
    gift, promise = (
        0.9 * (1 - np.exp(-rows.prepaid / 1.5)),
        1.1 * rows.promised / (rows.promised + 8),
    )
    level = -1.6 + 0.5 * (rows.group == "old") + 0.6 * (rows["mode"] == "mail")
    return expit(level + gift + promise - 0.6 * gift * promise)


def grid(**levels):
    return pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)


@pytest.fixture(scope="module")
def past():
    rows = grid(
        group=["young", "old"], mode=["web", "mail"], prepaid=[0, 1, 2, 5], promised=[0, 5, 10, 25]
    )
    return rows.assign(n=2000, y=np.random.default_rng(1).binomial(2000, true_rate(rows)))


@pytest.fixture(scope="module")
def two_parts(past):
    return bb.fit_wta(past, **COLUMNS, prepaid="prepaid", covariates=["mode"], seed=1)


@pytest.mark.slow
def test_both_curves_and_their_overlap_are_recovered(two_parts, past, tmp_path):
    two_parts.save(tmp_path / "fit.nc")
    fit = bb.load_fit(tmp_path / "fit.nc")
    assert fit.diagnostics().ok
    for (prepaid, mode, group), rows in past.groupby(["prepaid", "mode", "group"]):
        curve = fit.curve(rows.promised.tolist(), {"prepaid": prepaid, "mode": mode}, groups=group)
        np.testing.assert_allclose(curve.mean(SAMPLE)[0], true_rate(rows), atol=0.02)
    assert fit.trace["posterior"]["overlap"].quantile(0.01) > 0.1
    both = fit.packages().set_index(["prepaid", "promised"]).loc[5, 25]
    assert both.cost_per_extra == pytest.approx((5 + 25 * both.rate) / both.lift, rel=0.01)
    with pytest.raises(bb.InputError, match="outside the tested prepaid"):
        fit.curve(at={"prepaid": 20})


def test_a_prior_is_made_for_a_studys_offers_and_no_others(two_parts, tmp_path, ledger):
    design = study(**PACKAGES | {"offers": BY_MODE}, prior=tmp_path / "prior.json")
    (tmp_path / "study.toml").write_text(design.to_toml())
    two_parts.warm_start(study=tmp_path / "study.toml").save(design.prior)
    prior = bb.Prior.load(design.prior)
    assert (prior.names, prior.assumptions) == (list(BY_MODE), [])
    mail = two_parts.forecast([10], {"prepaid": 2, "mode": "mail"}, groups=["young"])
    assert prior.mean[0, 2] == pytest.approx(mail.mean().item())

    renamed = {"last": BY_MODE["mail, both"], "first": BY_MODE["web, 10 after"]}
    running = bb.Campaign.create(ledger, replace(design, offers=renamed), frame(design))
    np.testing.assert_allclose(running.results().beliefs.mean_prior, prior.mean[:, [2, 0]].ravel())
    with pytest.raises(bb.InputError, match="no offer like 'other'"):
        bb.plan(replace(design, offers={"other": {"prepaid": 10, "promised": 2}}))
    with pytest.raises(bb.InputError, match="two parts"):
        two_parts.warm_start([0, 5])
    with pytest.raises(bb.InputError, match=r"no group 'odl'.*new_groups"):
        two_parts.warm_start(study=replace(design, groups={"odl": {"target_share": 1}}))


@pytest.mark.parametrize(("mail_costs", "winner"), [(0.2, "mail"), (8, "web")])
def test_modes_compete_by_their_own_contact_costs(two_parts, tmp_path, mail_costs, winner):
    offers = {mode: {"promised": 5, "at": {"mode": mode}} for mode in ("web", "mail")}
    offers["mail"]["contact_cost"] = mail_costs
    design = study(
        **PACKAGES | {"offers": offers}, prior=tmp_path / "p.json", budget=400, contact_cost=0.2
    )
    two_parts.warm_start(study=design).save(design.prior)
    made = bb.Campaign.create(tmp_path / "s.db", design, frame(design)).assign(on=day(0))
    assert (made["mode"] == winner).mean() > 0.6


def test_the_books_and_files_of_a_study_with_packages(ledger):
    running = campaign(
        ledger, **PACKAGES | {"offers": BY_MODE}, policy="uniform", completion_fee=1, budget=3000
    )
    offers = running.assign(on=day(0))
    assert (offers.amount == offers.prepaid + offers.promised).all()
    done = offers.groupby("offer").head(2)
    running.record(outcomes(done.case_id, on=6), as_of=day(7))
    sent = offers.offer.map(
        {"web, 10 after": Decimal("0.10"), "mail, 10 after": 3, "mail, both": 5}
    )
    assert (running.status().paid, running.status().owed) == (sent.sum() + 6, 60)
    assert running.pay().amount.tolist() == [10] * 6

    running.amend(withdraw="Mail, both")
    assert set(running.assign(on=day(7)).offer) == {"web, 10 after", "mail, 10 after"}
    people = frame(running.study).assign(email="someone@example.org")
    assert list(bb.with_contacts(offers, people, qualtrics=True))[-4:] == [
        "offer",
        "prepaid",
        "promised",
        "mode",
    ]
    cases = running.export_cases()
    np.testing.assert_allclose(cases.filter(regex="^p_").sum(axis=1), 1)
    bb.write_table(cases, ledger.with_suffix(".dta"))

    running.close(on=day(14), yes=True)
    running.record(outcomes([]), as_of=day(14))
    columns = COLUMNS | {"response": "completed", "trials": "invited", "covariates": ["mode"]}
    wave = bb.read_waves(running.export_wave(), **columns, prepaid="prepaid").table
    assert wave.groupby("prepaid").completes.sum().to_dict() == {0: 4, 2: 2}


def test_contrasts_are_against_the_reference(ledger):
    keys = PACKAGES | {
        "reference": "promise",
        "policy": "uniform",
        "pay_late": False,
        "budget": 5000,
    }
    contrasts = run_weeks(campaign(ledger, **keys), 4).results().contrasts
    overall = contrasts[contrasts.group.isna()]
    assert overall[["offer", "against_offer"]].values.tolist() == [
        ["nothing", "promise"],
        ["both", "promise"],
    ]
    assert overall.estimate.tolist() == pytest.approx([-0.25, 0.05], abs=0.12)


@pytest.mark.slow
def test_plans_and_reports_say_what_was_assumed_of_timing(fit, tmp_path, ledger):
    groups = {name: {"target_share": 1 / 3, "cases": 150} for name in fit.groups}
    design = study(**PACKAGES, groups=groups, prior=tmp_path / "p.json")
    prior = fit.warm_start(study=design)
    np.testing.assert_allclose(prior.mean, fit.forecast([0, 10, 12]).mean(SAMPLE), atol=1e-6)
    prior.save(design.prior)
    running = run_weeks(bb.Campaign.create(ledger, design, frame(design)), 2)
    for source in (bb.plan(design, waves=20), running):
        bb.report(source, tmp_path / "r.html")
        page = html.unescape((tmp_path / "r.html").read_text(encoding="utf-8"))
        assert "did not record whether their amounts were prepaid or promised" in page
        assert ">both</td><td>2</td><td>10</td>" in page


@pytest.mark.slow
def test_parts_never_seen_together_are_said_to_rest_on_the_prior(past):
    apart = past[(past.prepaid * past.promised == 0) & (past["mode"] == "web")]
    fit = bb.fit_wta(apart, **COLUMNS, prepaid="prepaid", seed=1)
    assert "overlap is assumed" in fit.warm_start(study=study(**PACKAGES)).assumptions[0]


def test_a_part_that_was_never_used_leaves_one_curve_of_known_timing(past):
    for unused, timing in [("prepaid", "promised"), ("promised", "prepaid")]:
        cells = bb.read_waves(past[past[unused] == 0], **COLUMNS, prepaid="prepaid")
        assert (cells.has_two_parts, cells.levels("timing")) == (False, [timing])
        assert cells.tested == (0, past[timing].max())


@pytest.mark.slow
def test_the_fit_report_shows_the_packages(two_parts, tmp_path):
    bb.report(two_parts, tmp_path / "r.html")
    lift = two_parts.packages().lift.iloc[-1]
    assert f"5 with 25 by {100 * lift:+.1f}" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_the_prior_command_writes_where_the_study_expects_it(cli, two_parts):
    two_parts.save("fit.nc")
    Path("next").mkdir()
    Path("next/study.toml").write_text('prior = "p.json"\n' + study(**PACKAGES).to_toml())
    cli("prior fit.nc --study next/study.toml --at mode=web")
    cli("init --prior next/p.json --out drafted.toml")
    assert [offer.name for offer in bb.Study.load("drafted.toml").menu] == list(PACKAGES["offers"])
