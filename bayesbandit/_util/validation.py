"""Let pydantic check the keys of a study, and word what it finds for someone editing the file."""

import functools
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Annotated, Any, dataclass_transform

import pydantic
from pydantic import BeforeValidator, PlainValidator, ValidationError

from bayesbandit._util.checks import number, whole_number
from bayesbandit._util.errors import InputError
from bayesbandit._util.money import money
from bayesbandit._util.names import listing, position, suggestion

_CONFIG = pydantic.ConfigDict(extra="forbid", validate_default=True)
_EXPECTED = {
    "bool_type": "true or false, unquoted",
    "string_type": 'text in "quotes"',
    "path_type": 'a path in "quotes"',
    "tuple_type": "a list in [brackets]",
    "dict_type": "a table of names and values",
    "dataclass_type": "a table of keys",
}


def _by(check: Callable[..., Any], *bounds: float) -> PlainValidator:
    return PlainValidator(lambda value, info: check(value, info.field_name, *bounds))


def between(least: float, most: float) -> PlainValidator:
    """A validator for a number within bounds."""
    return _by(number, least, most)


def whole(least: int, most: int = 2**63 - 1) -> PlainValidator:
    """A validator for a whole number within bounds."""
    return _by(whole_number, least, most)


def one_of(*choices: str) -> PlainValidator:
    """A validator for one of some words, typed in any letter case."""
    return _by(lambda value, name: choices[position(value, choices, name)])


def _percent(value: object, name: str) -> Decimal:
    percent = money(str(value).removesuffix("%").strip(), name)
    number(percent, name, 0, 100)
    if 0 < percent < 1:
        raise InputError(
            f"{name} is {percent}, which is under 1%. For {100 * float(percent):g}% write that "
            "number; for so small a fee, write 1."
        )
    return percent


def as_name(value: object) -> str:
    name = " ".join(str(value).split())
    if not name or any(ord(letter) < 32 or ord(letter) == 127 for letter in name):
        raise InputError(f"{value!r} cannot be a name: it is blank or has a control character.")
    return name


AS_MONEY = _by(money)
AS_PERCENT = _by(_percent)
Name = Annotated[str, BeforeValidator(as_name)]


@dataclass_transform(frozen_default=True, kw_only_default=True)
def validated[T](cls: type[T]) -> type[T]:
    """Make a frozen dataclass whose fields pydantic checks, raising InputError."""
    checked: Any = pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=True, config=_CONFIG)
    initialise = checked.__init__

    @functools.wraps(initialise)
    def with_plain_errors(self: Any, /, **keys: Any) -> None:
        try:
            initialise(self, **keys)
        except ValidationError as error:
            raise InputError(_message(error.errors(), checked)) from None

    checked.__init__ = with_plain_errors
    return cls


def _message(errors: Sequence[Any], outer: Any) -> str:
    """The most telling error. A misspelt key also makes one missing, so it comes first."""
    error = min(errors, key=lambda found: found["type"] != "unexpected_keyword_argument")
    path, owner, where = list(error["loc"]), outer, ""
    tables, sections = getattr(outer, "TABLES", {}), getattr(outer, "SECTIONS", {})
    if len(path) > 1 and path[0] in tables:
        owner, where = tables[path[0]], f"In [{path[0]}.{path[1]!r}]: ".replace("'", '"')
        path = path[2:]
    elif len(path) > 1 and path[0] in sections:
        owner, where, path = sections[path[0]], f"In [{path[0]}]: ", path[1:]
    key = path[0] if path else "this"

    if error["type"] == "value_error":
        return f"{where}{error['ctx']['error']}"
    if error["type"] == "missing":
        beside = [e for e in errors if (e["type"], e["loc"][:-1]) == ("missing", error["loc"][:-1])]
        return f"{where}{listing(found['loc'][-1] for found in beside)} must be set."
    if error["type"] != "unexpected_keyword_argument":
        expected = _EXPECTED.get(error["type"], "of another kind")
        return f"{where}{key} must be {expected}, not {error['input']!r}."
    if where and key in _keys(outer):
        return f"{where}{key} is a key of the whole study; move it above the first [...] line."
    return f"{where}Unknown key {key!r}. {suggestion(key, _keys(owner))}"


def _keys(owner: Any) -> list[str]:
    return [name for name, field in owner.__dataclass_fields__.items() if field.repr]
