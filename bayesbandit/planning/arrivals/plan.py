"""What will a budget buy from people who come by themselves, beside a flat offer and quotas?"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats
from bayesbandit._util.money import in_units
from bayesbandit.allocation.arrivals.decide import ArrivalProblem, export_gap
from bayesbandit.allocation.rules import RULES
from bayesbandit.allocation.stacked import ratio
from bayesbandit.estimators.precision import margins_of_error
from bayesbandit.planning.arrivals import simulator
from bayesbandit.planning.arrivals.simulator import Course, Dealer
from bayesbandit.planning.arrivals.streams import GUESSED_MIX_SIGMA, UNKNOWN_MIX_SIGMA, Streams
from bayesbandit.planning.designs import (
    ORACLE,
    OWN_CHANCES,
    Design,
    adapting_study,
    flat_designs,
    flat_name,
)
from bayesbandit.planning.recommend import WORTH_THE_TROUBLE, first_to_reach
from bayesbandit.planning.result import Plan
from bayesbandit.planning.simulator import Runs, runs_from
from bayesbandit.planning.tables import assumed_rates, budget_table, design_tables
from bayesbandit.priors.prior import Prior
from bayesbandit.study.describing import duration_text, offer_text, risk_rests_on
from bayesbandit.study.frame_summary import Frame
from bayesbandit.study.study import Study

QUOTAS = "quotas"
_QUOTA_SIZES = np.geomspace(0.4, 2.5, 7)  # as multiples of the same flat offer's completes
_SEARCH_WAVES = 50
_MOST_CELLS = 4000  # waves times groups times offers in a chunk


@dataclass(frozen=True, repr=False)
class ArrivalPlan(Plan):
    """A `Plan` for a study of arrivals. Those `invited` got an offer; the rest were turned away.

    Attributes
    ----------
    arrivals : float
        How many the recommended design takes in, offered or not.
    export_days : float or None
        If outcomes come by export: the most days between two, for the study not to stall.
    """

    arrivals: float
    export_days: float | None

    def risk_of(self, design: str) -> str:
        """What the budget promise rests on."""
        return risk_rests_on(self.study)

    @property
    def invitations(self) -> str:
        """How many come and are turned away, and how often exports are needed."""
        away = self.table.set_index("design").never_invited[self.recommended]
        sentence = (
            f"Expect to take in about {self.arrivals:,.0f} arrivals, and turn {away:,.0f} away."
        )
        if self.export_days is None:
            return sentence
        if np.isinf(self.export_days):
            return f"{sentence} The money will not all be held, so one export at the end would do."
        return (
            f"{sentence} Record an export at least every {duration_text(self.export_days)}, as "
            "these figures assume. Otherwise open offers hold all the money, and the study stalls."
        )


@dataclass(frozen=True)
class _Waves:
    """What all designs are tried on."""

    rates: Floats
    streams: Streams
    wait: float  # the days for which a silent offer holds its money
    reference: int
    seed: int

    def part(self, problem: ArrivalProblem, dealer: Dealer | None, start: int, stop: int) -> Runs:
        """Field some of them. Without a dealer, this is the oracle."""
        streams, rates = self.streams[start:stop], self.rates[start:stop]
        if dealer is None:
            return self._runs(problem, simulator.oracle(problem, streams, rates), rates)
        rng = np.random.default_rng([self.seed, 1, start])
        return self._runs(
            problem, simulator.field(problem, dealer, streams, rates, self.wait, rng), rates
        )

    def _runs(self, problem: ArrivalProblem, course: Course, rates: Floats) -> Runs:
        came, targets = course.flow.total, problem.offers.targets
        weighted = replace(problem.offers, targets=replace(targets, size=came))
        chances = ratio(course.chances, course.chances.sum(axis=3, keepdims=True))
        invited = course.offers.sum(axis=3)
        margins = margins_of_error(invited, chances, rates, targets.shares, self.reference)
        sums = course.offers.sum(axis=1), course.completes.sum(axis=1)
        runs = runs_from(weighted, came, *sums, margins, problem.click * came.sum(axis=1))
        is_over = runs.spend > 1.001 * problem.offers.budget / in_units(1)  # the oracle's fractions
        return runs._replace(worst_case=runs.spend, overspent=runs.overspent * is_over)


def usual_waves(study: Study) -> int:
    """Each wave takes dozens of decisions, so a study of many groups gets fewer by default."""
    return int(np.clip(40_000 // study.offered.size, 30, 300))


def plan_arrivals(
    study: Study,
    prior: Prior,
    guessed: Frame,
    rates: Floats,
    from_truth: bool,
    aims: tuple[list[float], float | None, float],
    seed: int,
    map_chunks: Callable[..., list[Runs]],
) -> ArrivalPlan:
    """The `aims` are other budgets to try, and any effective sample to reach, with its chance."""
    assert study.arrivals
    budgets, target_n, probability = aims
    problem = ArrivalProblem.from_study(study, prior, guessed)
    start, is_guessed = problem.at_the_start(), all(keys.cases for keys in study.groups.values())
    gap = float(export_gap(start, start.chances())[0]) if study.arrivals.by_export else None
    mix_sigma = GUESSED_MIX_SIGMA if is_guessed else UNKNOWN_MIX_SIGMA
    streams = Streams.draw(problem, len(rates), mix_sigma, np.random.default_rng([seed, 2]))
    wait = problem.hold + min(gap or 0, problem.days)
    waves = _Waves(rates, streams, wait, study.reference_index, seed)

    own = f"{study.policy}-{'warm' if study.prior else 'cold'}"
    studies = {OWN_CHANCES if study.never_adapts else own: study}
    if study.never_adapts:
        studies[own.replace(study.policy, "thompson")] = adapting_study(study)
    problems = {name: ArrivalProblem.from_study(it, prior, guessed) for name, it in studies.items()}
    simple = _simple_designs(study, problem, waves)
    dealers = {name: dealer for name, (dealer, _) in simple.items()}
    dealers |= dict.fromkeys(studies, simulator.by_its_rule)

    @cache
    def run(name: str, budget: float) -> Runs:
        funded = problems.get(name, problem).with_budget(in_units(budget))
        work, size = partial(waves.part, funded, dealers.get(name)), _chunk_size(rates)
        return _joined(map_chunks(work, len(rates), f"Fielding {name}", size=size))

    runs = {name: run(name, float(study.budget)) for name in [*dealers, ORACLE]}
    score = {name: runs[name].score.mean() for name in runs}
    stated, other = next(iter(studies)), list(studies)[-1]
    chosen = other if score[other] > (1 + WORTH_THE_TROUBLE) * score[stated] else stated
    descriptions = {name: words for name, (_, words) in simple.items()}
    descriptions |= {name: _description(design) for name, design in studies.items()}
    descriptions[ORACLE] = "the bound with known rates and arrivals, and no floor, hold or noise"
    needed = target = None
    if target_n is not None:
        with_clicks = replace(
            problem.offers, per_invitation=problem.offers.per_invitation + problem.click
        )
        design, most = Design(with_clicks, "", None, None), streams.expected.total.max(axis=0)
        _, needed, target = first_to_reach(
            {chosen: design}, run, most, target_n, probability, study.currency
        )
    return ArrivalPlan(
        study=study,
        shares=dict(zip(study.groups, problem.offers.targets.shares.tolist(), strict=True)),
        recommendation=_recommendation(study, runs, descriptions, chosen, list(simple)),
        recommended=chosen,
        beside=max(simple, key=score.__getitem__),
        own=stated,
        adopted=chosen,
        studies=studies,
        precision_price=None,
        rate_design=None,
        rate_target=None,
        rates=assumed_rates(study, rates),
        source=prior.source,
        conditions=None if from_truth else prior.conditions,
        descriptions=descriptions,
        safeguards=pd.DataFrame(),
        pilot=pd.DataFrame(),
        budgets=budget_table(run, [*budgets, *filter(None, [needed])], [chosen], target_n),
        **design_tables(study, runs, {}),
        target_budget=needed,
        target=target,
        assumptions=[*prior.assumptions, _about_the_flow(study, is_guessed)],
        waves=len(rates),
        from_truth=from_truth,
        late_share=0.0,
        seed=seed,
        what_if=pd.DataFrame(),
        if_wrong=[],
        replay=None,
        contacts=pd.DataFrame(),
        effective_n_without_reminders=None,
        arrivals=float(np.mean(runs[chosen].invited.sum(axis=1) + runs[chosen].never_invited)),
        export_days=gap,
    )


def _simple_designs(
    study: Study, problem: ArrivalProblem, waves: _Waves
) -> dict[str, tuple[Dealer, str]]:
    """Each flat offer, first come first served; and the best one offer with quotas."""
    designs, best = dict[str, tuple[Dealer, str]](), -1.0
    with_quotas = {}
    for index, offer in enumerate(study.menu):
        if offer not in study.in_use:
            continue
        flat = flat_designs(study, problem.offers, index)[0]
        dealer = partial(simulator.fixed, flat.problem.floor, np.inf)
        designs[flat_name(offer)] = dealer, flat.description
        completes = waves.part(problem, dealer, 0, _SEARCH_WAVES).completes.sum(axis=1).mean()
        for size in np.ceil(completes * _QUOTA_SIZES):
            dealer = partial(simulator.fixed, flat.problem.floor, size)
            if (score := waves.part(problem, dealer, 0, _SEARCH_WAVES).score.mean()) > best:
                words = f"quotas for {size:,.0f} completes at {offer_text(study, offer)}"
                with_quotas, best = {QUOTAS: (dealer, words)}, score
    return designs | with_quotas


def _chunk_size(rates: Floats) -> int:
    """An even number of like chunks, whatever the workers: each has a random stream."""
    return -(-len(rates) // (2 * -(-rates.size // (2 * _MOST_CELLS))))


def _joined(parts: list[Runs]) -> Runs:
    sizes, columns = [len(part.spend) for part in parts], zip(*parts, strict=True)
    joined = Runs(*map(np.concatenate, columns))
    return joined._replace(
        margins=np.quantile([part.margins for part in parts], 0.5, axis=0, method="higher"),
        offers=np.average([part.offers for part in parts], 0, sizes),
        won=np.average([part.won for part in parts], 0, sizes),
    )


def _description(study: Study) -> str:
    if study.never_adapts:
        return "the study file's fixed chances, turning people away as needed"
    return f"offers that adapt as people arrive, by {RULES[study.policy].description}"


def _recommendation(
    study: Study,
    runs: dict[str, Runs],
    descriptions: dict[str, str],
    chosen: str,
    simple: list[str],
) -> str:
    size = {name: runs[name].effective_n.mean() for name in runs}
    flat = max(simple[:-1], key=lambda name: runs[name].score.mean())
    its_runs, best = runs[chosen], max(flat, QUOTAS, key=size.__getitem__)
    sentence = (
        f"Use {descriptions[chosen]}. Expect about {its_runs.completes.sum(axis=1).mean():,.0f} "
        f"completes and an effective sample of {size[chosen]:,.0f}, for about "
        f"{its_runs.spend.mean():,.0f} {study.currency}. That compares with {size[flat]:,.0f} from "
        f"{descriptions[flat]}, and {size[QUOTAS]:,.0f} from {descriptions[QUOTAS]}."
    )
    if size[chosen] < (1 + WORTH_THE_TROUBLE) * size[best]:
        sentence += (
            f" So here adapting gains little: the better of those would do about as well, for "
            f"about {runs[best].spend.mean():,.0f} {study.currency}."
        )
    return sentence


def _about_the_flow(study: Study, mix_is_guessed: bool) -> str:
    sentence = "Arrivals are taken to number half to twice your guess, in a burst or steadily."
    if mix_is_guessed or len(study.groups) == 1:
        return sentence
    return (
        f"{sentence} Their groups are taken to be up to about twice as common or as rare as in the "
        "population. If you know better, give each group's guess as its cases."
    )
