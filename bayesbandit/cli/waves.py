"""The options that say how to read past waves."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bayesbandit as bb
from bayesbandit._util.errors import InputError
from bayesbandit.cli.options import Groups, Success

Files = Annotated[
    list[Path],
    Argument(metavar="FILE...", help="Past waves: a row per person, counts, or a ledger."),
]

_file_option = partial(Option, rich_help_panel="Where files differ")


def wave_columns(
    amount: Annotated[str | None, Option(help="The column of amounts offered.")] = None,
    response: Annotated[
        str | None, Option(help="Who completed, or with --trials how many.")
    ] = None,
    trials: Annotated[
        str | None, Option(help="The column of invitations, if rows are counts.")
    ] = None,
    failures: Annotated[
        str | None, Option(help="Instead of --trials: the column of those who did not complete.")
    ] = None,
    groups: Groups = None,
    wave: Annotated[str | None, Option(help="The column that names each past survey.")] = None,
    timing: Annotated[
        str | None, Option(help="prepaid, promised, or a column of those words.")
    ] = None,
    prepaid: Annotated[
        str | None, Option(help="The column of prepaid parts; --amount is then the promised part.")
    ] = None,
    earlier: Annotated[
        str | None, Option(help="For follow-ups, the column of the promise that was let pass.")
    ] = None,
    covariates: Annotated[list[str] | None, Option("--covariate", help="Repeatable.")] = None,
    batch: Annotated[str | None, Option(help="The column of releases within a wave.")] = None,
    cluster: Annotated[
        str | None, Option(help="The column of villages, households or interviewers.")
    ] = None,
    price_index: Annotated[
        Path | None, Option(help="A table of wave and index, to put amounts into one year's money.")
    ] = None,
    prices_of: Annotated[str | None, Option(help="That year; by default the index's last.")] = None,
    one_wave: Annotated[
        bool, Option("--one-wave", help="It is one survey, though a column looks like waves.")
    ] = False,
    success: Success = None,
    currency: Annotated[
        str | None, Option(help="Such as USD. Studies in another refuse the prior.")
    ] = None,
    drop_incomplete: Annotated[
        bool, Option("--drop-incomplete", help="Leave out rows with blanks.")
    ] = False,
) -> dict[str, Any]:
    return dict(locals())


_replay_option = partial(Option, rich_help_panel="Replaying a past wave")


def replay_options(
    replay: Annotated[
        Path | None,
        _replay_option(help="Also field the designs on this wave, which the prior has not seen."),
    ] = None,
    amount: Annotated[str | None, _replay_option(help="Its column of amounts offered.")] = None,
    response: Annotated[
        str | None, _replay_option(help="Who completed, or with --trials how many.")
    ] = None,
    trials: Annotated[str | None, _replay_option(help="Invitations, if rows are counts.")] = None,
    groups: Annotated[list[str] | None, _replay_option("--group", help="Repeatable.")] = None,
    wave: Annotated[str | None, _replay_option(help="The column with its name.")] = None,
    prepaid: Annotated[str | None, _replay_option(help="The column of prepaid parts.")] = None,
    success: Annotated[list[str] | None, _replay_option(help="The value for a complete.")] = None,
    drop_incomplete: Annotated[
        bool, _replay_option("--drop-incomplete", help="Leave out rows with blanks.")
    ] = False,
) -> dict[str, Any]:
    """The arguments of `read_waves`; empty without a wave."""
    given = {name: value for name, value in locals().items() if value}
    if given and not (replay and amount and response):
        raise InputError("To replay a wave, give --replay FILE with its --amount and --response.")
    return given


def file_changes(
    rename: Annotated[
        list[str] | None, _file_option(help="[FILE:]OWN=SHARED, to rename a column. Repeatable.")
    ] = None,
    values: Annotated[
        list[str] | None,
        _file_option("--set", help="[FILE:]COLUMN=VALUE, to add a column. Repeatable."),
    ] = None,
    recode: Annotated[
        list[str] | None, _file_option(help="[FILE:]COLUMN:OLD=NEW, to change a value. Repeatable.")
    ] = None,
) -> dict[str, list[str]]:
    return {"--rename": rename or [], "--set": values or [], "--recode": recode or []}


def wave_files(
    paths: list[Path], changes: dict[str, list[str]], columns: dict[str, Any]
) -> list[Any]:
    """Each file with the changes that name it, and those that name no file."""
    if not (columns["amount"] and columns["response"]):
        raise InputError(
            "Name the column of amounts with --amount, and of outcomes with --response."
        )
    files = []
    for path in paths:
        rename, values, recoded = (_pairs(path, paths, *change) for change in changes.items())
        recode: dict[str, dict[str, str]] = {}
        for key, new in recoded.items():
            column, colon, old = key.partition(":")
            if not colon:
                raise InputError(f"Write --recode COLUMN:OLD=NEW, not {key}={new}.")
            recode.setdefault(column, {})[old] = new
        files.append(bb.WaveFile(path, rename=rename, values=values, recode=recode))
    return files


def _pairs(path: Path, paths: list[Path], option: str, given: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in given:
        prefixes = {f"{name}:": file for file in paths for name in (file.name, file)}
        prefix = max(filter(text.startswith, prefixes), key=len, default="")
        key, sign, value = text.removeprefix(prefix).rpartition("=")
        if not sign or (":" in key and option != "--recode" and "." in key.partition(":")[0]):
            raise InputError(
                f"{option} {text}: write NAME=VALUE, after any FILE: that is one of the files."
            )
        applies = not prefix or prefixes[prefix] == path
        if applies and pairs.setdefault(key.strip(), value.strip()) != value.strip():
            raise InputError(f"{option} gives {key} two values for {path}. Give it one.")
    return pairs
