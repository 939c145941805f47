"""Print results: tables for people, or CSV and JSON for programs."""

import json
import math
import re
from decimal import Decimal
from enum import StrEnum
from functools import partial
from typing import Any

from bayesbandit._util.display import amount_text, log

_AMOUNT_COLUMNS = ("amount", "prepaid", "promised", "earlier", "against")
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # a terminal would act on these


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def printable(text: str) -> str:
    """Keep a label in a user's file from sending commands to the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def say(sentence: str, form: Format = Format.table) -> None:
    """Print a result in words: to standard error if the output is CSV or JSON."""
    if form == Format.table:
        print(printable(sentence), flush=True)
    else:
        log.info("%s", sentence)


def show(table: Any, form: Format = Format.table) -> None:
    """Print a DataFrame."""
    if form == Format.csv:
        from bayesbandit.tables.write import csv_text

        print(csv_text(table, tidy=partial(_CONTROLS.sub, " ")), end="", flush=True)
    elif form == Format.json:
        rows = [{name: _plain(row[name]) for name in row} for row in table.to_dict("records")]
        text = json.dumps(rows, ensure_ascii=False, default=str)
        print(_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text), flush=True)
    else:
        _for_people(table)


def _plain(value: object) -> object:
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value


def _for_people(frame: Any) -> None:
    from rich.cells import cell_len
    from rich.console import Console
    from rich.text import Text

    # Laid out by hand, because Rich's own tables cut wide rows short and are slow on long ones.
    columns = []
    for name in frame:
        texts = [str(name), *_texts(str(name), frame[name].tolist())]
        width = max(map(cell_len, texts))
        left = all(isinstance(value, str) for value in frame[name])
        pad = (
            str.ljust if left else str.rjust
        )  # which count characters, and some are two cells wide
        columns.append([pad(text, width - cell_len(text) + len(text)) for text in texts])
    header, *rows = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
    Console().print(Text(printable(header), "bold"), soft_wrap=True)
    print(printable("\n".join(rows)), flush=True)


def _texts(name: str, values: list[Any]) -> list[str]:
    sizes = [abs(value) for value in values if isinstance(value, float) and math.isfinite(value)]
    largest = max(sizes, default=0)
    places = 3 if largest < 10 else 2 if largest < 100 else 1 if largest < 1000 else 0

    def text(value: Any) -> str:
        if not isinstance(value, float | Decimal):
            return "" if value is None else str(value).replace("\n", " ")
        if not math.isfinite(value):
            return "" if math.isnan(value) else "unbounded"
        if name.startswith(_AMOUNT_COLUMNS) or (name == "budget" and isinstance(value, float)):
            return amount_text(value)
        return f"{value:,.2f}" if isinstance(value, Decimal) else f"{value:z,.{places}f}"

    return list(map(text, values))
