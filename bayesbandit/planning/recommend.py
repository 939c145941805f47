"""Read a plan's runs: what to do, what safeguards are worth, and what a target needs."""

import bisect
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesbandit._util.arrays import Floats
from bayesbandit._util.display import amount_text
from bayesbandit._util.money import MAX_MONEY, MONEY_UNIT, in_units
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.sources.frame import FrameSource
from bayesbandit.planning.designs import (
    ADAPTIVE,
    NO_FOLLOW_UP,
    Design,
    release_shortfall,
    without_floor,
)
from bayesbandit.planning.simulator import Runs, Simulator, standard_error
from bayesbandit.study.frame_summary import Frame
from bayesbandit.study.study import Study

WORTH_THE_TROUBLE = 0.05  # the gain in effective sample that a more demanding design must bring
NEGLIGIBLE = 0.01  # the gain that is no reason to prefer one design to another like it
_SAFEGUARD_WAVES = 250  # a difference on the same waves needs fewer of them than a level does
_PILOT = 1 / 3  # of the cases that a release would have invited at once


class Choice(NamedTuple):
    """The design to use, and the one to see it beside."""

    design: str
    beside: str  # the best simple design or, if that is the one chosen, the best adaptive one
    sentence: str


def clearly_beats(runs: Runs, other: Runs, by: float) -> bool:
    """Whether one design is ahead of another by some share, and by more than chance."""
    gain = runs.score - other.score
    return bool(gain.mean() > max(by * other.score.mean(), 2 * standard_error(gain)))


def recommend(
    designs: dict[str, Design], runs: dict[str, Runs], stated: str, currency: str
) -> Choice:
    """The simplest design that no other within the study's risk clearly beats."""
    usable = {name: design.effort for name, design in designs.items() if design.effort is not None}
    size = {name: max(runs[name].effective_n.mean(), 1e-9) for name in designs}
    score = {name: runs[name].score.mean() for name in designs}
    for name in filter(partial(_drops_the_prior, designs), designs):
        score[name] /= 1 + 2 * NEGLIGIBLE
    best = [
        max((name for name in usable if usable[name] == effort), key=score.__getitem__)
        for effort in sorted(set(usable.values()))
    ]
    # Among designs as simple, the study's own is kept unless there is a reason to change.
    candidates = []
    for name in best:
        is_as_good = not clearly_beats(runs[name], runs[stated], NEGLIGIBLE)
        candidates += (
            [stated, name] if is_as_good and usable[name] == usable.get(stated) else [name]
        )
    chosen = next(
        name
        for name in candidates
        if not any(clearly_beats(runs[other], runs[name], WORTH_THE_TROUBLE) for other in usable)
    )
    simpler = [name for name in best if usable[name] < usable[chosen]]
    is_most_demanding = usable[chosen] == usable[best[-1]]
    beside = max(simpler or [chosen], key=score.__getitem__) if is_most_demanding else best[-1]
    if size[chosen] < 1:
        return Choice(
            chosen, beside, "No design can expect a complete: the budget or the rates are too low."
        )

    its_runs, what = runs[chosen], designs[chosen].description
    if usable[chosen] == ADAPTIVE:
        what = "offers that adapt from batch to batch" + ", without follow-ups" * (
            chosen == NO_FOLLOW_UP
        )
    sentence = (
        f"Use {what}. Expect about {its_runs.completes.sum(axis=1).mean():,.0f} completes, a "
        f"response rate of {its_runs.response_rate.mean():.0%} and an effective sample of "
        f"{size[chosen]:,.0f}, for about {its_runs.spend.mean():,.0f} {currency}."
    )
    gain = size[beside] / size[chosen] - 1
    trouble = "adapting" if usable[beside] == ADAPTIVE else "mixing offers"
    if is_most_demanding and beside != chosen:
        kind = "simple design" if usable[chosen] == ADAPTIVE else "flat offer"
        within = " within your risk" * any(design.shortfall for design in designs.values())
        sentence += (
            f" The best {kind}{within} gives {size[beside]:,.0f}: it is "
            f"{designs[beside].description}."
        )
    elif gain >= 0.005:
        sentence += f" Here {trouble} gains little: {gain:.0%} more effective sample."
    elif beside != chosen:
        sentence += f" Here {trouble} gains little or nothing over this simple design."
    return Choice(chosen, beside, sentence + _ruled_out(designs, runs, [beside, chosen], currency))


def _drops_the_prior(designs: dict[str, Design], name: str) -> bool:
    """Whether it starts cold though there is a prior, which mere noise must not bring about."""
    return name.endswith("-cold") and name.replace("-cold", "-warm") in designs


def _ruled_out(
    designs: dict[str, Design], runs: dict[str, Runs], named: list[str], currency: str
) -> str:
    """For each design `named`, the better one that is nearest to being within the budget."""
    too_dear = {name: design.shortfall for name, design in designs.items() if design.shortfall}
    sentences = {}
    for other in named:
        better = [name for name in too_dear if clearly_beats(runs[name], runs[other], NEGLIGIBLE)]
        if name := min(better, key=lambda name: too_dear[name].extra, default=None):
            needed = math.ceil(designs[name].problem.budget / MONEY_UNIT + too_dear[name].extra)
            sentences[name] = (
                f" {name} would give {runs[name].effective_n.mean():,.0f}, but is ruled out: "
                f"{too_dear[name].how}. A budget of {needed:,} {currency} would allow it."
            )
    return "".join(sentences.values())


def reaches(runs: Runs, rate: float, probability: float) -> bool:
    return bool(np.mean(runs.response_rate >= rate) >= probability)


