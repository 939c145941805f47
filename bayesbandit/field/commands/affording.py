"""Does the budget still cover a study that is being amended?"""

import math
from bisect import bisect_left
from dataclasses import replace
from decimal import Decimal

from bayesbandit._util.consent import confirm
from bayesbandit._util.display import chance_text
from bayesbandit._util.errors import InputError
from bayesbandit._util.money import in_units
from bayesbandit.field.commands.gate import Change
from bayesbandit.field.ledger import accounts
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.frames.grouping import check_frame


def check_promises_are_covered(state: StudyState, was: Decimal) -> None:
    """A lower budget must hold, at the study's own risk, against the offers that are out."""
    from bayesbandit.allocation.release.risk import standing_risk
    from bayesbandit.allocation.state import DecisionState
    from bayesbandit.field.forecasting import decision_inputs

    budget, worst_case = state.study.budget, accounts.worst_case(state)
    spent = accounts.paid(state) + accounts.owed(state)
    if budget < spent:
        raise InputError(f"A budget of {budget:,} is less than the {spent:,} already spent.")
    problem, history = decision_inputs(state)
    now = DecisionState.from_history(problem, history)

    def holds(amount: Decimal | int) -> bool:
        lowered = replace(problem, budget=problem.budget - in_units(budget - amount))
        risk = standing_risk(replace(now, problem=lowered))[0]
        return amount >= worst_case or (problem.risk > 0 and risk <= problem.risk)

    if not holds(budget):
        least = bisect_left(range(math.ceil(worst_case) + 1), True, key=holds)
        raise InputError(
            f"A budget of {budget:,} does not cover what is already promised: the offers that are "
            f"out could bring the bill to {worst_case:,}. For now it cannot go below "
            f"{min(least, worst_case, was):,}."
        )


def check_still_possible(before: StudyState, after: StudyState) -> None:
    """Households need an offer in common, and the releases still to come must be paid for."""
    check_frame(after.study, after.frame)
    if after.closed_on or len(after.batches) >= len(after.study.release or ()):
        return
    from bayesbandit.allocation.release.risk import shortfall
    from bayesbandit.field.forecasting import decision_inputs

    # A study that is short already may take any step that does not cost more.
    costs_more = (
        after.study.budget < before.study.budget
        or len(after.case_ids) > len(before.case_ids)
        or (after.study.offered != before.study.offered)[:, : len(after.study.menu)].any()
    )
    if costs_more and (reason := shortfall(*decision_inputs(after))):
        raise InputError(f"Nothing was amended: {reason}")


def confirm_higher_costs(change: Change) -> None:
    """Reminders and fees are facts, and so are not refused. But the budget may not cover them."""
    from bayesbandit.allocation.release.risk import shortfall
    from bayesbandit.field.forecasting import chance_of_overspending, decision_inputs

    before, after = change.before, change.after
    study, question = after.study, "Go ahead without adding to the budget?"
    if study.arrivals or after.closed_on:
        return
    if not study.has_hard_cap:  # the gate looks after that
        chance = chance_of_overspending(after)
        if chance > max(study.overspend_risk or 0, chance_of_overspending(before)):
            doubt = (
                f"With this, the offers made have a chance of {chance_text(chance)} to overspend."
            )
            confirm(change.pending, doubt, question)
    if (reason := shortfall(*decision_inputs(after))) and not shortfall(*decision_inputs(before)):
        confirm(change.pending, f"With this, {reason}", question)
