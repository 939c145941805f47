"""Keep questions within what the past waves tried. Beyond it, the curve is guesswork."""

from collections.abc import Mapping, Sequence
from typing import Any

from bayesbandit._util.checks import number
from bayesbandit._util.display import amount_text
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.names import listing
from bayesbandit.wta.data.cells import Cells, covariate
from bayesbandit.wta.posterior.questions import fixed_columns


def check_tested(
    cells: Cells, amounts: Sequence[float], at: Mapping[str, Any], extrapolate: bool
) -> None:
    fixed = fixed_columns(cells, at)
    asked = [
        ("amounts", amounts, cells.tested),
        ("prepaid amounts", [fixed["prepaid"]], cells.tested_prepaid),
    ]
    number(fixed["prepaid"], "prepaid", least=0)
    for name in cells.covariates:
        if covariate(name) in fixed and cells.is_numeric(covariate(name)):
            value, tested = fixed[covariate(name)], cells.covariate_range(name)
            if tested[0] >= 0:  # like an amount, it is then the size of something
                number(value, name, least=0)
            asked.append((f"values of {name}", [value], tested))
    for what, own, (low, high) in [] if extrapolate else asked:
        if beyond := [value for value in own if not low <= value <= high]:
            raise InputError(
                f"{listing(map(amount_text, beyond))} lies outside the tested {what} "
                f"({amount_text(low)} to {amount_text(high)}), where the curve is guesswork. "
                f"To go there anyway, use {argument('extrapolate', True)}."
            )


def ends_of(cells: Cells) -> tuple[float, float]:
    """The two amounts whose difference is "what money does": the least and the most tested.

    With one amount only, that can only be its difference from no payment, by the prior.
    """
    low, high = cells.tested
    return (low, high) if low < high else (0.0, high or 1.0)
