import numpy as np
import pytest
from scipy.stats import beta

from bayesbandit.allocation.forecast.tail import believed_waves, with_tail
from bayesbandit.allocation.tuning import Tuning
from bayesbandit.priors.from_draws import mixture_from_draws
from tests.helpers import study
from tests.histories import bills, fielded


def sure_of(rates):
    draws = np.array(rates) * np.random.default_rng(1).lognormal(0, 0.05, (500, 1, 1))
    return mixture_from_draws(draws, 8, groups=["young", "old"], amounts=[0, 2.5, 10])


def test_the_tail_is_heavy_but_believable_and_plans_draw_from_it():
    prior = sure_of(np.full((2, 3), 0.04))
    belief, waves = with_tail(prior, Tuning()), believed_waves(prior, 20_000, [1], Tuning())

    def above(rate):
        return belief.weights @ beta.sf(rate, belief.alpha[:, 0, 0], belief.beta[:, 0, 0])

    assert above(0.08) > 0.01 > 0.003 > above(0.2)
    assert (waves > 0.08).mean() == pytest.approx(above(0.08), rel=0.15)


def test_one_batch_uses_most_of_the_money_and_several_survive_a_far_better_wave():
    rates = np.array([[0.1, 0.15, 0.2]] * 2)
    keys = {"reminders": [], "pay_late": False, "budget": 3000}
    once, often = study(**keys, batches=1, release=[1]), study(**keys)
    assert bills(once, fielded(once, sure_of(rates), [rates] * 20, cases=2000)).mean() > 0.55
    spent = bills(often, fielded(often, sure_of(rates), [3 * rates] * 400, cases=2000))
    assert np.mean(spent > 1) <= 0.02
