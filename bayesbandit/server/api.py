"""The calls of a survey: an offer for each arrival, and its outcome. Replies are flat JSON."""

import json
import time
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from bayesbandit._util.display import amount_text
from bayesbandit._util.errors import InputError
from bayesbandit.field.live.requests import as_id, as_time
from bayesbandit.field.live.session import Session
from bayesbandit.server.committer import Committer, Unavailable
from bayesbandit.server.guards import SMALL_BODY
from bayesbandit.server.keys import Keys, matches
from bayesbandit.server.openapi import describe
from bayesbandit.tables.parse.values import YES_NO, answer_key

type Fields = dict[str, Any]

_CLOCK_SKEW = 600  # seconds


def survey_routes(committer: Committer, keys: Keys) -> list[Route]:
    def route(path: str, work: Callable[[Session, Fields], Fields], method: str = "POST") -> Route:
        return Route(
            path, _endpoint(committer, keys, work), methods=[method], max_body_size=SMALL_BODY
        )

    return [
        route("/offers", _offer),
        route("/outcomes", _outcome),
        route("/openapi.json", lambda session, _: describe(session.find_group), "GET"),
    ]


def _endpoint(
    committer: Committer, keys: Keys, work: Callable[[Session, Fields], Fields]
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        scheme, _, key = request.headers.get("authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer" or not matches(key, keys.survey):
            needed = "Send the survey's key in a header, as in Authorization: Bearer KEY."
            raise HTTPException(401, needed, {"WWW-Authenticate": "Bearer"})
        try:
            fields = await _fields(request)
            return JSONResponse(await committer.call(lambda session: work(session, fields)))
        except InputError as error:
            raise HTTPException(400, str(error)) from None
        except Unavailable:
            problem = "The ledger cannot be written just now. Nothing was stored: try again."
            raise HTTPException(503, problem, {"Retry-After": "5"}) from None

    return endpoint


async def _fields(request: Request) -> Fields:
    body = await request.body()
    # Callers often name the wrong type of content, and no form begins like JSON.
    if body.lstrip()[:1] in (b"{", b"[") or "form" not in request.headers.get("content-type", ""):
        try:
            fields = json.loads(body or "{}")
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"The body is not valid JSON ({error}), and its Content-Type is not a form's."
            ) from None
    else:
        async with request.form(max_files=0) as form:
            fields = dict(form)
    if not isinstance(fields, dict):
        raise InputError('The body must be one object, such as {"case_id": "r17"}.')
    return fields


def _offer(session: Session, fields: Fields) -> Fields:
    flag = "" if "test" in session.find_group.columns else str(fields.get("test") or "")
    if flag and answer_key(flag) not in YES_NO:
        raise InputError(f"test must be true or false, not {flag!r:.80}.")
    is_test = bool(flag) and YES_NO[answer_key(flag)]
    answer = session.offer(fields.get("case_id"), fields, None, is_test)
    has_offer = answer.promised is not None
    return answer._asdict() | {
        "promised": float(answer.promised or 0) if has_offer else None,
        "promised_text": amount_text(answer.promised or 0) if has_offer else None,
    }


def _outcome(session: Session, fields: Fields) -> Fields:
    case_id, at = as_id(fields.get("case_id")), fields.get("at") or None
    if as_time(at) > time.time() + _CLOCK_SKEW:
        raise InputError(f"at is {at!r}, which is in the future. Check its zone and its year.")
    counts = session.finish(case_id, fields.get("outcome"), at)
    return {"case_id": case_id, "counts": counts}
