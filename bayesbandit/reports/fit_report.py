"""The report on a fit, for someone who does not know MCMC."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesbandit._util import drawing
from bayesbandit._util.drawing import embedded
from bayesbandit.reports.many_groups import in_detail
from bayesbandit.reports.page import render
from bayesbandit.wta.checks.backtest import Backtest
from bayesbandit.wta.posterior import figures
from bayesbandit.wta.posterior.covariate_effects import effects_of
from bayesbandit.wta.posterior.findings import findings_of
from bayesbandit.wta.posterior.fit import Fit
from bayesbandit.wta.posterior.overview import shares_invited
from bayesbandit.wta.posterior.questions import Settings, fixed_columns
from bayesbandit.wta.posterior.summaries import CLEAR
from bayesbandit.wta.posterior.tested import ends_of


def fit_tables(
    fit: Fit, amounts: Sequence[float] | None, at: Settings, groups: list[str] | None = None
) -> dict[str, pd.DataFrame]:
    """Those that a fit does not have are empty. Those by group can be for some `groups` only."""
    overall = fit.overall_summary(amounts, at)
    targets = np.unique(np.linspace(overall.rate.min(), overall.rate.max(), 5)[1:].round(2))
    rises = fit.probability_money_helps(at) >= 1 - CLEAR
    return {
        "everyone": overall,
        "new_wave": fit.overall_summary(amounts, at, forecast=True),
        "groups": fit.summary(amounts, at, groups=groups),
        "amount_needed": fit.amount_needed(targets.tolist(), at, groups=groups),
        "effects": fit.effects(at),
        "packages": fit.packages(at) if fit.cells.has_two_parts else pd.DataFrame(),
        "follow_ups": fit.follow_ups(at) if fit.cells.has_follow_ups else pd.DataFrame(),
        "willingness": fit.willingness(fit.cells.menu(6), at, groups=groups)
        if rises
        else pd.DataFrame(),
        "observed": fit.observed(at),
        "checks": fit.diagnostics().table,
    }


def fit_page(
    fit: Fit, amounts: Sequence[float] | None, at: Settings, backtest: Backtest | None, note: str
) -> str:
    groups = in_detail(shares_invited(fit.cells).to_series().set_axis(fit.groups))
    tables, effects = fit_tables(fit, amounts, at, groups), effects_of(fit, at)
    rises, many = not tables["willingness"].empty, len(groups) < len(fit.groups)
    with drawing.style():
        images = {
            "overall": embedded(figures.overall(fit, at, effects)),
            "all_curves": embedded(figures.all_curves(fit, at)) if many else None,
            "curves": list(map(embedded, figures.curves(fit, at, drawing.pages_of(groups)))),
            "willingness": embedded(figures.willingness(fit, at, groups)) if rises else None,
            "effects": embedded(figures.effects(fit, effects)) if effects else None,
            "pooling": embedded(figures.pooling(fit, groups)),
            "checks": {kind: embedded(figures.check(fit, kind), "png") for kind in figures.CHECKS},
        }
    return render(
        "fit.html",
        note=note,
        fit=fit,
        cells=fit.cells,
        in_detail=groups,
        most_cells=figures.MOST_CELLS,
        at=dict(at or {}),
        timing=fit.timing(at),
        unit=f" {fit.cells.currency}" if fit.cells.currency else "",
        ends=ends_of(fit.cells),
        findings=findings_of(fit, at, effects),
        effects=tables["effects"],
        overall=list(tables["everyone"].itertuples()),
        next_wave=list(tables["new_wave"].itertuples()),
        summary=tables["groups"],
        packages=tables["packages"] if fit.cells.has_two_parts else None,
        prepaid=fixed_columns(fit.cells, at or {})["prepaid"],
        follow_ups=tables["follow_ups"] if fit.cells.has_follow_ups else None,
        needed=tables["amount_needed"],
        diagnostics=fit.diagnostics(),
        backtest=backtest,
        figures=images,
    )
