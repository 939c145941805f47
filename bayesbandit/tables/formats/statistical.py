"""The files of Stata, SPSS and R, with their value labels and dates."""

import io
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesbandit._util.errors import InputError
from bayesbandit._util.files import decoded
from bayesbandit.tables.table import ReadOptions, Table, check_rows, the_one

_DAY, _SECOND = timedelta(days=1), timedelta(seconds=1)
_STATA, _SPSS, _R = datetime(1960, 1, 1), datetime(1582, 10, 14), datetime(1970, 1, 1)
# By the start of a display format: when time begins, its unit, and whether the hour matters.
_DATE_FORMATS = {
    r"%-?t?d": (_STATA, _DAY, False),
    r"%-?t[cC]": (_STATA, _SECOND / 1000, True),
    r"DATETIME|YMDHMS": (_SPSS, _SECOND, True),
    r"[AEJS]?DATE": (_SPSS, _SECOND, False),
}
_EVERY_BYTE = "ISO-8859-1"  # an encoding in which no byte is wrong


type Content = tuple[pd.DataFrame, dict[str, dict[Any, str]]]  # cells, and value labels by column


def read_stata_or_spss(raw: bytes, source: str, _: Sequence[str], options: ReadOptions) -> Table:
    """Read a .dta or .sav file. User-missing codes become blanks."""
    import pyreadstat

    reader = pyreadstat.read_dta if source.lower().endswith(".dta") else pyreadstat.read_sav
    size = reader(io.BytesIO(raw), metadataonly=True, encoding=_EVERY_BYTE)[1].number_rows
    check_rows(source, size or 0)

    def read(encoding: str | None) -> Content:
        cells, about = reader(io.BytesIO(raw), encoding=encoding, disable_datetime_conversion=True)
        for name, stored_as in about.readstat_variable_types.items():
            shown_as = about.original_variable_types[name] or ""
            clocks = [clock for start, clock in _DATE_FORMATS.items() if re.match(start, shown_as)]
            if clocks and stored_as != "string":
                cells[name] = _as_dates(cells[name], *clocks[0])
            elif stored_as == "float":
                cells[name] = cells[name].astype(np.float32)
        return cells, about.variable_value_labels

    return _table_from(read, pyreadstat.ReadstatError, source, options)


def _table_from(
    read: Callable[[str | None], Content], error: type[Exception], source: str, options: ReadOptions
) -> Table:
    """Call `read`, and again byte by byte if its library gives up at a bad one with `error`."""
    if not options.encoding:
        with suppress(UnicodeError, error):
            cells, labels = read(None)
            return Table.numbered(cells, source, options, value_labels=labels)

    def text(value: Any) -> Any:
        if not isinstance(value, str) or value.isascii():
            return value
        return decoded(value.encode(_EVERY_BYTE), options.encoding or "utf-8")

    cells, labels = read(_EVERY_BYTE)
    for name in cells.select_dtypes(include=["object", "string", "category"]):
        cells[name] = _for_each_value(cells[name], text)
    labels = {
        text(name): {text(code): text(label) for code, label in by_code.items()}
        for name, by_code in labels.items()
    }
    cells = cells.rename(columns=text)
    return Table.numbered(cells, source, options, value_labels=labels, may_be_garbled=True)


def _for_each_value(column: Any, change: Callable[[Any], Any]) -> Any:
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return np.array([change(value) for value in values.tolist()], dtype=object)[codes]


def _as_dates(counts: Any, start: datetime, unit: timedelta, with_time: bool) -> Any:
    def moment(count: Any) -> Any:
        try:
            found = start + count * unit
        except (OverflowError, ValueError, TypeError):
            return count  # a blank stays one; anything else is refused if it is ever used
        return found if with_time else found.date()

    return _for_each_value(counts, moment)


class _RColumn(NamedTuple):
    values: Any
    labels: dict[Any, str]


class _RTable(NamedTuple):
    columns: Mapping[str, Any]


def read_r(raw: bytes, source: str, _: Sequence[str], options: ReadOptions) -> Table:
    """An .rds file of a data frame, or an .rda file that holds one."""
    import rdata

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "data.frame": lambda columns, _: _RTable(columns),
        "Date": lambda days, _: _as_dates(_plain(days), _R, _DAY, False),
        "POSIXct": _r_times,
        "haven_labelled": _r_labelled,
    }
    reader = rdata.read_rds if source.lower().endswith(".rds") else rdata.read_rda

    def read(encoding: str | None) -> Content:
        with warnings.catch_warnings(action="ignore"):  # of other classes, which need no help
            warnings.filterwarnings("error", "Exception while decoding")
            found = reader(
                io.BytesIO(raw),
                constructor_dict=classes,
                default_encoding=encoding,
                force_default_encoding=bool(encoding),
            )
        return _r_content(found, source, options.sheet)

    return _table_from(read, UserWarning, source, options)


def _r_content(found: Any, source: str, wanted: str | None) -> Content:
    named = found if isinstance(found, dict) else {"": found}
    tables = {str(name): item for name, item in named.items() if isinstance(item, _RTable)}
    if not tables:
        raise InputError(f"{source} holds no data frame.")
    columns = tables[the_one(list(tables), wanted, source)].columns
    cells, labels = {}, {}
    for name, column in columns.items():
        if isinstance(column, _RColumn):
            column, labels[str(name)] = column
        if getattr(column, "ndim", 0) == 1:  # a column that is a list or a table is no use here
            cells[name] = _plain(column)
    return pd.DataFrame(cells), labels


def _plain(vector: Any) -> Any:
    """An R vector with None for NA, which comes as a mask."""
    return np.array(vector.tolist(), dtype=object) if np.ma.isMaskedArray(vector) else vector


def _r_times(seconds: Any, attributes: Mapping[str, Any]) -> Any:
    zone = next(iter(attributes.get("tzone", ())), "") or "UTC"
    in_utc = pd.to_datetime(_plain(seconds), unit="s", utc=True, errors="coerce")
    return in_utc.tz_convert(str(zone))


def _r_labelled(values: Any, attributes: Mapping[str, Any]) -> _RColumn:
    """A column that came from Stata or SPSS through the haven package."""
    codes = attributes.get("labels")
    if codes is None:
        return _RColumn(values, {})
    names = codes.coords[codes.dims[0]].values.tolist()
    return _RColumn(values, dict(zip(codes.values.tolist(), names, strict=True)))
