"""What a study found, in aggregate: nothing here names a case."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesbandit.allocation.outlook import outlook_of
from bayesbandit.field.dispositions import OTHER, OUTCOMES
from bayesbandit.field.forecasting import finished_batches, inputs_of
from bayesbandit.field.state import StudyState
from bayesbandit.field.status import Status
from bayesbandit.inference.effects import Experiment, contrast_table, rate_table
from bayesbandit.inference.representativeness import Representativeness, representativeness
from bayesbandit.inference.response_rates import ResponseRates, response_rates
from bayesbandit.study.study import Study


@dataclass(frozen=True, repr=False)
class Results:
    """The numbers behind a study's report.

    Attributes
    ----------
    study : Study
    status : Status
    offers : pandas.DataFrame
        A row per batch, group and offer: the logged probability, offers and completes.
    outcomes : pandas.Series
        Cases by outcome. A complete that came too late to count is "other".
    response_rates : ResponseRates
    representativeness : Representativeness
    rates, contrasts : pandas.DataFrame
        Adaptively weighted AIPW estimates with 95% intervals, from the finished batches,
        beside the raw and posterior ones. The rows without a `group` are for the population.
        A contrast is of `offer` against `against_offer`, whose amounts are `amount` and `against`.
    beliefs : pandas.DataFrame
        Each cell's prior and posterior mean and 90% interval.
    assumptions : list of str
        What the prior had to assume.
    amendments, corrections : pandas.DataFrame
    undone : dict
        How many entries of each kind were undone.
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
    assumptions: list[str]
    amendments: pd.DataFrame
    corrections: pd.DataFrame
    undone: dict[str, int]

    def __repr__(self) -> str:
        return f"<Results: {self.status.headline}>"


def results_of(state: StudyState, status: Status, undone: dict[str, int]) -> Results:
    study, outlook = state.study, outlook_of(*inputs_of(state))
    invited, eligible, completes = state.count(), state.eligible(), state.count(state.counted)
    shares, finished = study.targets.shares, finished_batches(state, outlook)
    experiment = Experiment(
        state.probabilities[finished], eligible[finished], completes[finished], shares
    )
    weights, alpha, beta = outlook.beliefs[:3]
    posterior = replace(
        state.prior, weights=weights, alpha=alpha, beta=beta, has_vague=False, forecast=None
    )
    batch, group, offer = np.indices(state.shape).reshape(3, -1)
    offers = {
        "batch": batch + 1,
        "group": state.groups[group],
        "offer": state.offer_names[offer],
        "amount": np.array(state.prior.amounts)[offer],
        "probability": state.probabilities.ravel(),
        "date": state.batch_days.astype(str)[batch],
        "closed": state.window_closed[batch],
        "finished": finished[batch],
        "invited": invited.ravel().astype(int),
        "eligible": eligible.ravel().astype(int),
        "completes": completes.ravel().astype(int),
    }
    outcome = np.where(state.too_late, OTHER, state.invitations.outcome)
    outcomes = pd.Series(np.bincount(outcome, minlength=len(OUTCOMES)), OUTCOMES)[::-1]
    before, after = (belief.summary() for belief in (state.prior, posterior))
    figures = ["mean", "low", "high"]
    beliefs = before[["group", "amount"]].assign(
        offer=np.tile(state.offer_names, len(state.groups))
    )
    return Results(
        study=study,
        status=status,
        offers=pd.DataFrame(offers),
        outcomes=outcomes,
        response_rates=response_rates(outcomes.to_dict()),
        representativeness=representativeness(
            list(state.groups),
            experiment.completes.sum(axis=(0, 2)),
            experiment.offers.sum(axis=(0, 2)),
            shares,
        ),
        rates=rate_table(experiment, posterior),
        contrasts=contrast_table(experiment, posterior, study.contrasts),
        beliefs=beliefs.join(
            [before[figures].add_suffix("_prior"), after[figures].add_suffix("_posterior")]
        ),
        assumptions=state.prior.assumptions,
        amendments=state.designs[["after_batch", "change"]].iloc[1:],
        undone=undone,
        corrections=_corrections(state.outcome_log),
    )


def _corrections(log: pd.DataFrame) -> pd.DataFrame:
    """Counts only: a reason is free text, and may name someone."""
    moves = log.assign(before=log.groupby("position").outcome.shift().fillna("silent"))
    moves = moves[log.overrules.notna()].rename(columns={"outcome": "after"})
    return moves.groupby(["before", "after"]).size().reset_index(name="cases")
