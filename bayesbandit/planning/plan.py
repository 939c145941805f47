"""What will this budget buy, and is adapting worth the trouble?"""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from bayesbandit._util.arrays import Floats
from bayesbandit._util.checks import number, settled_seed, whole_number
from bayesbandit._util.display import amount_text
from bayesbandit._util.errors import InputError, argument, command
from bayesbandit._util.files import PathLike
from bayesbandit._util.money import MAX_MONEY, in_units
from bayesbandit._util.parallel import map_chunks
from bayesbandit.allocation.forecast.tail import believed_waves
from bayesbandit.allocation.problem import Problem
from bayesbandit.allocation.respondents import SharedHouseholds
from bayesbandit.allocation.tuning import Tuning
from bayesbandit.frames.grouping import study_and_frame
from bayesbandit.planning.arrivals.plan import plan_arrivals, usual_waves
from bayesbandit.planning.designs import (
    FIXED,
    FLAT,
    NO_FOLLOW_UP,
    ORACLE,
    OWN_CHANCES,
    Design,
    adaptive_designs,
    fixed_description,
    flat_name,
    release_shortfall,
    stated_design,
    uniform_design,
    without_follow_ups,
)
from bayesbandit.planning.fixed_design import best_fixed, best_flat
from bayesbandit.planning.precision import (
    PRECISE,
    precise_design,
    price_of_precision,
    widest_margin,
)
from bayesbandit.planning.recommend import (
    cheapest_for_rate,
    first_to_reach,
    pilot_gain,
    reaches,
    recommend,
    safeguard_costs,
    size_without_reminders,
)
from bayesbandit.planning.replay import Counts, PastWave
from bayesbandit.planning.replay import replay as replay_designs
from bayesbandit.planning.result import Plan
from bayesbandit.planning.scenarios import possible_delays, read_truth
from bayesbandit.planning.simulator import Runs, Simulator
from bayesbandit.planning.tables import assumed_rates, budget_table, contact_table, design_tables
from bayesbandit.planning.what_if import what_if
from bayesbandit.priors.matching import load_prior, prior_for
from bayesbandit.priors.prior import Prior
from bayesbandit.study.frame_summary import Frame
from bayesbandit.study.study import Study, as_study
from bayesbandit.tables.read import Source
from bayesbandit.tables.table import ReadOptions

MAX_WAVES = 100_000


