"""One reader for past waves, frames and outcomes, in any format users have."""

import io
import os
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import pandas as pd

from bayesbandit._util.errors import InputError
from bayesbandit._util.files import MAX_BYTES, PathLike, stored_kind, within_size_limit
from bayesbandit.tables.formats import grids, statistical
from bayesbandit.tables.table import ReadOptions, Table, check_rows, the_one

type Source = PathLike | pd.DataFrame


def read_table(source: Source, wanted: Sequence[str], options: ReadOptions | None = None) -> Table:
    """Read a file or DataFrame. `wanted` names columns to expect, which finds the header row."""
    options = options or ReadOptions()
    if isinstance(source, pd.DataFrame):
        table = Table.numbered(source, "The data", options)
    elif isinstance(source, str | os.PathLike):
        path = within_size_limit(source)
        if kind := stored_kind(path):
            raise InputError(f"{path} is a {kind}, not a table.")
        table = _read_content(path.read_bytes(), str(path), wanted, options)
    else:
        raise InputError(f"Give a file's path or a DataFrame, not a {type(source).__name__}.")
    check_rows(table.source, len(table))
    return table


def _suffix(name: str) -> str:
    return PurePath(name).suffix.lower()


def _read_content(raw: bytes, source: str, wanted: Sequence[str], options: ReadOptions) -> Table:
    suffix = _suffix(source)
    try:
        if raw.startswith(b"PK"):  # a zip, as workbooks are too
            _check_unpacked_size(raw, source)
        return _READERS.get(suffix, grids.read_text_table)(raw, source, wanted, options)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each format's library has its own family of errors
        raise InputError(f"{source} is damaged, or not a {suffix} table: {error}") from error


def _check_unpacked_size(raw: bytes, source: str) -> None:
    if zipfile.is_zipfile(content := io.BytesIO(raw)):
        with zipfile.ZipFile(content) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{source} unpacks to more than the limit of 1 GB.")


def _read_zip(raw: bytes, source: str, wanted: Sequence[str], options: ReadOptions) -> Table:
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        tables = [
            name
            for name in archive.namelist()
            if _suffix(name) in set(_READERS) - {".zip"} and not PurePath(name).name.startswith(".")
        ]
        # Beside a table, a .txt is a readme.
        tables = [name for name in tables if _suffix(name) != ".txt"] or tables
        name = the_one(tables, options.sheet if len(tables) > 1 else None, source)
        try:
            content = archive.read(name)
        except RuntimeError as error:  # it has a password, or was packed in an unusual way
            raise InputError(f"Cannot unpack {source}, so unpack it yourself: {error}.") from None
    within = options if len(tables) == 1 else replace(options, sheet=None)
    return _read_content(content, f"{source}/{name}", wanted, within)


def _read_parquet(raw: bytes, source: str, _: Sequence[str], options: ReadOptions) -> Table:
    import pyarrow.parquet

    check_rows(source, pyarrow.parquet.read_metadata(io.BytesIO(raw)).num_rows)
    return Table.numbered(pd.read_parquet(io.BytesIO(raw)), source, options)


_READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], grids.read_text_table),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], grids.read_workbook),
    **dict.fromkeys([".dta", ".sav", ".zsav"], statistical.read_stata_or_spss),
    **dict.fromkeys([".rds", ".rda", ".rdata"], statistical.read_r),
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    ".zip": _read_zip,
}
