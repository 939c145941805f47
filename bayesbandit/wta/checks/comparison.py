"""Rank models of the same people by how well each predicts a person who was left out.

ArviZ's own LOO leaves out a cell at a time. Models with other columns have other cells, and fewer
cells always score better. A person is the same in every model.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesbandit._util.errors import InputError
from bayesbandit._util.files import PathLike
from bayesbandit.wta.diagnostics import MAX_PARETO_K
from bayesbandit.wta.posterior.fit import Fit, load_fit

_NOT_KEYS = ("group", "trials", "completes", "people", "score", "gain", "pareto_k")


def compare(fits: Mapping[str, Fit | PathLike] | Sequence[Fit | PathLike]) -> pd.DataFrame:
    """Rank fits of the same people, whatever their groups, covariates and cells.

    Parameters
    ----------
    fits : dict or list
        Two or more fits, or the paths of saved ones. A dict gives their names.

    Returns
    -------
    pandas.DataFrame
        Indexed by `model`, the best first. `elpd` is the summed log score of each person when
        left out, by PSIS-LOO. `difference` is from the best, with its standard `error`, and
        `reading` says whether that is clear. `parameters` is their effective number.

    Examples
    --------
    >>> compare({"by age": with_age, "plain": without})  # doctest: +SKIP
    """
    named = _named(fits)
    scores = {name: _scores(fit) for name, fit in named.items()}
    totals = {name: own.groupby("completed").people.sum().tolist() for name, own in scores.items()}
    if len(set(map(tuple, totals.values()))) > 1:
        sizes = "; ".join(f"{name} has {own[-1]:,} of {sum(own):,}" for name, own in totals.items())
        raise InputError(f"These fits are not of the same people. In completes, {sizes}.")

    elpd = pd.Series({name: own.people @ own.score for name, own in scores.items()})
    elpd, rows = elpd.sort_values(ascending=False), []
    for rank, (name, own) in enumerate(elpd.items()):
        difference, error = own - elpd.iloc[0], _error(scores[name], scores[elpd.index[0]])
        rows.append(
            {
                "model": name,
                "rank": rank,
                "elpd": own,
                "difference": difference,
                "error": error if rank else 0.0,
                "parameters": scores[name].people @ scores[name].gain,
                "reading": _reading(rank, difference, error, scores[name]),
            }
        )
    return pd.DataFrame(rows).set_index("model")


def _named(fits: Mapping[str, Fit | PathLike] | Sequence[Fit | PathLike]) -> dict[str, Fit]:
    if not isinstance(fits, Mapping | list | tuple) or len(fits) < 2:
        raise InputError("Give two or more fits to compare, as a list or a dict.")
    if not isinstance(fits, Mapping):
        names = [_columns_of(each) if isinstance(each, Fit) else str(Path(each)) for each in fits]
        if len(set(names)) < len(names):
            names = [f"{number}: {name}" for number, name in enumerate(names, 1)]
        fits = dict(zip(names, fits, strict=True))
    return {name: each if isinstance(each, Fit) else load_fit(each) for name, each in fits.items()}


def _columns_of(fit: Fit) -> str:
    cells = fit.cells
    others = ["wave"] * (len(cells.levels("wave")) > 1) + ["timing"] * (
        len(cells.levels("timing")) > 1
    )
    columns = [*cells.factors, *cells.covariates, *others, *filter(None, [cells.cluster_name])]
    return " + ".join([cells.amount_name, *columns])


def _scores(fit: Fit) -> pd.DataFrame:
    """A row for each cell's completes and another for the rest: all people in a row score alike."""
    from arviz_stats.base import array_stats

    table, parts = fit.cells.table, []
    for rows, rates in fit.response_curves.predictor.rates(table):
        cells = table.iloc[rows]
        for completed, people in [(True, cells.completes), (False, cells.trials - cells.completes)]:
            some = people.to_numpy() > 0
            if not some.any():
                continue
            log_chance = np.log(np.maximum(rates[some] if completed else 1 - rates[some], 1e-300))
            log_weights, pareto_k = array_stats.psislw(log_chance)
            score = logsumexp(log_chance + log_weights, axis=1) - logsumexp(log_weights, axis=1)
            seen = logsumexp(log_chance, axis=1, b=1 / log_chance.shape[1])
            figures = {"score": score, "gain": seen - score, "pareto_k": pareto_k}
            parts.append(cells[some].assign(completed=completed, people=people[some], **figures))
    return pd.concat(parts, ignore_index=True)


def _error(one: pd.DataFrame, other: pd.DataFrame) -> float:
    """Of the summed difference between two models' scores.

    People are matched on all the columns that both models have alike. Within such a set the two
    scores are taken as unrelated, which is exact if one model's columns include the other's.
    """
    one, other = (own.rename(columns=_without_role) for own in (one, other))
    keys = ["completed"]
    for column in one.columns.intersection(other.columns).difference([*_NOT_KEYS, *keys]):
        first, second = (own.groupby([*keys, column]).people.sum() for own in (one, other))
        keys += [column] * first.equals(second)
    means, within = [], 0.0
    for own in (one, other):
        sets = own.assign(total=own.people * own.score).groupby(keys)
        people = sets.people.sum()
        means.append(sets.total.sum() / people)
        within += own.people @ own.score**2 - people @ means[-1] ** 2
    difference = means[0] - means[1]
    between = people @ (difference - np.average(difference, weights=people)) ** 2
    return float(np.sqrt(max(within + between, 0)))


def _without_role(column: str) -> str:
    """A column may be a group in one fit and a covariate in the other."""
    return (
        column.replace("covariate: ", "group: ", 1) if column.startswith("covariate: ") else column
    )


def _reading(rank: int, difference: float, error: float, scores: pd.DataFrame) -> str:
    # Under 4, a difference is too small to matter or for its standard error to be trusted.
    verdict = "Clearly worse." if -difference > max(4, 2 * error) else "Not clearly worse."
    verdict = verdict if rank else "Predicts best."
    if swaying := int(scores.people[scores.pareto_k > MAX_PARETO_K].sum()):
        verdict += f" {swaying:,} people each sway this fit, so its score is rough."
    return verdict
