"""Refuse a study whose keys, each valid by itself, do not fit together."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bayesbandit._util.checks import number
from bayesbandit._util.errors import InputError
from bayesbandit._util.names import fold, listing
from bayesbandit.study import toml
from bayesbandit.study.sections import ROUNDING

if TYPE_CHECKING:
    from bayesbandit.study.study import Study

MAX_SECOND_OFFERS = 200


def check_consistency(study: "Study") -> None:
    _check_menu(study)
    _check_arrivals(study)
    _check_schedule(study)
    _check_reminders(study)
    _check_groups(study)
    _check_money(study)


def _check_menu(study: "Study") -> None:
    if study.offers and (study.amounts or study.payment):
        raise InputError("Give either [offers] tables, or amounts and payment, but not both.")
    absent = [key for key in ("amounts", "payment") if getattr(study, key) is None]
    if absent and not study.offers:
        raise InputError(f"{listing(absent)} must be set, unless there are [offers] tables.")
    if study.probability_floor is not None:
        name = f"probability_floor, with {len(study.menu)} offers,"
        number(study.probability_floor, name, 0, 1 / len(study.menu))
    if study.reference is not None:
        _check_on_menu(study, [study.reference], "reference")
    pairs = int((study.follows >= 0).sum())
    if study.follow_up and not 1 <= pairs <= MAX_SECOND_OFFERS:
        raise InputError(
            f"The first offers and the follow-up amounts make {pairs} pairs, and "
            f"there must be 1 to {MAX_SECOND_OFFERS}. A follow-up amount is the whole new "
            "promise, so it is never below the first."
        )
    if len({fold(offer.name) for offer in study.all_offers}) < len(study.all_offers):
        raise InputError('An offer has the name of a follow-up. Take ", then" out of it.')


def _check_arrivals(study: "Study") -> None:
    if study.entry_page and not study.arrivals:
        raise InputError("[entry_page] is for a study with [arrivals].")
    if not study.arrivals:
        return
    given = [key for key in toml.SCHEDULE if getattr(study, key) != 1]
    given += [key for key in toml.FOR_FRAMES if getattr(study, key) not in (None, ())]
    if given:
        raise InputError(
            f"A study with [arrivals] has no frame and no batches. Take out {listing(given)}."
        )
    if any(offer.prepaid or offer.contact_cost != study.contact_cost for offer in study.menu):
        raise InputError(
            "In a study with [arrivals] every offer is promised, and every arrival has the "
            'same contact_cost. Use payment = "promised", and no prepaid part.'
        )


def _check_schedule(study: "Study") -> None:
    if len(study.release or ()) > study.batches:
        raise InputError(
            f"release names {len(study.release_shares)} batches, and there are only "
            f"{study.batches}. batches counts every release, those of follow-ups included."
        )
    first = int(np.argmax(study.release_shares > 0)) if study.release else 0
    if study.follow_up and (needed := first + study.batches_until_follow_up + 1) > study.batches:
        raise InputError(
            "A follow-up goes out once the first offer's window has closed, so this schedule "
            f"needs at least {needed} batches; it has {study.batches}."
        )


def _check_reminders(study: "Study") -> None:
    if study.reminders is None and any(offer.reminders is not None for offer in study.menu):
        raise InputError("An offer says how many reminders it gets, so list the study's.")
    window = study.response_window_days
    if not study.reminders or (last := study.reminders[-1].day) < window:
        return
    if study.follow_up or not study.pay_late:
        why = "a follow-up may have gone out" if study.follow_up else "no complete counts"
        raise InputError(
            f"A reminder is on day {last}, but the window ends with day {window - 1}, and "
            f"after that {why}. Make response_window_days longer than {last}."
        )


def _check_targets(study: "Study") -> None:
    shares = {name: group.target_share for name, group in study.groups.items()}
    if study.margins and any(shares.values()):
        raise InputError("Give either [margins] or each group's target_share, but not both.")
    if study.margins or not shares:
        return
    if lacking := [name for name, share in shares.items() if share is None]:
        raise InputError(f'In [groups."{lacking[0]}"]: target_share must be set.')
    if abs((total := sum(filter(None, shares.values()))) - 1) > ROUNDING:
        raise InputError(f"The groups' target_share values sum to {total:g}, not 1.")


def _check_groups(study: "Study") -> None:
    _check_targets(study)
    allowed = study.follow_up.amounts if study.follow_up else ()
    for name, group in study.groups.items():
        if foreign := [amount for amount in group.follow_up or () if amount not in allowed]:
            raise InputError(
                f"In group {name!r}: {listing(foreign)} is not among [follow_up]'s amounts."
            )
        if group.amounts and study.offers:
            raise InputError(f'Group {name!r} must list its menu by name: offers = ["..."].')
        _check_on_menu(study, group.limited_to, f"group {name!r}")


def _check_on_menu(study: "Study", names: Sequence[object], where: str) -> None:
    try:
        indices = [study.offer_index(name) for name in names]
    except InputError as error:
        raise InputError(f"In {where}: {error}") from None
    if len(set(indices)) < len(indices):
        raise InputError(f"In {where}: an offer is listed twice.")


def _check_money(study: "Study") -> None:
    if study.budget == 0:
        raise InputError("budget must be above zero.")
    if study.arrivals or not study.bill_is_uncertain:
        return
    if study.overspend_risk is None:
        raise InputError(
            "The bill depends on who completes, so set overspend_risk: the accepted chance "
            "of passing the budget, such as 0.01, or 0 for a hard cap."
        )
    if study.overspend_risk == 0 and study.pay_late and study.pays_per_complete:
        raise InputError(
            "A hard cap (overspend_risk = 0) needs pay_late = false; otherwise any silent "
            "case could still claim its offer."
        )
