"""A prior for a first study: a guess at response without pay, and published evidence on money."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from scipy.special import expit, logit

from bayesbandit._util.checks import number, settled_seed
from bayesbandit._util.display import amount_text
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.files import PathLike
from bayesbandit._util.names import fold, position
from bayesbandit.frames.grouping import lists_its_groups, study_and_frame
from bayesbandit.priors.from_draws import mixture_from_draws
from bayesbandit.priors.matching import menu_attributes
from bayesbandit.priors.prior import BELIEF, PUBLISHED, Prior
from bayesbandit.study.frame_summary import Frame
from bayesbandit.study.offers import PAYMENTS
from bayesbandit.study.study import Study, as_study
from bayesbandit.tables.table import ReadOptions
from bayesbandit.wta.model.equations import combine_lifts
from bayesbandit.wta.model.priors import ModelPriors
from bayesbandit.wta.published import evidence as known
from bayesbandit.wta.published.follow_ups import AssumedFollowUps
from bayesbandit.wta.published.guesses import Guess, baselines, guess_text, normal_between

# How much of what the post adds to any payment each mode gets: an even draw between these.
# Web surveys, whose trials were mostly of lotteries, could be like either.
MODES = {"web": (0, 1), "mail": (0.75, 1.25), "phone": (0, 0), "in person": (0, 0)}
_MODE_TEXTS = {None: "of any mode", "web": "on the web", "in person": "in person"}
LIKE_THE_DOLLAR = ("USD", "EUR", "GBP", "CHF", "CAD", "AUD", "NZD")
_DRAWS = 4000
_COMPONENTS = 64  # many, because groups may lie far apart in any order
_GROUP_EFFECT = 0.3  # how groups differ in the log of money's effect
_CONDITION = 0.3  # in log-odds: what an offer's `at` may do, of which nothing is known


def published_prior(
    study: PathLike | Study,
    response: Guess | Mapping[str, Guess],
    *,
    mode: str | None = None,
    dollar_worth: float | None = None,
    adds: Sequence[float] | None = None,
    follow_up_response: Guess | None = None,
    seed: int | None = None,
    read: ReadOptions | None = None,
) -> Prior:
    """A prior for a study's groups and offers, without past waves.

    Parameters
    ----------
    study : path or Study
        Its file may name a prior that does not exist yet.
    response : float, (float, float) or dict
        Your guess at the response rate with no payment, or a range that you are 90% sure of.
        A dict gives one for each group, or for each level of one group column.
    mode : {"web", "mail", "phone", "in person"}, optional
        Money has done most by mail. By default web, which may be like any of the others.
    dollar_worth : float, optional
        What one unit of the study's currency means to these respondents, in US dollars to a
        typical US resident: about 200 over their day's wage. By default 1, for currencies like it.
    adds : (amount, low, high), optional
        Your own belief, in place of the published size of the effect. ``(10, 3, 6)`` says that
        you are 90% sure that 10 adds 3 to 6 percentage points.
    follow_up_response : float or (float, float), optional
        Your guess at the share of silent cases who answer when the same promise is repeated.
    seed : int, optional
        By default the study's.
    read : ReadOptions, optional
        For the study's frame.

    Returns
    -------
    Prior

    Examples
    --------
    >>> prior = published_prior("study.toml", response=0.2, mode="mail")  # doctest: +SKIP
    """
    study = as_study(study)
    if lists_its_groups(study) and not study.arrivals:
        frame = Frame.from_counts(study)
    else:
        study, frame = study_and_frame(study, [], read)
    rng = np.random.default_rng(settled_seed(study.seed if seed is None else seed))
    mode = None if mode is None else list(MODES)[position(mode, list(MODES), "mode")]
    worth = _dollar_worth(study, dollar_worth, adds)
    baseline = baselines(response, list(study.groups), frame, rng, _DRAWS)  # (draw, group)

    evidence, studies = known.published(), known.draw_studies(rng, _DRAWS)
    as_by_mail = rng.uniform(*MODES[mode or "web"], (_DRAWS, 1)) * (adds is None)
    effects = {
        part: known.effect(evidence, studies, baseline, part == "prepaid") for part in PAYMENTS
    }

    def dose_response(amount: Decimal | float) -> Any:
        return known.dose_response(evidence, studies, worth * float(amount))

    if adds is not None:
        effects = _as_believed(adds, study, baseline, dose_response, evidence, rng)
    by_group = np.exp(rng.normal(0, _GROUP_EFFECT, baseline.shape) * (len(study.groups) > 1))
    if adds is not None:  # the belief is about all groups together
        by_group /= by_group.mean(axis=1, keepdims=True)

    def lift(part: str, amount: Decimal) -> Any:
        jump = as_by_mail * known.by_mail(evidence, studies, part == "prepaid") * (amount > 0)
        return by_group * (effects[part] * dose_response(amount) + jump)

    follow_ups = AssumedFollowUps(study, _DRAWS, rng, follow_up_response)
    draws = _rates(study, baseline, lift, follow_ups, rng)
    of_follow_ups = [follow_ups.sentence(draws)] if study.follow_up else []
    return mixture_from_draws(
        draws,
        _COMPONENTS,
        groups=list(study.groups),
        **menu_attributes(study),
        timing=study.payment,
        currency=study.currency,
        columns=frame.columns or None,
        source=PUBLISHED if adds is None else BELIEF,
        assumptions=[_caveat(study, response, mode, worth, adds), *of_follow_ups],
    )


def _dollar_worth(study: Study, given: float | None, adds: Sequence[float] | None) -> float:
    if given is not None:
        return number(given, argument("dollar_worth"), 1e-9, 1e6)
    if study.currency in LIKE_THE_DOLLAR:
        return 1.0
    if adds is not None:  # the belief sets the size, and the amount that it names the scale
        return known.REFERENCE / _belief(adds)[0]
    raise InputError(
        f"Say what one {study.currency} is worth to these respondents with "
        f"{argument('dollar_worth')}: about 200 divided by their day's wage in {study.currency}."
    )


def _belief(adds: Sequence[float]) -> tuple[float, float, float]:
    if not isinstance(adds, list | tuple) or len(adds) != 3:
        raise InputError(
            f"{argument('adds')} is an amount and the least and most points it adds: 10, 3, 6."
        )
    low = number(adds[1], "The least that it adds", -100, 100)
    high = number(adds[2], "The most that it adds", low, 100)
    if 0 < high < 0.5:
        raise InputError(f"{argument('adds')} takes percentage points: 3 and 6, not 0.03 and 0.06.")
    return number(adds[0], "The amount", 1e-9), low, high


def _as_believed(
    adds: Sequence[float],
    study: Study,
    baseline: Any,
    dose_response: Any,
    evidence: known.Evidence,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Effects from the user's belief, which is of a promise unless the study makes none."""
    amount, low, high = _belief(adds)
    without = expit(baseline).mean(axis=1, keepdims=True)
    gained = normal_between(low / 100, high / 100, rng.standard_normal(without.shape))
    effect = (logit(np.clip(without + gained, 0.002, 0.998)) - logit(without)) / dose_response(
        amount
    )
    ratio = np.exp(evidence.log_prepaid - evidence.log_promised)
    if any(offer.promised for offer in study.menu):
        return {"promised": effect, "prepaid": effect * ratio}
    return {"promised": effect / ratio, "prepaid": effect}


