"""What a study found, in aggregate: nothing here names a case."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Mask
from bayesbandit.allocation.forecast.rates import Posterior
from bayesbandit.estimators.representativeness import (
    Representativeness,
    representativeness,
    variance_within_groups,
)
from bayesbandit.estimators.response_rates import ResponseRates, response_rates
from bayesbandit.estimators.weights import effective_size
from bayesbandit.field.forecasting import finished_batches
from bayesbandit.field.ledger import accounts
from bayesbandit.field.ledger.dispositions import COMPLETE, OTHER, OUTCOMES, still_open
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.field.results.attributes import Attributes
from bayesbandit.field.results.experiments import (
    first_offer_effects,
    first_offer_experiment,
    follow_up_effects,
)
from bayesbandit.field.results.methods import methods_paragraph, sharp_changes
from bayesbandit.field.results.overview import status_of
from bayesbandit.field.results.reminders import contact_table
from bayesbandit.field.results.status import Status
from bayesbandit.field.results.unsettled import Unsettled
from bayesbandit.field.results.weighting import LEAST_CHANCE, Weights, compute_weights
from bayesbandit.field.results.who_answered import bias_table, composition_table
from bayesbandit.priors.prior import Prior
from bayesbandit.study.study import Study

_DRAWS = 2000


@dataclass(frozen=True, repr=False)
class Results:
    """The numbers behind a study's report.

    Attributes
    ----------
    study : Study
    status : Status
    methods : str
        How offers were assigned, and where the prior came from.
    sharp_changes : list of str
        Each sharp change in the offers between batches, with what had happened before it.
    costs : pandas.DataFrame
        Incentives, contacts and fees: the `total`, `per_complete` and `per_effective` complete.
    contacts : pandas.DataFrame
        The invitation, each reminder with its `day`, and any follow-up: how many were `sent`, their
        `cost`, and the `completes` whose last contact it was.
    rates_by_offer : pandas.DataFrame
        AAPOR's rates for the cases with each first offer. They are raw, unlike `rates`.
    bias : pandas.DataFrame
        For the frame's `columns`: the means of the frame and the completes, and the bias, before
        and after weighting. `low`, `high`, `p_value` and `clear` are of the bias after, as below.
    composition : pandas.DataFrame
        For the survey's `items`: the `mean` under each offer, its `difference` from the reference
        with a 95% interval and `p_value`, and the mean of those `brought_in`. `clear` allows
        for the number of comparisons.
    members : ndarray (group, level)
        Whether each group has each level in `status.margins`.
    offers : pandas.DataFrame
        A row per batch, group and offer: the logged probability, offers and completes.
    outcomes : pandas.Series
        Cases by outcome. A complete that came too late to count is "other".
    response_rates, weighted_response_rates : ResponseRates
        By count, and by design × invitation × phase weights.
    phases : pandas.DataFrame
        First offers and follow-ups: how many, their completes, and the plain and weighted rate.
    two_phase_effective_n : float
        Kish's effective size of the two-phase weights.
    outside_phase_two : float
        The share of silent cases that those weights do not stand for: their chance of a follow-up
        was under a tenth.
    representativeness : Representativeness
        By the study's groups alone.
    r_indicator_with_columns : float or None
        The R-indicator by the groups and the frame's `columns`, if any were given.
    rates, contrasts : pandas.DataFrame
        Adaptively weighted AIPW estimates with 95% intervals, from the finished batches,
        beside the raw and posterior ones. The rows without a `group` are for the population.
        A contrast is of `offer` against `against_offer`, whose amounts are `amount` and `against`.
    follow_up_rates, follow_up_contrasts : pandas.DataFrame
        The same for follow-ups, among those who let the first offer named in `after` pass.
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
    methods: str
    sharp_changes: list[str]
    costs: pd.DataFrame
    contacts: pd.DataFrame
    rates_by_offer: pd.DataFrame
    bias: pd.DataFrame
    composition: pd.DataFrame
    members: np.ndarray
    offers: pd.DataFrame
    outcomes: pd.Series
    response_rates: ResponseRates
    weighted_response_rates: ResponseRates
    phases: pd.DataFrame
    two_phase_effective_n: float
    outside_phase_two: float
    representativeness: Representativeness
    r_indicator_with_columns: float | None
    rates: pd.DataFrame
    contrasts: pd.DataFrame
    follow_up_rates: pd.DataFrame
    follow_up_contrasts: pd.DataFrame
    beliefs: pd.DataFrame
    assumptions: list[str]
    amendments: pd.DataFrame
    corrections: pd.DataFrame
    undone: dict[str, int]

    def __repr__(self) -> str:
        return f"<Results: {self.status.headline}>"


