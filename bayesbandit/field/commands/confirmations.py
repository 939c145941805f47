"""Ask about dates and steps that are more often a mistake than meant.

They are judged by the ledger and never by the clock, because users rehearse with future dates.
"""

from datetime import date

from bayesbandit._util.consent import Consent, confirm
from bayesbandit._util.errors import command
from bayesbandit.field.ledger.state import StudyState

HALF_A_YEAR = 183
_A_MONTH = 31


def confirm_date(state: StudyState, day: date, yes: Consent) -> None:
    """Ask about a date far from the ledger's last one, which probably has the wrong year."""
    study, last = state.study, max(filter(None, [state.last_day, state.closed_on]), default=None)
    planned = max(study.days_between_batches, study.response_window_days) + _A_MONTH
    if last and abs(days := (day - last).days) > max(HALF_A_YEAR, planned):
        side = "after" if days > 0 else "before"
        doubt = f"{day} is {abs(days):,} days {side} the ledger's last date, {last}."
        if days < 0:
            doubt += (
                f" If that one is wrong, mend it with {command('Campaign.redate', 'field redate')}."
            )
        confirm(yes, doubt, f"Is {day} right?")


def confirm_early_batch(state: StudyState, on: date, yes: Consent) -> None:
    """Ask about a batch soon after the last, which is probably meant to get that file again."""
    last = state.batch_days[-1].item()
    if 2 * (days := (on - last).days) <= state.study.days_between_batches:
        confirm(
            yes,
            f"Batch {len(state.batches)} was assigned only {days} day(s) earlier. To get its "
            f"offers again, give its own date, {last}.",
            f"Do you want a new batch, of other cases, on {on}?",
        )


def confirm_early_close(state: StudyState, yes: Consent) -> None:
    if (done := len(state.batches)) < state.study.batches:
        doubt = f"Only {done} of {state.study.batches} batches have been assigned."
        confirm(yes, doubt, "Do you want to close the whole study?")
