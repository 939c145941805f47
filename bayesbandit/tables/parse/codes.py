"""Tell quantities from codes: labelled ones, as in Stata and SPSS, and sentinels such as −99."""

import re
from dataclasses import replace

import numpy as np

from bayesbandit._util.arrays import Floats, Mask
from bayesbandit._util.errors import argument
from bayesbandit._util.names import fold
from bayesbandit.tables.parse import numbers, values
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
    if 2 * (_are_labelled(column) & kept).sum() >= kept.sum():
        return False
    readable = column.spread(np.isfinite(numbers.plain_readings(column)), bool)
    return bool(readable[column.spread(kept, bool)].mean() > _MOSTLY)


def unlabelled(column: Column) -> Column:
    """A column that `holds_quantities`, without the few labels that mark its ends."""
    return replace(column, table=replace(column.table, value_labels={}))


def missing(column: Column) -> Mask:
    """The rows of a column of quantities that are blank, or hold a code for a missing value."""
    absent, options = _marked_missing(column), column.table.options
    far = np.zeros(len(absent), bool)
    if options.sentinels != "keep":
        far = _far_sentinels(np.where(absent, np.nan, numbers.plain_readings(column)))
        far = (far & ~_are_labelled(column)) | (_stand_apart(column) & ~absent)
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


def _stand_apart(column: Column) -> Mask:
    """The labelled codes that lie off the range of the plain numbers, and do not name their own."""
    labelled, read = _are_labelled(column), numbers.plain_readings(column)
    plain = read[~labelled & np.isfinite(read)]
    if not labelled.any() or len(plain) < 2:
        return np.zeros(len(read), bool)
    # The labelled ends of a scale lie next to its other steps.
    off = (read < plain.min() - 1) | (read > plain.max() + 1) | ((read < 0) & (plain.min() >= 0))
    named = [
        f"{code:g}" in re.findall(r"\d+", text)
        for code, text in zip(read, column.texts(), strict=True)
    ]
    unexplained = numbers.disagreeing(column) & ~numbers.readable(column) & ~np.array(named)
    return np.asarray(off & unexplained & (read != 0))


def _marked_missing(column: Column) -> Mask:
    """Which distinct values are blanks, or codes whose label or look says they are missing."""
    texts, read = list(map(fold, column.texts())), numbers.plain_readings(column)
    blank = np.array([text in values.MISSING for text in texts], bool)
    if not column.value_labels:
        return blank
    says_so = np.array([bool(_NO_ANSWER.search(text)) for text in texts], bool)
    looks_it = np.array([bool(_SENTINEL.fullmatch(f"{code:.15g}")) for code in read], bool)
    return np.asarray(blank | (_are_labelled(column) & says_so) | (_stand_apart(column) & looks_it))


def _far_sentinels(read: Floats) -> Mask:
    """Which distinct values look like sentinels, and lie beyond a gap at either end."""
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
    """How many of the first values look like sentinels."""
    ordinary = (n for n, value in enumerate(ordered) if not _SENTINEL.fullmatch(f"{value:.15g}"))
    return next(ordinary, len(ordered))


def _is_far(value: float, inside: Floats) -> bool:
    if len(inside) < 2:  # there is no spread to go by
        return abs(value) > 100 + 10 * abs(inside[0]) or value < -9 <= inside[0]
    gap, steps = max(value - inside[-1], inside[0] - value), np.diff(inside)
    if value < 0 <= inside[0]:
        return bool(gap > max(1, steps.min()))
    if abs(value) < 10:  # only beside the steps of a short scale
        return bool((steps == 1).all() and gap >= 3 and steps.sum() <= max(gap, 4))
    return bool(gap > steps.sum())
