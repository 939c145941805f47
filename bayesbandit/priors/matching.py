"""Line a prior up with a study, and refuse one that is about something else."""

from dataclasses import replace
from typing import Any

from bayesbandit._util.errors import InputError, argument, command
from bayesbandit._util.names import fold, listing
from bayesbandit.priors.fewer_reminders import with_fewer_reminders
from bayesbandit.priors.prior import BELIEF, PUBLISHED, Prior
from bayesbandit.study.frame_summary import Frame
from bayesbandit.study.offers import Offer
from bayesbandit.study.study import Study


def flat_prior(study: Study) -> Prior:
    """Beta(1, 1) for each of the study's groups and offers."""
    groups = list(study.groups)
    return _aligned(Prior.flat([0], groups), groups, [0] * len(study.all_offers), study)


def load_prior(study: Study) -> Prior | None:
    """The prior that a study names, as it was saved."""
    return Prior.load(study.prior) if study.prior else None


def prior_for(study: Study, frame: Frame | None = None, saved: Prior | None = None) -> Prior:
    """A study's prior, or the `saved` one, with its groups and offers in the study's order."""
    prior = saved or load_prior(study)
    if prior is None:
        return flat_prior(study)
    try:
        rows = _matching_rows(study, frame, prior)
        if prior.currency and fold(prior.currency) != fold(study.currency):
            raise InputError(f"it is in {prior.currency} and the study is in {study.currency}")
        columns = _matching_columns(study, prior)
    except InputError as problem:
        which = f"The prior {study.prior}" if study.prior else "The prior"
        raise InputError(f"{which} does not fit the study: {problem}.") from None
    aligned = _aligned(prior, rows, columns, study)
    # Fits and guesses know nothing of reminders. A prior made by hand may.
    tells_apart = not prior.source and any(
        one.reminders is not None and one.let_pass is None for one in prior.menu
    )
    return aligned if tells_apart else with_fewer_reminders(aligned, study)


def _matching_rows(study: Study, frame: Frame | None, prior: Prior) -> list[str]:
    """The prior's group for each of the study's, which may be cut more finely."""
    names = list(study.groups)
    if study.margins and prior.groups == ["all"]:
        return prior.groups * len(names)
    if frame and prior.columns is not None:
        names = frame.names_by(prior.columns) or names
    known = set(map(fold, prior.groups))
    if absent := [name for name in dict.fromkeys(names) if fold(name) not in known]:
        raise InputError(
            f"it has no group {listing(map(repr, absent))}, only {listing(prior.groups)}"
        )
    return names


def _matching_columns(study: Study, prior: Prior) -> list[int]:
    """The prior's column for each of the study's offers."""
    menu, columns = prior.menu, []
    for offer in study.all_offers:
        alike = [column for column, known in enumerate(menu) if offer.looks_like(known)]
        alike.sort(key=lambda column: menu[column].reminders != offer.reminders)
        columns.append(alike[0] if alike else _column_by_total(offer, prior))
        is_second = offer.let_pass is not None and prior.assumes_follow_ups
        if is_second and menu[columns[-1]].reminders != offer.reminders:
            raise InputError(
                "its follow-ups are forecast for another number of reminders, each of which leaves "
                f"fewer to win. {_remedy(prior)}"
            )
    return columns


def _remedy(prior: Prior) -> str:
    if prior.source in (PUBLISHED, BELIEF):
        return f"Make it again with {command('published_prior', 'prior --published')}"
    return f"Make it for this menu, with {argument('study')}"


def _column_by_total(offer: Offer, prior: Prior) -> int:
    """Match an offer by its total, which only plain amounts of unknown timing allow."""
    remedy = _remedy(prior)
    if prior.offers or offer.at or offer.let_pass is not None:
        raise InputError(f"it has no offer like {offer.name!r}. {remedy}")
    if float(offer.amount) not in prior.amounts:
        raise InputError(f"it has no amount {offer.amount}. {remedy}")
    if prior.timing and (other := offer.parts.keys() - {prior.timing}):
        raise InputError(f"it is about {prior.timing} amounts and the study's are {other.pop()}")
    return prior.amount_index(float(offer.amount))


def menu_attributes(study: Study) -> dict[str, Any]:
    """The `amounts` and `offers` of a prior that has a column for each of a study's offers.

    Where the study has plain amounts alone, the prior takes that short form too.
    """
    offers = list(study.all_offers)
    return {
        "amounts": [float(offer.amount) for offer in offers],
        "offers": offers if study.offers or study.follow_up else None,
    }


def _aligned(prior: Prior, rows: list[str], columns: list[int], study: Study) -> Prior:
    tables = prior.tables(rows, columns)
    return replace(
        prior, groups=list(study.groups), columns=None, **menu_attributes(study), **tables
    )
