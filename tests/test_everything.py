"""Margins, weights, households, a release, two-part offers and follow-ups in one study."""

from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import bayesbandit as bb
from tests import panels
from tests.helpers import day

PAST = {"amount": "promised", "response": "completed", "trials": "invited", "wave": "wave"}


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    """With a prior from three simulated waves, by two of its three group columns."""
    folder, rng, waves = tmp_path_factory.mktemp("everything"), np.random.default_rng(1), []
    design = panels.everything(folder, prior=folder / "prior.json")
    cells = panels.truth(design).query("group.str.contains('north')")
    cells[panels.COLUMNS] = cells.group.str.split(" / ", expand=True)
    for wave in range(3):
        invited = np.where(cells.earlier.isna(), 300, 30)
        waves.append(
            cells.assign(wave=wave, invited=invited, completed=rng.binomial(invited, cells.rate))
        )
    fit = bb.fit_wta(
        pd.concat(waves),
        **PAST,
        prepaid="prepaid",
        earlier="earlier",
        groups=["age", "last_wave"],
        seed=1,
    )
    fit.warm_start(study=design).save(design.prior)
    bb.report(fit, folder / "fit.html")
    return design


@pytest.mark.slow
def test_a_study_with_everything(design, ledger, tmp_path):
    assert "Going back to the silent" in (design.prior.parent / "fit.html").read_text("utf-8")
    running, made = panels.run(ledger, design)
    frame, first, second = panels.members(), made[made.attempt == 1], made[made.attempt == 2]

    assert sorted(first.case_id) == list(frame.case_id)
    assert first.batch.value_counts(normalize=True)[1] == pytest.approx(0.4, abs=0.02)
    assert set(first.batch) == {1, 2}
    assert (made.groupby(["home", "attempt"])[["offer", "batch"]].nunique() == 1).all(axis=None)
    before = first.set_index("case_id").loc[second.case_id]
    assert second.case_id.is_unique
    assert not before.done.any()
    assert (second.batch.to_numpy() > before.batch).all()
    assert (second.earlier.to_numpy() == before.promised).all()
    assert (second.promised >= second.earlier).all()
    assert not second.prepaid.any()
    assert first.prepaid.any()

    payout, won = running.pay(day(28)), made[made.done & (made.promised > 0)]
    assert dict(zip(payout.case_id, payout.amount, strict=True)) == dict(
        zip(won.case_id, won.promised, strict=True)
    )
    bill = len(first) + len(second) / 2 + made.prepaid.sum() + won.promised.sum()
    status = running.status()
    assert (status.paid, status.owed, status.worst_case) == (Decimal(bill), 0, Decimal(bill))
    assert 0.9 < bill / float(design.budget) <= 1

    cases = running.export_cases().merge(frame, on="case_id")
    assert (cases.design_weight == cases.base_weight).all()
    np.testing.assert_allclose(cases.invitation_weight, 1)
    for weight in ("weight", "two_phase_weight"):
        for column, shares in panels.MARGINS.items():
            reached = cases.groupby(column)[weight].sum() / made.done.sum()
            assert reached.to_dict() == pytest.approx(shares)
    assert status.effective_n == pytest.approx(cases.weight.sum() ** 2 / (cases.weight**2).sum())

    results = running.results()
    assert results.phases.completes.tolist() == [first.done.sum(), second.done.sum()]
    bb.report(running, tmp_path / "final.html")
    assert "Response by phase" in (tmp_path / "final.html").read_text("utf-8")
    assert b"Elm Street" not in ledger.read_bytes()

    wave = bb.read_waves(running.export_wave(), **PAST, prepaid="prepaid", earlier="earlier")
    cells = wave.as_understood()
    assert cells.groupby(cells.earlier.notna()).trials.sum().tolist() == [len(first), len(second)]


@pytest.mark.slow
def test_its_plan_agrees_with_its_ledgers(design, tmp_path):
    plan = bb.plan(design, truth=panels.truth(design), waves=200)
    planned, found = plan.table.set_index("design").loc[plan.own], []
    for seed in range(40):
        status = panels.run(tmp_path / f"{seed}.db", replace(design, seed=seed), seed)[0].status()
        found.append((status.effective_n, status.groups.completes.sum(), status.paid + status.owed))
    found = pd.DataFrame(found, columns=["effective_n", "completes", "spend"], dtype=float)
    for name, own in found.items():
        error = np.hypot(own.sem(), planned[f"{name}_error"])
        assert abs(own.mean() - planned[name]) < 2.5 * error < 0.02 * planned[name]

    sizes = plan.table.set_index("design").effective_n
    assert sizes["no-follow-up"] < sizes[plan.own] < sizes["oracle"]
    assert plan.table.set_index("design").never_invited[plan.own] == 0
    bb.report(plan, tmp_path / "plan.html")
    assert "People who wait may therefore be paid more" in (tmp_path / "plan.html").read_text(
        "utf-8"
    )
