"""What each first offer and each follow-up did, from a study's ledger."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats, Mask, Places
from bayesbandit.estimators.effects import contrast_table, rate_table
from bayesbandit.estimators.experiment import Experiment
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.priors.prior import Prior

type Effects = tuple[pd.DataFrame, pd.DataFrame]  # rates and contrasts


def first_offer_effects(state: StudyState, finished: Mask, posterior: Prior) -> Effects:
    experiment, _ = first_offer_experiment(state, finished)
    return _effects(state, -1, experiment, posterior, state.study.contrasts)


def first_offer_experiment(state: StudyState, finished: Mask) -> tuple[Experiment, Places]:
    """The first offers that show a rate, and their cases."""
    won = state.lags >= 0
    if state.study.follow_up:
        # A follow-up takes over the completes that come later, and is likelier after some offers.
        won, finished = won & (state.lags < state.study.response_window_days), state.window_closed
    return _experiment(state, -1, finished, won, state.targets.shares)


def follow_up_effects(state: StudyState, finished: Mask, posterior: Prior) -> Effects:
    """The follow-ups' rates and contrasts, among those who let each first offer pass.

    Contrasts are with the smallest follow-up to that first offer.
    """
    study, tables = state.study, []
    for after in np.unique(study.follows[study.follows >= 0]):
        silent = state.targets.shares * (1 - posterior.mean[:, after])
        silent *= state.count()[:, :, after].any(axis=0) | study.offered[:, after]
        shares = silent / max(silent.sum(), 1e-300)
        experiment, _ = _experiment(state, after, finished, state.lags >= 0, shares)
        pairs = [(larger, 0) for larger in range(1, experiment.chances.shape[1])]
        both = _effects(state, after, experiment, posterior, pairs)
        tables.append([table.assign(after=study.menu[after].name) for table in both])
    if not tables:
        return pd.DataFrame(), pd.DataFrame()
    rates, contrasts = (pd.concat(parts, ignore_index=True) for parts in zip(*tables, strict=True))
    return rates, contrasts


def _experiment(
    state: StudyState, after: int, finished: Mask, won: Mask, shares: Floats
) -> tuple[Experiment, Places]:
    made, choice = state.offers, np.flatnonzero(state.study.follows == after)
    rows = np.flatnonzero(np.isin(made.offer, choice) & finished[made.batch] & ~state.wasted)
    experiment = Experiment(
        batch=made.batch[rows],
        group=made.group[rows],
        offer=np.searchsorted(choice, made.offer[rows]),
        chances=state.chances(rows, after),
        completed=won[rows].astype(float),
        weight=state.case_weights[made.case[rows]],
        household=state.households[made.case[rows]],
        shares=shares,
    )
    return experiment, made.case[rows]


def _effects(
    state: StudyState,
    after: int,
    experiment: Experiment,
    posterior: Prior,
    pairs: list[tuple[int, int]],
) -> Effects:
    if state.study.follow_up:
        choice = np.flatnonzero(state.study.follows == after).tolist()
        offers = [state.study.all_offers[offer] for offer in choice]
        posterior = replace(posterior, offers=offers, **posterior.tables(posterior.groups, choice))
    return rate_table(experiment, posterior), contrast_table(experiment, posterior, pairs)
