"""The study file's keys for margins, for the release of cases and for follow-ups."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated

from pydantic import PlainValidator

from bayesbandit._util.checks import number
from bayesbandit._util.errors import InputError
from bayesbandit._util.names import fold
from bayesbandit._util.validation import AS_MONEY, as_name, validated
from bayesbandit.study.group_keys import ROUNDING, Amounts


@validated
class FollowUp:
    """The keys under ``[follow_up]``.

    Parameters
    ----------
    amounts : list
        The whole new promise. A case gets none below its first, and the same one is a reminder.
    contact_cost : Decimal, optional
        The cost of one follow-up, if not the study's contact cost.
    """

    amounts: Amounts
    contact_cost: Annotated[Decimal, AS_MONEY] | None = None


def _margins(given: object) -> dict[str, dict[str, float]]:
    tables = given if isinstance(given, Mapping) else {}
    if not tables or not all(isinstance(own, Mapping) and own for own in tables.values()):
        raise InputError(
            'Give each margin a table of its own: [margins.age], and under it "18-29" = 0.21.'
        )
    if len(set(map(fold, tables))) < len(tables):
        raise InputError("Two margins are of the same column.")
    return {as_name(column): _shares(column, own) for column, own in tables.items()}


def _shares(column: str, given: Mapping[str, object]) -> dict[str, float]:
    shares = {
        as_name(level): number(share, f"In the margin {column!r}, the share of {level!r}", 1e-6, 1)
        for level, share in given.items()
    }
    if len(set(map(fold, shares))) < len(given):
        raise InputError(f"The margin {column!r} lists a level twice.")
    if abs((total := sum(shares.values())) - 1) > ROUNDING:
        raise InputError(f"The shares of the margin {column!r} sum to {total:g}, not 1.")
    return shares


def _release(given: object) -> tuple[float, ...]:
    if not isinstance(given, list | tuple) or not given:
        raise InputError("release must be a list of shares of the frame, like [0.4, 0.6].")
    shares = tuple(number(share, "Each of release", 0, 1) for share in given)
    if not 0 < sum(shares) <= 1 + ROUNDING:
        raise InputError(
            f"The shares in release sum to {sum(shares):g}. Each is the part of the frame that is "
            "first invited in one batch, so together they are above 0 and at most 1."
        )
    return shares


Margins = Annotated[Mapping[str, Mapping[str, float]], PlainValidator(_margins)]
Release = Annotated[tuple[float, ...], PlainValidator(_release)]
