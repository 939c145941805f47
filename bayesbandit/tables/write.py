"""Write tables that are safe to open in a spreadsheet."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

import pandas as pd

from bayesbandit.errors import InputError
from bayesbandit.files import PathLike, check_output, replacing
from bayesbandit.tables.table import FORMULA, header_key

_SUFFIXES = (".csv", ".tsv", ".xlsx", ".dta", ".parquet")
_ID_COLUMNS = {"caseid", "externaldatareference"}
_XLSX_ROWS = 1_048_575
# A signed number or a phone number runs nothing, and other tools need it unchanged.
_HARMLESS = re.compile(r"[-+]?\d+(\.\d+)?|\+\d[\d ]*")


def _as_text(value: object) -> object:
    risky = isinstance(value, str) and FORMULA.match(value) and not _HARMLESS.fullmatch(value)
    return f"'{value}" if risky else value


def csv_text(frame: pd.DataFrame, separator: str = ",") -> str:
    """A table as CSV in which no cell is a formula."""
    safe = frame.rename(columns=_as_text)
    for name in safe.select_dtypes(exclude=["number", "bool", "datetime"]):
        safe[name] = safe[name].astype(object).map(_as_text)
    return str(safe.to_csv(index=False, sep=separator, lineterminator="\n", float_format="%.15g"))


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
        _write(frame, scratch, suffix)
        yield scratch


def _write(frame: pd.DataFrame, file: Path, suffix: str) -> None:
    if suffix in (".csv", ".tsv"):
        text = csv_text(frame, "," if suffix == ".csv" else "\t")
        file.write_text(text, encoding="utf-8", newline="")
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
    """Made in memory, so that no part of it lies in a shared temporary folder."""
    if len(frame) > _XLSX_ROWS:
        raise InputError(f"{len(frame):,} rows do not fit a sheet. Write a .csv instead.")
    content = io.BytesIO()
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with pd.ExcelWriter(content, engine="xlsxwriter", engine_kwargs={"options": options}) as book:
        # xlsxwriter runs "{=...}" as an array formula whatever its options say.
        sheet = book.book.add_worksheet("Sheet1")
        sheet.add_write_handler(str, lambda s, *cell: s.write_string(*cell))
        frame.to_excel(book, sheet_name="Sheet1", index=False)
    return content.getvalue()
