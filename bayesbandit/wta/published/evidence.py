"""What money has done in published experiments, as a distribution over the next study's curve.

`analyses/published_evidence.py` fits the numbers, which are in data/published_evidence.json.
"""

import json
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

REFERENCE = 10.0  # effects are those of this many of today's US dollars
TAIL_DF = 4
_BASELINES_SEEN = (-2.25, 2.6)  # in log-odds, 10% to 93%: no trend is assumed beyond the studies
_SHAPE_SPREAD = 0.8  # between studies: of the jump in log-odds, and of the log of the bend


class Evidence(NamedTuple):
    """The fitted distribution of money's effect over studies. Effects are in log-odds."""

    log_promised: float  # the median effect of a promise, where half respond without one
    log_prepaid: float
    per_baseline: float  # what each log-odds of that response adds to both
    spread: float  # between studies: the scale of a Student t on the log effect
    noise: float  # and a standard deviation on the effect itself, so that it can be negative
    jump_logit: float  # the share of the effect that any payment at all brings
    arm_noise: float  # how far one amount strays from its study's smooth curve
    mail_jump: float = 0.0  # what any gift brings besides, in a postal survey


class Studies(NamedTuple):
    """Standard draws of what differs from one study to the next, each (draw, 1)."""

    size: Any
    noise: Any
    jump: Any
    bend: Any


def published() -> Evidence:
    text = (files("bayesbandit.data") / "published_evidence.json").read_text(encoding="utf-8")
    return Evidence(**json.loads(text))


def draw_studies(rng: np.random.Generator, count: int) -> Studies:
    return Studies(rng.standard_t(TAIL_DF, (count, 1)), *rng.standard_normal((3, count, 1)))


def dose_response(evidence: Evidence, studies: Studies, dollars: Any) -> Any:
    """The share of the effect that an amount brings: 0 for none, a jump, and 1 at the reference."""
    jump = 1 / (1 + np.exp(-evidence.jump_logit - _SHAPE_SPREAD * studies.jump))
    bend = 2 * np.exp(_SHAPE_SPREAD * studies.bend)  # in dollars: returns diminish from about here
    smooth = np.log1p(dollars / bend) / np.log1p(REFERENCE / bend)
    return (dollars > 0) * (jump + (1 - jump) * smooth)


def by_mail(evidence: Evidence, studies: Studies, prepaid: bool) -> Any:
    """What any payment brings besides in a postal survey, where the first cents do the most."""
    as_a_promise = 0.0 if prepaid else evidence.log_promised - evidence.log_prepaid
    return evidence.mail_jump * np.exp(as_a_promise + np.minimum(evidence.spread * studies.size, 2))


def effect(evidence: Evidence, studies: Studies, baseline: Any, prepaid: Any) -> Any:
    """The effect of the `REFERENCE` amount, where the log-odds without payment are `baseline`."""
    typical = np.where(prepaid, evidence.log_prepaid, evidence.log_promised)
    seen = np.clip(baseline, *_BASELINES_SEEN)
    log_effect = typical + evidence.per_baseline * seen + evidence.spread * studies.size
    return np.exp(np.minimum(log_effect, 2.0)) + evidence.noise * studies.noise
