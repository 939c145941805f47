"""The command that writes a first study file."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Option, prompt

import bayesbandit as bb
from bayesbandit._util.checks import number
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError
from bayesbandit._util.files import check_new, write_text
from bayesbandit._util.names import fold
from bayesbandit.cli import options as shared
from bayesbandit.cli.asking import at_terminal
from bayesbandit.cli.guessing import guess_options
from bayesbandit.cli.options import (
    parse_amounts,
    parse_numbers,
    parse_pairs,
    parse_reminders,
    read_options,
    with_options,
)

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
