"""The errors that users see, worded for Python or for the command line, whichever they use."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_on_command_line = ContextVar("on_command_line", default=False)

# Flags that are given once for each item of a list, and so are singular.
_FLAGS = {
    "groups": "group",
    "covariates": "covariate",
    "columns": "column",
    "items": "item",
    "new_groups": "new-group",
}
_READ_OPTIONS = {"encoding", "sheet", "decimal", "date_order", "totals", "sentinels"}


class InputError(ValueError):
    """Something is wrong with the user's input. The message says what, and how to mend it."""


class BusyError(InputError):
    """Another command has held the ledger for too long. Trying again later may work."""


class DiskFullError(InputError):
    """There is no room to write. Trying again may work once there is."""


@contextmanager
def command_line() -> Iterator[None]:
    """Within this block, messages name flags and commands instead of Python's names."""
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def worded(python: str, shell: str) -> str:
    """Whichever of two wordings suits the way the user is working."""
    return shell if _on_command_line.get() else python


def command(python: str, shell: str) -> str:
    """A function or the command that stands for it, as in ``command("fit_wta", "fit")``."""
    return worded(f"`{python}`", f"`bayesbandit {shell}`")


def argument(name: str, value: object = None) -> str:
    """An argument as the user would type it, with a value if one is given.

    Examples
    --------
    >>> argument("allow_weak", True)
    'allow_weak=True'
    >>> with command_line():
    ...     argument("allow_weak", True), argument("at", {"minutes": 5})
    ('--allow-weak', '--at minutes=5')
    """
    python = name if value is None else f"{name}={value!r}"
    if name in _READ_OPTIONS:
        python = f"read=ReadOptions({name}=...)" if value is None else f"read=ReadOptions({python})"
    flag = "--" + _FLAGS.get(name, name.replace("_", "-"))
    if isinstance(value, Mapping):
        return worded(python, " ".join(f"{flag} {key}={item}" for key, item in value.items()))
    if value is None or value is True:
        return worded(python, flag)
    return worded(
        python, f'{flag} "{value}"' if re.search(r"[ ?*()&]", str(value)) else f"{flag} {value}"
    )
