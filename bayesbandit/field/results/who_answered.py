"""How those who answered differ: from the frame, and from one offer to the next."""

from typing import Any

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats, Mask
from bayesbandit._util.errors import InputError
from bayesbandit.estimators.composition import Shift, shift_between, shift_by_offer
from bayesbandit.estimators.effects import Z
from bayesbandit.field.ledger.dispositions import INELIGIBLE
from bayesbandit.field.ledger.state import StudyState
from bayesbandit.field.results.attributes import Attributes
from bayesbandit.field.results.experiments import first_offer_experiment
from bayesbandit.field.results.weighting import Weights

FOLLOW_UP = "a follow-up"
_ROUNDING = 1e-4  # in standard deviations: raking stops when it is nearer than this
_LEAST_KNOWN = 0.5  # of the cases that did not answer, for a column to say anything of them


def bias_table(state: StudyState, weights: Weights, attributes: Attributes) -> pd.DataFrame:
    """Each attribute's mean among the completes, less its mean in the eligible frame.

    After weighting, the frame is weighted to the same targets: what that changes is no bias.
    """
    eligible, rows = _eligible_frame(state, weights), []
    sizes = np.bincount(state.case_groups, eligible, len(state.groups))
    factors = state.targets.shares / np.where(sizes > 1e-9, sizes, np.inf)
    raked = eligible * factors[state.case_groups]
    case, done = state.invitations.case[state.counted], state.counted
    stages = {
        "before": (eligible, (weights.design * weights.invitation)[done]),
        "after": (raked, weights.final[done]),
    }
    for (column, category), values in attributes.items():
        others = np.delete(values, case)
        if len(others) and np.isfinite(others).mean() < _LEAST_KNOWN:
            raise InputError(
                f"The column {column!r} is blank for most cases that did not complete, so it "
                "cannot show how they differ. Give the whole frame; answers have their own option."
            )
        row: dict[str, Any] = {"column": column, "category": category}
        for stage, (in_frame, of_completes) in stages.items():
            whole, found = _mean(values, in_frame), _mean(values[case], of_completes)
            row |= {
                f"frame_{stage}": whole,
                f"completes_{stage}": found,
                f"bias_{stage}": found - whole,
            }
        if abs(row["bias_after"]) < _ROUNDING * np.nanstd(values):
            row["bias_after"] = 0.0  # weighting has matched this column exactly
        rows.append(row | {"error": _error(state, values, raked, case, weights.final[done])})
    return _tested(pd.DataFrame(rows), "bias_after")


def _eligible_frame(state: StudyState, weights: Weights) -> Floats:
    """Design weights without the ineligible. Each one found stands for others never invited."""
    invited, eligible = state.invitations, state.case_weights.astype(float)
    stands_for = weights.design * weights.invitation
    found = invited.outcome == INELIGIBLE
    totals = np.bincount(state.case_groups, eligible, len(state.groups))
    sampled = np.bincount(invited.group, stands_for, len(state.groups))
    in_frame = stands_for * totals[invited.group] / sampled[invited.group]
    eligible[invited.case[found]] -= in_frame[found]
    return np.asarray(eligible)


def _mean(values: Floats, weights: Floats) -> float:
    known = np.isfinite(values)
    total = weights[known].sum()
    return float(values[known] @ weights[known] / total) if total > 1e-9 else np.nan


def _error(
    state: StudyState, values: Floats, in_frame: Floats, case: np.ndarray, final: Floats
) -> float:
    """The standard error of the bias after weighting, by household. Completes are in the frame."""
    known, parts = np.isfinite(values), np.zeros(len(values))
    if known[case].sum() < 2:
        return np.nan
    parts[case] = final * known[case] / (final @ known[case])
    parts -= in_frame * known / (in_frame @ known)
    # Weighting takes out whatever the targets' own columns explain.
    members = state.targets.members.astype(float)
    sizes = np.bincount(state.case_groups, known, len(members))
    sums = np.bincount(state.case_groups, np.nan_to_num(values), len(members))
    design = members * np.sqrt(sizes)[:, None]
    effects = np.linalg.lstsq(design, sums / np.sqrt(np.maximum(sizes, 1)))[0]
    left = np.nan_to_num(values - (members @ effects)[state.case_groups])
    return float(np.linalg.norm(np.bincount(state.households, parts * left)))


def composition_table(
    state: StudyState, finished: Mask, weights: Weights, answers: Attributes
) -> pd.DataFrame:
    """Each item under each offer against the reference, and after a follow-up against before."""
    study, (experiment, case) = state.study, first_offer_experiment(state, finished)
    reference, rows = study.reference_index, []
    for (item, category), values in answers.items():
        shifts = {
            (offer.name, study.menu[reference].name): shift_by_offer(
                experiment, values[case], index, reference
            )
            for index, offer in enumerate(study.menu)
            if index != reference and state.probabilities[..., index].any()
        }
        if study.follow_up:
            shifts[FOLLOW_UP, "a first offer"] = _by_phase(state, weights, values)
        rows += [
            (item, category, *names, *_within(values, shift)) for names, shift in shifts.items()
        ]
    table = pd.DataFrame(rows, columns=["item", "category", "offer", "against", *Shift._fields])
    return _tested(table, "difference")


def _within(values: Floats, shift: Shift) -> Shift:
    """Keep the mean of those brought in, which is a ratio, within the answers given."""
    names = ("brought_in", "brought_in_low", "brought_in_high")
    least, most = np.nanmin(values), np.nanmax(values)
    return shift._replace(
        **{name: float(np.clip(getattr(shift, name), least, most)) for name in names}
    )


def _by_phase(state: StudyState, weights: Weights, values: Floats) -> Shift:
    """Compare those who answered a follow-up, and so were brought in, with the others."""
    invited = state.invitations
    answers, second = values[invited.case], state.answered_attempt == 2
    weight = np.where(state.counted & np.isfinite(answers), weights.two_phase, 0)
    shift = shift_between(
        answers, weight * second, weight * ~second, state.households[invited.case]
    )
    parts = weight * second * np.nan_to_num(answers - shift.mean) / max(weight @ second, 1e-300)
    half = Z * np.linalg.norm(np.bincount(state.households[invited.case], parts))
    return shift._replace(
        brought_in=shift.mean, brought_in_low=shift.mean - half, brought_in_high=shift.mean + half
    )


def _tested(table: pd.DataFrame, column: str) -> pd.DataFrame:
    """Add a column's intervals and p-values, and whether it is `clear` of 0 by Holm's rule."""
    from scipy.special import ndtr

    if table.empty:
        return table
    error = table.pop("error")
    p_value = 2 * ndtr(-abs(table[column]) / error)
    in_order = p_value.dropna().sort_values()
    adjusted = (in_order * np.arange(len(in_order), 0, -1)).cummax()
    return table.assign(
        low=table[column] - Z * error,
        high=table[column] + Z * error,
        p_value=p_value,
        clear=adjusted.reindex(table.index) < 0.05,
    )