def plan(
    study: PathLike | Study,
    *,
    truth: Source | None = None,
    replay: PastWave | None = None,
    waves: int | None = None,
    budgets: Sequence[float] = (),
    target_n: float | None = None,
    target_rate: float | None = None,
    probability: float = 0.8,
    precision: float | None = None,
    late_share: float | None = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
    read: ReadOptions | None = None,
) -> Plan:
    """Field each design on possible next waves, with the study's windows, floor and risk.

    Parameters
    ----------
    study : path or Study
        It must name its `frame`, unless it lists every group with its `cases` and has no
        weights or households, or is of arrivals.
    truth : path or pandas.DataFrame, optional
        The waves to use, with columns world, group, rate, and amount or offer; for follow-ups,
        also earlier. By default they are drawn from the study's prior.
    replay : Cells, optional
        One past wave with randomised amounts, from `read_waves`, that the prior has not seen. The
        designs are also fielded on its people, in `Plan.replay`.
    waves : int, optional
        How many to field: by default 1,000, or up to 300 of arrivals. A truth with fewer worlds
        has each fielded equally often.
    budgets : list of float
        Other budgets to try.
    target_n : float, optional
        Find the budget that reaches this effective sample size.
    target_rate : float, optional
        Find the cheapest design that reaches this response rate.
    probability : float
        The share of waves in which either must be reached.
    precision : float, optional
        Find what it costs to compare every offer with the reference to within this much, as
        half of a 95% interval: 0.03 is three percentage points.
    late_share : float, optional
        The share of completes that come after the window; without `pay_late` they are lost. By
        default delays are as unknown as in the field, or near `median_days_to_complete`.
    seed : int, optional
        By default the study's. Results do not depend on `workers` or `executor`.
    workers, executor, progress
        As for `simulate`.
    read : ReadOptions, optional

    Returns
    -------
    Plan
    """
    study = as_study(study)
    seed = settled_seed(study.seed if seed is None else seed)
    count = whole_number(1000 if waves is None else waves, argument("waves"), 2, MAX_WAVES)
    tried = [number(budget, "A budget", 0.01, MAX_MONEY) for budget in budgets]
    target_n = None if target_n is None else number(target_n, argument("target_n"), 1)
    if target_rate is not None:
        target_rate = number(target_rate, f"{argument('target_rate')}, such as 0.4,", 0.001, 1)
    if precision is not None:
        precision = number(precision, f"{argument('precision')}, such as 0.03,", 0.0001, 0.5)
    probability = number(probability, argument("probability"), 0.01, 0.99)
    if late_share is not None:
        late_share = number(late_share, argument("late_share"), 0, 0.9)
    saved = load_prior(study)
    study, frame = study_and_frame(study, (saved and saved.columns) or [], read)
    prior = prior_for(study, frame, saved)
    if study.arrivals:
        given: dict[str, object] = {
            "target_rate": target_rate,
            "precision": precision,
            "late_share": late_share,
            "replay": replay,
        }
        if unknown := [argument(name) for name, value in given.items() if value is not None]:
            raise InputError(f"A plan for arrivals takes no {' or '.join(unknown)}.")
        count = usual_waves(study) if waves is None else count
        rates = _possible_rates(study, prior, truth, count, seed, read)
        spread_out = partial(map_chunks, workers=workers, executor=executor, progress=progress)
        aims = (tried, target_n, probability)
        return plan_arrivals(study, prior, frame, rates, truth is not None, aims, seed, spread_out)
    counts = None if replay is None else Counts.from_wave(replay, study, prior)
    as_written = Problem.from_study(study, prior, frame)
    for budget in [float(study.budget), *tried]:
        if reason := release_shortfall(replace(as_written, budget=in_units(budget)), frame.cases):
            raise InputError(f"A budget of {amount_text(budget)} is too small: {reason}")
    lost = 0.0 if study.pay_late else late_share or 0.0
    simulator = Simulator(
        cases=frame.cases,
        households=SharedHouseholds.from_frame(frame),
        rates=_possible_rates(study, prior, truth, count, seed, read) * (1 - lost),
        delays=possible_delays(study, late_share, [seed, 2]),
        reference=study.reference_index,
        seed=seed,
        workers=workers,
        executor=executor,
        progress=progress,
    )
    designs, runs = _simulate_designs(study, prior, frame, simulator)
    stated = stated_design(study, designs)

    @cache
    def run(name: str, budget: float) -> Runs:
        if budget == float(study.budget):
            return runs[name]
        problem = designs[stated if name == ORACLE else name].problem
        problem = replace(problem, budget=in_units(budget))
        return simulator.oracle(problem) if name == ORACLE else simulator.run(problem, name)

    recommended, beside, recommendation = recommend(designs, runs, stated, study.currency)
    rate_design = rate_target = precision_price = None
    if target_rate is not None:
        rate_design, rate_target = cheapest_for_rate(
            designs, runs, target_rate, probability, study.currency
        )
    if precision is not None:
        too_wide = widest_margin(study, runs[recommended]) > precision
        if too_wide and (precise := precise_design(study, prior, frame, simulator, precision)):
            designs[PRECISE], bound = precise, runs.pop(ORACLE)
            runs |= {PRECISE: simulator.run(precise.problem, PRECISE), ORACLE: bound}
        precision_price = price_of_precision(study, runs, recommended, precision)
    answers = [
        name
        for name in (rate_design, recommended, PRECISE)
        if name in designs
        and (target_rate is None or reaches(runs[name], target_rate, probability))
        and (precision is None or widest_margin(study, runs[name]) <= precision)
    ]
    needed, target, shown = None, None, [recommended, stated]
    if target_n is not None:
        # A simple design that suits this budget may be unable to use a larger one.
        largest = max((o for o in study.menu if o in study.in_use), key=lambda o: o.amount)
        candidates = {name: designs[name] for name in (recommended, stated, flat_name(largest))}
        reaching, needed, target = first_to_reach(
            candidates, run, simulator.cases, target_n, probability, study.currency
        )
        if reaching and needed:
            shown.append(reaching)
            tried.append(needed)

    if_no_reminders = None
    if study.holds_for_a_reminder:
        unreminded = possible_delays(replace(study, reminders=()), late_share, [seed, 2])
        freed = replace(simulator, delays=unreminded)
        if_no_reminders = max(
            size_without_reminders(freed, study, designs[name].problem, runs[name])
            for name in {recommended, stated}
        )

    # A rule that is much like the study's own would only add to the wait.
    rivals = {
        name: design
        for name, design in designs.items()
        if name in (recommended, stated)
        or (design.effort is not None and not name.endswith(("-cold", "-warm")))
    }
    doubted, if_wrong = pd.DataFrame(), list[str]()
    if truth is None:
        doubted, if_wrong = what_if(study, prior, simulator, rivals, recommended, runs[recommended])
    replayed = None
    if counts:
        usable = {name: design for name, design in designs.items() if not design.shortfall}
        replayed = replay_designs(study, counts, simulator, usable, [*dict.fromkeys(shown[:2])])

    descriptions = {name: design.description for name, design in designs.items()}
    ruled_out = {
        name: design.shortfall.chance for name, design in designs.items() if design.shortfall
    }
    after_window = 1 - simulator.delays[:, study.response_window_days].mean()
    return Plan(
        study=study,
        shares=dict(zip(study.groups, as_written.targets.shares.tolist(), strict=True)),
        recommendation=recommendation,
        recommended=recommended,
        beside=beside,
        own=stated,
        adopted=next(iter(answers), None),
        studies={name: design.study for name, design in designs.items() if design.study},
        precision_price=precision_price,
        rate_design=rate_design,
        rate_target=rate_target,
        rates=assumed_rates(study, simulator.rates),
        source=prior.source,
        conditions=prior.conditions if truth is None else None,
        descriptions=descriptions
        | {ORACLE: "the bound with known rates and no floor, reserve or noise"},
        safeguards=pd.DataFrame(safeguard_costs(simulator, designs[stated].problem, runs[stated])),
        pilot=pd.DataFrame(pilot_gain(simulator, study, frame, designs[stated].problem)),
        budgets=budget_table(run, tried, shown, target_n),
        **design_tables(study, runs, ruled_out),
        target_budget=needed,
        target=target,
        assumptions=prior.assumptions,
        waves=len(simulator.rates),
        from_truth=truth is not None,
        late_share=float(after_window) if late_share is None else late_share,
        seed=seed,
        what_if=doubted,
        if_wrong=if_wrong,
        replay=replayed,
        contacts=contact_table(study, runs),
        effective_n_without_reminders=if_no_reminders,
    )


