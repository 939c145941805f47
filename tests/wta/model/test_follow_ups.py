"""Follow-ups in past waves, against people simulated one by one."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

import bayesbandit as bb
from bayesbandit.wta.model.equations import follow_up_log_odds
from tests.helpers import study

COLUMNS = {"amount": "amount", "response": "done", "earlier": "earlier"}
PRICE = stats.lognorm(1.2, scale=12)  # of those who want any money; a fifth want none


def willing(amount):
    return 0.2 + 0.8 * PRICE.cdf(amount)


def people(count, noticing, seed=1):
    """A row per offer. Each person has a price, and notices each contact by chance."""
    rng = np.random.default_rng(seed)
    price = PRICE.rvs(count, random_state=rng) * (rng.random(count) < 0.8)
    first = rng.choice([0, 5, 10, 20], count)
    second = first + rng.choice([0, 10, 20], count)
    done, later = ((offer >= price) & (rng.random(count) < noticing) for offer in (first, second))
    follow_ups = pd.DataFrame({"amount": second, "earlier": first, "done": later})[~done]
    return pd.concat([pd.DataFrame({"amount": first, "done": done}), follow_ups], ignore_index=True)


def exact(amount, earlier, noticing):
    as_first_offers = (logit(noticing * willing(values)) for values in (earlier, amount))
    return expit(follow_up_log_odds(np, *as_first_offers, logit(noticing), 0))


def test_the_equation_is_what_such_people_do():
    rates = people(2_000_000, 0.6).groupby(["earlier", "amount"], as_index=False).done.mean()
    np.testing.assert_allclose(exact(rates.amount, rates.earlier, 0.6), rates.done, atol=0.004)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("noticing", "priors"), [(0.6, None), (1 - 1e-9, bb.ModelPriors(noticing_mean=6))]
)
def test_a_fit_finds_the_curve_and_the_follow_ups(noticing, priors):
    """With every contact noticed, these are double-bounded bids."""
    rows = people(12_000, noticing)
    if priors:
        rows = rows[rows.amount != rows.earlier]
    fit = bb.fit_wta(rows, **COLUMNS, priors=priors, seed=1)
    menu = np.array([0, 5, 10, 20, 30])
    assert fit.diagnostics().ok
    curve, raised = (fit.curve(menu[2:], earlier=e).mean(["chain", "draw"])[0] for e in (None, 5))
    np.testing.assert_allclose(curve, noticing * willing(menu[2:]), atol=0.025)
    np.testing.assert_allclose(raised, exact(menu[2:], 5, noticing), atol=0.035)


def test_without_past_follow_ups_the_prior_says_what_it_assumes(fit):
    groups = {name: {"target_share": 1 / 3} for name in fit.groups}
    design = study(amounts=[0, 10], follow_up={"amounts": [0, 10, 20]}, groups=groups)
    prior = fit.warm_start(study=design)
    assert prior.assumes_follow_ups
    mean = pd.DataFrame(prior.mean, columns=prior.names)
    assert (mean["0, then 0"] < mean["0"]).all()
    assert (mean["10, then 20"] < mean["0, then 20"]).all()
    assert (mean["0, then 10"] < mean["0, then 20"]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.assign(earlier=rows.earlier + 1), "never lower"),
        (lambda rows: rows[rows.done | rows.earlier.notna()], "a row for each offer"),
    ],
)
def test_layouts_that_would_bend_the_curve_are_refused(change, message):
    with pytest.raises(bb.InputError, match=message):
        bb.read_waves(change(people(500, 0.6)), **COLUMNS)
