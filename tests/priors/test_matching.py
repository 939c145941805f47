"""A prior's columns are matched to a study's offers, in whichever form either was written."""

from dataclasses import replace

import numpy as np
import pytest

import bayesbandit as bb
from bayesbandit.priors.matching import prior_for
from tests.helpers import PACKAGES, study

ALPHA = np.tile([1.0, 2.0, 3.0, 4.0], (1, 2, 1))
PLAIN = bb.Prior(["young", "old"], [12, 1 / 3, 10, 0], [1], ALPHA, 5 - ALPHA)


def test_plain_amounts_are_offers_of_their_timing():
    assert replace(PLAIN, timing="prepaid").menu[0] == bb.Offer(name="12", prepaid=12)
    assert PLAIN.offers is None


def test_amounts_of_unknown_timing_match_any_offer_of_the_same_total():
    assert prior_for(study(**PACKAGES), saved=PLAIN).alpha[0, 0].tolist() == [4, 3, 1]


def test_amounts_of_known_timing_match_only_offers_that_are_paid_alike():
    promised = replace(PLAIN, timing="promised")
    assert prior_for(study(amounts=[0, 10]), saved=promised).alpha[0, 0].tolist() == [4, 3]
    with pytest.raises(bb.InputError, match="about promised amounts and the study's are prepaid"):
        prior_for(study(**PACKAGES), saved=promised)
