"""Line a prior up with a study, and refuse one that is about something else."""

from dataclasses import replace

from bayesbandit.beliefs.prior import Prior
from bayesbandit.errors import InputError, argument
from bayesbandit.names import fold, listing
from bayesbandit.offers import Offer
from bayesbandit.study.study import Study


def flat_prior(study: Study) -> Prior:
    """Beta(1, 1) for each of the study's groups and offers."""
    return _for_menu(Prior.flat([0], list(study.groups)), [0] * len(study.menu), study)


def prior_for(study: Study) -> Prior:
    """The study's prior, with its groups and offers in the study's order."""
    if study.prior is None:
        return flat_prior(study)
    prior = Prior.load(study.prior)
    try:
        if absent := [name for name in study.groups if fold(name) not in map(fold, prior.groups)]:
            known = listing(prior.groups)
            raise InputError(f"it has no group {listing(map(repr, absent))}, only {known}")
        if prior.currency and fold(prior.currency) != fold(study.currency):
            raise InputError(f"it is in {prior.currency} and the study is in {study.currency}")
        columns = [_column_of(offer, prior) for offer in study.menu]
    except InputError as problem:
        raise InputError(f"The prior {study.prior} does not fit the study: {problem}.") from None
    return _for_menu(prior, columns, study)


def _column_of(offer: Offer, prior: Prior) -> int:
    remedy = f"Make it for this menu, with {argument('study')}"
    if prior.offers or offer.at:
        for column, known in enumerate(prior.offers or []):
            if offer.looks_like(known):
                return column
        raise InputError(f"it has no offer like {offer.name!r}. {remedy}")
    if float(offer.amount) not in prior.amounts:
        raise InputError(f"it has no amount {offer.amount}. {remedy}")
    if prior.timing and (other := offer.parts.keys() - {prior.timing}):
        raise InputError(f"it is about {prior.timing} amounts and the study's are {other.pop()}")
    return prior.amount_index(float(offer.amount))


def _for_menu(prior: Prior, columns: list[int], study: Study) -> Prior:
    return replace(
        prior,
        groups=list(study.groups),
        amounts=[float(offer.amount) for offer in study.menu],
        offers=list(study.menu) if study.offers else None,
        **prior.tables(list(study.groups), columns),
    )
