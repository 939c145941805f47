"""The default settings on tidy, wide, slow and mistaken studies, beside the best flat offer.

The study files say nothing of delays. The true delays below are not among the curves that the
product assumes. Flat offers are fielded under the same limit on overspending.
"""

import tempfile
from dataclasses import replace

import numpy as np
from common import WIDE_MENU, panel_study, rehearsal_of, show
from scipy import stats

from bayesbandit.allocation.delay_prior import horizon_of
from bayesbandit.allocation.problem import problem_of
from bayesbandit.planning.designs import flat_designs, without_floor
from bayesbandit.priors.matching import prior_for

WAVES = 1000


def web(days):
    """Half within a day, and a long thin tail."""
    return stats.fisk.cdf(days, 1.3)


def mail(days):
    """Two days in the post, and then a median of ten more."""
    return stats.gamma.cdf(days - 2, 1.4, scale=9.3)


def web_with_reminders(days):
    return 0.6 * web(days) + 0.25 * web(days - 7) + 0.15 * web(days - 14)


def web_with_late_reminder(days):
    """It goes out a week after the window has closed, and on the day of the last batch."""
    return 0.75 * web(days) + 0.25 * web(days - 14)


def mail_with_reminder(days):
    first = stats.gamma(2, loc=2, scale=3)
    return 0.65 * first.cdf(days) + 0.35 * first.cdf(days - 14)


def mail_with_deadline(days):
    """A tenth of the completes come on the last day of a 35-day window."""
    return 0.9 * mail(days) / mail(35) + 0.1 * (days >= 35)


def compare(study, waves, delays):
    prior, curve = prior_for(study), delays(np.arange(horizon_of(study) + 1.0))
    rehearsal = rehearsal_of(study, waves, curve[None] / curve[-1])
    problem = problem_of(study, prior)
    bound = rehearsal.oracle(problem).effective_n

    def share(runs):
        return np.mean(runs.effective_n / bound)

    flats = [flat_designs(study, problem, place)[0].problem for place in range(len(study.menu))]
    runs = rehearsal.run(problem, "default")
    return {
        "default": share(runs),
        "best flat": max(share(rehearsal.run(flat, "flat")) for flat in flats),
        "no exploring": share(rehearsal.run(without_floor(problem), "no floor")),
        "spent": runs.spend.mean() / float(study.budget),
        "overspent": runs.overspent.mean(),
        "largest bill": runs.spend.max() / float(study.budget),
    }


with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as other:
    usual = panel_study(folder, batches=6, pay_late=True)
    wide = panel_study(other, menu=WIDE_MENU, batches=6, pay_late=True)
    rates, wide_rates = (prior_for(s).possible_waves(WAVES, seed=1) for s in (usual, wide))
    short = replace(usual, batches=3)
    studies = {
        "web": (usual, rates, web),
        "web, menu to 100": (wide, wide_rates, web),
        "web, reminders": (usual, rates, web_with_reminders),
        "mail": (replace(usual, response_window_days=35), rates, mail),
        "mail, deadline": (
            replace(usual, response_window_days=35, pay_late=False),
            rates,
            mail_with_deadline,
        ),
        "mail, 3 batches": (short, rates, mail),
        "mail, 3 batches, reminder": (short, rates, mail_with_reminder),
        "half the forecast": (usual, rates / 2, web),
        "1.6 times the forecast": (usual, np.minimum(1.6 * rates, 0.95), web),
        "money does nothing": (usual, np.repeat(rates[..., 2:3], rates.shape[2], axis=2), web),
        "no prior": (replace(usual, prior=None), rates, web),
        "no prior, mail, 3 batches": (replace(short, prior=None), rates, mail),
        "web, 3 batches, late reminder": (short, rates, web_with_late_reminder),
    }
    show({"study": name, **compare(*study)} for name, study in studies.items())
