"""Commands that try a study out before any money is spent."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bayesbandit as bb
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError
from bayesbandit._util.files import check_new
from bayesbandit.cli import options as shared
from bayesbandit.cli.asking import Yes, check_out, confirmed
from bayesbandit.cli.options import (
    parse_amounts,
    parse_numbers,
    parse_pairs,
    read_options,
    with_options,
)
from bayesbandit.cli.output import Format, say, show
from bayesbandit.cli.waves import replay_options


@with_options(past=replay_options, read=read_options)
def plan(
    study: Annotated[Path, Argument(help="The study file.")],
    past: Any,
    read: Any,
    out: Annotated[Path | None, Option(help="Also write an HTML report, with a protocol.")] = None,
    truth: Annotated[
        Path | None, Option(help="Rates to use instead of draws from the prior.")
    ] = None,
    waves: Annotated[
        int | None, Option(help="How many possible waves to field: 1000, or up to 300 of arrivals.")
    ] = None,
    budgets: Annotated[str | None, Option(help="Other budgets to try, such as 5000,20000.")] = None,
    target_n: Annotated[
        float | None, Option(help="Find the budget for this effective sample.")
    ] = None,
    target_rate: Annotated[
        float | None, Option(help="Find the cheapest design for this response rate, such as 0.4.")
    ] = None,
    probability: Annotated[float, Option(help="The wanted chance of reaching a target.")] = 0.8,
    precision: Annotated[
        float | None, Option(help="Price comparing all offers to within this, such as 0.03.")
    ] = None,
    write_study: Annotated[
        Path | None, Option(help="Write the design that answers you as a new study file.")
    ] = None,
    chosen: Annotated[
        str | None, Option("--design", help="With --write-study: another design, by its name.")
    ] = None,
    tables: shared.Tables = None,
    late_share: Annotated[
        float | None, Option(help="The share of completes that come late.")
    ] = None,
    seed: shared.Seed = None,
    workers: shared.Workers = None,
    yes: Yes = False,
    form: shared.Form = Format.table,
) -> None:
    """What should you pay, and what will the budget buy?"""
    design = bb.Study.load(study)
    if out:
        check_out(out, "report", yes, study, truth, past.get("replay"), design.prior, design.frame)
    if chosen and not write_study:
        raise InputError("--design says which design --write-study writes: give that too.")
    if write_study:
        check_new(write_study)
    result = bb.plan(
        design,
        truth=truth,
        replay=bb.read_waves(past.pop("replay"), **past, read=read) if past else None,
        waves=waves,
        budgets=parse_numbers(budgets, "--budgets") if budgets else (),
        target_n=target_n,
        target_rate=target_rate,
        probability=probability,
        precision=precision,
        late_share=late_share,
        seed=seed,
        workers=workers,
        read=read,
    )
    if out:
        bb.report(result, out, yes=True)
        log.info("Wrote %s.", out)
    say(f"{result.recommendation}\n", form)
    if form == Format.table:
        show(result.offers)
        say("")
    for sentence in [*result.answers, *result.notes]:
        say(sentence, form)
    _show_plan(result, form)
    for row in result.safeguards.itertuples():
        cost = f"{row.cost:z,.0f} effective completes (± {row.cost_error:.0f})"
        say(f"The {row.safeguard} costs {result.own} {cost}.", form)
    if tables:
        confirmed(yes, bb.write_tables, result, tables)
        log.info("Wrote the tables to %s.", tables)
    if write_study:
        result.write_study(write_study, chosen)
        log.info("Wrote %s, with the design called %s.", write_study, chosen or result.adopted)


def _show_plan(result: Any, form: Format) -> None:
    import pandas as pd

    if form == Format.table:
        by_budget = result.budgets.filter(regex="^(budget|design|effective_n|spend$|target)")
        replayed = result.replay.table if result.replay else ()
        for table in filter(len, [by_budget, result.overview, replayed]):
            say("")
            show(table)
        say("")
        return
    completes = result.groups.pivot(index="design", columns="group", values="completes")
    completes = completes[list(result.study.groups)].add_prefix("completes: ")
    designs = result.table.join(completes, on="design").assign(budget=float(result.study.budget))
    rows = pd.concat([designs, result.budgets])
    show(rows.groupby(["budget", "design"], sort=False, as_index=False).first()[rows.columns], form)


@dataclass
class _SimulateOptions:
    horizon: Annotated[int | None, Option(help="Steps in a run.")] = None
    runs: int = 500
    amounts: shared.Amounts = None
    prior: Annotated[Path | None, Option(help="A warm start.")] = None
    value: Annotated[
        float | None, Option(help="What a complete is worth; inf for response alone.")
    ] = None
    budget: float | None = None
    costs: Annotated[str | None, Option(help="Per arm; by default the amounts.")] = None
    payment: Annotated[
        str | None, Option(help="promised, or prepaid, which is the default unless the prior says.")
    ] = None
    targets: Annotated[list[str] | None, Option(help="A group's wanted share, as group=0.5.")] = (
        None
    )
    gamma: Annotated[float | None, Option(help="The strength of --targets; by default 2.")] = None
    epsilon: float = 0.1
    explore: Annotated[int | None, Option(help="Steps before explore-then-commit commits.")] = None
    batch_size: int = 1
    delay: int = 0
    seed: shared.Seed = None
    workers: shared.Workers = None


@with_options(options=_SimulateOptions)
def simulate(
    policies: Annotated[list[str], Argument(help="One or more, such as thompson kl-ucb.")],
    rates: Annotated[
        list[str], Option(help="True rates, such as 0.1,0.05; or group=0.1,0.05 for each group.")
    ],
    options: _SimulateOptions,
    form: shared.Form = Format.table,
) -> None:
    """Run bandit policies against known rates, and show their mean results."""
    import pandas as pd

    if len(rates) == 1 and "=" not in rates[0]:
        truth: Any = parse_numbers(rates[0], "--rates")
    else:
        by_group = parse_pairs(rates, "--rates")
        truth = {group: parse_numbers(text, "--rates") for group, text in by_group.items()}
    settings: dict[str, Any] = vars(options) | {
        "prior": bb.Prior.load(options.prior) if options.prior else None,
        "amounts": parse_amounts(options.amounts),
        "costs": parse_numbers(options.costs, "--costs") if options.costs else None,
        "targets": parse_pairs(options.targets, "--targets") or None,
    }
    rows = []
    for policy in policies:
        result = bb.simulate(policy, truth, **settings).isel(step=-1)
        means = {
            name: float(result[name].mean()) for name in ("steps", "completes", "spend", "regret")
        }
        means["regret_error"] = result.regret.to_series().sem()
        if result.sizes["group"] > 1:
            means |= result.share.mean("run").to_series().add_prefix("share: ").to_dict()
        rows.append({"policy": policy, **means})
    show(pd.DataFrame(rows), form)
