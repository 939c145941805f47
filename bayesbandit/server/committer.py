"""Run many requests' calls in one transaction, so that they share the wait for the disk."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bayesbandit._util.display import log
from bayesbandit._util.errors import BusyError, InputError
from bayesbandit.field.live.desk import Desk
from bayesbandit.field.live.session import Session

_PATIENCE = 8  # seconds for another command to end; callers give up soon after
_POLL = 0.005


class Unavailable(Exception):
    """The ledger could not be read or written, so nothing of the call is stored."""


class Committer:
    """Commits run on the event loop, and the requests that come meanwhile make up the next one.

    That is quicker than handing them to a thread. So the loop never waits for another's lock.
    """

    def __init__(self, ledger: Path) -> None:
        self._desk = Desk(ledger, waits=False)
        self._waiting: list[tuple[Callable[[Session], Any], asyncio.Future[Any]]] = []
        self._running: asyncio.Task[None] | None = None
        self._deciding: asyncio.Task[None] | None = None

    async def call[T](self, work: Callable[[Session], T]) -> T:
        """The result of some work on the ledger, once that is on disk."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append((work, future))
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._run())
        return await future

    async def warm_up(self) -> None:
        """Read the ledger and compile the decision, so that the first arrival need not wait."""
        await asyncio.to_thread(await self.call(lambda session: session.tables.decision()))

    async def _run(self) -> None:
        await asyncio.sleep(0)  # so that the other requests that have come can join
        give_up = time.monotonic() + _PATIENCE
        while True:
            try:
                results = self._commit()
                break
            except Exception as error:
                if isinstance(error, BusyError) and time.monotonic() < give_up:
                    await asyncio.sleep(_POLL)
                    continue
                log.error("%s", error, exc_info=not isinstance(error, InputError))
                results = [Unavailable() for _ in self._waiting]
                break
        calls, self._waiting = self._waiting, []
        for (_, future), result in zip(calls, results, strict=True):
            if future.done():  # its request was given up
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)

    def _commit(self) -> list[Any]:
        with self._desk.session() as session:
            session.tables.in_background, seen = True, session.seen
            results = [_attempt(work, session) for work, _ in self._waiting]
        if session.seen > seen:
            self._renew_table(session)
        return results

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
