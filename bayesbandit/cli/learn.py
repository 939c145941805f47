"""Commands that learn from past waves."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bayesbandit as bb
from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError
from bayesbandit._util.files import stored_kind
from bayesbandit.cli import options as shared
from bayesbandit.cli.asking import Yes, check_out
from bayesbandit.cli.guessing import guess_options, parse_rates
from bayesbandit.cli.options import parse_amounts, parse_pairs, read_options, with_options
from bayesbandit.cli.output import Format, say, show
from bayesbandit.cli.waves import Files, file_changes, wave_columns, wave_files

_reads_waves = with_options(columns=wave_columns, changes=file_changes, read=read_options)

Priors = Annotated[
    list[str] | None, Option(help="A prior of the model, as name=value. Repeatable.")
]


@_reads_waves
def inspect(
    data: Files, columns: Any, changes: Any, read: Any, form: shared.Form = Format.table
) -> None:
    """Show past waves as they were understood: a row per cell."""
    cells = bb.read_waves(wave_files(data, changes, columns), read=read, **columns).as_understood()
    show(cells, form)
    offers = "offers" if "earlier" in cells else "people"
    log.info("%s", f"{cells.trials.sum():,} {offers}, {cells.completes.sum():,} completes.")


@_reads_waves
def fit(
    data: Files,
    columns: Any,
    changes: Any,
    read: Any,
    out: Annotated[Path, Option(help="Where to save the fit.")] = Path("fit.nc"),
    seed: shared.Seed = None,
    draws: Annotated[int, Option(help="From each of four chains.")] = 1000,
    priors: Priors = None,
    allow_weak: Annotated[
        bool, Option("--allow-weak", help="Fit data in which amounts hardly vary.")
    ] = False,
    prior_only: Annotated[
        bool, Option("--prior-only", help="Show the curves that the priors allow; fit nothing.")
    ] = False,
    yes: Yes = False,
    form: shared.Form = Format.table,
) -> None:
    """Learn each group's response at each amount from past waves."""
    files = wave_files(data, changes, columns)
    settings = {"priors": shared.model_priors(priors), "seed": seed, "read": read, **columns}
    if prior_only:
        bands = bb.prior_curves(files, **settings).quantile([0.5, 0.05, 0.95], ["chain", "draw"])
        bands["quantile"] = ["rate", "rate_low", "rate_high"]
        show(bands.to_dataset("quantile").to_dataframe().reset_index(), form)
        return
    check_out(out, "fit", yes, *data, columns["price_index"])
    result = bb.fit_wta(files, draws=draws, allow_weak=allow_weak, **settings)
    result.save(out)
    table = result.packages() if result.cells.has_two_parts else result.summary()
    show(table.filter(regex="^(group|amount|prepaid|promised|rate)"), form)
    if result.cells.has_follow_ups and form == Format.table:
        say("\nFollow-ups, for everyone who let the earlier amount pass:")
        show(result.follow_ups())
    for finding in result.findings():
        say(finding, form)
    for check in result.diagnostics().checks:
        if check.verdict == "note" and check.name != "prior sensitivity":  # a finding says it
            log.info("Note: %s", check.sentence)
    log.info("Saved %s. It %s its checks.", out, "passed" if result.diagnostics().ok else "FAILED")


def curve(
    path: shared.FitFile,
    amounts: shared.Amounts = None,
    at: shared.At = None,
    forecast: Annotated[
        bool, Option("--forecast", help="For a new wave, not the fitted ones.")
    ] = False,
    against: Annotated[
        float | None, Option(help="The amount that lift and cost are over; by default the least.")
    ] = None,
    reach: Annotated[
        str | None, Option(help="Show the amounts needed for these rates, such as 0.3,0.4.")
    ] = None,
    groups: Annotated[
        list[str] | None, Option("--group", help="Only this group. Repeatable.")
    ] = None,
    new_groups: shared.NewGroups = None,
    extrapolate: shared.Extrapolate = False,
    form: shared.Form = Format.table,
) -> None:
    """Show response, lift and cost per extra complete, with 90% intervals."""
    result, settings = bb.load_fit(path), parse_pairs(at, "--at")
    chosen: dict[str, Any] = {
        "groups": groups or None,
        "new_groups": new_groups,
        "forecast": forecast,
        "extrapolate": extrapolate,
    }
    if reach:
        show(result.amount_needed(shared.parse_numbers(reach, "--reach"), settings, **chosen), form)
    else:
        show(result.summary(parse_amounts(amounts), settings, against=against, **chosen), form)
    for failure in result.diagnostics().failures:
        log.warning("This fit failed a check. %s", failure)


