"""Options that several commands share."""

import functools
import inspect
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer
from typer.core import TyperCommand

import bayesbandit as bb
from bayesbandit._util.checks import number
from bayesbandit._util.errors import InputError
from bayesbandit._util.names import fold, position
from bayesbandit.cli.output import Format

Form = Annotated[Format, Option("--format", help="How to print the result.")]
Seed = Annotated[int | None, Option(help="Makes the result repeatable.")]
Workers = Annotated[int | None, Option(help="Cores to use; by default, all.")]
Amounts = Annotated[str | None, Option(help="Such as 0,5,10.")]
At = Annotated[
    list[str] | None,
    Option(help="A covariate, the timing or the prepaid part, as name=value. Repeatable."),
]
NewGroups = Annotated[
    list[str] | None, Option("--new-group", help="Forecast a group not in the data.")
]
Extrapolate = Annotated[bool, Option("--extrapolate", help="Allow amounts outside those tested.")]
Groups = Annotated[list[str] | None, Option("--group", help="A column of groups. Repeatable.")]
Reminders = Annotated[
    list[str] | None,
    Option(
        "--reminder",
        metavar="DAY=COST",
        help='One for silent cases, such as 7=0 or "14=1.10 letter". Repeat it for each of them.',
    ),
]
NoReminders = Annotated[bool, Option("--no-reminders", help="Say that none will be sent.")]
FeePercent = Annotated[
    str | None, Option(help="A service's cut of each promised payment, on top of it, such as 33.")
]
CaseId = Annotated[str, Option(help="The frame's column of ids.")]
Success = Annotated[list[str] | None, Option(help="A value that means a complete. Repeatable.")]
Tables = Annotated[Path | None, Option(help="Also write every table as CSV into this folder.")]
FitFile = Annotated[Path, Argument(metavar="FIT", help="From `bayesbandit fit`.")]


_FileOption = functools.partial(Option, rich_help_panel="Where a file is ambiguous")


class Command(TyperCommand):
    """A command that refuses an option given twice, whose first value would be dropped."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise InputError(f"{option.opts[0]} is given {times} times, but takes one value.")
        return super().parse_args(ctx, args)


class App(Typer):
    """A Typer app whose commands refuse an option that is given twice."""

    def command[F: Callable[..., Any]](
        self, name: str | None = None, **options: Any
    ) -> Callable[[F], F]:
        return super().command(name, cls=Command, **options)


def parse_numbers(text: str, option: str) -> list[float]:
    return [number(part.strip(), f"Each of {option}") for part in text.strip("[] ").split(",")]


def parse_amounts(text: str | None) -> list[float] | None:
    return None if text is None else parse_numbers(text, "--amounts")


def parse_pairs(given: list[str] | None, option: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in given or []]
    names = {fold(name) for name, sign, _ in pairs if sign}
    if len(names) < len(pairs):
        raise InputError(f"Write {option} name=value, once for each name.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def parse_reminders(given: list[str] | None, none: bool) -> list[dict[str, Any]] | None:
    """The keys of each reminder, from texts like "14=1.10 letter"; None if nothing is said."""
    if given and none:
        raise InputError("Give --reminder or --no-reminders, but not both.")
    reminders = []
    for text in given or ():
        day, sign, rest = text.partition("=")
        if not (sign and day.strip().isdecimal() and rest.strip()):
            raise InputError(
                f'Write a reminder as DAY=COST, such as 7=0 or "14=1.10 letter", not {text!r}.'
            )
        keys = zip(("cost", "name"), rest.split(maxsplit=1), strict=False)
        reminders.append({"day": int(day), **dict(keys)})
    return reminders if given or none else None


def model_priors(given: list[str] | None) -> Any:
    names = list(vars(bb.ModelPriors()))
    chosen: dict[str, Any] = {
        names[position(name, names, "prior")]: value
        for name, value in parse_pairs(given, "--priors").items()
    }
    return bb.ModelPriors(**chosen) if chosen else None


def read_options(
    encoding: Annotated[str | None, _FileOption(help="If not UTF-8, UTF-16 or cp1252.")] = None,
    sheet: Annotated[
        str | None, _FileOption(help="The sheet, or the table in a zip or R file.")
    ] = None,
    decimal: Annotated[str | None, _FileOption(help="The decimal mark: . or ,")] = None,
    date_order: Annotated[str | None, _FileOption(help="dmy or mdy.")] = None,
    totals: Annotated[str | None, _FileOption(help="drop or keep rows of totals.")] = None,
    sentinels: Annotated[
        str | None, _FileOption(help="missing or keep: far values such as -99 or 999.")
    ] = None,
) -> Any:
    return bb.ReadOptions(encoding, sheet, decimal, date_order, totals, sentinels)


def with_options[F: Callable[..., Any]](**makers: Callable[..., Any]) -> Callable[[F], F]:
    """Put each maker's options in place of a command's parameter of that name.

    A maker is a function or a dataclass. The command receives what it makes of those options.
    """

    def decorate(command: Any) -> Any:
        taken = {name: inspect.signature(maker).parameters for name, maker in makers.items()}

        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            made = {
                name: makers[name](**{key: given.pop(key) for key in taken[name]})
                for name in makers
            }
            command(**given, **made)

        parameters = [
            option.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for name, parameter in inspect.signature(command).parameters.items()
            for option in (taken[name].values() if name in makers else [parameter])
        ]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {option.name: option.annotation for option in parameters}
        return wrapper

    return decorate
