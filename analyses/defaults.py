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
    panel_study,
    show,
    simulator_for,
    web,
    web_with_late_reminder,
    web_with_reminders,
)

from bayesbandit.allocation.problem import Problem
from bayesbandit.planning.designs import flat_designs, without_floor
from bayesbandit.priors.matching import prior_for

WAVES = 1000


def compare(study, waves, delays):
    simulator, problem = (
        simulator_for(study, waves, delays),
        Problem.from_study(study, prior_for(study)),
    )
    bound = simulator.oracle(problem).effective_n

    def share(runs):
        return np.mean(runs.effective_n / bound)

    flats = [flat_designs(study, problem, place)[0].problem for place in range(len(study.menu))]
    runs = simulator.run(problem, "default")
    return {
        "default": share(runs),
        "best flat": max(share(simulator.run(flat, "flat")) for flat in flats),
        "no exploring": share(simulator.run(without_floor(problem), "no floor")),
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
