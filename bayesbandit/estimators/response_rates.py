"""AAPOR's outcome rates."""

import math
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class ResponseRates:
    """Rates by AAPOR's Standard Definitions.

    Attributes
    ----------
    rates : dict
        RR1 to RR4, COOP1, REF1 and CON1; RR5 and RR6 only if every case's eligibility is known.
    eligibility : float
        The rate e applied to unknown cases: the eligible share of those whose status is known.
    unknown : int
        Cases of unknown eligibility. Silent and undeliverable ones are among them.
    """

    rates: dict[str, float]
    eligibility: float
    unknown: int


def response_rates(cases: Mapping[str, float]) -> ResponseRates:
    """AAPOR's rates from the number of cases with each outcome, or the sum of their weights."""

    def total(*outcomes: str) -> float:
        return sum(float(cases.get(outcome, 0)) for outcome in outcomes)

    def ratio(part: float, whole: float) -> float:
        return part / whole if whole else math.nan

    complete, answered = total("complete"), total("complete", "partial")
    contacted = answered + total("refusal", "other")
    eligible = contacted + total("non-contact")
    unknown = total("silent", "unknown", "undeliverable")
    eligibility = ratio(eligible, eligible + total("ineligible"))
    bases = [eligible + unknown, eligible + eligibility * unknown, *([] if unknown else [eligible])]
    responses = [ratio(part, base) for base in bases for part in (complete, answered)]
    rates = {f"RR{number}": rate for number, rate in enumerate(responses, start=1)}
    rates["COOP1"] = ratio(complete, contacted)
    rates["REF1"] = ratio(total("refusal"), bases[0])
    rates["CON1"] = ratio(contacted, bases[0])
    return ResponseRates(rates, eligibility, round(unknown))
