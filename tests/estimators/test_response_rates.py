"""AAPOR's outcome rates."""

import pytest

from bayesbandit.estimators.response_rates import response_rates

KNOWN = {
    "complete": 40,
    "partial": 10,
    "refusal": 15,
    "non-contact": 10,
    "other": 5,
    "ineligible": 20,
}


def test_aapor_rates_by_hand():
    found = response_rates(KNOWN | {"silent": 45, "undeliverable": 5})
    assert found.eligibility == 80 / 100
    expected = {"RR1": 40 / 130, "RR2": 50 / 130, "RR3": 40 / 120, "RR4": 50 / 120}
    assert found.rates == pytest.approx(
        expected | {"COOP1": 40 / 70, "REF1": 15 / 130, "CON1": 70 / 130}
    )


def test_rr5_and_rr6_need_all_eligibility_known():
    rates = response_rates(KNOWN).rates
    assert (rates["RR5"], rates["RR6"]) == (40 / 80, 50 / 80)
