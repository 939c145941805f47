"""Decide what to pay survey respondents: learn from past waves, adapt within a budget.

Names are imported on first use, so that a field command never waits for the modelling stack.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayesbandit.errors import InputError as InputError
from bayesbandit.version import __version__ as __version__

if TYPE_CHECKING:
    from bayesbandit.beliefs.prior import Prior as Prior
    from bayesbandit.examples import example_data as example_data
    from bayesbandit.field.campaign import Campaign as Campaign
    from bayesbandit.field.frame import with_contacts as with_contacts
    from bayesbandit.planning.plan import plan as plan
    from bayesbandit.planning.result import Plan as Plan
    from bayesbandit.policies.policy import BayesUCB as BayesUCB
    from bayesbandit.policies.policy import Policy as Policy
    from bayesbandit.policies.policy import Thompson as Thompson
    from bayesbandit.policies.setup import POLICIES as POLICIES
    from bayesbandit.reports.report import report as report
    from bayesbandit.simulation.simulate import lai_robbins_bound as lai_robbins_bound
    from bayesbandit.simulation.simulate import simulate as simulate
    from bayesbandit.study import Study as Study
    from bayesbandit.tables.table import ReadOptions as ReadOptions
    from bayesbandit.tables.write import write_table as write_table
    from bayesbandit.wta.backtest import Backtest as Backtest
    from bayesbandit.wta.backtest import backtest as backtest
    from bayesbandit.wta.cells import read_waves as read_waves
    from bayesbandit.wta.fit import Fit as Fit
    from bayesbandit.wta.fit import load_fit as load_fit
    from bayesbandit.wta.fitting import fit_wta as fit_wta
    from bayesbandit.wta.fitting import prior_curves as prior_curves
    from bayesbandit.wta.priors import ModelPriors as ModelPriors

_HOMES = {
    "Prior": "beliefs.prior",
    "example_data": "examples",
    "Campaign": "field.campaign",
    "with_contacts": "field.frame",
    "plan": "planning.plan",
    "Plan": "planning.result",
    "BayesUCB": "policies.policy",
    "Policy": "policies.policy",
    "Thompson": "policies.policy",
    "POLICIES": "policies.setup",
    "report": "reports.report",
    "lai_robbins_bound": "simulation.simulate",
    "simulate": "simulation.simulate",
    "Study": "study",
    "ReadOptions": "tables.table",
    "write_table": "tables.write",
    "Backtest": "wta.backtest",
    "backtest": "wta.backtest",
    "read_waves": "wta.cells",
    "Fit": "wta.fit",
    "load_fit": "wta.fit",
    "fit_wta": "wta.fitting",
    "prior_curves": "wta.fitting",
    "ModelPriors": "wta.priors",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'bayesbandit' has no attribute {name!r}")
        return getattr(import_module(f"bayesbandit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "InputError", "__version__"]
