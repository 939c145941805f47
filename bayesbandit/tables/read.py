"""One reader for past waves, frames and outcomes, in any format users have."""

import csv
import io
import itertools
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit.display import log
from bayesbandit.errors import InputError, argument
from bayesbandit.files import MAX_BYTES, PathLike, read_text, stored_kind, within_size_limit
from bayesbandit.names import fold, listing, position
from bayesbandit.tables.table import ReadOptions, Table, cell_text, header_key

type Source = PathLike | pd.DataFrame

MAX_ROWS = 10_000_000
HEADER_SEARCH_ROWS = 40
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_TOTAL = re.compile(
    r"(grand |sub-? ?)?(totals?|totale|totaal|sum|summe|gesamt(summe|ergebnis)?|insgesamt):?"
)


def read_table(source: Source, wanted: Sequence[str], options: ReadOptions | None = None) -> Table:
    """Read a file or DataFrame. `wanted` names columns to expect, which finds the header row."""
    options = options or ReadOptions()
    if isinstance(source, pd.DataFrame):
        table = _numbered(source, "The data", options)
    elif isinstance(source, str) or hasattr(source, "__fspath__"):
        table = _read_file(within_size_limit(source), wanted, options)
    else:
        raise InputError(f"Give a file's path or a DataFrame, not a {type(source).__name__}.")
    _check_rows(table.source, len(table))
    return table


def without_totals(table: Table, names: Sequence[str]) -> Table:
    """Deal with rows that sum up other rows, which would count people twice."""
    if table.options.totals == "keep":
        return table
    # A label such as "Total" usually sits in the first column, whether or not that is used.
    first = [name for name in table.cells.columns[:1] if table.cells.columns.is_unique]
    for name in dict.fromkeys([*first, *names]):
        totals = table.column(name).matches(lambda text: _TOTAL.fullmatch(text.casefold()))
        if table.options.totals is None:
            table.refuse(
                name,
                totals,
                f"looks like a totals row. Use {argument('totals', 'drop')} to leave such rows "
                f"out, or {argument('totals', 'keep')} if it is an ordinary label.",
            )
        elif totals.any():
            log.warning("Left out totals in row %s.", listing(table.cells.index[totals]))
            table = table.where(~totals)
    return table


