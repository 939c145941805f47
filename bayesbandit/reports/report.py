"""Write a report on a fit, a plan or a study."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bayesbandit._util.consent import Consent
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.files import (
    PathLike,
    check_output,
    check_replacing,
    fit_or_ledger,
    write_text,
)
from bayesbandit.field.campaign import Campaign
from bayesbandit.field.results.results import Results
from bayesbandit.planning.result import Plan
from bayesbandit.reports.plan_report import plan_page
from bayesbandit.reports.study_report import study_page

if TYPE_CHECKING:
    from bayesbandit.wta.posterior.fit import Fit


def report(
    source: "Fit | Plan | Campaign | Results | PathLike",
    out: PathLike,
    *,
    amounts: Sequence[float] | None = None,
    at: Mapping[str, Any] | None = None,
    backtest: bool = False,
    note: str = "",
    yes: Consent = False,
) -> None:
    """Write one HTML file that works offline and prints well.

    Parameters
    ----------
    source : Fit, Plan, Campaign or its results, or the path of a fit or ledger
        To report on nonresponse bias or on who answered, give `Campaign.results` with those files.
    out : path
    amounts, at
        For a fit, as in `Fit.curve`.
    backtest : bool
        For a fit, include a backtest, which samples again for each wave.
    note : str
        Shown under the title, such as where the data came from.
    yes : bool
        Replace `out` even if it is not an earlier report.
    """
    subject: Any = source
    if isinstance(source, str | os.PathLike):
        check_output(out, source)
        subject = Campaign.open(source) if fit_or_ledger(source) == "ledger" else source
    check_replacing(out, "report", yes)
    if not isinstance(subject, Plan | Campaign | Results):
        # The modelling stack is slow to import, and the other reports do without it.
        from bayesbandit.reports.fit_report import fit_page
        from bayesbandit.wta.checks.backtest import backtest as run_backtest
        from bayesbandit.wta.posterior.fit import Fit, load_fit

        fit = subject if isinstance(subject, Fit) else load_fit(subject)
        page = fit_page(fit, amounts, at, run_backtest(fit) if backtest else None, note)
    elif amounts is not None or at or backtest:
        raise InputError(
            f"{argument('amounts')}, {argument('at')} and {argument('backtest')} are for the "
            "report on a fit."
        )
    elif isinstance(subject, Plan):
        page = plan_page(subject, note)
    else:
        page = study_page(subject.results() if isinstance(subject, Campaign) else subject, note)
    write_text(out, page)
