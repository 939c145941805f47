"""Read labels, ids and yes-or-no columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit._util.arrays import Mask
from bayesbandit._util.display import log
from bayesbandit._util.errors import argument
from bayesbandit._util.names import as_names, fold, listing
from bayesbandit.tables.table import Column, cell_text

_YES = "1 yes y true t complete completed responded ja j wahr oui vrai si sí sim verdadero"
_NO = "0 no n false f incomplete nonresponse nein falsch non faux não falso nee"
YES_NO = {
    **dict.fromkeys(_YES.split(), True),
    **dict.fromkeys([*_NO.split(), "not completed", "no response"], False),
}
# What R, Stata, SQL and spreadsheets write for a missing value. In a label these are just text.
MISSING = {"", "na", "n/a", "nan", "null", ".", "#n/a", "##n/a##"}
_A_FLOAT = re.compile(r"\d([.,]\d+)?[eE]\+?\d+|\d{16,}\.0")  # as programs write long ones
_RANGE = re.compile(r"\d+ ?[-–/] ?\d+|\d+ ?\+|(<|under) ?\d+")
_AS_A_DATE = re.compile(
    r"\d{4}-\d\d-\d\d( 00:00:00)?|\d\d?[/.]\d\d?[/.]\d{2,4}"
    r"|\d\d?(-|\. ?)[a-zä]{3}|[a-zä]{3}[- ]\d\d"
)


def answer_key(text: str) -> str:
    """Reduce an answer so that "Yes " is "yes" and "1.0" is "1"."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", fold(text))


def natural_order(label: str) -> list[Any]:
    """A sort key that puts "wave 2" before "wave 10"."""
    parts = re.split(r"(\d+)", fold(label))
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def labels(column: Column) -> NDArray[Any]:
    """Read labels. Spellings that differ in case or spacing become the commonest of them."""
    _check_no_range_became_a_date(column)
    texts = [" ".join(unicodedata.normalize("NFC", text).split()) for text in column.texts()]
    texts = [re.sub(r"^(\d+)\.0$", r"\1", text) for text in texts]
    uses: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(column.codes), strict=True):
        uses[text] += int(count)
    spelling = {fold(text): text for text in sorted(uses, key=lambda text: (uses[text], text))}
    return column.spread([spelling[fold(text)] for text in texts])


def _check_no_range_became_a_date(column: Column) -> None:
    """Refuse dates among ranges: a spreadsheet turns 5-9 into 9 May, and 10-14 into a month."""
    texts = list(map(fold, column.texts()))
    dates = [bool(_AS_A_DATE.fullmatch(text)) for text in texts]
    if not (any(dates) and any(map(_RANGE.fullmatch, texts))):
        return
    typed = [
        f"{day.month}-{day.year % 100}"
        if day.day == 1 and day.month < day.year % 100 < 25
        else "{}-{}".format(*sorted([day.month, day.day]))
        for day in column.values
        if isinstance(day, date)
    ]
    column.refuse(
        dates,
        f"stands among ranges, so a spreadsheet has made dates of {listing(typed) or 'some'}. "
        "Format the column as text, and type them again.",
    )


def ids(column: Column) -> NDArray[Any]:
    """Read ids as text, exactly as written."""
    texts, exact_below = [cell_text(value) for value in column.values], _exact_below(column)
    column.refuse(
        [
            bool(text) and (value % 1 != 0 or abs(value) >= exact_below)
            if isinstance(value, float)
            else ("+" in text or "." in text) and bool(_A_FLOAT.fullmatch(text))
            for value, text in zip(column.values, texts, strict=True)
        ],
        f"is an id that was stored as a number, and may have been rounded: its type holds only "
        f"whole numbers below {exact_below:,} exactly. Store ids as text, from their source.",
    )
    return column.spread(texts)


def _exact_below(column: Column) -> int:
    """The size up to which a column holds whole numbers exactly.

    Stata's default float has 24 bits, and a spreadsheet keeps 15 digits.
    """
    kind = column.table.cells[column.name].dtype
    kind = kind.categories.dtype if isinstance(kind, pd.CategoricalDtype) else kind
    kind = getattr(kind, "numpy_dtype", kind)
    return min(2 ** (np.finfo(kind).nmant + 1), 10**15) if kind.kind == "f" else 10**15


def equals(column: Column, wanted: object) -> Mask:
    """Which rows hold a value or one of a list of them, named by its code or by its value label."""
    texts, codes = column.texts(), list(map(cell_text, column.values))

    def meaning(text: str) -> object:
        key = answer_key(text)
        # Under value labels, 1 need not mean yes.
        return key if column.value_labels and key.isdecimal() else YES_NO.get(key, key)

    held = [{meaning(text), meaning(code)} for text, code in zip(texts, codes, strict=True)]
    asked = {meaning(name): name for name in as_names(wanted)}
    absent = [name for key, name in asked.items() if not any(key in meanings for meanings in held)]
    if 0 < len(absent) < len(asked):
        log.warning("No row of %s has %s in %r.", column.table.source, listing(absent), column.name)
    return column.spread([not meanings.isdisjoint(asked) for meanings in held], bool)


def recoded(column: Column, changes: Mapping[Any, Any]) -> list[Any]:
    """The distinct values as text, with some replaced. Name those by code or by value label."""
    new = {answer_key(str(old)): value for old, value in changes.items()}
    return [
        new.get(answer_key(text), new.get(answer_key(str(code)), text))
        for text, code in zip(column.texts(), column.values, strict=True)
    ]


def missing(column: Column) -> Mask:
    """Which rows of a number or yes-or-no column hold no value."""
    return column.matches(lambda text: text.casefold() in MISSING)


def yes_no(column: Column, success: object = None) -> Mask:
    """Read whether each person completed. `success` names the values that mean they did."""
    if success is not None:
        hits = equals(column, success)
        column.table.refuse(
            column.name,
            np.full(len(hits), not hits.any()),
            f"is not {listing(map(repr, as_names(success)))}, and neither is any other row.",
        )
        return hits
    answers = [YES_NO.get(answer_key(text)) for text in column.texts()]
    if None in answers and column.value_labels:
        codes = [YES_NO.get(cell_text(value)) for value in column.values]
        answers = answers if None in codes else codes
    column.refuse(
        [answer is None for answer in answers],
        f"is not a yes or a no (the column holds {listing(sorted(column.texts()), 6)}). Name the "
        f"value that means a complete with {argument('success')}, or, if these are counts, the "
        f"column of invitations with {argument('trials')}.",
    )
    return column.spread(answers, bool)
