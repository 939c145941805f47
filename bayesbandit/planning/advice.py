"""Read a plan's runs: what to do, what the safeguards cost, and what a target needs."""

import bisect
import math
from collections.abc import Callable

import numpy as np

from bayesbandit.allocation.setting import MONEY_UNIT, Setting
from bayesbandit.planning.designs import ADAPTIVE, Design
from bayesbandit.planning.trials import Bench, Runs, standard_error
from bayesbandit.study import MAX_MONEY

WORTH_THE_TROUBLE = 0.05  # the gain in effective sample that a more demanding design must bring


def recommend(designs: dict[str, Design], runs: dict[str, Runs], own: str) -> tuple[str, str]:
    """The simplest design that no other clearly beats, and a sentence that says so."""
    size = {name: max(runs[name].effective_n.mean(), 1e-9) for name in designs}

    def clearly_beats(name: str, other: str, by: float) -> bool:
        gain = runs[name].effective_n - runs[other].effective_n
        return bool(gain.mean() > max(by * size[other], 2 * standard_error(gain)))

    efforts = sorted({d.effort for d in designs.values() if d.effort is not None})
    best = [
        max((n for n, d in designs.items() if d.effort == e), key=size.__getitem__) for e in efforts
    ]
    if designs[own].effort == ADAPTIVE and not clearly_beats(best[-1], own, WORTH_THE_TROUBLE / 5):
        best[-1] = own
    chosen = next(
        n for n in best if not any(clearly_beats(other, n, WORTH_THE_TROUBLE) for other in best)
    )
    if size[chosen] < 1:
        return (
            chosen,
            "This budget is too small for any design to expect a complete in every group.",
        )
    start = (
        f"Use {designs[chosen].description}: it should give an effective sample of about "
        f"{size[chosen]:,.0f} for a bill of about {runs[chosen].spend.mean():,.0f}"
    )
    if chosen == best[-1]:
        simple = max(best[:-1], key=size.__getitem__)
        return chosen, (
            f"{start}, against {size[simple]:,.0f} from the best simple design, "
            f"{designs[simple].description}."
        )
    change = size[best[-1]] / size[chosen] - 1
    return chosen, (
        f"{start}, and adapting gains little or nothing over this simple design ({change:+z.0%})."
    )


def safeguard_costs(bench: Bench, setting: Setting, runs: Runs) -> list[dict[str, object]]:
    """Run the study's design again without each safeguard."""
    without = {"probability floor": setting._replace(floor=0.0)}
    if setting.per_complete.any():
        without["overspend limit"] = setting._replace(risk=0.5)  # the budget holds only on average
    rows = []
    for name, variant in without.items():
        same = (variant.floor, variant.risk) == (setting.floor, setting.risk)
        other = runs if same else bench.run(variant, f"without the {name}")
        lost = other.effective_n - runs.effective_n
        rows.append(
            {
                "safeguard": name,
                "effective_n_without": other.effective_n.mean(),
                "cost": lost.mean(),
                "cost_error": standard_error(lost),
                "overspend_chance_without": other.overspent.mean(),
            }
        )
    return rows


def budget_for(
    run: Callable[[float], Runs], setting: Setting, cases: float, target: float, probability: float
) -> float | None:
    """The least budget, to about 1%, that reaches a size often enough; None if none does."""

    def enough(budget: float) -> bool:
        return bool(np.mean(run(budget).effective_n >= target) >= probability)

    dearest = (setting.per_invitation + setting.per_complete).max() / MONEY_UNIT
    high = min(max(math.ceil(cases * dearest), 1), MAX_MONEY)
    if not enough(high):
        return None
    # Round budgets, each about 1% above the last.
    budgets = sorted(
        {float(f"{budget:.3g}") for budget in np.geomspace(high / 1e5, high, 1200)[:-1]}
    )
    return [*budgets, float(high)][bisect.bisect_left(budgets, True, key=enough)]
