"""Run many requests' calls in one transaction, so that they share the wait for the disk."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from bayesbandit._util.display import log
from bayesbandit._util.errors import BusyError, InputError
from bayesbandit.field.live.desk import Desk
from bayesbandit.field.live.session import Session

_PATIENCE = 8  # seconds for another command to end; callers give up soon after
_POLL = 0.005


class Unavailable(Exception):
    """The ledger could not be read or written, so nothing of the call is stored."""


class _Call(NamedTuple):
    work: Callable[[Session], Any]
    future: asyncio.Future[Any]
    since: float

    def settle(self, result: Any) -> None:
        if self.future.done():  # its request was given up
            return
        if isinstance(result, Exception):
            self.future.set_exception(result)
        else:
            self.future.set_result(result)


class Committer:
    """Commits run on the event loop, and the requests that come meanwhile make up the next one.

    That is quicker than handing them to a thread. So the loop never waits for another's lock.
    """

    def __init__(self, ledger: Path) -> None:
        self._desk = Desk(ledger, waits=False)
        self._waiting: list[_Call] = []
        self._at_work: _Call | None = None
        self._running: asyncio.Task[None] | None = None
        self._deciding: asyncio.Task[None] | None = None

    async def call[T](self, work: Callable[[Session], T]) -> T:
        """The result of some work on the ledger, once that is on disk."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append(_Call(work, future, time.monotonic()))
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._run())
        return await future

    async def warm_up(self) -> None:
        """Read the ledger and compile the decision, so that the first arrival need not wait."""
        await asyncio.to_thread(await self.call(lambda session: session.tables.decision()))

    async def _run(self) -> None:
        await asyncio.sleep(0)  # so that the other requests that have come can join
        while self._waiting:
            try:
                self._commit()
            except BusyError:
                now = time.monotonic()
                self._fail([call for call in self._waiting if now >= call.since + _PATIENCE])
                await asyncio.sleep(_POLL)
            except Exception as error:
                log.error("%s", error, exc_info=not isinstance(error, InputError))
                self._fail([self._at_work] if self._at_work else self._waiting)

    def _commit(self) -> None:
        """A call that fails, other than by a refusal, rolls all back and is left `_at_work`."""
        results, self._at_work = [], None
        with self._desk.session() as session:
            session.tables.in_background, seen = True, session.seen
            for call in self._waiting:
                self._at_work = call
                results.append(_attempt(call.work, session))
            self._at_work = None
        calls, self._waiting = self._waiting, []
        for call, result in zip(calls, results, strict=True):
            call.settle(result)
        if session.seen > seen:
            self._renew_table(session)

    def _fail(self, calls: list[_Call]) -> None:
        for call in calls:
            call.settle(Unavailable())
        self._waiting = [call for call in self._waiting if not call.future.done()]

    def _renew_table(self, session: Session) -> None:
        is_deciding = self._deciding and not self._deciding.done()
        if (
            is_deciding
            or not session.book.arrivals
            or not session.tables.is_old(session.book.clock)
        ):
            return
        decision = session.tables.decision()

        async def decide() -> None:
            table = await asyncio.to_thread(decision)
            # Another session means that the study has changed, and has had a new table for that.
            with suppress(Unavailable):
                await self.call(
                    lambda now: now.tables.store(table, now.book.clock) if now is session else None
                )

        self._deciding = asyncio.create_task(decide())


def _attempt(work: Callable[[Session], Any], session: Session) -> Any:
    """A refusal changes nothing, so it need not spoil the other calls of its transaction."""
    try:
        return work(session)
    except InputError as refusal:
        return refusal
