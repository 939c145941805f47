"""Lower a prior's forecast for the offers that go without some of the study's reminders.

A forecast is taken to be for the longest sequence. Left as it is, a shorter one would look as good
and cost less.
"""

from dataclasses import replace

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit.priors.prior import Prior
from bayesbandit.study.study import Study

USUAL_GAIN = 0.25  # the completes that a reminder adds, as a share of the invitation's own
_DOUBT = 0.5  # the standard deviation of the log of that gain
ASSUMED = (
    "Some offers get fewer reminders than others. Each reminder is assumed to add about a quarter "
    "as many completes as the invitation brings, until the study shows otherwise."
)


def with_fewer_reminders(prior: Prior, study: Study) -> Prior:
    """The prior, which has the study's columns, with lower and less certain rates for those."""
    kept = share_kept(study, np.array([USUAL_GAIN]))[0]
    if (kept == 1).all() or ASSUMED in prior.assumptions or not prior.worth.any():
        return prior
    draws = len(prior.forecast) if prior.forecast is not None else 1000
    possible = share_kept(study, USUAL_GAIN * np.random.default_rng(0).lognormal(0, _DOUBT, draws))

    size = prior.alpha + prior.beta
    rate = prior.alpha / size
    variance = rate * (1 - rate) / (size + 1) * kept**2 + rate**2 * possible.var(axis=0)
    rate = rate * kept
    size = np.maximum(rate * (1 - rate) / variance - 1, 1)
    changes = (kept < 1) & (np.arange(len(size)) < len(size) - prior.has_vague)[:, None, None]
    return replace(
        prior,
        alpha=np.where(changes, rate * size, prior.alpha),
        beta=np.where(changes, (1 - rate) * size, prior.beta),
        forecast=None if prior.forecast is None else prior.forecast * possible[:, None],
        assumptions=[*prior.assumptions, ASSUMED],
    )


def share_kept(study: Study, gains: Floats) -> Floats:
    """(gain, offer): its completes over those with the longest sequence under its conditions.

    Offers with other conditions, such as another mode, have a forecast of their own.
    """
    sent, longest = np.zeros((2, len(study.all_offers)))
    for index, offer in enumerate(study.menu):
        alike = [other for other in study.menu if other.conditions == offer.conditions]
        sent[index] = len(study.reminders_of(offer))
        longest[index] = max(len(study.reminders_of(other)) for other in alike)
    return np.asarray((1 + np.outer(gains, sent)) / (1 + np.outer(gains, longest)))
