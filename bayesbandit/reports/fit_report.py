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
from bayesbandit.wta.posterior.covariate_effects import estimate_effects
from bayesbandit.wta.posterior.findings import list_findings
from bayesbandit.wta.posterior.fit import Fit
from bayesbandit.wta.posterior.queries import Settings, fixed_columns
from bayesbandit.wta.posterior.tables import CLEAR


def fit_tables(
    fit: Fit, amounts: Sequence[float] | None, at: Settings, groups: list[str] | None = None
) -> dict[str, pd.DataFrame]:
    """A fit's tables by name, empty where it has none. `groups` limits those that are by group."""
    overall = fit.overall_summary(amounts, at)
    targets = np.unique(np.linspace(overall.rate.min(), overall.rate.max(), 5)[1:].round(2))
    rises, empty = fit.probability_money_helps(at) >= 1 - CLEAR, pd.DataFrame()
    return {
        "everyone": overall,
        "new_wave": fit.overall_summary(amounts, at, forecast=True),
        "groups": fit.summary(amounts, at, groups=groups),
        "amount_needed": fit.amount_needed(targets.tolist(), at, groups=groups),
        "effects": fit.effects(at),
        "packages": fit.packages(at) if fit.cells.has_two_parts else empty,
        "follow_ups": fit.follow_ups(at) if fit.cells.has_follow_ups else empty,
        "willingness": fit.willingness(fit.cells.menu(6), at, groups=groups) if rises else empty,
        "observed": fit.observed(at),
        "checks": fit.diagnostics().table,
    }


def fit_page(
    fit: Fit, amounts: Sequence[float] | None, at: Settings, backtest: Backtest | None, note: str
) -> str:
    """The report's HTML."""
    curves, groups = fit.response_curves, in_detail(fit.cells.group_shares)
    tables, effects = fit_tables(fit, amounts, at, groups), estimate_effects(curves, at)
    rises, many = not tables["willingness"].empty, len(groups) < len(fit.groups)
    pages = drawing.paginate(groups)
    with drawing.style():
        images = {
            "overall": embedded(figures.overall(curves, at, effects)),
            "all_curves": embedded(figures.all_curves(curves, at)) if many else None,
            "curves": list(map(embedded, figures.curve_panels(curves, at, pages))),
            "willingness": embedded(figures.willingness(curves, at, groups)) if rises else None,
            "effects": embedded(figures.effects(curves, effects)) if effects else None,
            "pooling": embedded(figures.pooling(curves, groups)),
            "checks": {
                kind: embedded(figures.check(fit.trace, kind), "png") for kind in figures.CHECKS
            },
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
        ends=fit.cells.ends,
        findings=list_findings(curves, at, effects, fit.sensitivity()),
        **tables,
        prepaid=fixed_columns(fit.cells, at)["prepaid"],
        diagnostics=fit.diagnostics(),
        backtest=backtest,
        figures=images,
    )
