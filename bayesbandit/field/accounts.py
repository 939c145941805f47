"""What a study has paid and owes, in exact decimals."""

from collections.abc import Callable
from decimal import Decimal

import numpy as np

from bayesbandit.arrays import Mask, Places
from bayesbandit.field.dispositions import COMPLETE
from bayesbandit.field.state import StudyState
from bayesbandit.offers import Offer


def total(state: StudyState, price_of: Callable[[Offer], Decimal], rows: Places) -> Decimal:
    """The sum of a price over some of the offers made."""
    counts = np.bincount(state.offers.offer[rows], minlength=state.shape[2])
    prices = map(price_of, state.study.all_offers)
    return sum((int(n) * price for n, price in zip(counts, prices, strict=True)), Decimal(0))


def promises(state: StudyState, rows: Places) -> Decimal:
    """The sum of the promised parts of some of the offers made."""
    return total(state, lambda offer: offer.promised, rows)


def to_pay(state: StudyState) -> Mask:
    """The invited cases whose complete was promised something, and is in no payout yet."""
    promised = state.promised(state.answered) > 0
    return np.asarray(state.counted & promised & (state.invitations.payout == 0))


def paid(state: StudyState) -> Decimal:
    """Contact costs, prepaid parts, fees and payouts."""
    sent = total(state, state.study.cost_per_invitation, np.arange(len(state.offers.case)))
    fees = int(state.counted.sum()) * state.study.completion_fee
    return sent + fees + promises(state, state.invitations.paid_for[state.invitations.payout > 0])


def owed(state: StudyState) -> Decimal:
    return promises(state, state.answered[to_pay(state)])


def lost(state: StudyState) -> Decimal:
    """Payouts for completes that were later undone, or found to be owed less. They are gone."""
    invited = state.invitations
    undone, overpaid = (invited.payout > 0) & ~state.counted, paid_amiss(state) > 0
    still_due = promises(state, state.answered[overpaid])
    return promises(state, invited.paid_for[undone | overpaid]) - still_due


def paid_amiss(state: StudyState) -> Places:
    """For each invited case: 1 if its complete was paid more than is now due, −1 if less."""
    invited = state.invitations
    excess = state.promised(invited.paid_for) - state.promised(state.answered)
    return np.asarray(np.sign(excess) * (state.counted & (invited.payout > 0)), dtype=np.int64)


def held(state: StudyState) -> Decimal:
    """What the skipped completes would cost, were they mended."""
    pending = _skipped(state) & (state.invitations.outcome != COMPLETE)
    return total(state, state.study.cost_per_complete, state.invitations.latest[pending])


def worst_case(state: StudyState) -> Decimal:
    """The bill for the offers made so far, if everyone who still can were to complete."""
    invited = state.invitations
    silent = invited.outcome != COMPLETE
    # One that came between two windows does not count, and could be repeated in the second.
    may_repeat = state.too_late & (state.answered < invited.latest)
    in_time = state.latest_is_open | state.takes_late_completes | _skipped(state)
    possible = in_time & (silent | may_repeat)
    fees = int(possible.sum()) * state.study.completion_fee
    unpaid = promises(state, invited.latest[possible & (invited.payout == 0)])
    return paid(state) + owed(state) + fees + unpaid


def _skipped(state: StudyState) -> Mask:
    return state.invitations.claimed & np.isnat(state.invitations.overruled_through)


def costs(state: StudyState) -> dict[str, Decimal]:
    """All that is paid or owed, by what it bought."""
    every = np.arange(len(state.offers.case))
    prepaid = total(state, lambda offer: offer.sent, every)
    contacts = total(state, state.study.cost_per_invitation, every) - prepaid
    fees = int(state.counted.sum()) * state.study.completion_fee
    promised = paid(state) + owed(state) - prepaid - contacts - fees
    return {
        "prepaid incentives": prepaid,
        "promised incentives": promised,
        "contacts": contacts,
        "fees": fees,
    }