def cheapest_for_rate(
    designs: dict[str, Design],
    runs: dict[str, Runs],
    rate: float,
    probability: float,
    currency: str,
) -> tuple[str | None, str]:
    """Of the designs that reach a response rate often enough, the best value; and a sentence."""
    usable = [name for name, design in designs.items() if design.effort is not None]
    usable = [name for name in usable if not _drops_the_prior(designs, name)]
    goal = f"a response rate of {100 * rate:g}% with probability {probability:.0%}"
    reaching = [name for name in usable if reaches(runs[name], rate, probability)]
    if not reaching:
        sure_of = {name: np.quantile(runs[name].response_rate, 1 - probability) for name in usable}
        best = max(usable, key=sure_of.__getitem__)
        return None, (
            f"No design reaches {goal}. The most is {sure_of[best]:.0%}, from "
            f"{designs[best].description}. Try larger amounts or a follow-up."
        )
    # Designs use up the budget, so the cheapest is the one that buys most with it.
    cost = {name: runs[name].spend.mean() / runs[name].effective_n.mean() for name in reaching}
    best = min(reaching, key=cost.__getitem__)
    return best, (
        f"The cheapest design that reaches {goal} is {best}: {designs[best].description}. It costs "
        f"{cost[best]:,.2f} {currency} per effective complete, and gives an effective sample of "
        f"{runs[best].effective_n.mean():,.0f}."
    )


def safeguard_costs(simulator: Simulator, problem: Problem, runs: Runs) -> list[dict[str, object]]:
    """Run the study's design again without each safeguard."""
    without = {"probability floor": without_floor(problem)}
    if problem.bill_is_uncertain:
        without["overspend limit"] = replace(problem, risk=0.5, reserve=0.0)  # it holds on average
    rows = []
    for name, variant in without.items():
        same = np.array_equal(variant.floor, problem.floor) and (
            (variant.exploration_cost, variant.risk) == (problem.exploration_cost, problem.risk)
        )
        other = (
            runs if same else simulator.first(_SAFEGUARD_WAVES).run(variant, f"without the {name}")
        )
        lost = other.effective_n - runs.effective_n[: len(other.effective_n)]
        rows.append(
            {
                "safeguard": name,
                "effective_n_without": runs.effective_n.mean() + lost.mean(),
                "cost": lost.mean(),
                "cost_error": standard_error(lost),
                "overspend_chance_without": other.overspent.mean(),
            }
        )
    return rows


def size_without_reminders(
    simulator: Simulator, study: Study, problem: Problem, runs: Runs
) -> float:
    """A design's effective sample at the same rates, if the study said that it sends none."""
    other = simulator.first(_SAFEGUARD_WAVES).run(problem.without_reminders(study), "no reminders")
    gain = other.effective_n - runs.effective_n[: len(other.effective_n)]
    return float(runs.effective_n.mean() + gain.mean())


def pilot_gain(
    simulator: Simulator, study: Study, frame: Frame, problem: Problem
) -> list[dict[str, object]]:
    """One batch beside a pilot and then the rest: as forecast, and if the prior is far too low."""
    if not study.has_one_decision or not problem.per_complete.any() or problem.risk == 0:
        return []
    wait = max(study.days_between_batches, study.response_window_days)
    doubled = replace(simulator, rates=np.minimum(2 * simulator.rates, 1))
    source, rows = FrameSource.from_study(study, frame, problem.most_cost), []
    for name, parts in [("one batch", [1.0]), ("a pilot, then the rest", [_PILOT, 1 - _PILOT])]:
        split = replace(source, release=np.outer(source.release[source.release > 0], parts).ravel())
        schedule = problem.schedule._replace(batches=len(parts), gap=wait)
        variant = replace(problem, schedule=schedule, source=split)
        foreseen, surprised = simulator.run(variant, name), doubled.run(variant, name)
        rows.append(
            {
                "schedule": name,
                "days_to_wait": wait * (len(parts) - 1),
                "effective_n": foreseen.effective_n.mean(),
                "spend_if_doubled": surprised.spend.mean(),
                "overspend_chance_if_doubled": surprised.overspent.mean(),
            }
        )
    return rows


def first_to_reach(
    designs: dict[str, Design],
    run: Callable[[str, float], Runs],
    cases: Floats,
    size: float,
    probability: float,
    currency: str,
) -> tuple[str | None, float | None, str]:
    """The first design that can reach an effective sample, the budget it needs, and a sentence."""
    goal = f"an effective sample of {size:,.0f} with probability {probability:.0%}"
    for name, design in designs.items():
        if needed := _budget_for(partial(run, name), design.problem, cases, size, probability):
            sentence = f"A budget of {amount_text(needed)} {currency} gives {name} {goal}."
            return name, needed, sentence
    return None, None, f"No budget gives {goal}: that takes more cases or larger amounts."


def _budget_for(
    run: Callable[[float], Runs], problem: Problem, cases: Floats, target: float, probability: float
) -> float | None:
    """The least budget, to about 1%, that reaches a size often enough; None if none does."""

    def enough(budget: float) -> bool:
        if release_shortfall(replace(problem, budget=in_units(budget)), cases):
            return False
        return bool(np.mean(run(budget).effective_n >= target) >= probability)

    dearest = problem.most_cost.max() / MONEY_UNIT
    dearest += problem.per_invitation.max() / MONEY_UNIT * problem.schedule.has_follow_ups
    high = min(max(math.ceil(cases.sum() * dearest), 1), MAX_MONEY)
    if not enough(high):
        return None
    # Round budgets, each about 1% above the last.
    budgets = sorted(
        {float(f"{budget:.3g}") for budget in np.geomspace(high / 1e5, high, 1200)[:-1]}
    )
    return [*budgets, float(high)][bisect.bisect_left(budgets, True, key=enough)]
