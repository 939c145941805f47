"""A user's table as it was read, able to point at any of its cells in a message."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesbandit._util.arrays import Mask
from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.files import UNREADABLE
from bayesbandit._util.names import fold, listing, position, suggestion

MAX_ROWS = 10_000_000
# Exports put an apostrophe before text that a spreadsheet would run; reading takes it off again.
FORMULA = re.compile(r"'*[=+\-@\t\r]")


@dataclass(frozen=True)
class ReadOptions:
    """Settle what a file leaves ambiguous. A message says when one of these is needed.

    Parameters
    ----------
    encoding : str, optional
        The text encoding, if not UTF-8, UTF-16 or cp1252.
    sheet : str, optional
        The sheet of a workbook, or the table in a zip or an R file, if there are several.
    decimal : {".", ","}, optional
        The decimal mark.
    date_order : {"dmy", "mdy"}, optional
        How to read a date such as 03/04/2027.
    totals : {"drop", "keep"}, optional
        What to do with rows labelled "Total" or the like, or whose counts sum up other rows'.
    sentinels : {"missing", "keep"}, optional
        What to do with values such as −99 or 999, far from the rest of their column.
    """

    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    totals: str | None = None
    sentinels: str | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"Unknown encoding {self.encoding!r}. Try cp1250, say.") from None
        choices = {
            "decimal": [".", ","],
            "date_order": ["dmy", "mdy"],
            "totals": ["drop", "keep"],
            "sentinels": ["missing", "keep"],
        }
        for name, known in choices.items():
            if (value := getattr(self, name)) is not None:
                choice = known[position(value, known, name.replace("_", " "))]
                object.__setattr__(self, name, choice)


def check_rows(source: object, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{source} has {rows:,} rows; the limit is {MAX_ROWS:,}.")


def the_one(tables: list[str], wanted: str | None, source: str) -> str:
    """The name of the table to read, in a file that can hold several."""
    if not tables:
        raise InputError(f"{source} holds no table.")
    if wanted is not None:
        return tables[position(wanted, tables, "table")]
    if len(tables) > 1:
        raise InputError(
            f"{source} holds the tables {listing(tables)}. Pick one with {argument('sheet')}."
        )
    return tables[0]


def header_key(name: object) -> str:
    """Reduce a header so that "Case ID" finds ``case_id``."""
    return re.sub(r"[\s_]+", "", fold(name))


def cell_text(value: object) -> str:
    """Write any cell as trimmed text; a blank is "" and 2021.0 is "2021"."""
    if isinstance(value, str):
        text = value.strip()
        return text[1:] if text[:1] == "'" and FORMULA.match(text) else text
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def _is_garbled(text: str) -> bool:
    """One stray byte makes a UTF-8 file pass for cp1252, in which "é" shows as "Ã©"."""
    if text.isascii():
        return False
    try:
        return UNREADABLE in text or bool(text.encode("cp1252").decode("utf-8"))
    except UnicodeError:
        return False


@dataclass(frozen=True)
class Table:
    """Cells under their headers, indexed by the row number that the user sees."""

    cells: pd.DataFrame
    source: str
    options: ReadOptions
    value_labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    zones: dict[str, str] = field(default_factory=dict)  # by column: words on its time zone
    merged: dict[str, list[int]] = field(default_factory=dict)  # by column: rows filled from above
    may_be_garbled: bool = False

    @classmethod
    def numbered(cls, cells: pd.DataFrame, source: str, options: ReadOptions, **rest: Any) -> Self:
        """A table from a format without header rows, whose rows are counted from 1."""
        if all(name is not None and name not in cells for name in cells.index.names):
            cells = cells.reset_index()  # an index with a name is a column to its owner
        cells = cells.set_axis(range(1, len(cells) + 1)).rename(columns=cell_text)
        return cls(cells, source, options, **rest)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def unique_headers(self) -> list[str]:
        """The headers that only one column has, so that each can be asked for by name."""
        return list(self.cells.columns.drop_duplicates(keep=False))

    def has(self, name: str) -> bool:
        """Whether there is a column of this name, whatever its letter case and spacing."""
        return any(header_key(column) == header_key(name) for column in self.cells.columns)

    def header(self, name: str) -> str:
        """The table's spelling of a column name."""
        columns = list(self.cells.columns)
        matches = [c for c in columns if c == name] or [
            c for c in columns if header_key(c) == header_key(name)
        ]
        if not matches:
            raise InputError(f"{self.source} has no column {name!r}. {suggestion(name, columns)}")
        if len(matches) > 1:
            raise InputError(
                f"{self.source} has {len(matches)} columns named {name!r}. Rename one."
            )
        return str(matches[0])

    def column(self, name: str) -> "Column":
        """A column to use. Bad bytes are refused only here, and not in the rest of the file."""
        column = self.glance(name)
        if self.may_be_garbled:
            column.refuse(
                list(map(_is_garbled, column.texts())),
                "has characters that could not be read. Mend it, or name the file's encoding, as "
                f"in {argument('encoding', 'utf-8')}.",
            )
        return column

    def glance(self, name: str) -> "Column":
        """A column to look over and not to use, so bad bytes in it are let through."""
        header = self.header(name)
        try:
            codes, distinct = pd.factorize(self.cells[header], use_na_sentinel=False)
        except TypeError:  # its cells are lists or dicts
            codes, distinct = pd.factorize(self.cells[header].astype(str), use_na_sentinel=False)
        values = distinct.tolist()
        if str(distinct.dtype).lower() == "float32":  # in which 2.1 is 2.0999999
            values = [x if pd.isna(x) or x % 1 == 0 else float(str(np.float32(x))) for x in values]
        return Column(self, header, codes, values)

    def where(self, keep: Mask) -> Self:
        return self if keep.all() else replace(self, cells=self.cells[keep])

    def refuse(self, name: str, bad: Mask, problem: str) -> None:
        """If any row is bad, raise an error that names the first one and its value."""
        if bad.any():
            self.fail(name, bad, problem)

    def fail(self, name: str, bad: Mask, problem: str) -> NoReturn:
        header, first, others = self.header(name), int(bad.argmax()), int(bad.sum()) - 1
        value = self.cells[header].iloc[first]
        shown = repr(cell_text(value)[:80]) if cell_text(value) else "the blank cell"
        if (labels := self.value_labels.get(header)) and value in labels:
            shown = f"{labels[value][:80]!r} (code {cell_text(value)})"
        more = f" ({others:,} more like it.)" if others else ""
        raise InputError(
            f"{self.source}, column {header!r}, row {self.cells.index[first]}: "
            f"{shown} {problem}{more}"
        )