def _rates(
    study: Study, baseline: Any, lift: Any, follow_ups: AssumedFollowUps, rng: np.random.Generator
) -> Any:
    """Draws (draw, group, offer). Two parts work as the model's priors have it."""
    priors, per_draw = ModelPriors(), (len(baseline), 1)
    overlap = rng.normal(priors.overlap_mean, priors.overlap_sd, per_draw)
    named = [
        {(fold(key), fold(value)) for key, value in offer.at.items()} for offer in study.all_offers
    ]
    varying = sorted(set.union(*named) - set.intersection(*named))
    conditions = {pair: rng.normal(0, _CONDITION, per_draw) for pair in varying}

    columns = []
    for offer, pairs in zip(study.all_offers, named, strict=True):
        start = baseline + sum(conditions[pair] for pair in sorted(pairs & set(varying)))
        gift = lift("prepaid", offer.prepaid)
        now, before = (
            start + combine_lifts(np, lift("promised", promise), gift, overlap)
            for promise in (offer.promised, offer.let_pass or Decimal(0))
        )
        is_first, rates = offer.let_pass is None, expit(now)
        columns.append(rates if is_first else follow_ups.rates(offer, expit(before), rates))
    return np.stack(columns, axis=2)


def _caveat(
    study: Study, response: Any, mode: str | None, worth: float, adds: Sequence[float] | None
) -> str:
    if adds is None:
        how = _MODE_TEXTS.get(mode, f"by {mode}")
        money = f"published experiments on incentives, for a survey {how}"
        if study.currency != "USD" or worth != 1:
            money += f", with one {study.currency} taken to be worth {worth:g} US dollars"
    else:
        amount, low, high = _belief(adds)
        offer = f"{amount_text(amount)} {study.currency}"
        money = f"the belief that {offer} adds {low:g} to {high:g} points"
    return (
        f"The prior is not from your data. It rests on a guess that {guess_text(response)} would "
        f"respond without pay, and on {money}."
    )
