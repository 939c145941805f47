"""What a plan says of reminders."""

import pytest

import bayesbandit as bb
from tests.helpers import MAILINGS, study, tight_prior


@pytest.fixture
def prior(tmp_path):
    return tight_prior(tmp_path, [[0.2, 0.3, 0.45]] * 2, [0, 2.5, 10], ["young", "old"], 300)


def test_the_contacts_add_up_to_the_bill_and_the_protocol_lists_them(prior, tmp_path):
    plan = bb.plan(study(**MAILINGS, amounts=[10], prior=prior, fee_percent=10), waves=40)
    row = plan.table.set_index("design").loc[plan.recommended]
    contacts = plan.contacts[plan.contacts.design == plan.recommended]
    assert contacts.contact.tolist() == ["invitation", "postcard", "day 10"]
    assert contacts.completes.sum() == pytest.approx(row.completes)
    assert contacts.cost.sum() + 11 * row.completes == pytest.approx(row.spend)
    silent = (contacts.sent - contacts.completes).tolist()
    assert contacts.sent.tolist()[1:] == pytest.approx(silent[:-1])

    bb.report(plan, tmp_path / "plan.html")
    protocol = (tmp_path / "plan.html").read_text(encoding="utf-8").split("ethical review")[1]
    assert "2 reminders of the same offer: postcard on day 3, on day 10" in protocol


def test_a_plan_says_what_declaring_would_gain(prior):
    unsaid, none = (
        bb.plan(study(prior=prior, budget=600, reminders=said), waves=100) for said in (None, [])
    )
    size = none.table.set_index("design").effective_n[none.own]
    assert unsaid.effective_n_without_reminders == pytest.approx(size, rel=0.02)
    assert "With reminders = [] the effective sample could be" in repr(unsaid)
    assert none.reminder_note is None
