"""The survey's key and the owner's: from the environment, or else made once and kept in a file."""

import os
import secrets
import tomllib
from pathlib import Path
from typing import NamedTuple

from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError
from bayesbandit._util.files import read_text, replacing

VARIABLES = ("BAYESBANDIT_KEY", "BAYESBANDIT_OWNER_KEY")
SHORTEST = 16


class Keys(NamedTuple):
    survey: str
    owner: str


def matches(given: object, key: str) -> bool:
    """Compare in a time that tells nothing of the key."""
    return secrets.compare_digest(str(given).strip().encode(errors="replace"), key.encode())


def keys_for(ledger: Path) -> Keys:
    file = ledger.with_name(f"{ledger.name}.keys")
    given = {name: os.environ[name].strip() for name in VARIABLES if os.environ.get(name)}
    if lacking := [name for name in VARIABLES if name not in given]:
        given = _kept(file, lacking) | given
        log.info("%s can be found in %s.", " and ".join(lacking), file)
    for name in VARIABLES:
        if len(given[name]) < SHORTEST or not given[name].isascii():
            raise InputError(f"{name} must have at least {SHORTEST} characters, all of them ASCII.")
    if len({given[name] for name in VARIABLES}) == 1:
        raise InputError("The survey's key and the owner's must differ.")
    return Keys(*(given[name] for name in VARIABLES))


def _kept(file: Path, names: list[str]) -> dict[str, str]:
    """The keys in a file, to which any of these that it lacks are added."""
    try:
        kept = tomllib.loads(read_text(file)) if file.exists() else {}
    except tomllib.TOMLDecodeError:
        raise InputError(f"{file} is damaged. Delete it to get new keys.") from None
    kept = {name: str(key) for name, key in kept.items()}
    if new := {name: secrets.token_urlsafe(24) for name in names if name not in kept}:
        with replacing(file, private=True) as scratch:
            lines = (f'{name}="{key}"\n' for name, key in (kept | new).items())
            scratch.write_text("".join(lines), encoding="utf-8")
    return kept | new
