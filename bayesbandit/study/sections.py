"""The sections of a study file: groups, follow-ups, arrivals, margins and the release of cases."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated

from pydantic import PlainValidator, ValidationInfo

from bayesbandit._util.checks import number
from bayesbandit._util.errors import InputError
from bayesbandit._util.money import money
from bayesbandit._util.names import fold, listing
from bayesbandit._util.validation import AS_MONEY, Name, as_name, between, one_of, validated, whole

MAX_OFFERS = 50
MAX_CASES = 10_000_000
MAX_DAYS = 730
ROUNDING = 0.0101  # shares that sum this nearly to 1 are taken to be rounded


def _sorted_amounts(amounts: object, info: ValidationInfo) -> tuple[Decimal, ...]:
    name = info.field_name
    if not isinstance(amounts, list | tuple) or not 1 <= len(amounts) <= MAX_OFFERS:
        raise InputError(f"{name} must be a list of 1 to {MAX_OFFERS} amounts, like [0, 5, 10].")
    menu = sorted(money(amount, f"Each of {name}") for amount in amounts)
    if len(set(menu)) < len(menu):
        raise InputError(f"{name} holds an amount twice: {listing(menu)}.")
    return tuple(menu)


Amounts = Annotated[tuple[Decimal, ...], PlainValidator(_sorted_amounts)]


@validated
class GroupKeys:
    """The keys under ``[groups."its name"]``.

    Parameters
    ----------
    target_share : float
        The group's share of the population. Left out if the study has margins.
    cases : int, optional
        Its cases in the frame or, in a study of arrivals, a guess at how many of it will come.
    amounts, offers : list, optional
        Its own, shorter menu: by amount, or by the offers' names.
    chances : dict, optional
        A chance for each of some offers, by name. The group then gets this mix in every batch.
    follow_up : list, optional
        Those of the study's follow-up amounts that it may get. By default all, except that a
        group with a shorter menu gets none above that menu's largest promise.
    """

    target_share: Annotated[float, between(1e-9, 1)] | None = None
    cases: Annotated[int, whole(1, MAX_CASES)] | None = None
    amounts: Amounts | None = None
    offers: tuple[Name, ...] | None = None
    chances: Mapping[Name, Annotated[float, between(1e-6, 1)]] | None = None
    follow_up: tuple[Annotated[Decimal, AS_MONEY], ...] | None = None

    def __post_init__(self) -> None:
        menus = [menu for menu in (self.amounts, self.offers, self.chances) if menu is not None]
        if len(menus) > 1 or not all(menus):
            raise InputError("Give one of amounts, offers and chances, with at least one entry.")
        if self.chances and abs(sum(self.chances.values()) - 1) > ROUNDING:
            raise InputError(f"The chances sum to {sum(self.chances.values()):g}, not 1.")

    @property
    def limited_to(self) -> list[Decimal | str]:
        """The amounts or names that it is limited to; empty if it may get any offer."""
        return list(self.amounts or self.offers or self.chances or [])


@validated
class FollowUp:
    """The keys under ``[follow_up]``.

    Parameters
    ----------
    amounts : list
        The whole new promise. A case gets none below its first, and may get the same again.
    contact_cost : Decimal, optional
        The cost of one follow-up, if not the study's contact cost.
    """

    amounts: Amounts
    contact_cost: Annotated[Decimal, AS_MONEY] | None = None


@validated
class Arrivals:
    """The keys under ``[arrivals]``, for a study without a frame.

    Parameters
    ----------
    expected : int
        A guess at how many would come in all, which the study corrects.
    days : float
        How long it recruits, from the first arrival.
    hold_minutes : float
        How long an offer is good for.
    outcomes : {"live", "export"}
        Whether each is reported as it happens, or only by the survey platform's exports.
    """

    expected: Annotated[int, whole(1, MAX_CASES)]
    days: Annotated[float, between(0.01, MAX_DAYS)]
    hold_minutes: Annotated[float, between(0.01, 60 * 24 * MAX_DAYS)]
    outcomes: Annotated[str, one_of("live", "export")] = "live"

    @property
    def by_export(self) -> bool:
        return self.outcomes == "export"


def _margins(given: object) -> dict[str, dict[str, float]]:
    tables = given if isinstance(given, Mapping) else {}
    if not tables or not all(isinstance(shares, Mapping) and shares for shares in tables.values()):
        raise InputError(
            'Give each margin a table of its own: [margins.age], and under it "18-29" = 0.21.'
        )
    if len(set(map(fold, tables))) < len(tables):
        raise InputError("Two margins are of the same column.")
    return {as_name(column): _shares(column, shares) for column, shares in tables.items()}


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
