from decimal import Decimal
from pathlib import Path

import pytest

import bayesbandit as bb
from tests.helpers import MAILINGS, study

SHORTER = {"amounts": None, "payment": None, "offers": {"all": {}, "cheap": {"reminders": 1}}}


@pytest.mark.parametrize("reminders", [None, [], MAILINGS["reminders"]])
def test_a_study_file_keeps_apart_none_some_and_unsaid(reminders):
    design = study(**MAILINGS | {"reminders": reminders}, follow_up={"amounts": [10]})
    again = bb.Study.from_toml(design.to_toml(), Path("study.toml"))
    assert again.reminders == design.reminders
    assert (again.reminders is None) == (reminders is None)


def test_an_offer_gets_the_first_so_many_and_a_follow_up_none():
    backwards = {"reminders": MAILINGS["reminders"][::-1]}
    design = study(**MAILINGS | backwards, **SHORTER, follow_up={"amounts": [5]})
    assert [reminder.label for reminder in design.reminders] == ["postcard", "day 10"]
    costs = list(map(design.cost_of_reminders, design.all_offers))
    assert costs == [Decimal("2.50"), Decimal("0.50"), 0, 0]
    assert bb.Study.from_toml(design.to_toml(), Path("study.toml")).menu == design.menu


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reminders": {"day": 3, "cost": 0}}, "double brackets"),
        ({"reminders": [3, 10]}, "a day and a cost"),
        ({"reminders": [{"day": 3}]}, "In reminder 1: cost must be set"),
        ({"reminders": [{"days": 3, "cost": 0}]}, "Did you mean 'day'"),
        ({"reminders": [{"day": 3, "cost": 0}] * 2}, "Two reminders are on day 3"),
        ({"reminders": [{"day": 7, "cost": 0}], "pay_late": False}, "no complete counts"),
        ({"reminders": [{"day": 7, "cost": 0}], "follow_up": {"amounts": [10]}}, "a follow-up"),
        (SHORTER, "list the study's"),
        (SHORTER | {"offers": {"last": {"reminders": []}}}, "belongs above"),
        ({"fee_percent": 0.33}, "For 33% write that"),
        ({"fee_percent": 133}, "from 0 to 100"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(bb.InputError, match=message):
        study(**changes)


def test_money_is_held_only_where_a_late_reminder_could_cost_anything():
    assert study().holds_for_a_reminder
    for changes in ({"reminders": []}, {"pay_late": False}, {"payment": "prepaid"}):
        assert not study(**changes).holds_for_a_reminder


def test_costed_reminders_make_a_prepaid_bill_uncertain_and_may_be_capped():
    keys = MAILINGS | {"payment": "prepaid", "pay_late": True}
    assert not study(**keys).has_hard_cap
    assert study(**keys, overspend_risk=0).has_hard_cap
