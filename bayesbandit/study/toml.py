"""Read and write the text of a study file."""

import json
import tomllib
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from bayesbandit._util.display import amount_text
from bayesbandit._util.errors import InputError

# The keys that a study of arrivals does without.
SCHEDULE = ("batches", "days_between_batches", "response_window_days")
FOR_FRAMES = (
    "frame",
    "release",
    "reminders",
    "follow_up",
    "weight",
    "household",
    "median_days_to_complete",
)

_COMMENTS = {
    "currency": "The currency of all money below.",
    "budget": "All that may be spent: incentives, contact costs and fees.",
    "amounts": "The menu of incentives. For offers with two parts, use [offers] tables instead.",
    "payment": '"promised" is paid on completion, "prepaid" with the invitation.',
    "reference": "The offer that the report compares the others with. By default the first.",
    "contact_cost": "The cost of one invitation, whatever its result.",
    "completion_fee": "Added for each complete, such as a platform's fee.",
    "fee_percent": "A service's cut of each promised payment, on top of it: 33 for a third more.",
    "overspend_risk": "The accepted chance that the final bill passes the budget. 0 is a hard cap.",
    "batches": "How many releases of offers there are.",
    "days_between_batches": "How far apart they are.",
    "response_window_days": "An offer made on day d takes completes through day d + window - 1.",
    "release": (
        "The shares of the frame first invited in batches 1, 2, ...; [1] is everyone on day one.\n"
        "# Left out, only as many are invited as are worth their cost."
    ),
    "pay_late": "Whether completes after the window count and are owed. A hard cap needs false.",
    "timezone": 'Where days begin and end, such as "America/New_York". Times are converted to it.',
    "median_days_to_complete": (
        "After how many days are half of the completes in? Without a guess, more money is held "
        "back."
    ),
    "policy": '"thompson", "bayes-ucb", or "uniform" for equal randomisation.',
    "probability_floor": (
        "The least chance of each offer. Left out, exploring costs about 2% of the sample."
    ),
    "prior": "From `bayesbandit prior`, relative to this file. Without one, priors are flat.",
    "frame": "Where plans and priors count the groups, relative to this file.",
    "group_columns": "The frame's columns that offers may depend on, if more than the margins'.",
    "weight": "The frame's column of design weights.",
    "household": "The frame's column of households, whose members get one offer on one day.",
    "seed": "The same seed and history give the same offers.",
}
_COMMENTS_FOR_ARRIVALS = {
    "payment": "Arrivals are paid on completion.",
    "contact_cost": "What each arrival costs, offered or turned away, such as a click.",
    "overspend_risk": "A study of arrivals always has a hard cap, whatever is set here.",
    "pay_late": "Whether a complete after its hold is owed, as long as money is free.",
    "group_columns": "What arrivals say about themselves.",
    "margins": "The population's shares on each of the group columns.",
    "groups": (
        "Each group: its share of the population unless there are margins.\n"
        "# It may have its own, shorter menu, and as `cases` a guess at how many of it will come."
    ),
}
_ARRIVAL_COMMENTS = {
    "expected": "A guess at how many would come in all, which the study corrects.",
    "days": "How long it recruits, from the first arrival.",
    "hold_minutes": "How long an offer is good for. Leave time for the slowest to finish.",
    "outcomes": '"live" if each is reported as it happens, or "export" if only exports tell.',
}
_TABLE_COMMENTS = {
    "offers": "Each offer: what is sent with the invitation, and what is paid on completion.",
    "margins": "The population's shares on each of some columns of the frame.",
    "groups": (
        "Each group: its share of the population unless there are margins, and its cases.\n"
        "# A group may have its own, shorter list of amounts or offers."
    ),
}
_REMINDERS = (
    "# Reminders of the same offer, to silent cases: the days after it, and what one costs."
)
_IF_UNSAID = [
    "# Until you list them, or say that there are none, a study that pays late completes holds",
    "# money for a large one.",
    "# reminders = []",
    "# [[reminders]]",
    "# day = 3",
    "# cost = 0",
]
_FOLLOW_UP = """
# A second offer to cases that stayed silent: the whole new promise, which may be the same.
{off}[follow_up]
{off}amounts = {amounts}
{off}contact_cost = {contact_cost}"""


def keys_from(text: str, source: Path) -> dict[str, Any]:
    """The keys in a study file, with money kept exact."""
    try:
        return tomllib.loads(text, parse_float=Decimal)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{source} is not a valid study file: {error}. Text needs straight "quotes", '
            "paths need / between folders, and numbers are written like 12000.50."
        ) from None


def text_from(keys: Mapping[str, Any]) -> str:
    """A study file with every key spelled out and explained."""
    unused = ("amounts", "payment") if keys["offers"] else ()
    arrivals, reworded = keys["arrivals"], _COMMENTS_FOR_ARRIVALS if keys["arrivals"] else {}
    left_out = (*unused, *SCHEDULE, *FOR_FRAMES) if arrivals else unused
    used = {key: reworded.get(key, text) for key, text in _COMMENTS.items() if key not in left_out}
    lines = _explained(keys, used)
    if arrivals:
        lines += ["", "[arrivals]", *_explained(vars(arrivals), _ARRIVAL_COMMENTS)]
    else:
        lines += [*_reminder_lines(keys["reminders"]), _follow_up_text(keys)]
    if keys["entry_page"]:
        comment = "# The page that `bayesbandit serve` shows to arrivals. Put it in your own words."
        words = (f"{key} = {_toml(value)}" for key, value in vars(keys["entry_page"]).items())
        lines += ["", comment, "[entry_page]", *words]
    for table, comment in _TABLE_COMMENTS.items():
        if keys[table]:
            lines += ["", f"# {reworded.get(table, comment)}"]
            for name, entry in keys[table].items():
                lines += [f"[{table}.{_toml(name)}]", *_entry_lines(entry), ""]
    return "\n".join(lines)


def _explained(keys: Mapping[str, Any], comments: Mapping[str, str]) -> list[str]:
    lines = []
    for key, comment in comments.items():
        value = keys[key]
        lines += [f"# {comment}", f"# {key} =" if value is None else f"{key} = {_toml(value)}"]
    return lines


def _reminder_lines(reminders: Sequence[Any] | None) -> list[str]:
    if not reminders:
        return ["", _REMINDERS, *(_IF_UNSAID if reminders is None else ["reminders = []"])]
    lines = ["", _REMINDERS]
    for reminder in reminders:
        given = {key: value for key, value in vars(reminder).items() if value is not None}
        lines += ["[[reminders]]", *_entry_lines(given)]
    return lines


def _follow_up_text(keys: Mapping[str, Any]) -> str:
    """The section, or an example of it as a comment."""
    given = keys["follow_up"]
    cost = keys["contact_cost"] if not given or given.contact_cost is None else given.contact_cost
    amounts = _toml(given.amounts) if given else "[10, 20]"
    return _FOLLOW_UP.format(off="" if given else "# ", amounts=amounts, contact_cost=_toml(cost))


def _entry_lines(entry: Any) -> list[str]:
    if isinstance(entry, Mapping):
        return [f"{_toml(level)} = {_toml(share)}" for level, share in entry.items()]
    given = {k: v for k, v in vars(entry).items() if v not in (None, {}) and k != "name"}
    return [f"{key} = {_toml(value)}" for key, value in given.items()]


def _toml(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_toml(k)} = {_toml(v)}' for k, v in value.items())} }}"
    if isinstance(value, Decimal):
        return amount_text(value)
    return json.dumps(value.as_posix() if isinstance(value, Path) else value, ensure_ascii=False)
