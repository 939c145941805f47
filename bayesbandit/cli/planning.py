"""Commands that try a study out before any money is spent."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, prompt

import bayesbandit as bb
from bayesbandit._util.checks import number
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError
from bayesbandit._util.files import check_new, write_text
from bayesbandit._util.names import fold
from bayesbandit.cli import options as shared
from bayesbandit.cli.asking import Yes, at_terminal, check_out, confirmed
from bayesbandit.cli.guessing import guess_options
from bayesbandit.cli.options import (
    parse_amounts,
    parse_numbers,
    parse_pairs,
    parse_reminders,
    read_options,
    with_options,
)
from bayesbandit.cli.output import Format, say, show
from bayesbandit.cli.waves import replay_options

_FIRST_MENU = [0, 2, 5, 10, 20, 40]
_MEDIAN_DAYS_QUESTION = (
    "After how many days are half of your completes in? It is about 1 by e-mail, and 10 or more "
    "by post."
)
_REMINDERS_QUESTION = (
    "On which days after the invitation will you remind those who are silent? Answer like 3,10, or "
    "none. Leave it blank if you cannot say, and money is held for a large reminder"
)


@with_options(guess=guess_options, read=read_options)
def init(
    guess: Any,
    read: Any,
    out: Annotated[Path, Option(help="Where to write the study file.")] = Path("study.toml"),
    prior: Annotated[
        Path | None, Option(help="Take the groups, amounts and timing from a prior.")
    ] = None,
    frame: Annotated[Path | None, Option(help="Draft the groups or margins from a frame.")] = None,
    case_id: shared.CaseId = "case_id",
    groups: shared.Groups = None,
    margins: Annotated[
        Path | None,
        Option(help="The population's shares: columns margin, level, and share or count."),
    ] = None,
    arrivals: Annotated[
        int | None, Option(help="For a study without a frame: a guess at how many would come.")
    ] = None,
    days: Annotated[float | None, Option(help="How long they come for; by default 14.")] = None,
    shares: Annotated[
        list[str] | None,
        Option("--share", help="LEVEL=SHARE of the population, for one --group. Repeatable."),
    ] = None,
    survey_url: Annotated[
        str | None, Option(help="Switch on the entry page, which sends arrivals to this address.")
    ] = None,
    weight: Annotated[str | None, Option(help="The frame's column of design weights.")] = None,
    household: Annotated[str | None, Option(help="The frame's column of households.")] = None,
    budget: Annotated[str, Option(help="In the study's currency.")] = "10000",
    currency: Annotated[str | None, Option(help="By default the prior's, or USD.")] = None,
    amounts: Annotated[str | None, Option(help="The menu, such as 0,5,10.")] = None,
    payment: Annotated[str | None, Option(help="promised or prepaid.")] = None,
    contact_cost: Annotated[
        str | None, Option(help="Of one invitation, by default 1; or of one arrival, by default 0.")
    ] = None,
    median_days: Annotated[
        float | None,
        Option(help="Days after the invitation by which half of the completes are in."),
    ] = None,
    reminders: shared.Reminders = None,
    no_reminders: shared.NoReminders = False,
    fee_percent: shared.FeePercent = None,
) -> None:
    """Write a commented study file to edit; with --response, its prior too."""
    from bayesbandit.cli.drafting import draft_study, for_arrivals, with_entry_page, with_frame
    from bayesbandit.frames.margins import read_margins

    check_new(out)
    if prior and (guess or amounts or payment or currency):
        raise InputError(
            "--prior sets the menu, the currency and the forecast. Leave those options out."
        )
    guessed = out.with_name(f"{out.stem}_prior.json")
    if guess:
        check_new(guessed)
    if arrivals is None and (shares or survey_url or days is not None):
        raise InputError("--share, --days and --survey-url need no frame: give --arrivals.")
    if arrivals is not None and (frame or weight or household or median_days is not None):
        raise InputError("--arrivals takes no --frame, --weight, --household or --median-days.")
    sequence = parse_reminders(reminders, no_reminders)
    if arrivals is None and at_terminal():
        median_days = _ask_for_median_days() if median_days is None else median_days
        sequence = _ask_for_reminders() if sequence is None else sequence
    belief = bb.Prior.load(prior) if prior else None
    study = draft_study(budget, median_days, belief, sequence)
    study = replace(
        study, weight=weight, household=household, group_columns=tuple(groups or ()) or None
    )
    menu = parse_amounts(amounts) or (_FIRST_MENU if guess else None)
    keys = {"currency": currency, "amounts": menu, "payment": payment, "contact_cost": contact_cost}
    keys["fee_percent"] = fee_percent
    given: Any = {key: value for key, value in keys.items() if value is not None}
    study = replace(study, **given)
    population = read_margins(margins, read) if margins else None
    if arrivals is not None:
        levels = parse_pairs(shares, "--share")
        study = replace(study, contact_cost=study.contact_cost * bool(contact_cost))
        study = for_arrivals(study, belief, arrivals, days, population, levels)
        study = with_entry_page(study, survey_url) if survey_url else study
    elif frame:
        study = with_frame(study, belief, frame, case_id, population, read)
    elif margins or weight or household:
        raise InputError(
            "--margins, --weight and --household describe a frame: give --frame. For a study "
            "without one, give --arrivals."
        )
    if guess:
        prior = guessed
        bb.published_prior(study, read=read, **guess).save(prior)
    write_text(out, replace(study, prior=prior).to_toml(folder=out.parent))
    drafted = "costs and schedule" if margins or shares else "costs, schedule and target shares"
    log.info("Wrote %s. Its %s are placeholders: set your own.", out, drafted)
    if guess:
        log.info(
            "Wrote %s, from your guess. Next: bayesbandit plan %s --out plan.html", guessed, out
        )
    elif not prior:
        log.info(
            "A plan needs a prior. Without past waves: bayesbandit prior --published --response 0.2"
        )
    if median_days is None and arrivals is None:
        log.info("Set median_days_to_complete too: %s", _MEDIAN_DAYS_QUESTION)
    if study.holds_for_a_reminder:
        log.info("List your reminders in it, or say there are none. Until then, money is held.")


def _ask_for_median_days() -> float | None:
    question = f"{_MEDIAN_DAYS_QUESTION} Leave it blank if you cannot say"
    answer = prompt(question, "", err=True, show_default=False)
    return number(answer.replace(",", "."), "The number of days", 0) if answer.strip() else None


def _ask_for_reminders() -> list[dict[str, Any]] | None:
    answer = prompt(_REMINDERS_QUESTION, "", err=True, show_default=False).strip()
    if fold(answer) in ("", "none", "no", "n", "0"):
        return [] if answer else None
    reminders = []
    for day in parse_numbers(answer, "The days of the reminders"):
        cost = prompt(f"What does the reminder on day {day:g} cost for each case?", err=True)
        reminders.append(f"{day:g}={cost.replace(',', '.')}")
    return parse_reminders(reminders, False)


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
