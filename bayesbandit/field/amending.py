"""Write a design into the ledger, at the start or as an amendment."""

import sqlite3
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from bayesbandit.errors import InputError, listing
from bayesbandit.field.books import Books
from bayesbandit.field.frame import append_cases
from bayesbandit.field.ledger import append
from bayesbandit.study import Study, money


def append_design(
    database: sqlite3.Connection, study: Study, after_batch: int, change: str
) -> None:
    text = replace(study, prior=None).to_toml()  # the ledger holds the prior itself
    append(database, "designs", after_batch=[after_batch], change=[change], study_file=[text])


def amend(
    database: sqlite3.Connection,
    books: Books,
    budget: object,
    batches: int | None,
    cases: pd.Series | None,
    withdraw: Sequence[object],
) -> str:
    """Append the changed design, and say what changed."""
    study, changes = books.study, []
    if budget is not None:
        study = replace(study, budget=money(budget, "budget"))
        if study.budget < (spent := books.paid() + books.incentives(books.owed)):
            raise InputError(
                f"A budget of {study.budget:,} is less than the {spent:,} already spent."
            )
        changes.append(f"Budget from {books.study.budget:,} to {study.budget:,} {study.currency}.")
    if batches is not None:
        study = replace(study, batches=batches)
        if batches < len(books.batches):
            raise InputError(
                f"{len(books.batches)} batches are assigned already; give the new total."
            )
        changes.append(f"Batches from {books.study.batches} to {batches}.")
    if withdraw:
        gone = [money(amount, "An amount") for amount in withdraw]
        study = _without(study, gone)
        changes.append(f"Withdrew the amount {listing(gone)}; offers already made stand.")
    if cases is not None:
        new = _new_cases(books, cases)
        append_cases(database, new, len(books.case_ids))
        added = new.value_counts()
        groups = {
            n: replace(g, cases=(g.cases or 0) + int(added.get(n, 0)))
            for n, g in study.groups.items()
        }
        study = replace(study, groups=groups)
        changes.append(f"Added {len(new):,} cases.")
    if not changes:
        raise InputError(
            "Say what to amend: the budget, the batches, more cases, or an amount to withdraw."
        )
    if study != books.study:
        append_design(database, study, len(books.batches), " ".join(changes))
    return " ".join(changes)


def _without(study: Study, gone: Sequence[object]) -> Study:
    if unknown := [amount for amount in gone if amount not in study.amounts]:
        raise InputError(f"{listing(unknown)} is not on the menu: {listing(study.amounts)}.")
    groups = {}
    for name, group in study.groups.items():
        menu = tuple(amount for amount in group.amounts or study.amounts if amount not in gone)
        if not menu:
            raise InputError(f"That would leave group {name!r} with no amount to offer.")
        groups[name] = replace(group, amounts=menu)
    return replace(study, groups=groups)


def _new_cases(books: Books, cases: pd.Series) -> pd.Series:
    """The cases not yet in the ledger, so that a grown frame can be given whole."""
    position = books.case_ids.get_indexer(cases.index)
    moved = (position >= 0) & (books.groups[books.case_groups[position]] != cases.to_numpy())
    if moved.any():
        raise InputError(
            f"These cases are in the ledger under another group: {listing(cases.index[moved])}."
        )
    new = cases[position < 0]
    known, given = (
        ids.str.replace(r"^0+|[.,]0+$", "", regex=True).str.casefold()
        for ids in (books.case_ids, new.index)
    )
    if (respelled := given.isin(known)).any():
        raise InputError(
            "These ids differ from cases in the ledger only in zeros or letter case, and may be "
            f"the same people: {listing(new.index[respelled])}. Write ids as the ledger has them."
        )
    return new
