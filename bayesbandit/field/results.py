"""What a study found, in aggregate: nothing here names a case."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesbandit.field.books import Books
from bayesbandit.field.dispositions import OTHER, OUTCOMES
from bayesbandit.field.status import Status, status_of
from bayesbandit.inference.effects import Trial, contrast_table, rate_table
from bayesbandit.inference.representativeness import Representativeness, representativeness
from bayesbandit.inference.response_rates import ResponseRates, response_rates
from bayesbandit.study import Study


@dataclass(frozen=True, repr=False)
class Results:
    """The numbers behind a study's report.

    Attributes
    ----------
    study : Study
    status : Status
    offers : pandas.DataFrame
        A row per batch, group and amount: the logged probability, offers and completes.
    outcomes : pandas.Series
        Cases by outcome. A complete that came too late to count is "other".
    response_rates : ResponseRates
    representativeness : Representativeness
    rates, contrasts : pandas.DataFrame
        Adaptively weighted AIPW estimates with 95% intervals, from the batches that have closed,
        beside the raw and posterior ones. The rows without a `group` are for the population.
    beliefs : pandas.DataFrame
        Each cell's prior and posterior mean and 90% interval.
    amendments, corrections : pandas.DataFrame
    """

    study: Study
    status: Status
    offers: pd.DataFrame
    outcomes: pd.Series
    response_rates: ResponseRates
    representativeness: Representativeness
    rates: pd.DataFrame
    contrasts: pd.DataFrame
    beliefs: pd.DataFrame
    amendments: pd.DataFrame
    corrections: pd.DataFrame

    def __repr__(self) -> str:
        return f"<Results: {self.status.headline}>"


def results_of(books: Books) -> Results:
    invited, eligible, completes = books.count(), books.eligible(), books.count(books.counted)
    shares, settled = np.array(books.study.shares), books.settled
    trial = Trial(books.probabilities[settled], eligible[settled], completes[settled], shares)
    posterior = books.prior.update(trial.completes.sum(axis=0), trial.offers.sum(axis=0))
    cells = pd.MultiIndex.from_product(
        [range(1, len(settled) + 1), books.groups, books.prior.amounts],
        names=["batch", "group", "amount"],
    )
    offers = pd.DataFrame({"probability": books.probabilities.ravel()}, cells).reset_index()
    offers = offers.assign(
        date=books.batch_days.astype(str)[offers.batch.to_numpy(int) - 1],
        closed=settled[offers.batch.to_numpy(int) - 1],
        invited=invited.ravel().astype(int),
        eligible=eligible.ravel().astype(int),
        completes=completes.ravel().astype(int),
    )
    outcome = np.where(books.too_late, OTHER, books.offers.outcome)
    outcomes = pd.Series(np.bincount(outcome, minlength=len(OUTCOMES)), OUTCOMES)[::-1]
    columns = ["group", "amount", "mean", "low", "high"]
    before, after = (belief.summary()[columns] for belief in (books.prior, posterior))
    return Results(
        study=books.study,
        status=status_of(books),
        offers=offers,
        outcomes=outcomes,
        response_rates=response_rates(outcomes.to_dict()),
        representativeness=representativeness(
            list(books.groups),
            trial.completes.sum(axis=(0, 2)),
            trial.offers.sum(axis=(0, 2)),
            shares,
        ),
        rates=rate_table(trial, posterior),
        contrasts=contrast_table(trial, posterior),
        beliefs=before.merge(after, on=columns[:2], suffixes=("_prior", "_posterior")),
        amendments=books.designs[["after_batch", "change"]].iloc[1:],
        corrections=_corrections(books.outcome_log),
    )


def _corrections(log: pd.DataFrame) -> pd.DataFrame:
    """Counts only: a reason is free text, and may name someone."""
    moves = log.assign(before=log.groupby("position").outcome.shift().fillna("silent"))
    moves = moves[log.overrules.notna()].rename(columns={"outcome": "after"})
    return moves.groupby(["before", "after"]).size().reset_index(name="cases")