def _possible_rates(
    study: Study,
    prior: Prior,
    truth: Source | None,
    count: int,
    seed: int,
    read: ReadOptions | None,
) -> Floats:
    if truth is not None:
        worlds = read_truth(truth, study, read)
        repeats = math.ceil(count / len(worlds))
        return worlds[:count] if repeats == 1 else np.tile(worlds, (repeats, 1, 1))
    if study.prior is None:
        raise InputError(
            "A plan needs possible waves: set `prior` in the study file, or give "
            f"{argument('truth')}. Without past waves, "
            f"{command('published_prior', 'prior --published')} makes a prior from a guess."
        )
    return believed_waves(prior, count, [seed, 0], Tuning())


def _simulate_designs(
    study: Study, prior: Prior, frame: Frame, simulator: Simulator
) -> tuple[dict[str, Design], dict[str, Runs]]:
    """Every design, from the simplest up, and its runs. The oracle has runs only."""
    as_written, designs, runs = Problem.from_study(study, prior, frame), dict[str, Design](), {}

    def add(name: str, design: Design) -> None:
        if short := release_shortfall(design.problem, frame.cases):
            too_dear = f"{design.description}, which is too dear for all who must be invited"
            design = Design(design.problem, too_dear, None, None, short)
        designs[name], runs[name] = design, simulator.run(design.problem, name)

    for index, offer in enumerate(study.menu):
        if offer in study.in_use:
            add(flat_name(offer), best_flat(study, as_written, index, simulator))
    flat = [(designs[name].problem, runs[name]) for name in designs if designs[name].effort == FLAT]
    add("uniform", uniform_design(study, as_written))
    if study.prior and (fixed := best_fixed(study, as_written, prior.mean, simulator, flat)):
        designs["fixed"], runs["fixed"] = fixed
    for name, design in adaptive_designs(study, prior, frame).items():
        add(name, design)
    if stated_design(study, designs) == OWN_CHANCES:
        words = fixed_description(study, study.fixed_chances)
        add(OWN_CHANCES, Design(as_written, words, FIXED, study))
    if study.follow_up:
        add(NO_FOLLOW_UP, without_follow_ups(study, prior, frame))
    return designs, runs | {ORACLE: simulator.oracle(as_written)}
