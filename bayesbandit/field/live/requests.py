"""Check what a survey says of an arrival: its id, its groups, its outcome and the time."""

import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from numbers import Real
from uuid import UUID

from bayesbandit._util.errors import InputError
from bayesbandit._util.names import fold, listing, suggestion
from bayesbandit.field.ledger.arrival_state import ArrivalState
from bayesbandit.field.ledger.dispositions import OUTCOMES, Disposition, disposition
from bayesbandit.tables.table import cell_text, header_key

MAX_ID_LENGTH = 200


def as_id(case_id: object) -> str:
    is_whole = isinstance(case_id, Real) and case_id % 1 == 0 and not isinstance(case_id, bool)
    text = cell_text(case_id) if isinstance(case_id, str | UUID) or is_whole else ""
    if not 0 < len(text) <= MAX_ID_LENGTH or not text.isprintable():
        raise InputError(
            f"case_id must be 1 to {MAX_ID_LENGTH} printable characters, not {case_id!r:.80}."
        )
    if "${" in text or "{{" in text:
        raise InputError(
            f"case_id is {text!r}, a placeholder that the survey did not fill in. Everyone would "
            "be taken for the same person."
        )
    return text


def as_time(at: object) -> float:
    """Seconds since 1970, from a moment with a zone; by default now."""
    if at is None:
        return time.time()
    try:
        moment = datetime.fromisoformat(at.strip()) if isinstance(at, str) else at
    except ValueError:
        moment = None
    if (
        not isinstance(moment, datetime)
        or moment.utcoffset() is None
        or not 1970 < moment.year < 2200
    ):
        raise InputError(
            f"at must be a time with its zone, such as 2027-01-04T09:30:00+01:00, not {at!r:.80}."
        )
    return moment.timestamp()


def as_outcome(outcome: object) -> Disposition:
    text = str(outcome).strip()
    if outcome is None or not text:
        raise InputError('outcome must be given, such as "complete".')
    if (told := disposition(text)) is None:
        raise InputError(f"outcome {text!r:.80} is not known. {suggestion(text[:80], OUTCOMES)}")
    return told


class GroupFinder:
    """Finds a study's group from an arrival's answers, however they are cased or spaced."""

    def __init__(self, state: ArrivalState) -> None:
        self.columns = state.group_columns
        known = [levels or () for levels in state.group_levels]
        self._index = {tuple(map(fold, levels)): group for group, levels in enumerate(known)}
        self._as_spelled: dict[object, int] = {levels: group for group, levels in enumerate(known)}
        self.levels = [list(dict.fromkeys(column)) for column in zip(*known, strict=True)]

    def __call__(self, answers: Mapping[str, object] | None) -> int:
        if not isinstance(answers or {}, Mapping):
            example = {self.columns[0]: self.levels[0][0]} if self.columns else {}
            raise InputError(f"Give the groups as a dict, such as {example}.")
        with suppress(KeyError, TypeError):  # nearly all are spelled as in the study file
            return self._as_spelled[tuple((answers or {})[name] for name in self.columns)]
        given = {header_key(name): value for name, value in (answers or {}).items()}
        if absent := [name for name in self.columns if given.get(header_key(name)) in (None, "")]:
            raise InputError(f"{listing(absent)} must be given, to find the arrival's group.")
        values = [given[header_key(name)] for name in self.columns]
        texts = [str(value) if isinstance(value, list) else cell_text(value) for value in values]
        if (group := self._index.get(tuple(map(fold, texts)))) is not None:
            return group
        for name, text, levels in zip(self.columns, texts, self.levels, strict=True):
            if fold(text) not in map(fold, levels):
                raise InputError(
                    f"{name} has no level {text!r:.80}. {suggestion(text[:80], levels)}"
                )
        raise InputError(f"The study has no group with {listing(map(repr, texts))} together.")