@dataclass(frozen=True)
class Column:
    """One column as its distinct values, so that each is parsed once however long the file."""

    table: Table
    name: str
    codes: NDArray[np.intp]
    values: list[Any]

    @property
    def value_labels(self) -> dict[Any, str]:
        return self.table.value_labels.get(self.name, {})

    def texts(self) -> list[str]:
        """The distinct values as text, with Stata or SPSS value labels in place of codes."""
        labels = self.value_labels
        return [cell_text(labels.get(value, value)) for value in self.values]

    def spread(self, parsed: Any, dtype: Any = object) -> NDArray[Any]:
        """Turn one result per distinct value into one per row."""
        return np.asarray(parsed, dtype=dtype)[self.codes]

    def map(self, parse: Callable[[str], object], dtype: Any = object) -> NDArray[Any]:
        """For each row, what a function makes of its text."""
        return self.spread([parse(text) for text in self.texts()], dtype)

    def matches(self, test: Callable[[str], object]) -> Mask:
        """Which rows' text passes a test."""
        return self.map(lambda text: bool(test(text)), bool)

    def blank(self) -> Mask:
        return self.matches(lambda text: not text)

    def refuse(self, bad: Any, problem: str) -> None:
        """Raise an error at the first row that holds a bad distinct value."""
        self.table.refuse(self.name, self.spread(bad, bool), problem)