def _check_rows(source: object, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{source} has {rows:,} rows; the limit is {MAX_ROWS:,}.")


def _numbered(cells: pd.DataFrame, source: str, options: ReadOptions, labels: Any = None) -> Table:
    cells = cells.set_axis(range(1, len(cells) + 1)).rename(columns=cell_text)
    return Table(cells, source, options, labels or {})


def _read_file(path: Path, wanted: Sequence[str], options: ReadOptions) -> Table:
    if kind := stored_kind(path):
        raise InputError(f"{path} is a {kind}, not a table.")
    suffix = path.suffix.lower()
    try:
        if suffix in (".dta", ".sav", ".zsav"):
            return _read_labelled(path, options)
        if suffix in (".parquet", ".pq"):
            import pyarrow.parquet

            _check_rows(path, pyarrow.parquet.read_metadata(path).num_rows)
            return _numbered(pd.read_parquet(path), str(path), options)
        if suffix in _WORKBOOKS:
            grid = _workbook_grid(path, wanted, options.sheet)
        else:
            grid = _text_grid(path, options.encoding)
    except InputError:
        raise
    except Exception as error:  # each format's library has its own family of errors
        raise InputError(f"{path} is damaged, or not a {suffix} table: {error}") from error
    return Table(_under_header(grid, wanted, path), str(path), options)


def _read_labelled(path: Path, options: ReadOptions) -> Table:
    import pyreadstat

    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    _check_rows(path, read(str(path), metadataonly=True)[1].number_rows or 0)
    cells, meta = read(str(path), encoding=options.encoding)  # user-missing codes become blanks
    return _numbered(cells, str(path), options, meta.variable_value_labels)


def _text_grid(path: Path, encoding: str | None) -> pd.DataFrame:
    import clevercsv

    text = read_text(path, encoding)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    _check_rows(path, text.count("\n") - 1)
    sample = "\n".join(text[:50_000].splitlines()[: 2 * HEADER_SEARCH_ROWS])
    dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
    if dialect is None:
        raise InputError(f"Cannot tell what separates the columns of {path}. Save it as xlsx.")
    style: dict[str, Any] = {"delimiter": dialect.delimiter or ",", "skipinitialspace": True}
    top = csv.reader(io.StringIO(text[:1_000_000], newline=""), **style)
    # One spare column catches a row that a stray separator has pushed out of line.
    width = 1 + max(map(len, itertools.islice(top, HEADER_SEARCH_ROWS)))
    return pd.read_csv(
        io.BytesIO(text.encode()),
        names=range(width),
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        **style,
    )


def _workbook_grid(path: Path, wanted: Sequence[str], sheet: str | None) -> pd.DataFrame:
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of 1 GB.")
    with CalamineWorkbook.from_path(path) as book:
        names = book.sheet_names
        if sheet is not None:
            names = [names[position(sheet, names, "sheet")]]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        found = {
            name: max((_score(row, wanted) for row in _top_rows(each)), default=-1)
            for name, each in sheets.items()
        }
        best = [name for name in names if found[name] == max(found.values())]
        if len(best) > 1 and found[best[0]] > 0:
            raise InputError(
                f"{path} has data on sheets {listing(best)}. Pick one with {argument('sheet')}."
            )
        return pd.DataFrame(sheets[best[0]].to_python(skip_empty_area=False), dtype=object)


def _top_rows(sheet: Any) -> list[list[Any]]:
    return list(sheet.to_python(nrows=HEADER_SEARCH_ROWS))


def _score(row: Sequence[object], wanted: Sequence[str]) -> int:
    return len(set(map(header_key, row)) & set(map(header_key, wanted)))


def _under_header(grid: pd.DataFrame, wanted: Sequence[str], path: Path) -> pd.DataFrame:
    """Find the header below any title rows; keep the rows under it that hold something."""
    top = [list(map(cell_text, row)) for row in grid.head(HEADER_SEARCH_ROWS).to_numpy()]
    if not any(map(any, top)):
        raise InputError(f"{path} is empty.")
    filled = [sum(map(bool, row)) for row in top]
    # A title such as "Amount" may name a column too, but it fills fewer cells than a header.
    rank = [(2 * n > max(filled), _score(row, wanted)) for n, row in zip(filled, top, strict=True)]
    at = rank.index(max(rank))
    names, first = _qualtrics_header(top, at) or (top[at], at + 1)
    body = grid.iloc[first:].set_axis(range(first + 1, len(grid) + 1))

    empty = np.ones(len(body), dtype=bool)
    named = [place for place, name in enumerate(names) if name]
    for place in body.columns:
        codes, values = pd.factorize(body[place], use_na_sentinel=False)
        blank = np.array([not cell_text(value) for value in values], dtype=bool)[codes]
        if place > named[-1] and not blank.all() and path.suffix.lower() not in _WORKBOOKS:
            raise InputError(
                f"{path}, row {body.index[blank.argmin()]} has more cells than the header. "
                "A value that holds the separator, such as 1,000, needs quotes around it."
            )
        if place in named:
            empty &= blank
    return body.loc[~empty, named].set_axis([names[place] for place in named], axis="columns")


def _qualtrics_header(top: list[list[str]], at: int) -> tuple[list[str], int] | None:
    """Qualtrics follows its header with question texts and, in CSV, import ids."""
    for start in range(max(at - 1, 0), min(at + 1, len(top) - 1)):
        first, second = top[start : start + 2]
        if [fold(name) for name in first[:2]] == ["v1", "v2"] and fold(second[0]) == "responseid":
            # The legacy form calls its own fields V1 to V10 and names them in the second row.
            pairs = zip(first, second, strict=True)
            return [b if re.fullmatch(r"v\d+", fold(a)) else a for a, b in pairs], start + 2
        if any('"ImportId"' in cell for row in top[start + 2 : start + 3] for cell in row):
            return first, start + 3
        keys = [header_key(name) for name in first]
        if {"startdate", "responseid"} <= set(keys):
            date = second[keys.index("startdate")]
            return first, start + 1 + bool(date and not re.search(r"\d", date))
    return None