def build_results(
    state: StudyState,
    payouts: pd.DataFrame,
    unsettled: Unsettled,
    undone: dict[str, int],
    in_frame: Attributes,
    answers: Attributes,
) -> Results:
    status, now = status_of(state, payouts, unsettled.anonymous())
    study, finished = state.study, finished_batches(state, now.forecast)
    invited, eligible, completes = map(state.count, (None, ~state.wasted, state.lags >= 0))
    posterior = _posterior(state.prior, now.forecast.posterior[0], len(now.problem.prior.weights))
    batch, group, offer = np.indices(state.shape).reshape(3, -1)
    offers = {
        "batch": batch + 1,
        "group": state.groups[group],
        "offer": state.offer_names[offer],
        "amount": np.array(state.prior.amounts)[offer],
        "attempt": study.attempts[offer],
        "probability": state.probabilities.ravel(),
        "date": state.batch_days.astype(str)[batch],
        "closed": state.window_closed[batch],
        "finished": finished[batch],
        "invited": invited.ravel().astype(int),
        "eligible": eligible.ravel().astype(int),
        "completes": completes.ravel().astype(int),
    }
    uncounted = (state.invitations.outcome == COMPLETE) & ~state.counted
    outcome = np.where(uncounted, OTHER, state.invitations.outcome)
    outcomes = pd.Series(np.bincount(outcome, minlength=len(OUTCOMES)), OUTCOMES)[::-1]
    case_weights = compute_weights(state)
    base = case_weights.design * case_weights.invitation * case_weights.phase
    weighted = dict(zip(OUTCOMES, np.bincount(outcome, base, len(OUTCOMES)), strict=True))
    rates, contrasts = first_offer_effects(state, finished, posterior)
    follow_up_rates, follow_up_contrasts = follow_up_effects(state, finished, posterior)
    before, after = (belief.summary() for belief in (state.prior, posterior))
    figures = ["mean", "low", "high"]
    beliefs = before[["group", "amount"]].assign(
        offer=np.tile(state.offer_names, len(state.groups))
    )
    by_groups, with_columns = _representativeness(state, finished, in_frame)
    return Results(
        study=study,
        status=status,
        methods=methods_paragraph(state),
        sharp_changes=[] if study.arrivals else sharp_changes(state),
        costs=_costs(state, status),
        contacts=contact_table(state),
        rates_by_offer=_rates_by_offer(state, outcome),
        bias=bias_table(state, case_weights, in_frame),
        composition=composition_table(state, finished, case_weights, answers),
        members=state.targets.members,
        offers=pd.DataFrame(offers),
        outcomes=outcomes,
        response_rates=response_rates(outcomes.to_dict()),
        representativeness=by_groups,
        r_indicator_with_columns=with_columns,
        weighted_response_rates=response_rates(weighted),
        phases=_phases(state, case_weights),
        two_phase_effective_n=effective_size(case_weights.two_phase[state.counted]),
        outside_phase_two=_outside_phase_two(state, case_weights),
        rates=rates,
        contrasts=contrasts,
        follow_up_rates=follow_up_rates,
        follow_up_contrasts=follow_up_contrasts,
        beliefs=beliefs.join(
            [before[figures].add_suffix("_prior"), after[figures].add_suffix("_posterior")]
        ),
        assumptions=state.prior.assumptions,
        amendments=state.designs[["after_batch", "change"]].iloc[1:],
        undone=undone,
        corrections=_corrections(state.outcome_log),
    )


