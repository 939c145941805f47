"""What a study's status and report say of its reminders."""

from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd

from bayesbandit._util.errors import command
from bayesbandit._util.names import listing
from bayesbandit.allocation.state import DecisionState
from bayesbandit.field.ledger import accounts, reminders
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.field.results.projection import project
from bayesbandit.study.describing import HELD_FOR_A_REMINDER


def reminder_note(state: StudyState, now: DecisionState) -> str | None:
    """When the next one is due or, if the study does not say, what saying would gain."""
    study = state.study
    if study.holds_for_a_reminder and not state.closed_on:
        return _gain_of_declaring(state, now)
    if (day := reminders.next_date(state)) is None:
        return None
    due = reminders.due(state, day)
    which = listing(
        f"{(due == index).sum():,} of {reminder.label!r}"
        for index, reminder in enumerate(study.reminders or ())
        if (due == index).any()
    )
    sentence = f"The next reminders are due on {day}: {which}, less any who answer first."
    if cost := accounts.unsent_reminders(state):
        sentence += f" All those to come for these offers could cost {cost:,.2f} {study.currency}."
    return sentence


def _gain_of_declaring(state: StudyState, now: DecisionState) -> str:
    how = command("Campaign.amend(reminders=...)", "field amend --reminder or --no-reminders")
    gain = ""
    if len(state.batches) < state.study.batches:
        # Neither projection expects a reminder, so that they differ only by the money held.
        freed = now.problem.without_reminders(state.study)
        size, if_held = (
            project(state, DecisionState.from_history(problem, now.history)).effective_n
            for problem in (freed, replace(freed, reserve=now.problem.reserve))
        )
        gain = " Here that costs little."
        if (more := size - if_held) > 1 + 0.01 * if_held:
            gain = (
                f" If none is sent, saying so would add about {more:,.0f} to the effective sample."
            )
    return f"{HELD_FOR_A_REMINDER}{gain} To declare yours, or that there are none, use {how}."


def contact_table(state: StudyState) -> pd.DataFrame:
    """A row for each kind of contact: how many were `sent`, their `cost`, and the `completes`.

    A complete is put down to the last contact that its case had by that day.
    """
    invited, sent, study = state.invitations, state.reminders, state.study
    kinds = sent.mailings.groupby(["day", "name"])
    kind = kinds.ngroup().to_numpy(np.int64)[sent.mailing]
    last, in_time = (
        np.zeros(len(invited.case), np.int64),
        sent.dates <= invited.day[sent.invitation],
    )
    np.maximum.at(last, sent.invitation[in_time], 1 + kind[in_time])
    last[state.answered_attempt == 2] = 1 + kinds.ngroups
    completes = np.bincount(last[state.counted], minlength=2 + kinds.ngroups)

    def offers(rows: np.ndarray) -> tuple[int, Decimal]:
        return len(rows), accounts.total(
            state, lambda offer: offer.contact_cost or Decimal(0), rows
        )

    firsts, seconds = np.split(np.arange(len(state.offers.case)), [len(last)])
    invitations, cost = offers(firsts)
    rows = [("invitation", 0.0, invitations, cost + state.turned_away * study.contact_cost)]
    for (day, name), some in kinds:
        rows.append((name, day, some.cases.sum(), reminders.cost_of(some)))
    rows.append(("follow-up", np.nan, *offers(seconds)))
    table = pd.DataFrame(rows, columns=["contact", "day", "sent", "cost"])
    return table.assign(completes=completes).iloc[: None if study.follow_up else -1]
