"""Write a design into the ledger, at the start or as an amendment."""

import math
import sqlite3
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

import pandas as pd

from bayesbandit.errors import InputError
from bayesbandit.field.frame import add_cases
from bayesbandit.field.schema import Entry
from bayesbandit.field.state import StudyState
from bayesbandit.money import in_units, money
from bayesbandit.names import listing
from bayesbandit.study.study import Study


def add_design(entry: Entry, study: Study, after_batch: int, change: str) -> None:
    text = replace(study, prior=None).to_toml()  # the ledger holds the prior itself
    entry.add_row("designs", after_batch=after_batch, change=change, study_file=text)


def amend(
    database: sqlite3.Connection,
    state: StudyState,
    budget: object,
    batches: int | None,
    cases: pd.Series | None,
    withdraw: Sequence[object],
) -> str:
    """Append the changed design, and say what changed."""
    study, changes, new_cases = state.study, [], None
    if budget is not None:
        study = replace(study, budget=money(budget, "budget"))
        if study.budget < state.study.budget:
            _check_promises_are_covered(state, study.budget)
        changes.append(f"Budget from {state.study.budget:,} to {study.budget:,} {study.currency}.")
    if batches is not None:
        study = replace(study, batches=batches)
        if batches < len(state.batches):
            raise InputError(
                f"{len(state.batches)} batches are assigned already; give the new total."
            )
        changes.append(f"Batches from {state.study.batches} to {batches}.")
    if withdraw:
        study = study.without(withdraw)
        gone = listing(state.offer_names[study.offer_index(name)] for name in withdraw)
        changes.append(f"Withdrew the offer {gone}; offers already made stand.")
    if cases is not None:
        new_cases = _new_cases(state, cases)
        added = new_cases.value_counts()
        groups = {
            name: replace(group, cases=(group.cases or 0) + int(added.get(name, 0)))
            for name, group in study.groups.items()
        }
        study = replace(study, groups=groups)
        changes.append(f"Added {len(new_cases):,} cases.")
    if not changes:
        raise InputError(
            "Say what to amend: the budget, the batches, more cases, or an offer to withdraw."
        )
    change = " ".join(changes)
    if study != state.study:
        entry = Entry(database, "amendment", change)
        add_design(entry, study, len(state.batches), change)
        if new_cases is not None:
            add_cases(entry, new_cases, list(study.groups))
    return change


def _check_promises_are_covered(state: StudyState, budget: Decimal) -> None:
    """A lower budget must hold, at the study's own risk, against the offers that are out."""
    from bayesbandit.allocation.outlook import outlook_of
    from bayesbandit.field.forecasting import inputs_of, risk_now

    study, spent, worst_case = state.study, state.paid() + state.owed(), state.worst_case()
    if budget < spent:
        raise InputError(f"A budget of {budget:,} is less than the {spent:,} already spent.")
    problem, history = inputs_of(state)
    outlook = outlook_of(problem, history)

    def holds(amount: Decimal | int) -> bool:
        lowered = problem._replace(budget=problem.budget - in_units(study.budget - amount))
        return amount >= worst_case or (
            problem.risk > 0 and risk_now(lowered, outlook) <= problem.risk
        )

    if not holds(budget):
        least = bisect_left(range(math.ceil(worst_case) + 1), True, key=holds)
        raise InputError(
            f"A budget of {budget:,} does not cover what is already promised: the offers that are "
            f"out could bring the bill to {worst_case:,}. For now it cannot go below "
            f"{min(least, worst_case, study.budget):,}."
        )


def _new_cases(state: StudyState, cases: pd.Series) -> pd.Series:
    """The cases not yet in the ledger, so that a grown frame can be given whole."""
    position = state.case_ids.get_indexer(cases.index)
    moved = (position >= 0) & (state.groups[state.case_groups[position]] != cases.to_numpy())
    if moved.any():
        raise InputError(
            f"These cases are in the ledger under another group: {listing(cases.index[moved])}."
        )
    new = cases[position < 0]
    known, given = (
        ids.str.replace(r"^0+|[.,]0+$", "", regex=True).str.casefold()
        for ids in (state.case_ids, new.index)
    )
    if (respelled := given.isin(known)).any():
        raise InputError(
            "These ids differ from cases in the ledger only in zeros or letter case, and may be "
            f"the same people: {listing(new.index[respelled])}. Write ids as the ledger has them."
        )
    return new
