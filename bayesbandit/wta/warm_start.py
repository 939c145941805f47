"""The forecast that a prior is made from, and what it rests on.

Each function returns draws (chain, draw, group, amount), and the prior's other attributes.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import xarray as xr

from bayesbandit.beliefs.prior import TIMING_UNKNOWN
from bayesbandit.errors import InputError, argument
from bayesbandit.groups import label
from bayesbandit.names import fold, listing, names_of
from bayesbandit.offers import Offer
from bayesbandit.study.study import Study
from bayesbandit.wta.cells import Cells, factor
from bayesbandit.wta.predict import group_from

if TYPE_CHECKING:
    from bayesbandit.wta.result import Fit, Settings

type Forecast = tuple[xr.DataArray, dict[str, Any]]

NEVER_TOGETHER = (
    "No past offer had both a prepaid and a promised part. How much the two overlap is assumed, "
    "not learned."
)


def for_amounts(
    fit: "Fit", amounts: Sequence[float] | None, at: "Settings", **options: Any
) -> Forecast:
    """For plain amounts, all of one timing."""
    if fit.cells.has_two_parts:
        raise InputError(
            "The past offers had two parts, so amounts alone do not say what is on offer. Give the "
            f"next study's file with {argument('study')}."
        )
    timing = fit.timing(at)
    if timing is None and fit.cells.levels("timing"):
        raise InputError(
            "The data mix prepaid and promised amounts. Say which the next study uses, "
            f"as in {argument('at', {'timing': 'promised'})}."
        )
    about = {"timing": timing, "assumptions": [] if timing else [TIMING_UNKNOWN]}
    return fit.forecast(amounts, at, **options), about


def for_study(
    fit: "Fit", study: Study, at: "Settings", new_groups: Sequence[Any] = (), **options: Any
) -> Forecast:
    """For a study's groups and offers."""
    cells, common = fit.cells, {fold(name): value for name, value in (at or {}).items()}
    if cells.currency and fold(cells.currency) != fold(study.currency):
        raise InputError(f"The fit is in {cells.currency} and the study is in {study.currency}.")
    fitted, new = _sort_groups(cells, list(study.groups), new_groups)
    columns = []
    for offer in study.menu:
        try:
            amount, parts = _as_fitted(offer, cells)
            own = common | {fold(name): value for name, value in offer.at.items()} | parts
            columns.append(fit.forecast([amount], own, groups=fitted, new_groups=new, **options))
        except InputError as error:
            raise InputError(f"For the offer {offer.name!r}: {error}") from None

    assumptions = []
    if not cells.has_two_parts and not cells.levels("timing"):
        assumptions.append(TIMING_UNKNOWN)
    if cells.has_two_parts and any(len(offer.parts) > 1 for offer in study.menu):
        together = (cells.table.prepaid > 0) & (cells.table.amount > 0)
        assumptions += [] if together.any() else [NEVER_TOGETHER]
    forecast = xr.concat(columns, "amount")
    forecast["amount"] = [float(offer.amount) for offer in study.menu]
    about: dict[str, Any] = {"assumptions": assumptions}
    if study.offers:
        return forecast, about | {"offers": list(study.menu)}
    return forecast, about | {"timing": None if TIMING_UNKNOWN in assumptions else study.payment}


def _as_fitted(offer: Offer, cells: Cells) -> tuple[float, dict[str, Any]]:
    """An offer in the fit's own terms: its amount, and what `at` must add."""
    if cells.has_two_parts:
        return float(offer.promised), {"prepaid": float(offer.prepaid)}
    timings = cells.levels("timing")
    if not timings or not offer.parts:
        return float(offer.amount), {}
    if untested := offer.parts.keys() - set(timings):
        raise InputError(f"it has a {untested.pop()} part, and the past waves never had one.")
    if len(offer.parts) > 1:
        raise InputError(
            f"it has two parts. Fit the past waves with a column for each ({argument('prepaid')}) "
            f"instead of {argument('timing')}."
        )
    return float(offer.amount), {"timing": next(iter(offer.parts))}


def _sort_groups(
    cells: Cells, names: list[str], called_new: Sequence[Any]
) -> tuple[list[str], list[Any]]:
    """The study's groups that were fitted, and the new ones.

    A new mix of fitted levels needs no asking. A new level could be a typing error, so it does.
    """
    fitted = set(map(fold, cells.levels("group")))
    given = called_new if isinstance(called_new, list | tuple) else names_of(called_new)
    allowed = {fold(label(group)): group for group in (group_from(cells, each) for each in given)}
    new, unknown = [], []
    for name in [name for name in names if fold(name) not in fitted]:
        group = allowed.get(fold(name)) or group_from(cells, name)
        known = [
            level in cells.levels(factor(f)) for f, level in zip(cells.factors, group, strict=False)
        ]
        new.append(group)
        if fold(name) not in allowed and not (known and all(known)):
            unknown.append(name)
    if unknown:
        raise InputError(
            f"The past waves have no group {listing(map(repr, unknown))}, only "
            f"{listing(cells.levels('group'))}. To forecast a group that is really new, name it "
            f"with {argument('new_groups')}."
        )
    return [name for name in names if fold(name) in fitted], new
