"""The forecast that a prior is made from, and the assumptions that it rests on."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import xarray as xr

from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.names import fold, listing
from bayesbandit.frames.grouping import lists_its_groups, study_and_frame
from bayesbandit.priors.matching import menu_attributes
from bayesbandit.priors.prior import NEVER_TOGETHER, TIMING_UNKNOWN
from bayesbandit.study.groups import label
from bayesbandit.study.offers import Offer
from bayesbandit.study.study import Study
from bayesbandit.tables.table import ReadOptions
from bayesbandit.wta.data.cells import Cells, factor
from bayesbandit.wta.posterior.curves import ResponseCurves
from bayesbandit.wta.posterior.queries import Settings, parse_groups, single_timing
from bayesbandit.wta.published.follow_ups import AssumedFollowUps

# Draws (chain, draw, group, column), and the other attributes of a `Prior` made from them.
type Forecast = tuple[xr.DataArray, dict[str, Any]]


def for_amounts(
    curves: ResponseCurves, amounts: Sequence[float] | None, at: Settings, **options: Any
) -> Forecast:
    """The forecast for plain amounts, all of one timing."""
    if curves.cells.has_two_parts:
        raise InputError(
            "The past offers had two parts, so amounts alone do not say what is on offer. Give the "
            f"next study's file with {argument('study')}."
        )
    timing = single_timing(curves.cells, at)
    if timing is None and curves.cells.levels("timing"):
        raise InputError(
            "The data mix prepaid and promised amounts. Say which the next study uses, "
            f"as in {argument('at', {'timing': 'promised'})}."
        )
    forecast = curves.by_group(amounts, at, forecast=True, **options)
    return forecast, {
        "amounts": forecast.amount.values.tolist(),
        "timing": timing,
        "assumptions": [] if timing else [TIMING_UNKNOWN],
        "columns": curves.cells.factors or None,
    }


def for_study(
    curves: ResponseCurves,
    study: Study,
    at: Settings,
    read: ReadOptions | None,
    follow_up_response: float | Sequence[float] | None = None,
    new_groups: Sequence[Any] = (),
    **options: Any,
) -> Forecast:
    """The forecast for a study's groups, offers and follow-ups."""
    cells, common = curves.cells, {fold(name): value for name, value in (at or {}).items()}
    if cells.currency and fold(cells.currency) != fold(study.currency):
        raise InputError(f"The fit is in {cells.currency} and the study is in {study.currency}.")
    fitted, new = _sort_groups(cells, _groups_needed(cells, study, read), new_groups)
    options = dict(groups=fitted, new_groups=new, forecast=True, **options)
    if follow_up_response is not None and cells.has_follow_ups:
        raise InputError(
            f"The past waves had follow-ups, so leave out {argument('follow_up_response')}."
        )
    rng, columns = np.random.default_rng(0), []
    assumed = AssumedFollowUps(study, curves.predictor.draws, rng, follow_up_response)
    for offer in study.all_offers:
        try:
            amount, parts = _as_fitted(offer, cells)
            settings = common | {fold(name): value for name, value in offer.at.items()} | parts
            # The first offer differed from its follow-up only by the raise.
            passed = offer.let_pass
            earlier = None if passed is None else float(amount - (offer.promised - passed))
            if earlier is None or cells.has_follow_ups:
                column = curves.by_group([float(amount)], settings, earlier=earlier, **options)
            else:
                column = curves.by_group([float(amount)], settings, **options)
                first = curves.by_group([earlier], settings, **options)
                both = (table.values.reshape(-1, table.shape[2]) for table in (first, column))
                column = column.copy(data=assumed.rates(offer, *both).reshape(column.shape))
            columns.append(column)
        except InputError as error:
            raise InputError(f"For the offer {offer.name!r}: {error}") from None

    forecast, assumptions = xr.concat(columns, "amount"), _assumptions(cells, study)
    if study.follow_up and not cells.has_follow_ups:
        assumptions.append(assumed.sentence(forecast.values.reshape(-1, *forecast.shape[2:])))
    return forecast, {
        **menu_attributes(study),
        "timing": None if TIMING_UNKNOWN in assumptions else study.payment,
        "assumptions": assumptions,
        "columns": (cells.factors or None) if lists_its_groups(study) else cells.factors,
    }


def conditions(cells: Cells, at: Settings, offers: Sequence[Offer]) -> str | None:
    """What a forecast takes the covariates to be."""
    given = {fold(name): value for name, value in (at or {}).items()}
    by_offer = {fold(name) for offer in offers for name in offer.at}
    parts = []
    for name in cells.covariates:
        if fold(name) in by_offer:
            parts.append(f"{name} as each offer has it")
        elif fold(name) in given:
            parts.append(f"{name} = {given[fold(name)]}")
        else:
            parts.append(f"{name} as mixed as in the past waves")
    return f"The forecast is for {listing(parts)}." if parts else None


def _assumptions(cells: Cells, study: Study) -> list[str]:
    assumptions = []
    if not cells.has_two_parts and not cells.levels("timing"):
        assumptions.append(TIMING_UNKNOWN)
    if cells.has_two_parts and any(len(offer.parts) > 1 for offer in study.all_offers):
        together = (cells.table.prepaid > 0) & (cells.table.amount > 0)
        assumptions += [] if together.any() else [NEVER_TOGETHER]
    return assumptions


def _groups_needed(cells: Cells, study: Study, read: ReadOptions | None) -> list[str]:
    """The study's groups or, where its frame makes them, theirs on the fit's columns."""
    if lists_its_groups(study):
        return list(study.groups)
    if not (study.frame or study.arrivals) or not cells.factors:
        return cells.levels("group")
    frame = study_and_frame(study, cells.factors, read)[1]
    if names := frame.names_by(cells.factors):
        return list(dict.fromkeys(names))
    raise InputError(
        f"The fit's groups are by {listing(cells.factors)}, and the study's are only by "
        f"{listing(frame.columns)}. Name the fit's columns in the study file's group_columns."
    )


def _as_fitted(offer: Offer, cells: Cells) -> tuple[Decimal, dict[str, Any]]:
    """An offer in the fit's terms: its amount, and what `at` must add."""
    if cells.has_two_parts:
        return offer.promised, {"prepaid": float(offer.prepaid)}
    timings = cells.levels("timing")
    if not timings or not offer.parts:
        return offer.amount, {}
    if untested := offer.parts.keys() - set(timings):
        raise InputError(f"it has a {untested.pop()} part, and the past waves never had one.")
    if len(offer.parts) > 1:
        raise InputError(
            f"it has two parts. Fit the past waves with a column for each ({argument('prepaid')}) "
            f"instead of {argument('timing')}."
        )
    return offer.amount, {"timing": next(iter(offer.parts))}


def _sort_groups(
    cells: Cells, names: list[str], called_new: Sequence[Any]
) -> tuple[list[str], list[Any]]:
    """The study's groups that were fitted, and the new ones.

    A new mix of fitted levels needs no asking. A new level could be a typing error, so it does.
    """
    fitted = set(map(fold, cells.levels("group")))
    allowed = {fold(label(group)): group for group in parse_groups(cells, called_new)}
    fitted_levels = [cells.levels(factor(name)) for name in cells.factors]
    new, unknown = [], []
    for name in [name for name in names if fold(name) not in fitted]:
        group = allowed.get(fold(name)) or parse_groups(cells, name)[0]
        known = [level in levels for levels, level in zip(fitted_levels, group, strict=False)]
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
