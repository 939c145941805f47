"""Would a warm start have helped? Forecast held-out data from the rest, beside baselines."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.special import logsumexp
from scipy.stats import betabinom, binom

from bayesbandit._util.checks import settled_seed, whole_number
from bayesbandit._util.display import log, notebook_html, progress_bar
from bayesbandit._util.errors import argument
from bayesbandit.wta.data.cells import Cells, check_informative, is_follow_up
from bayesbandit.wta.data.reading import read_waves
from bayesbandit.wta.data.sources import Waves
from bayesbandit.wta.fitting import DRAWS, sample_posterior
from bayesbandit.wta.model.design import lay_out_model
from bayesbandit.wta.model.predict import Predictor
from bayesbandit.wta.model.priors import ModelPriors
from bayesbandit.wta.posterior.fit import Fit
from bayesbandit.wta.sampler.reparameterisation import SamplerData

if TYPE_CHECKING:
    from bayesbandit.wta.sampler.adaptation import AdaptationState

_LABELS = ["wave", "group", "prepaid", "earlier", "amount", "trials", "completes"]
OURS = "hierarchical"
PEOPLE_FOLDS = 5
AMOUNT_BANDS = 5
# A score's noise comes from drawing the new wave, hardly from the fit. So a fold takes this many
# times fewer draws than a fit, and draws as many waves for each.
_WAVES_PER_DRAW = 3


@dataclass(frozen=True, repr=False)
class Backtest:
    """How well held-out cells were forecast.

    Attributes
    ----------
    table : pandas.DataFrame
        A row per `model`: `coverage` of its 90% intervals, their mean `width` as a rate, and
        the mean `log_score` of a cell (higher is better). All include binomial noise.
    cells : pandas.DataFrame
        The same for each model and held-out cell.
    verdict : str
        Whether warm-starting would have helped.
    """

    table: pd.DataFrame
    cells: pd.DataFrame
    verdict: str

    def __repr__(self) -> str:
        return f"{self.table.round(3).to_string(index=False)}\n{self.verdict}"

    def _repr_html_(self) -> str:
        return notebook_html(self.verdict, self.table)


def backtest(
    data: Waves | Fit,
    *,
    folds: int | None = None,
    priors: ModelPriors | None = None,
    seed: int | None = None,
    progress: bool = True,
    **columns: Any,
) -> Backtest:
    """Leave out each wave in turn and forecast it. With one wave, people are left out instead.

    Parameters
    ----------
    data : as for `fit_wta`, or a Fit
        A fit supplies its own data and priors.
    folds : int, optional
        Leave out waves in this many sets, which is quicker than one at a time.
    priors, seed, progress, **columns
        As for `fit_wta`.

    Returns
    -------
    Backtest
    """
    if isinstance(data, Fit):
        cells, priors, seed = data.cells, priors or data.priors, data.seed if seed is None else seed
    else:
        cells = read_waves(data, **columns)
        check_informative(cells, allow_weak=True)
    priors, seed = priors or ModelPriors(), settled_seed(seed)
    waves = len(cells.levels("wave"))
    count = waves if waves > 1 else PEOPLE_FOLDS
    if folds is not None:
        asked = whole_number(folds, argument("folds"), 2, 500)
        count = min(asked, waves) if waves > 1 else asked
    from bayesbandit.wta.sampler import chains  # slow to import, so bad input is refused first

    # Folds with the same amounts share a warm-up. It moves no posterior, so it gives nothing away.
    whole = SamplerData.from_model(lay_out_model(cells, priors))
    shared_state = chains.warm_up(whole, np.random.default_rng(seed), progress)
    scored = []
    with progress_bar("Backtesting", count, progress) as report:
        for fold, (kept, held) in enumerate(_splits(cells, count, seed)):
            predictor = _fitted(replace(cells, table=kept), priors, seed, shared_state, fold)
            scores = {OURS: _draw_scores(predictor, held), **_baseline_scores(kept, held)}
            labels = held.filter(_LABELS).assign(fold=fold)
            scored += [labels.assign(model=name, **figures) for name, figures in scores.items()]
            report(fold + 1)
    every = pd.concat(scored, ignore_index=True)
    every["covered"] = every.completes.between(every.low, every.high)
    every["width"] = (every.high - every.low) / every.trials
    table = every.groupby("model", sort=False, as_index=False).agg(
        coverage=("covered", "mean"), width=("width", "mean"), log_score=("log_score", "mean")
    )
    return Backtest(table, every, _verdict(table.set_index("model"), every, waves))


def _fitted(
    known: Cells, priors: ModelPriors, seed: int, shared_state: "AdaptationState", fold: int
) -> Predictor:
    trace, model_data = sample_posterior(
        known, priors, seed, DRAWS // _WAVES_PER_DRAW, progress=False, shared_state=shared_state
    )
    if trace["sample_stats"]["diverging"].any():
        log.warning("Fold %d had divergences; its scores may be a little off.", fold + 1)
    repeated = xr.concat([trace["posterior"].to_dataset()] * _WAVES_PER_DRAW, "draw")
    return Predictor(repeated, model_data, seed)


def _splits(cells: Cells, folds: int, seed: int) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """For each fold, the cells that are kept and those that are held out."""
    table, waves = cells.table, cells.levels("wave")
    counts = table[["completes", "trials"]].to_numpy()
    if len(waves) > 1:
        is_held = [table.wave.isin(waves[fold::folds]).to_numpy() for fold in range(folds)]
        held_counts = [counts * mask[:, None] for mask in is_held]
    else:
        rng, even = np.random.default_rng(seed), np.full(folds, 1 / folds)
        yes = rng.multinomial(table.completes, even)
        no = rng.multinomial(table.trials - table.completes, even)
        held_counts = list(np.stack([yes.T, (yes + no).T], axis=-1))
    for out in held_counts:
        kept, held = (table.assign(completes=c[:, 0], trials=c[:, 1]) for c in (counts - out, out))
        if kept.trials.any() and held.trials.any():
            yield kept[kept.trials > 0].reset_index(drop=True), held[held.trials > 0]


def _draw_scores(predictor: Predictor, held: pd.DataFrame) -> dict[str, NDArray[Any]]:
    trials, completes = (held[name].to_numpy()[:, None] for name in ("trials", "completes"))
    rng, parts = np.random.default_rng(predictor.seed), []
    for part, rate in predictor.rates(held):
        log_chance = binom.logpmf(completes[part], trials[part], rate)
        replicas = rng.binomial(trials[part], rate)
        ends = np.quantile(replicas, [0.05, 0.95], axis=1, method="inverted_cdf")
        parts.append([logsumexp(log_chance, axis=1, b=1 / rate.shape[1]), *ends])
    return dict(zip(("log_score", "low", "high"), np.hstack(parts), strict=True))


def _baseline_scores(kept: pd.DataFrame, held: pd.DataFrame) -> dict[str, dict[str, NDArray[Any]]]:
    paid = np.unique(kept.amount[kept.amount > 0])
    # "No pooling" keeps apart groups, and a few bands of amounts. No pay is a band of its own.
    tops = [band[-1] for band in np.array_split(paid, AMOUNT_BANDS) if len(band)]
    edges = [0, *tops[:-1]]

    def keys(rows: pd.DataFrame) -> pd.MultiIndex:
        band = np.searchsorted(edges, rows.amount)
        return pd.MultiIndex.from_arrays([rows.group, band, is_follow_up(rows)])

    counts = kept[["completes", "trials"]].set_axis(keys(kept))
    evidence = {
        "no pooling": counts.groupby(level=[0, 1, 2]).sum().reindex(keys(held), fill_value=0),
        "complete pooling": counts.sum(),
        "flat prior": counts.sum() * 0,
    }
    trials, scores = held.trials.to_numpy(), {}
    for name, seen in evidence.items():
        a, b = np.asarray(1 + seen.completes), np.asarray(1 + seen.trials - seen.completes)
        rng = np.random.default_rng(0)
        replicas = rng.binomial(trials, rng.beta(a, b, (4 * DRAWS, len(trials))))
        low, high = np.quantile(replicas, [0.05, 0.95], axis=0, method="inverted_cdf")
        score = betabinom.logpmf(held.completes.to_numpy(), trials, a, b)
        scores[name] = {"log_score": score, "low": low, "high": high}
    return scores


def _verdict(table: pd.DataFrame, scores: pd.DataFrame, waves: int) -> str:
    by_fold = scores.groupby(["model", "fold"]).log_score.sum()
    gains = by_fold[OURS] - by_fold["flat prior"]
    covered = f"90% intervals held {table.coverage[OURS]:.0%} of the held-out cells"
    record = f"it beat a flat prior in {(gains > 0).sum()} of {len(gains)} folds, and its {covered}"
    if gains.mean() <= 0:
        verdict = f"Warm-starting would not have helped: {record}."
    elif gains.mean() < 2 * gains.sem() or table.coverage[OURS] < 0.75:
        verdict = f"Warm-starting might have helped, but the evidence is weak: {record}."
    else:
        verdict = f"Warm-starting would have helped: {record}."
    if waves > 1:
        return verdict
    return (
        "With one wave, people were held out instead, which cannot show how much a new wave "
        f"may differ. {verdict}"
    )
