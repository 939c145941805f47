"""What a design will teach about its offers, and the price of learning more."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Mask
from bayesbandit._util.names import listing
from bayesbandit.allocation.problem import Problem
from bayesbandit.planning.designs import Design, adapting_study, release_shortfall
from bayesbandit.planning.simulator import PRECISION_WAVES, Runs, Simulator
from bayesbandit.priors.prior import Prior
from bayesbandit.study.frame_summary import Frame
from bayesbandit.study.study import Study

PRECISE = "precise"
_HALVINGS = 6


def precision_table(study: Study, runs: dict[str, Runs]) -> pd.DataFrame:
    reference, compared = study.reference_index, _compared(study)
    rows = [
        (name, offer.name, study.menu[reference].name, runs[name].margins[index])
        for name in runs
        for index, offer in enumerate(study.menu)
        if compared[index]
    ]
    table = pd.DataFrame(rows, columns=["design", "offer", "against", "margin"])
    return table.astype({"margin": float})


def widest_margin(study: Study, runs: Runs) -> float:
    margins = runs.margins[_compared(study)]
    return float(margins.max()) if len(margins) else np.inf


def _compared(study: Study) -> Mask:
    """The offers that are set against the reference: the others that some group can get."""
    reference = study.menu[study.reference_index]
    return np.array([offer in study.in_use and offer != reference for offer in study.menu])


def precise_design(
    study: Study, prior: Prior, frame: Frame, simulator: Simulator, wanted: float
) -> Design | None:
    """The lowest probability floor that compares every offer within a margin; None if none does."""
    adapting, search = adapting_study(study), simulator.first(PRECISION_WAVES)

    def design_at(floor: float) -> Design:
        floored = replace(adapting, probability_floor=floor)
        words = f"adapting offers, each with a chance of at least {floor:.1%}"
        return Design(Problem.from_study(floored, prior, frame), words, None, floored)

    def is_enough(floor: float) -> bool:
        problem = design_at(floor).problem
        if release_shortfall(problem, frame.cases):
            return False
        return widest_margin(study, search.run(problem, "precision")) <= wanted

    # A floor of one over the number of offers is equal randomisation, which teaches most.
    too_low, enough = 0.0, np.floor(1000 / len(study.menu) - 1) / 1000
    if not is_enough(enough):
        return None
    for _ in range(_HALVINGS):
        middle = round((too_low + enough) / 2, 3)
        too_low, enough = (too_low, middle) if is_enough(middle) else (middle, enough)
    return design_at(float(enough))


def price_of_precision(study: Study, runs: dict[str, Runs], recommended: str, wanted: float) -> str:
    goal = f"compare every offer to within {100 * wanted:g} points in a typical study"
    if widest_margin(study, runs[recommended]) <= wanted:
        return f"The recommended design can already {goal}."
    if PRECISE not in runs:
        even = widest_margin(study, runs["uniform"])
        if np.isinf(even):
            return f"No design can {goal}: that takes more cases and money, or fewer offers."
        if even <= wanted:
            return (
                f"No design within the budget's risk can {goal}. Equal randomisation would, with "
                "enough money to pay for the release."
            )
        return (
            f"No design can {goal}. Equal randomisation gives {100 * even:.1f}, so that takes "
            f"about {(even / wanted) ** 2:.1f} times the cases and the budget, or fewer offers."
        )
    before, after = (runs[name].effective_n.mean() for name in (recommended, PRECISE))
    return (
        f"To {goal}, use the design called {PRECISE}. The effective sample is then {after:,.0f} "
        f"instead of {before:,.0f}."
    )


def lesson(precision: pd.DataFrame, design: str) -> str:
    """What the final report will be able to say of one design's offers."""
    rows = precision[precision.design == design]
    known, unknown = rows[np.isfinite(rows.margin)], rows[np.isinf(rows.margin)]
    if known.empty:
        return (
            "This design will teach nothing about which offer works better: no two are made at "
            "random to enough like people."
        )
    low, high = (f"{100 * margin:.0f}" for margin in (known.margin.min(), known.margin.max()))
    within = low if low == high else f"{low} to {high}"
    rest = f" It will say nothing of {listing(unknown.offer)}." * (not unknown.empty)
    return (
        f"The final report will compare {listing(known.offer)} with {rows.against.iloc[0]}, to "
        f"within about {within} points either way.{rest}"
    )
