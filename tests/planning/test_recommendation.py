"""Does a plan's advice agree with its own table? All studies are made up."""

import numpy as np
import pytest
from scipy.special import expit

import bayesbandit as bb
from bayesbandit.priors.from_draws import mixture_from_draws
from tests.helpers import study

AMOUNTS = np.array([0, 2, 5, 10, 20])


def forecast(folder, rng, groups, level=-1.3, effect=1.0, spread=0.2):
    """A prior as a fit would give it, with a vague table."""
    draws = rng.normal(level, spread, (600, 1, 1)) + rng.normal(0, 0.4, (len(groups), 1))
    draws = draws + rng.normal(effect, 0.2, (600, len(groups), 1)) * AMOUNTS / (AMOUNTS + 5)
    prior = mixture_from_draws(expit(draws), 8, groups=groups, amounts=AMOUNTS.tolist())
    prior.save(folder / "prior.json")
    return folder / "prior.json"


def random_study(folder, rng):
    names, cases = ["a", "b", "c"][: rng.integers(1, 4)], int(rng.integers(200, 1500))
    batches, is_capped = int(rng.choice([1, 1, 2, 4])), rng.random() < 0.2
    release = [None, [1], [1 / batches] * batches][rng.integers(3)]
    return study(
        amounts=[0, *sorted(rng.choice(AMOUNTS[1:], 2, replace=False).tolist())],
        payment=str(rng.choice(["promised", "promised", "prepaid"])),
        budget=round(len(names) * cases * rng.uniform(0.6, 5)),
        contact_cost=0.5,
        overspend_risk=0 if is_capped else float(rng.choice([0.01, 0.05])),
        pay_late=not is_capped and bool(rng.random() < 0.4),
        reminders=[None, []][rng.integers(2)],
        batches=batches,
        release=release,
        groups={name: {"target_share": 1 / len(names), "cases": cases} for name in names},
        prior=forecast(folder, rng, names, rng.uniform(-2.5, 0), rng.uniform(0, 2)),
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_no_design_within_the_risk_clearly_beats_the_recommendation(tmp_path, seed):
    design = random_study(tmp_path, np.random.default_rng(seed))
    plan = bb.plan(design, waves=100, workers=1)
    table = plan.table.set_index("design").drop("oracle")
    chosen = table.loc[plan.recommended]
    assert chosen.within_risk
    assert chosen.overspend_chance <= 2 * design.overspend_risk + 0.03 * bool(design.overspend_risk)
    # Paired errors are not in the table, and are less than this.
    ahead = table[table.effective_n > 1.05 * chosen.effective_n + chosen.effective_n_error]
    assert not ahead.within_risk.any()
    if design.overspend_risk and design.bill_is_uncertain:
        assert (ahead.overspend_chance > design.overspend_risk).all()
    assert ahead.empty or "is ruled out" in plan.recommendation
    assert design.adapts or "adapt" not in plan.recommendation


def test_one_batch_is_called_fixed_and_a_ruled_out_offer_names_the_budget_that_allows_it(tmp_path):
    prior = forecast(tmp_path, np.random.default_rng(1), ["young", "old"], effect=2)
    keys = {"amounts": [0, 5, 20], "batches": 1, "release": [1], "reminders": [], "prior": prior}
    plan = bb.plan(study(**keys, budget=1500), waves=100)
    assert not [text for text in plan.descriptions.values() if "adapt" in text]
    said = plan.recommendation.split("flat-20 would give")[1]
    needed = int(said.split("A budget of ")[1].split()[0].replace(",", ""))
    allowed = [
        bb.plan(study(**keys, budget=budget), waves=20).table.set_index("design").within_risk
        for budget in (needed - 2, needed)
    ]
    assert [table["flat-20"] for table in allowed] == [False, True]


def test_the_protocol_and_the_lead_picture_are_of_a_recommended_flat_offer(tmp_path):
    prior = forecast(tmp_path, np.random.default_rng(1), ["young", "old"])
    plan = bb.plan(study(amounts=[0, 5, 10], budget=9000, prior=prior), waves=40)
    assert (plan.recommended, plan.own) == ("flat-10", "thompson-warm")
    bb.report(plan, tmp_path / "plan.html")
    lead, protocol = (tmp_path / "plan.html").read_text(encoding="utf-8").split("ethical review")
    assert "The effective sample with each flat offer" in lead
    assert "the recommended design: a flat offer of 10 USD" in protocol
    assert "one offer from this menu: 10 USD" in protocol
    assert "different amounts" not in protocol


def test_a_recommendation_that_turns_on_assumed_follow_ups_says_so(tmp_path):
    keys = {"amounts": [0, 10], "follow_up": {"amounts": [10], "contact_cost": 1}, "batches": 2}
    keys |= {"reminders": [], "pay_late": False, "contact_cost": 1, "release": [1], "budget": 1700}
    prior = bb.published_prior(
        study(**keys), (0.19, 0.21), adds=(10, 14, 16), follow_up_response=0.3
    )
    prior.save(tmp_path / "prior.json")
    plan = bb.plan(study(**keys, prior=tmp_path / "prior.json"), waves=100)
    table = plan.what_if[plan.what_if.what_if.str.contains("follow-ups")].set_index("design")
    expected = plan.table.set_index("design").effective_n
    assert table.effective_n[plan.recommended] < 0.9 * expected[plan.recommended]
    assert table.effective_n["no-follow-up"] == pytest.approx(expected["no-follow-up"], rel=0.02)
    assert any("If follow-ups bring a quarter" in sentence for sentence in plan.notes)