def _representativeness(
    state: StudyState, finished: Mask, in_frame: Attributes
) -> tuple[Representativeness, float | None]:
    """The indicators by groups; and the R-indicator with the frame's other columns, if any."""
    invited, shares = state.invitations, state.targets.shares
    settled = finished[invited.batch] & ~state.wasted[: len(invited.case)]
    effect = first_offer_experiment(state, finished)[0].household_effect
    completes = state.by_group(settled & state.counted).astype(float)
    eligible = state.by_group(settled).astype(float)
    by_groups = representativeness(list(state.groups), completes, eligible, shares, effect)
    if not in_frame or np.isnan(by_groups.r_indicator):
        return by_groups, None
    columns = np.column_stack(list(in_frame.values()))[invited.case[settled]]
    completed, group = state.counted[settled].astype(float), invited.group[settled]
    within = variance_within_groups(columns, completed, group, shares, effect)
    return by_groups, 1 - 2 * (((1 - by_groups.r_indicator) / 2) ** 2 + within) ** 0.5


def _posterior(prior: Prior, beliefs: Posterior, prior_tables: int) -> Prior:
    """With draws in its `forecast`. Components past the `prior_tables` are pooled ones."""
    weights, alpha = beliefs.weights, beliefs.rate * beliefs.size
    beta = beliefs.size - alpha
    rng = np.random.default_rng(0)
    table = rng.choice(len(weights), _DRAWS, p=weights)
    # A pooled table's cells all rest on one regression, whose error does not average away.
    pooled = (beliefs.origin >= prior_tables)[table, None, None]
    shared = pooled * beliefs.shared_error[table] * rng.standard_normal((_DRAWS, 1, alpha.shape[2]))
    draws = (rng.beta(alpha[table], beta[table]) + shared).clip(0, 1)
    return replace(prior, weights=weights, alpha=alpha, beta=beta, has_vague=False, forecast=draws)


def _costs(state: StudyState, status: Status) -> pd.DataFrame:
    parts = accounts.costs(state)
    table = pd.DataFrame(
        [*parts.items(), ("in all", sum(parts.values()))], columns=["cost", "total"]
    )
    total = table.total.astype(float)
    return table.assign(
        per_complete=total / (state.counted.sum() or np.nan),
        per_effective=total / (status.effective_n or np.nan),
    )


def _rates_by_offer(state: StudyState, outcome: np.ndarray) -> pd.DataFrame:
    rows = []
    for index, offer in enumerate(state.study.menu):
        counts = np.bincount(outcome[state.invitations.offer == index], minlength=len(OUTCOMES))
        rates = response_rates(dict(zip(OUTCOMES, counts.tolist(), strict=True))).rates
        rows.append({"offer": offer.name, "invited": int(counts.sum()), **rates})
    return pd.DataFrame(rows).drop(columns=["RR5", "RR6"], errors="ignore")


def _phases(state: StudyState, weights: Weights) -> pd.DataFrame:
    made, rows = state.offers, []
    attempt = state.study.attempts[made.offer]
    base = (weights.design * weights.invitation)[made.invitation]
    base *= np.where(attempt == 2, weights.phase[made.invitation], 1)
    for phase in (1, 2) if state.study.follow_up else (1,):
        in_phase = attempt == phase
        eligible, won = in_phase & ~state.wasted, in_phase & (state.lags >= 0)
        rows.append(
            {
                "phase": phase,
                "offers": int(in_phase.sum()),
                "eligible": int(eligible.sum()),
                "completes": int(won.sum()),
                "rate": won.sum() / eligible.sum() if eligible.any() else np.nan,
                "weighted_rate": base @ won / (base @ eligible) if eligible.any() else np.nan,
            }
        )
    return pd.DataFrame(rows)


def _outside_phase_two(state: StudyState, weights: Weights) -> float:
    invited = state.invitations
    silent = invited.followed_up | still_open(invited.outcome, invited.code)
    return float(np.mean(weights.follow_up_chance[silent] < LEAST_CHANCE)) if silent.any() else 0.0


def _corrections(log: pd.DataFrame) -> pd.DataFrame:
    """Counts only: a reason is free text, and may name someone."""
    moves = log.assign(before=log.groupby("position").outcome.shift().fillna("silent"))
    moves = moves[log.overrules.notna()].rename(columns={"outcome": "after"})
    return moves.groupby(["before", "after"]).size().reset_index(name="cases")
