"""The page of whoever runs the study, behind the owner's key."""

import asyncio
import secrets
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from bayesbandit._util.errors import InputError, command_line
from bayesbandit._util.files import MAX_BYTES
from bayesbandit.field.campaign import Campaign
from bayesbandit.field.results.monitor import Monitor
from bayesbandit.server import charts
from bayesbandit.server.actions import STEPS, Action, Form, offers_file, reminders_file
from bayesbandit.server.guards import SMALL_BODY, Throttle, address_of, is_from_here
from bayesbandit.server.keys import Keys, matches
from bayesbandit.server.pages import HEADERS, page, set_cookie

HOME = "/owner"
_SIGNED_IN_SECONDS = 12 * 3600
_LEAST_AGE = 2  # seconds for which the figures are kept, or ten times as long as they took
_NO_FORM = FormData()


@dataclass
class _Visit:
    """One signing in."""

    until: float
    check: str  # every form must send it back
    waiting: tuple[str, Action] | None = None  # for a yes, with the token of the page that asks
    answered: tuple[str, asyncio.Task[Response]] | None = None  # the last, and what came of it


type Handler = Callable[[Request, _Visit, FormData], Awaitable[Response]]


class Office:
    """The owner's routes."""

    def __init__(self, campaign: Campaign, keys: Keys) -> None:
        self._campaign, self._keys = campaign, keys
        self._folder = campaign.path.with_name(f"{campaign.path.stem}_files")
        self._cookie = f"owner_{secrets.token_hex(4)}"  # other servers may share the host
        self._visits: dict[str, _Visit] = {}
        self._guesses = Throttle(20, 0.2)
        self._monitor: tuple[Monitor, float] | None = None  # and until when it is fresh
        self._watching = asyncio.Lock()
        self.routes = [
            Route(f"{HOME}/sign-in", self._sign_in, methods=["POST"], max_body_size=SMALL_BODY),
            self._route("", self._home, "GET"),
            self._route("/figures", self._figures, "GET"),
            self._route("/report", self._report, "GET"),
            self._route("/files/{name}", self._download, "GET"),
            self._route("/sign-out", self._sign_out),
            self._route("/recruiting", self._switch),
            self._route("/confirm", self._confirm),
            self._route("/begin/{step}", self._begin, limit=MAX_BYTES),
        ]

    def _route(
        self, path: str, handler: Handler, method: str = "POST", limit: int = SMALL_BODY
    ) -> Route:
        async def endpoint(request: Request) -> Response:
            visit = self._visits.get(request.cookies.get(self._cookie, ""))
            if visit is None or visit.until < time.time():
                return page("sign_in.html", 401, problem=None)
            try:
                if method == "GET":
                    return await handler(request, visit, _NO_FORM)
                async with request.form(max_files=1) as form:
                    if not (is_from_here(request) and matches(form.get("check"), visit.check)):
                        raise HTTPException(403, "This did not come from the study's own page.")
                    return await handler(request, visit, form)
            except InputError as error:
                return page("action.html", 400, title="That cannot be done", error=str(error))

        return Route(HOME + path, endpoint, methods=[method], max_body_size=limit)

    async def _sign_in(self, request: Request) -> Response:
        if not is_from_here(request):
            raise HTTPException(403, "This did not come from the study's own page.")
        if not self._guesses.allows(address_of(request)):
            return page("sign_in.html", 429, problem="Too many tries. Wait a minute.")
        async with request.form(max_files=0) as form:
            if not matches(form.get("key"), self._keys.owner):
                return page("sign_in.html", 401, problem="That is not the owner's key.")
        token, now = secrets.token_urlsafe(), time.time()
        self._visits = {name: visit for name, visit in self._visits.items() if visit.until > now}
        self._visits[token] = _Visit(now + _SIGNED_IN_SECONDS, secrets.token_urlsafe())
        response = RedirectResponse(HOME, 303)
        set_cookie(request, response, self._cookie, token, path=HOME, samesite="strict")
        return response

    async def _sign_out(self, request: Request, *_: object) -> Response:
        self._visits.pop(request.cookies[self._cookie], None)
        return RedirectResponse(HOME, 303)

    async def _content(self, visit: _Visit) -> dict[str, Any]:
        async with self._watching:
            if self._monitor is None or self._monitor[1] < time.monotonic():
                began = time.monotonic()
                with command_line():
                    monitor = await asyncio.to_thread(self._campaign.monitor)
                now = time.monotonic()
                self._monitor = monitor, now + max(_LEAST_AGE, 10 * (now - began))
            study, status, timeline, curves, *_ = monitor = self._monitor[0]
        return {
            "name": self._campaign.path.stem,
            "study": study,
            "status": status,
            "timeline": charts.over_time(timeline),
            "curves": charts.by_offer(curves, status.groups.set_index("group").target_share),
            "files": self._files(monitor),
            "check": visit.check,
            "today": date.today(),
        }

    async def _changed(self) -> None:
        async with self._watching:
            self._monitor = None

    def _files(self, monitor: Monitor) -> dict[str, str]:
        """What each file holds. Those of undone entries must not be sent, and are left out."""
        files = {offers_file(day): f"the offers of {day}" for day in monitor.batch_days}
        files |= {reminders_file(day): f"the reminders of {day}" for day in monitor.reminder_days}
        for row in monitor.status.payouts.itertuples():
            holds = f"payout {row.payout}, of {row.amount:,} {monitor.study.currency}"
            files |= dict.fromkeys(filter(None, row.file.split(", ")), holds)
        return {name: holds for name, holds in files.items() if (self._folder / name).is_file()}

    async def _home(self, _: Request, visit: _Visit, __: FormData) -> Response:
        return page("owner.html", **await self._content(visit))

    async def _figures(self, _: Request, visit: _Visit, __: FormData) -> Response:
        return page("figures.html", **await self._content(visit))

    async def _report(self, *_: object) -> Response:
        def written() -> str:
            from bayesbandit.reports.report import report

            with tempfile.TemporaryDirectory() as folder:
                report(self._campaign, out := Path(folder) / "report.html")
                return out.read_text(encoding="utf-8")

        async with self._watching:  # matplotlib draws one figure at a time
            return HTMLResponse(await asyncio.to_thread(written), headers=HEADERS)

    async def _download(self, request: Request, visit: _Visit, _: FormData) -> Response:
        await self._changed()  # a command may just have undone it
        if (name := request.path_params["name"]) not in (await self._content(visit))["files"]:
            raise HTTPException(404, "There is no such file.")
        return FileResponse(self._folder / name, filename=name, headers=HEADERS)

    async def _switch(self, _: Request, __: _Visit, form: FormData) -> Response:
        step = self._campaign.pause if form.get("to") == "pause" else self._campaign.resume
        with command_line():
            await asyncio.to_thread(step)
        await self._changed()
        return RedirectResponse(HOME, 303)

    async def _begin(self, request: Request, visit: _Visit, form: FormData) -> Response:
        if request.path_params["step"] not in STEPS:
            raise HTTPException(404)
        title, step = STEPS[request.path_params["step"]]
        return await self._advance(visit, Action(title, step, await asyncio.to_thread(Form, form)))

    async def _confirm(self, _: Request, visit: _Visit, form: FormData) -> Response:
        token = form.get("token")
        if visit.waiting and matches(token, visit.waiting[0]):
            (sent, action), visit.waiting = visit.waiting, None
            action.agree()
            visit.answered = sent, asyncio.create_task(self._advance(visit, action))
        if visit.answered and matches(token, visit.answered[0]):
            return await asyncio.shield(visit.answered[1])  # a second click gets the same page
        raise InputError("That was answered already, or another step has taken its place.")

    async def _advance(self, visit: _Visit, action: Action) -> Response:
        token = secrets.token_urlsafe()
        shown = await asyncio.to_thread(action.advance, self._campaign, self._folder)
        visit.waiting = (token, action) if shown["waits"] else None
        await self._changed()
        content = {"title": action.title, "token": token, "check": visit.check}
        return page("action.html", 400 if shown["error"] else 200, **content, **shown)