@with_options(guess=guess_options, read=read_options)
def prior(
    guess: Any,
    read: Any,
    path: Annotated[Path | None, Argument(metavar="[FIT]", help="From `bayesbandit fit`.")] = None,
    published: Annotated[
        bool,
        Option("--published", help="Instead of a fit: from --response and published evidence."),
    ] = False,
    amounts: shared.Amounts = None,
    study: Annotated[
        Path | None, Option(help="Instead of --amounts: for this study file's groups and offers.")
    ] = None,
    at: shared.At = None,
    follow_up_response: Annotated[
        str | None,
        Option(help="Your guess at how many of the silent answer a repeated promise: 0.03."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(help="Where to save it; by default where the study expects it, or prior.json."),
    ] = None,
    new_groups: shared.NewGroups = None,
    extrapolate: shared.Extrapolate = False,
    force: Annotated[bool, Option("--force", help="Even if the fit failed a check.")] = False,
    yes: Yes = False,
    form: shared.Form = Format.table,
) -> None:
    """Make the prior for the next study's menu, from a fit or from published evidence."""
    if bool(path) == published or published != bool(guess):
        raise InputError("Give either a fit, or --published with a guess such as --response 0.2.")
    if published and (amounts or at or new_groups or extrapolate or force):
        raise InputError(
            "--published takes its groups and offers from --study, and no fit's options."
        )
    study = study or (Path("study.toml") if published else None)
    design = bb.Study.load(study) if study else None
    out = out or (design and design.prior) or Path("prior.json")
    check_out(out, "prior", yes, path, study, design.frame if design else None)
    again = parse_rates(follow_up_response, "--follow-up-response") if follow_up_response else None
    if path:
        result = bb.load_fit(path).warm_start(
            parse_amounts(amounts),
            parse_pairs(at, "--at"),
            study=design,
            follow_up_response=again,
            new_groups=new_groups or (),
            extrapolate=extrapolate,
            force=force,
            read=read,
        )
    else:
        result = bb.published_prior(design or "", follow_up_response=again, read=read, **guess)
    result.save(out)
    show(result.summary(), form)
    for assumption in result.assumptions:
        log.info("Note: %s", assumption)
    log.info("Saved %s.", out)
    if design and design.prior is None:
        log.info('To use it, add prior = "%s" at the top of %s.', out.name, study)


@_reads_waves
def backtest(
    data: Annotated[list[Path], Argument(metavar="FILE...", help="Past waves, or a fit.")],
    columns: Any,
    changes: Any,
    read: Any,
    folds: Annotated[int | None, Option(help="Leave waves out in this many sets.")] = None,
    seed: shared.Seed = None,
    priors: Priors = None,
    form: shared.Form = Format.table,
) -> None:
    """Forecast each past wave from the others, to see whether a warm start would have helped."""
    settings = {"folds": folds, "seed": seed, "priors": shared.model_priors(priors)}
    if len(data) > 1 or stored_kind(data[0]) != "fit":
        result = bb.backtest(wave_files(data, changes, columns), read=read, **settings, **columns)
    elif any((columns | changes).values()):
        raise InputError(
            f"{data[0]} is a fit, which knows its own columns. Leave those options out."
        )
    else:
        result = bb.backtest(bb.load_fit(data[0]), **settings)
    show(result.table, form)
    say(result.verdict, form)


def effects(path: shared.FitFile, at: shared.At = None, form: shared.Form = Format.table) -> None:
    """Show what each covariate and the timing do, to response and to the effect of money."""
    table = bb.load_fit(path).effects(parse_pairs(at, "--at"))
    show(table, form)
    if table.empty:
        log.info("This fit has no covariates, and one timing at most.")


def compare(
    paths: Annotated[list[Path], Argument(metavar="FIT...", help="Fits of the same people.")],
    form: shared.Form = Format.table,
) -> None:
    """Rank fits by how well they predict a person who was left out."""
    show(bb.compare(paths).reset_index(), form)
