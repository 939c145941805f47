"""Write tables that are safe to open in a spreadsheet."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesbandit._util.errors import InputError
from bayesbandit._util.files import PathLike, check_output, replacing
from bayesbandit.tables.table import FORMULA, header_key

_SUFFIXES = (".csv", ".tsv", ".xlsx", ".dta", ".parquet")
_ID_COLUMNS = {"caseid", "externaldatareference"}
_FIGURES = "%.15g"
_XLSX_ROWS = 1_048_575
# A signed number or a phone number runs nothing, and other tools need it unchanged.
_HARMLESS = re.compile(r"[-+]?\d+(\.\d+)?|\+[\d ()./-]*\d")


def _as_text(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def _in_figures(numbers: pd.Series) -> Any:
    """A column of floats as text. Amounts and chances repeat, so each is formatted once."""
    codes, distinct = pd.factorize(numbers + 0.0)  # which turns −0 into 0
    return np.array([*(_FIGURES % number for number in distinct), ""], object)[codes]  # −1 is blank


def csv_text(frame: pd.DataFrame, separator: str = ",", tidy: Callable[[str], str] = str) -> str:
    """A table as CSV in which no cell is a formula. `tidy` is first applied to all its text."""

    def as_text(value: object) -> object:
        return _as_text(tidy(value)) if isinstance(value, str) else value

    safe = frame.rename(columns=as_text)
    for name in safe.select_dtypes(exclude=["number", "bool", "datetime"]):
        safe[name] = safe[name].astype(object).map(as_text)
    for column in np.flatnonzero([pd.api.types.is_float_dtype(kind) for kind in safe.dtypes]):
        safe.isetitem(column, _in_figures(safe.iloc[:, column]))
    write = partial(safe.to_csv, index=False, sep=separator, float_format=_FIGURES)
    text = str(write(lineterminator="\n"))
    # A cell with a carriage return is put in quotes only if the rows end in one too.
    return str(write(lineterminator="\r\n")) if "\r" in text else text


def check_table_output(path: PathLike, *inputs: PathLike | None) -> Path:
    """Refuse, before any work is done, a table that could not be written."""
    file = check_output(path, *inputs)
    if file.suffix.lower() not in _SUFFIXES:
        raise InputError(f"Cannot tell what to write to {file}; end it in {', '.join(_SUFFIXES)}.")
    return file


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write a table, all or nothing, with text kept as text.

    Parameters
    ----------
    frame : pandas.DataFrame
    path : path
        Ending in .csv, .tsv, .xlsx, .dta or .parquet, which sets the format. A table with case
        ids can be read by its owner alone.
    """
    with writing_table(frame, path):
        pass


@contextmanager
def writing_table(frame: pd.DataFrame, path: PathLike) -> Iterator[Path]:
    """Write a table to a scratch file, which takes the name `path` if the block ends well."""
    suffix = check_table_output(path).suffix.lower()
    with replacing(path, private=bool(_ID_COLUMNS & set(map(header_key, frame)))) as scratch:
        try:
            _write(frame, scratch, suffix)
        except (ValueError, TypeError, NotImplementedError) as error:
            raise InputError(f"Cannot write {path}, so try a .csv: {error}") from error
        yield scratch


def _write(frame: pd.DataFrame, file: Path, suffix: str) -> None:
    if suffix in (".csv", ".tsv"):
        text = csv_text(frame, "," if suffix == ".csv" else "\t")
        # Excel takes a file for UTF-8 only if it starts with a byte order mark.
        file.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig", newline="")
        return
    money = [n for n in frame if len(frame) and isinstance(frame[n].iloc[0], Decimal)]
    frame = frame.astype(dict.fromkeys(money, float))  # these formats have no decimal type
    frame.attrs = {}  # Parquet would store them
    if suffix == ".xlsx":
        file.write_bytes(_workbook(frame))
    elif suffix == ".dta":
        frame.to_stata(file, write_index=False, version=118)
    else:
        frame.to_parquet(file, index=False)


def _workbook(frame: pd.DataFrame) -> bytes:
    """An xlsx file's bytes, made in memory so that no part lies in a shared temporary folder."""
    if len(frame) > _XLSX_ROWS:
        raise InputError(f"{len(frame):,} rows do not fit a sheet.")
    content = io.BytesIO()
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with pd.ExcelWriter(content, engine="xlsxwriter", engine_kwargs={"options": options}) as book:
        book.book.add_worksheet("Sheet1").add_write_handler(str, _write_text_cell)
        frame.to_excel(book, sheet_name="Sheet1", index=False)
    return content.getvalue()


def _write_text_cell(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
    """Write text as text: xlsxwriter runs "{=...}" as a formula whatever its options say."""
    return (sheet.write_string if text else sheet.write_blank)(row, column, text, *style)
