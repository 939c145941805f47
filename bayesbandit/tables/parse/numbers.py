"""Read amounts and counts as people write them: "$5", "5,00 €", "1 000"."""

import re
from decimal import Decimal

import numpy as np

from bayesbandit._util.arrays import Floats, Mask
from bayesbandit._util.errors import argument
from bayesbandit._util.names import fold, listing
from bayesbandit.tables.table import Column, cell_text

_UNIT = (
    r"(?:[A-Z]{0,2}[$€£¥₹₦₩₱₪₫฿₺₽]|[A-Z]{3}"
    r"|(?i:usd|eur|gbp|euros?|dollars?|pounds?|kr\.?|zł|kč|fr\.|ksh))"
)
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?)\s*(?P<before>{_UNIT})?\s*(?P<inner>-?)"
    rf"(?P<digits>[.,]?\d[\d.,' ]*?(?:[eE][-+]?\d+)?)(?:[.,]-+)?\s*(?P<after>{_UNIT})?"
)
# In a label, three capitals are as likely to name an arm, so only these are taken for money.
_CODES = "USD EUR GBP CAD AUD NZD CHF SEK NOK DKK PLN CZK JPY CNY INR BRL MXN ZAR KES NGN UGX GHS"
_MONEY = _UNIT.replace("[A-Z]{3}", _CODES.replace(" ", "|"))
_DIGITS = r"\d+(?:[.,]\d+)*"
_SUM = re.compile(
    rf"(?<![A-Za-z]){_MONEY}\s*({_DIGITS})|({_DIGITS})\s*{_MONEY}(?![A-Za-z])|^({_DIGITS})$"
)
_ZERO = re.compile(r"\b(no|none|nothing|zero|control|unpaid|without|kein\w*|sans|sin)\b")
_WORDS = "one two three four five six seven eight nine ten"
_IN_WORDS = {word: str(number) for number, word in enumerate(_WORDS.split(), 1)}
_IN_WORDS |= {"fifteen": "15", "twenty": "20", "thirty": "30", "forty": "40", "fifty": "50"}
_CURRENCIES = {"€": "EUR", "£": "GBP", "₹": "INR", "₦": "NGN", "US$": "USD"}


def _valid(mark: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}' ]\d{{2,3}})*[{thousands}' ]\d{{3}}"
    return re.compile(rf"(?:{grouped}|\d*)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?")


_VALID = {".": _valid(".", ","), ",": _valid(",", ".")}


def _split(text: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(" ".join(text.replace("−", "-").replace("’", "'").split()))


def _reading(value: object, mark: str) -> float:
    """A cell's number if `mark` is the decimal mark; NaN if it cannot be read that way."""
    if isinstance(value, int | float | Decimal):
        return float(value)
    parts = _split(cell_text(value))
    if parts is None or not _VALID[mark].fullmatch(parts["digits"]):
        return np.nan
    plain = re.sub(rf"[^\d{mark}eE+-]", "", parts["digits"]).replace(mark, ".")
    return -float(plain) if "-" in parts["sign"] + parts["inner"] else float(plain)


def _either_reading(value: object) -> float:
    dot = _reading(value, ".")
    return _reading(value, ",") if np.isnan(dot) else dot


def _sum_in(label: str) -> str | None:
    """The one sum of money that a label states, as "$5 gift card" does."""
    sums = ["".join(found) for found in _SUM.findall(label.strip())]
    return sums[0] if len(sums) == 1 else None


def _agrees(code: object, label: str) -> bool:
    in_digits = re.sub(r"[A-Za-z]+", lambda word: _IN_WORDS.get(word[0].lower(), word[0]), label)
    if stated := _sum_in(in_digits):
        return _either_reading(code) in (_reading(stated, "."), _reading(stated, ","))
    return code == 0 and bool(_ZERO.search(fold(label)))


def disagreeing(column: Column) -> Mask:
    """Which distinct values are labelled codes, with a label that does not state that sum."""
    labels = column.value_labels
    odd = np.array([v in labels and not _agrees(v, labels[v]) for v in column.values], bool)
    # Beside real amounts, 0 is no payment whatever it is called.
    only_zero = odd.sum() == 1 < len(odd) - 1 and column.values[odd.argmax()] == 0
    return np.asarray(odd & (not only_zero or bool(_sum_in(labels[0]))))


def _readings(column: Column, mark: str) -> Floats:
    """The distinct values. A code whose label disagrees is read by that label, as 2 = "$5" is."""
    labels, pairs = column.value_labels, zip(column.values, disagreeing(column), strict=True)
    written = [_sum_in(labels[value]) or "" if odd else value for value, odd in pairs]
    return np.array([_reading(value, mark) for value in written])


def plain_readings(column: Column) -> Floats:
    """A column's distinct values as numbers, to look over: labels are ignored, text is NaN."""
    return np.array(list(map(_either_reading, column.values)), float)


def counts_or_zeros(column: Column) -> Floats:
    """For each row, its count if it can be read as one."""
    counts = np.fmax(_readings(column, "."), _readings(column, ","))
    return column.spread(np.nan_to_num(counts), float)


def readable(column: Column) -> Mask:
    """Which of a column's distinct values can be read as numbers."""
    return np.asarray(np.isfinite(_readings(column, ".")) | np.isfinite(_readings(column, ",")))


def numbers(column: Column, whole: bool = False) -> Floats:
    """Read a column of numbers, taking the decimal mark from the values that settle it."""
    table, mark = column.table, column.table.options.decimal
    dot, comma = _readings(column, mark or "."), _readings(column, mark or ",")
    unreadable = ~np.isfinite(dot) & ~np.isfinite(comma)
    column.refuse(
        unreadable & disagreeing(column),
        f"is a code, not a quantity: the column holds {listing(column.texts(), 6)}.",
    )
    column.refuse(unreadable, "is not a number.")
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
        shared = table.cells.index.isin(table.merged.get(column.name, []))
        table.refuse(column.name, shared, "is merged with the count above. Give each its own.")
        column.refuse(values > 1e9, "is past the limit of a billion.")
    return column.spread(values + 0.0, float)


def find_currency(column: Column) -> str | None:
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
