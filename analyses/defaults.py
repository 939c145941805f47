"""The default settings on tidy, wide, slow and mistaken studies, beside the best flat offer.

The study files say nothing of delays. The true delays are not among the curves that the
product assumes. Flat offers are fielded under the same limit on overspending.
"""

import tempfile
from dataclasses import replace

import numpy as np
from common import (
    WIDE_MENU,
    mail,
    mail_with_deadline,
    mail_with_reminder,
    mailings_with,
    panel_study,
    show,
    simulator_for,
    web,
    web_with_late_reminder,
    web_with_reminders,
)

from bayesbandit.allocation.problem import Problem
from bayesbandit.planning.designs import flat_designs, release_shortfall, without_floor
from bayesbandit.priors.matching import prior_for

WAVES = 4000
FLAT_WAVES = 500  # the flat offers are there only to compare with


def compare(study, waves, delays, export_lag=0):
    simulator = replace(simulator_for(study, waves, delays), export_lag=export_lag)
    problem = Problem.from_study(study, prior_for(study))
    bound, fewer = simulator.oracle(problem).effective_n, simulator.first(FLAT_WAVES)

    def share(runs):
        return np.mean(runs.effective_n / bound[: len(runs.effective_n)])

    flats = [flat_designs(study, problem, place)[0].problem for place in range(len(study.menu))]
    flats = [flat for flat in flats if not release_shortfall(flat, simulator.cases)]
    runs = simulator.run(problem, "default")
    return {
        "default": share(runs),
        "best flat": max(share(fewer.run(flat, "flat")) for flat in flats),
        "no exploring": share(fewer.run(without_floor(problem), "no floor")),
        "spent": runs.spend.mean() / float(study.budget),
        "overspent": runs.overspent.mean(),
        "largest bill": runs.spend.max() / float(study.budget),
    }


def reminders(*days, costs=(0, 0)):
    return [{"day": day, "cost": cost} for day, cost in zip(days, costs, strict=False)]


with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as other:
    unsaid = panel_study(folder, batches=6, pay_late=True)
    wide = panel_study(other, menu=WIDE_MENU, batches=6, pay_late=True, reminders=[])
    rates, wide_rates = (prior_for(s).possible_waves(WAVES, seed=1) for s in (unsaid, wide))
    high = np.minimum(1.6 * rates, 0.95)
    none, short_unsaid = replace(unsaid, reminders=[]), replace(unsaid, batches=3)
    short, by_mail = replace(none, batches=3), replace(none, response_window_days=35)
    once = replace(none, batches=1, release=[1], pay_late=False, budget=20_000)
    mailings = replace(
        short,
        budget=30_000,
        days_between_batches=14,
        response_window_days=42,
        pay_late=False,
        release=[0.25, 0.25, 0.5],
        reminders=reminders(10, 24, costs=(0.6, 3.5)),
    )
    studies = {
        "unsaid: web": (unsaid, rates, web),
        "unsaid: web, reminders": (unsaid, rates, web_with_reminders),
        "unsaid: web, 3 batches, late reminder": (short_unsaid, rates, web_with_late_reminder),
        "unsaid: mail, 3 batches": (short_unsaid, rates, mail),
        "unsaid: mail, 3 batches, reminder": (short_unsaid, rates, mail_with_reminder),
        "unsaid: mail, deadline": (
            replace(by_mail, reminders=None, pay_late=False),
            rates,
            mail_with_deadline,
        ),
        "none: web": (none, rates, web),
        "none: web, menu to 100": (wide, wide_rates, web),
        "none: half the forecast": (none, rates / 2, web),
        "none: 1.6 times the forecast": (none, high, web),
        "none: money does nothing": (none, np.repeat(rates[..., 2:3], rates.shape[2], 2), web),
        "none: no prior": (replace(none, prior=None), rates, web),
        "none: web, 3 batches, exports lag": (short, rates, web, 3),
        "none: mail": (by_mail, rates, mail),
        "none: mail, deadline": (replace(by_mail, pay_late=False), rates, mail_with_deadline),
        "none: mail, 3 batches": (short, rates, mail),
        "none: mail, 3 batches, exports lag": (short, rates, mail, 3),
        "none: mail, 3 batches, 1.6 times": (short, high, mail),
        "none: mail, 3 batches, no prior": (replace(short, prior=None), rates, mail),
        "declared: web": (replace(none, reminders=reminders(7, 14)), rates, web_with_reminders),
        "declared: late": (replace(short, reminders=reminders(14)), rates, web_with_late_reminder),
        "declared: mailings": (mailings, rates, mailings_with(0.65, 0.2, 0.15)),
        "declared: a paper form": (mailings, rates, mailings_with(0.5, 0.17, 0.33)),
        "declared: prepaid, no prior": (
            replace(mailings, payment="prepaid", prior=None, release=None, budget=20_000),
            rates,
            mailings_with(0.45, 0.15, 0.4),
        ),
        "none: one batch for all": (once, rates, web),
        # These break what the risk is said to rest on.
        "beyond: a huge last mailing": (mailings, rates, mailings_with(0.45, 0.15, 0.4)),
        "beyond: one batch, 1.6 times": (once, high, web),
        "beyond: none, but one is sent": (short, rates, web_with_late_reminder),
    }
    show({"study": name, **compare(*study)} for name, study in studies.items())
