"""Read amounts and counts as people write them: "$5", "5,00 €", "1 000"."""

import re
from decimal import Decimal

import numpy as np

from bayesbandit.arrays import Floats, Mask
from bayesbandit.errors import argument
from bayesbandit.tables.table import Column, cell_text

_UNIT = (
    r"(?:[A-Z]{0,2}[$€£¥₹₦₩₱₪₫฿₺₽]|[A-Z]{3}|(?i:usd|eur|gbp|euros?|dollars?|kr\.?|zł|kč|fr\.|ksh))"
)
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?)\s*(?P<before>{_UNIT})?\s*(?P<inner>-?)"
    rf"(?P<digits>[.,]?\d[\d.,' ]*?(?:[eE][-+]?\d+)?)(?:[.,]-+)?\s*(?P<after>{_UNIT})?"
)
_CURRENCIES = {"€": "EUR", "£": "GBP", "₹": "INR", "₦": "NGN", "US$": "USD"}


def _valid(mark: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}' ]\d{{2,3}})*[{thousands}' ]\d{{3}}"
    return re.compile(rf"(?:{grouped}|\d*)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?")


_VALID = {".": _valid(".", ","), ",": _valid(",", ".")}


def _split(text: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(" ".join(text.replace("−", "-").replace("’", "'").split()))


def _reading(text: str, mark: str) -> float:
    """The number if `mark` is the decimal mark; NaN if the text cannot be read that way."""
    parts = _split(text)
    if parts is None or not _VALID[mark].fullmatch(parts["digits"]):
        return np.nan
    plain = re.sub(rf"[^\d{mark}eE+-]", "", parts["digits"]).replace(mark, ".")
    return -float(plain) if "-" in parts["sign"] + parts["inner"] else float(plain)


def _written(column: Column) -> list[object]:
    """The distinct values; where labels spell out other numbers (2 = "$5"), those labels."""
    labels = column.value_labels
    pairs = [(code, label) for code, label in labels.items() if re.search(r"\d", label)]
    recoded = any(code not in (_reading(text, "."), _reading(text, ",")) for code, text in pairs)
    return [labels.get(value, value) if recoded else value for value in column.values]


def _readings(column: Column, mark: str) -> Floats:
    return np.array(
        [
            float(value)
            if isinstance(value, int | float | Decimal)
            else _reading(cell_text(value), mark)
            for value in _written(column)
        ]
    )


def readable(column: Column) -> Mask:
    """Which of a column's distinct values can be read as numbers."""
    return np.asarray(np.isfinite(_readings(column, ".")) | np.isfinite(_readings(column, ",")))


def numeric_share(column: Column) -> float:
    """The share of a column's rows that can be read as numbers."""
    return float(column.spread(readable(column), bool).mean())


def numbers(column: Column, whole: bool = False) -> Floats:
    """Read a column of numbers, taking the decimal mark from the values that settle it."""
    mark = column.table.options.decimal
    dot, comma = _readings(column, mark or "."), _readings(column, mark or ",")
    column.refuse(~np.isfinite(dot) & ~np.isfinite(comma), "is not a number.")
    needs_dot, needs_comma = np.isnan(comma), np.isnan(dot)
    if needs_dot.any() and needs_comma.any():
        column.refuse(needs_comma, "has a decimal comma, but other rows have a decimal point.")
    if needs_dot.any() or needs_comma.any():
        values = dot if needs_dot.any() else comma
    elif whole:
        values = np.where(abs(dot) > abs(comma), dot, comma)  # a count has no three decimals
    else:
        column.refuse(
            dot != comma,
            "could have a decimal mark or a thousands separator, and no other value settles "
            f"which. Name the decimal mark with {argument('decimal', '.')} or "
            f"{argument('decimal', ',')}",
        )
        values = dot
    if whole:
        column.refuse((values < 0) | (values % 1 != 0), "is not a count (a whole number from 0).")
        column.refuse(values > 1e9, "is past the limit of a billion.")
    return column.spread(values + 0.0, float)


def currency_of(column: Column) -> str | None:
    """The currency that a column of amounts names, if it names one beyond doubt ("$" does not)."""
    parts = [_split(text) for text in column.texts()]
    units = [(part["before"] or part["after"] or "") if part else "" for part in parts]
    units = [_CURRENCIES.get(unit, unit[:3].upper()) for unit in units]
    units = ["$" if unit == "DOL" else unit for unit in units]
    codes = [unit for unit in units if re.fullmatch("[A-Z]{3}", unit)]
    first = next(iter(codes or filter(None, units)), "")
    same = ("", first, "$" if first.endswith("D") else "")
    column.refuse([unit not in same for unit in units], f"is in another currency than {first}.")
    return first if codes else None
