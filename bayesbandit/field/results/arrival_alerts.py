"""Signs that something is wrong with a study of arrivals, in sentences."""

import numpy as np

from bayesbandit._util.errors import command
from bayesbandit.field.ledger.arrival_state import ArrivalState
from bayesbandit.field.ledger.book import DAY, NO_OFFER, OPEN, Book
from bayesbandit.field.ledger.dispositions import COMPLETE
from bayesbandit.study.describing import duration_text

_RECENT = 30  # arrivals or completes, by which the present is judged
_IMPLAUSIBLE = 0.001
_QUICK = 1 / 4  # of the usual time to complete
_QUICKEST_SECONDS = 15  # quick by any standard
_SURGE, _SURGE_SECONDS = 10, 600  # times the usual pace, over so long


def warning_signs(state: ArrivalState, recruiting: str) -> list[str]:
    book, found = state.book, [_quick_completes(state.book)]
    if recruiting == OPEN and book.arrivals:
        found += [_surge(state), _silent_survey(state), _nobody_comes(state), _stall(book)]
    return list(filter(None, found))


def _quick_completes(book: Book) -> str | None:
    took = np.array(
        [one.finished - one.time for one in book.arrivals if one.counts and one.finished]
    )
    earlier, latest = took[:-_RECENT], took[-_RECENT:]
    limit = max(_QUICK * np.median(earlier) if len(earlier) >= 10 else 0, _QUICKEST_SECONDS)
    if (quick := (latest < limit).sum()) < _RECENT / 3:
        return None
    return (
        f"{quick} of the last {len(latest)} completes took under {limit:,.0f} seconds. They may be "
        "bots, so look at them before you pay."
    )


def _surge(state: ArrivalState) -> str | None:
    since = state.book.clock - _SURGE_SECONDS
    latest, before = int((state.times > since).sum()), since - state.times[0]
    usual = (len(state.times) - latest) * _SURGE_SECONDS / max(before, 1)
    if before < DAY / 4 or latest < max(_SURGE * usual, _RECENT):
        return None
    return (
        f"{latest:,} people came in the last ten minutes, against a usual {usual:,.0f}. Unless you "
        "have just advertised, the link may have reached bots."
    )


def _silent_survey(state: ArrivalState) -> str | None:
    book, mean, silent = state.book, state.prior.mean, list[float]()
    if book.by_export:
        return None
    ended = [one for one in book.arrivals[: book.settled] if one.offer != NO_OFFER]
    while ended and ended[-1].outcome != COMPLETE:
        last = ended.pop()
        silent.append(mean[last.group, last.offer])
    if any(one.outcome == COMPLETE for one in book.arrivals[book.settled :]):
        return None
    # The prior's rates are scaled to the completes before the silence, as in a gamma-Poisson model.
    shape = 3 + sum(one.outcome == COMPLETE for one in ended)
    before = 3 + sum(mean[one.group, one.offer] for one in ended)
    if (before / (before + sum(silent))) ** shape >= _IMPLAUSIBLE:
        return None
    return (
        f"No complete has been reported for the last {len(silent):,} offers, and their money is "
        "being offered again. If the survey has stopped reporting, pause and record an export."
    )


def _nobody_comes(state: ArrivalState) -> str | None:
    last, now = state.days_recruiting(np.array([state.times[-1], state.book.clock]))
    in_its_last_day = (state.times > state.times[-1] - DAY).sum()
    if now - last < 0.5 or in_its_last_day * (now - last) < _RECENT:
        return None
    return f"Nobody has come for {duration_text(now - last)}. Check the link and the advertising."


def _stall(book: Book) -> str | None:
    if not book.held or book.free >= max(book.prices) + book.click:
        return None
    remedy = "They end by themselves."
    if book.by_export:
        remedy = f"Record a fresh export with {command('Campaign.record', 'field record')}."
    clicks = " Until then, pause the advertising." * bool(book.click and book.by_export)
    return (
        f"Open offers hold the money that is left, so some offers cannot be made. {remedy}{clicks}"
    )
