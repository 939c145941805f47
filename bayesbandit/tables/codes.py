"""Tell quantities from codes: labelled ones, as in Stata and SPSS, and sentinels such as −99."""

import re

import numpy as np

from bayesbandit.arrays import Floats, Mask
from bayesbandit.errors import argument
from bayesbandit.names import fold
from bayesbandit.tables import numbers, values
from bayesbandit.tables.table import Column

_NO_ANSWER = re.compile(
    r"missing|refus|n.?t know|unknown|no answer|not (asked|stated|answered|applicable)|inapplicable"
    r"|prefer not|keine angabe|weiss nicht|ne sait pas|no sabe|^(dk|n/?a)$"
)
_SENTINEL = re.compile(r"-[1-9]|[89]|-?(9+[6-9]|6{2,}|7{2,}|8{2,}|9{2,}[0-9])")
_MOSTLY = 0.8  # of a column's values are numbers, if the others are typing errors


def holds_quantities(column: Column) -> bool:
    """Whether a covariate or an answer is a number rather than a set of categories."""
    kept = ~_marked_missing(column)
    labelled = _are_labelled(column) & kept
    if 2 * labelled.sum() >= kept.sum() or (numbers.disagreeing(column) & kept).any():
        return False
    rows = column.spread(kept, bool)
    return bool(column.spread(numbers.readable(column), bool)[rows].mean() > _MOSTLY)


def missing(column: Column) -> Mask:
    """The rows of a column of quantities that are blank, or hold a code for a missing value."""
    absent, options = _marked_missing(column), column.table.options
    far = np.zeros(len(absent), bool)
    if options.sentinels != "keep":
        far = _far_sentinels(np.where(absent, np.nan, numbers.plain_readings(column)))
        far &= ~_are_labelled(column)
    if options.sentinels is None:
        column.refuse(
            far,
            "lies far from the other values, and looks like a code for a missing one. Use "
            f"{argument('sentinels', 'missing')} if it is, or {argument('sentinels', 'keep')} if "
            "it is a real value.",
        )
    return column.spread(absent | far, bool)


def _are_labelled(column: Column) -> Mask:
    return np.array([value in column.value_labels for value in column.values], bool)


def _marked_missing(column: Column) -> Mask:
    """Of the distinct values: blanks, and labelled codes that stand apart from real numbers."""
    texts = list(map(fold, column.texts()))
    blank = np.array([text in values.MISSING for text in texts], bool)
    odd, read = numbers.disagreeing(column), numbers.plain_readings(column)
    real = read[~odd & np.isfinite(read)]
    if not odd.any() or len(real) < 2:
        return blank
    # The labelled ends of a scale lie next to its other steps.
    outside = (read < real.min() - 1) | (read > real.max() + 1) | ((read < 0) & (real.min() >= 0))
    says_so = np.array([bool(_NO_ANSWER.search(text)) for text in texts])
    return np.asarray(blank | (odd & (outside | says_so) & ~numbers.readable(column)))


def _far_sentinels(read: Floats) -> Mask:
    """Which distinct values look like such codes, and lie beyond a gap at either end."""
    ordered = np.unique(read[np.isfinite(read)])
    low, high = _run_of_sentinels(ordered), len(ordered) - _run_of_sentinels(ordered[::-1])
    if low >= high:
        return np.zeros(len(read), bool)
    # Walk outward from the ordinary values, taking in each one that is near enough.
    while True:
        inside = ordered[low:high]
        if high < len(ordered) and not _is_far(ordered[high], inside):
            high += 1
        elif low > 0 and not _is_far(ordered[low - 1], inside):
            low -= 1
        else:
            return np.asarray((read < inside[0]) | (read > inside[-1]))


def _run_of_sentinels(ordered: Floats) -> int:
    """How many of the first values have the look of one."""
    ordinary = (n for n, value in enumerate(ordered) if not _SENTINEL.fullmatch(f"{value:.15g}"))
    return next(ordinary, len(ordered))


def _is_far(value: float, inside: Floats) -> bool:
    if len(inside) < 2:  # there is no spread to go by
        return abs(value) > 100 + 10 * abs(inside[0]) or value < -9 <= inside[0]
    gap, steps = max(value - inside[-1], inside[0] - value), np.diff(inside)
    if value < 0 <= inside[0]:
        return bool(gap > max(1, steps.min()))
    if abs(value) < 10:  # only beside the steps of a short scale
        return bool((steps == 1).all() and gap >= max(3, steps.sum()))
    return bool(gap > steps.sum())
