"""What a study has paid and owes, in exact decimals."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesbandit._util.arrays import Floats, Mask, Places
from bayesbandit.field.ledger import reminders
from bayesbandit.field.ledger.dispositions import COMPLETE
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.study.offers import Offer


def total(state: StudyState, price_of: Callable[[Offer], Decimal], rows: Places) -> Decimal:
    """The sum of a price over some of the offers made."""
    counts = np.bincount(state.offers.offer[rows], minlength=state.shape[2])
    prices = map(price_of, state.study.all_offers)
    return sum((int(n) * price for n, price in zip(counts, prices, strict=True)), Decimal(0))


def promises(state: StudyState, rows: Places) -> Decimal:
    """The sum of the promised parts of some of the offers made."""
    return total(state, lambda offer: offer.promised, rows)


def due_by_case(state: StudyState) -> Floats:
    """For each invited case: the promise that its complete has earned, paid or not."""
    return np.asarray(state.promised(state.answered) * state.counted)


def paid_by_case(state: StudyState) -> Floats:
    """For each invited case: all that payouts have given it."""
    invited = state.invitations
    return np.asarray(state.promised(invited.paid_for) * (invited.payout > 0))


def to_pay(state: StudyState) -> Mask:
    """The invited cases that have had less than they are due."""
    return due_by_case(state) > paid_by_case(state)


def overpaid(state: StudyState) -> Mask:
    """The invited cases whose complete was paid, and later undone or found to be due less."""
    return due_by_case(state) < paid_by_case(state)


def _paid_to(state: StudyState, cases: Mask) -> Decimal:
    invited = state.invitations
    return promises(state, invited.paid_for[cases & (invited.payout > 0)])


def _sent(state: StudyState) -> Decimal:
    """All that went out with the offers."""
    offers = total(state, state.study.cost_per_invitation, np.arange(len(state.offers.case)))
    return offers + state.turned_away * state.study.contact_cost


def _fees(state: StudyState, completing: Mask | bool = False) -> Decimal:
    """Those on completes and on their promises, paid out or not; with some cases `completing`."""
    invited, study = state.invitations, state.study
    completes = state.counted | completing
    earned = np.where(completing, invited.latest, state.answered)
    # A service keeps its cut of a payment that turns out to be too large.
    is_paid_more = paid_by_case(state) > state.promised(earned) * completes
    charged_on = np.where(is_paid_more, invited.paid_for, earned)[completes | is_paid_more]
    return int(completes.sum()) * study.completion_fee + total(state, study.service_fee, charged_on)


def paid(state: StudyState) -> Decimal:
    """The money spent: contact costs, reminders, prepaid parts, fees and payouts."""
    payouts = _paid_to(state, state.invitations.payout > 0)
    return _sent(state) + state.reminders.cost + _fees(state) + payouts


def owed(state: StudyState, among: Mask | bool = True) -> Decimal:
    """The promises that completes have earned, and no payout has yet paid."""
    cases = to_pay(state) & among
    return promises(state, state.answered[cases]) - _paid_to(state, cases)


def lost(state: StudyState) -> Decimal:
    """The money paid beyond what is due, with its fee, which cannot be got back."""

    def with_fee(offer: Offer) -> Decimal:
        return offer.promised + state.study.service_fee(offer)

    cases = overpaid(state)
    due = total(state, with_fee, state.answered[cases & state.counted])
    return total(state, with_fee, state.invitations.paid_for[cases]) - due


def payment_amounts(state: StudyState, which: Mask) -> NDArray[Any]:
    """The exact amounts of some `state.payments`. A top-up is the gap between two promises."""
    _, invitation, attempt, is_top_up = (column[which] for column in state.payments)
    promised = state.by_offer(lambda offer: offer.promised)
    first = promised[state.offers.offer[invitation]]
    second = promised[state.offers.offer[state.invitations.latest[invitation]]]
    return np.where(attempt == 1, first, np.where(is_top_up, second - first, second))


def pending(state: StudyState) -> Mask:
    """The invited cases whose skipped complete may yet be mended and owed."""
    return np.asarray(state.skipped & (state.invitations.outcome != COMPLETE))


def held(state: StudyState) -> Decimal:
    """What the skipped completes would cost, were they mended."""
    return total(state, state.study.cost_per_complete, state.invitations.latest[pending(state)])


def worst_case(state: StudyState) -> Decimal:
    """The bill for the offers made so far, if everyone who still can were to complete."""
    invited = state.invitations
    silent = invited.outcome != COMPLETE
    # One that came between two windows does not count, and could be repeated in the second.
    may_repeat = state.too_late & (state.answered < invited.latest)
    in_time = state.latest_is_open | state.takes_late_completes | state.skipped
    possible = in_time & (silent | may_repeat)
    fees = _fees(state, possible) - _fees(state)
    unpaid = promises(state, invited.latest[possible]) - _paid_to(state, possible)
    return paid(state) + owed(state) + fees + unpaid + unsent_reminders(state)


def unsent_reminders(state: StudyState) -> Decimal:
    """What those still to be sent would cost, if no further case answered."""
    counts = reminders.unsent(state).sum(axis=0)
    pairs = zip(counts, state.study.reminders or (), strict=True)
    return sum((int(count) * reminder.cost for count, reminder in pairs), Decimal(0))


def costs(state: StudyState) -> dict[str, Decimal]:
    """All that is paid or owed, by what it bought."""
    every = np.arange(len(state.offers.case))
    prepaid = total(state, lambda offer: offer.sent, every)
    contacts = _sent(state) - prepaid
    fees, reminded = _fees(state), state.reminders.cost
    promised = paid(state) + owed(state) - prepaid - contacts - reminded - fees
    return {
        "prepaid incentives": prepaid,
        "promised incentives": promised,
        "contacts": contacts,
        **({"reminders": reminded} if len(state.reminders.mailings) else {}),
        "fees": fees,
    }
