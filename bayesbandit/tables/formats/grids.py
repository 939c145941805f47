"""Text files and workbooks: grids of cells, in which the header has to be found."""

import csv
import io
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesbandit._util.errors import InputError, argument
from bayesbandit._util.files import UNREADABLE, decoded
from bayesbandit._util.names import listing, position
from bayesbandit.tables.formats.layout import header_at, non_data_rows, row_texts, zones_around
from bayesbandit.tables.table import ReadOptions, Table, cell_text, check_rows, header_key

type Range = tuple[tuple[int, int], tuple[int, int]]  # the row and column of two corners

HEADER_SEARCH_ROWS = 40
_SEPARATORS = [",", ";", "\t", "|"]
_TOO_MANY_CELLS = (
    "has more cells than the header. A value that holds the separator, such as 1,000, needs "
    "quotes around it."
)


def read_text_table(raw: bytes, source: str, wanted: Sequence[str], options: ReadOptions) -> Table:
    text = decoded(raw, options.encoding)
    if "\0" in text[:1000]:
        raise InputError(
            f"{source} is not text in {options.encoding or 'UTF-8, UTF-16 or cp1252'}. If it is a "
            f"table in another encoding, name that with {argument('encoding')}."
        )
    if not text.strip():
        raise InputError(f"{source} is empty.")
    check_rows(source, text.count("\n") - 1)
    separator, as_utf8 = _separator(text, source, wanted), text.encode()
    try:
        grid = pd.read_csv(
            io.BytesIO(as_utf8.replace(b"\0", UNREADABLE.encode())),
            # One spare column catches a row that a stray separator has pushed out of line.
            names=range(1 + max(map(len, _top_lines(text, separator)))),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            delimiter=separator,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise InputError(f"{source}, row {line[1]} {_TOO_MANY_CELLS}") from None
        raise InputError(
            f"{source} has a quote that is never closed. It may be cut short."
        ) from None
    table = _under_header(grid, wanted, source, options, strict=True)
    return replace(table, may_be_garbled=not raw.endswith(as_utf8) or "\0" in text)


def _top_lines(text: str, separator: str) -> list[list[str]]:
    """The first rows, as far as they can be split by this separator."""
    lines = io.StringIO(text[:2_000_000], newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[list[str]] = []
    with suppress(csv.Error):  # at a cell of more than 128 KB
        rows.extend(itertools.islice(reader, HEADER_SEARCH_ROWS))
    return rows or [[]]


def _separator(text: str, source: str, wanted: Sequence[str]) -> str:
    """The separator that brings out most of the wanted headers. Between equals, the tidiest."""
    if source.lower().endswith((".tsv", ".tab")) and "\t" in text:
        return "\t"
    found = {mark: _best_score(_top_lines(text, mark), wanted) for mark in _SEPARATORS}
    best = [mark for mark in _SEPARATORS if found[mark] == max(found.values())]
    if len(best) == 1:
        return best[0]
    import clevercsv  # slow to import, and seldom needed

    sample = "\n".join(text[:50_000].splitlines()[: 2 * HEADER_SEARCH_ROWS])
    dialect = clevercsv.Detector().detect(sample, delimiters=best)
    if dialect is None:
        raise InputError(f"Cannot tell what separates the columns of {source}. Save it as xlsx.")
    return str(dialect.delimiter or ",")


def read_workbook(raw: bytes, source: str, wanted: Sequence[str], options: ReadOptions) -> Table:
    from python_calamine import CalamineWorkbook, PasswordError

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
    except PasswordError:
        raise InputError(f"{source} has a password. Save a copy without one.") from None
    with book:
        names = book.sheet_names
        if options.sheet is not None:
            names = [names[position(options.sheet, names, "sheet")]]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in names}
        found = {
            name: _best_score(sheet.to_python(nrows=HEADER_SEARCH_ROWS), wanted)
            for name, sheet in sheets.items()
        }
        best = [name for name in names if found[name] == max(found.values())]
        if len(best) > 1 and found[best[0]] > 0:
            raise InputError(
                f"{source} has data on sheets {listing(best)}. Pick one with {argument('sheet')}."
            )
        grid = pd.DataFrame(sheets[best[0]].to_python(skip_empty_area=False), dtype=object)
        merged = sheets[best[0]].merged_cell_ranges or ()
    return _under_header(grid, wanted, source, options, strict=False, merged=merged)


def _score(row: Sequence[object], wanted: Sequence[str]) -> int:
    """How many of the wanted headers a row has."""
    return len(set(map(header_key, row)) & set(map(header_key, wanted)))


def _best_score(rows: Iterable[Sequence[object]], wanted: Sequence[str]) -> int:
    return max((_score(row, wanted) for row in rows), default=-1)


def _under_header(
    grid: pd.DataFrame,
    wanted: Sequence[str],
    source: str,
    options: ReadOptions,
    strict: bool,
    merged: Sequence[Range] = (),
) -> Table:
    """The rows of data, under a header that may have titles above it.

    If `strict`, nothing may stand to the right of the header.
    """
    top = row_texts(grid.head(HEADER_SEARCH_ROWS))
    if not any(map(any, top)):
        raise InputError(f"{source} is empty.")
    filled = [sum(map(bool, row)) for row in top]
    # A title such as "Amount" may name a column too, but it fills fewer cells than a header.
    rank = [(2 * n > max(filled), _score(row, wanted)) for n, row in zip(filled, top, strict=True)]
    names, first, zones = header_at(top, rank.index(max(rank)))
    filled_down = _fill_down(grid, [cells for cells in merged if cells[0][0] >= first])
    body = grid.iloc[first:].set_axis(range(first + 1, len(grid) + 1))

    empty, overflows = np.ones(len(body), dtype=bool), np.zeros(len(body), dtype=bool)
    named = [index for index, name in enumerate(names) if name]
    for index in body.columns:
        codes, values = pd.factorize(body[index], use_na_sentinel=False)
        blank = np.array([not cell_text(value) for value in values], dtype=bool)[codes]
        if strict and index > named[-1]:
            overflows |= ~blank
        if index in named:
            empty &= blank
    data = body[~empty | overflows]
    non_data = non_data_rows(data, names, source)
    titles = [row for row in top[:first] if row != names]
    around = titles + row_texts(data.loc[non_data])
    data = data.drop(non_data)
    if len(too_long := body.index[overflows].intersection(data.index)):
        raise InputError(f"{source}, row {too_long[0]} {_TOO_MANY_CELLS}")
    return Table(
        data[named].set_axis([names[index] for index in named], axis="columns"),
        source,
        options,
        zones=zones or zones_around(names, around),
        merged={names[index]: rows for index, rows in filled_down.items() if index in named},
    )


def _fill_down(grid: pd.DataFrame, merged: Sequence[Range]) -> dict[int, list[int]]:
    """Give a merged cell's value to each of its rows. Returns, by column, the rows so filled."""
    filled: dict[int, list[int]] = defaultdict(list)
    sources: dict[int, list[int]] = defaultdict(list)
    for (top, column), (bottom, _) in merged:
        rows = range(top + 1, min(bottom + 1, len(grid)))
        filled[column] += rows
        sources[column] += [top] * len(rows)
    for column in filled.keys() & set(grid.columns):
        grid.iloc[filled[column], column] = grid.iloc[sources[column], column].to_numpy()
    return {column: [row + 1 for row in rows] for column, rows in filled.items()}
