"""Rank models of the same people by how well each predicts a person who was left out.

ArviZ's own LOO leaves out a cell at a time. Models with other columns have other cells, and fewer
cells always score better. A person is the same in every model.
"""

import re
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
    scores = {name: _scores(fit) for name, fit in _named(fits).items()}
    totals = {
        name: rows.groupby("completed").people.sum().tolist() for name, rows in scores.items()
    }
    if len(set(map(tuple, totals.values()))) > 1:
        sizes = "; ".join(f"{name} has {n[-1]:,} of {sum(n):,}" for name, n in totals.items())
        raise InputError(f"These fits are not of the same people. In completes, {sizes}.")

    elpd = pd.Series({name: rows.people @ rows.score for name, rows in scores.items()})
    elpd = elpd.sort_values(ascending=False).rename_axis("model")
    best, *others = ranked = [scores[name] for name in elpd.index]
    table = pd.DataFrame({"rank": range(len(elpd)), "elpd": elpd, "difference": elpd - elpd.max()})
    table["error"] = [0.0, *(_error(rows, best) for rows in others)]
    table["parameters"] = [rows.people @ rows.gain for rows in ranked]
    table["reading"] = list(map(_reading, table["rank"], table.difference, table.error, ranked))
    return table


def _named(fits: Mapping[str, Fit | PathLike] | Sequence[Fit | PathLike]) -> dict[str, Fit]:
    if not isinstance(fits, Mapping | list | tuple) or len(fits) < 2:
        raise InputError("Give two or more fits to compare, as a list or a dict.")
    if not isinstance(fits, Mapping):
        names = [_default_name(fit) if isinstance(fit, Fit) else str(Path(fit)) for fit in fits]
        if len(set(names)) < len(names):
            names = [f"{number}: {name}" for number, name in enumerate(names, 1)]
        fits = dict(zip(names, fits, strict=True))
    return {name: fit if isinstance(fit, Fit) else load_fit(fit) for name, fit in fits.items()}


def _default_name(fit: Fit) -> str:
    cells = fit.cells
    others = [key for key in ("wave", "timing") if len(cells.levels(key)) > 1]
    columns = [*cells.factors, *cells.covariates, *others, *filter(None, [cells.cluster_name])]
    return " + ".join([cells.amount_name, *columns])


def _scores(fit: Fit) -> pd.DataFrame:
    """Leave-one-out scores: a row for each cell's completes, and another for the rest of it."""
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
    """The standard error of the summed difference between two models' scores.

    People are matched on all the columns that both models have alike. Within such a set the two
    scores are taken as unrelated, which is exact if one model's columns include the other's.
    """
    one, other = (scores.rename(columns=_without_role) for scores in (one, other))
    keys = ["completed"]
    for column in one.columns.intersection(other.columns).difference([*_NOT_KEYS, *keys]):
        first, second = (scores.groupby([*keys, column]).people.sum() for scores in (one, other))
        keys += [column] * first.equals(second)
    means, within = [], 0.0
    for scores in (one, other):
        sets = scores.assign(total=scores.people * scores.score).groupby(keys)
        people = sets.people.sum()
        means.append(sets.total.sum() / people)
        within += scores.people @ scores.score**2 - people @ means[-1] ** 2
    difference = means[0] - means[1]
    between = people @ (difference - np.average(difference, weights=people)) ** 2
    return float(np.sqrt(max(within + between, 0)))


def _without_role(column: str) -> str:
    """One name for a column that is a group in one fit and a covariate in the other."""
    return re.sub("^covariate: ", "group: ", column)


def _reading(rank: int, difference: float, error: float, scores: pd.DataFrame) -> str:
    # Under 4, a difference is too small to matter or for its standard error to be trusted.
    verdict = "Clearly worse." if -difference > max(4, 2 * error) else "Not clearly worse."
    verdict = verdict if rank else "Predicts best."
    if swaying := int(scores.people[scores.pareto_k > MAX_PARETO_K].sum()):
        verdict += f" {swaying:,} people each sway this fit, so its score is rough."
    return verdict
