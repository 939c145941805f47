"""What a follow-up brings, where no past wave can say."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit

from bayesbandit._util.arrays import Floats
from bayesbandit._util.errors import InputError, argument
from bayesbandit.priors.prior import FOLLOW_UPS_ASSUMED
from bayesbandit.study.offers import Offer
from bayesbandit.study.study import Study
from bayesbandit.wta.model.priors import ModelPriors
from bayesbandit.wta.published.guesses import guess_text, logit_range, normal_between

_DOUBT = 0.7  # in log-odds, beyond what the chance of noticing a contact leaves open
_UNSAID_REMINDERS = 4  # a study that does not say may send fewer than so many


class AssumedFollowUps:
    """Draws of follow-ups' rates, from those that the same offers would have as first ones.

    Those who stay silent have missed every contact, or want more. Each reminder leaves fewer who
    have missed them all. Without reminders this is the model's own formula.

    `response` is a guess at the rate when the same promise is repeated, or a 90% range.
    """

    def __init__(
        self,
        study: Study,
        draws: int,
        rng: np.random.Generator,
        response: float | Sequence[float] | None,
    ) -> None:
        priors, shape = ModelPriors(), (draws, 1)
        self.study, self.response = study, response
        self.noticing = expit(rng.normal(priors.noticing_mean, priors.noticing_sd, shape))
        self.doubt = rng.normal(0, _DOUBT, shape)
        self.unsaid = rng.integers(_UNSAID_REMINDERS, size=shape) * (study.reminders is None)
        self.stated = None
        if response is not None:
            if not study.follow_up:
                raise InputError(
                    f"{argument('follow_up_response')} needs a study with [follow_up]."
                )
            self.stated = expit(normal_between(*logit_range(response), self.doubt / _DOUBT))

    def rates(self, offer: Offer, passed: Floats, raised: Floats) -> Any:
        """A follow-up's rates (draw, group), from those of the offer let pass and the new one."""
        contacts = 1 + (offer.reminders or 0) + self.unsaid
        reached = np.maximum(1 - (1 - self.noticing) ** contacts, np.maximum(passed, raised))
        noticing = 1 - (1 - reached) ** (1 / contacts)
        among_silent = noticing / reached / np.maximum(1 - passed, 1e-9)
        missed_it = among_silent * (1 - reached) * np.minimum(passed, raised)
        wanted_more = among_silent * (raised - passed).clip(0)
        if self.stated is None:
            return _shifted(missed_it + wanted_more, self.doubt)
        return self.stated + (1 - self.stated) * _shifted(wanted_more, self.doubt)

    def sentence(self, rates: Floats) -> str:
        """What was assumed, given draws (draw, group, offer) for all the study's offers."""
        if self.response is not None:
            guess = guess_text(self.response)
            return f"{FOLLOW_UPS_ASSUMED} Your guess is {guess} when the same promise is repeated."
        seconds = rates[..., len(self.study.menu) :].mean(axis=(0, 1))
        low, high = f"{seconds.min():.0%}", f"{seconds.max():.0%}"
        return (
            f"{FOLLOW_UPS_ASSUMED} It is put at {low if low == high else f'{low} to {high}'} of "
            "the silent, by amount. If you know better, give your own guess when making the prior."
        )


def _shifted(rates: Floats, shift: Floats) -> Any:
    return expit(logit(rates.clip(1e-4, 1 - 1e-4)) + shift)
