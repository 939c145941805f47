"""The status of a study of either kind, and the forecast behind it."""

import pandas as pd

from bayesbandit.allocation.rollout import offers_to_come
from bayesbandit.allocation.state import DecisionState
from bayesbandit.field.forecasting import arrivals_outlook, decision_inputs
from bayesbandit.field.ledger.arrival_state import ArrivalState
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.field.results.arrival_status import build_arrival_status
from bayesbandit.field.results.status import Status, build_status
from bayesbandit.field.results.unsettled import Unsettled


def status_of(
    state: StudyState, payouts: pd.DataFrame, unsettled: Unsettled
) -> tuple[Status, DecisionState]:
    if isinstance(state, ArrivalState):
        outlook = arrivals_outlook(state)
        return build_arrival_status(state, payouts, unsettled, outlook), outlook.state
    now = DecisionState.from_history(*decision_inputs(state))
    running = len(state.batches) < state.study.batches and not state.closed_on
    to_come = offers_to_come(now) if running else None
    return build_status(state, payouts, unsettled, now, to_come), now
