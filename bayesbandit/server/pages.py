"""Answer with a page. It loads nothing from elsewhere, and no other site may frame it."""

import secrets
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from bayesbandit.reports.page import environment_of

HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'nonce-{}'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def fill(template: str, **content: Any) -> str:
    environment = environment_of("bayesbandit.server", "bayesbandit.reports")
    return environment.get_template(template).render(**content)


def page(template: str, status_code: int = 200, **content: Any) -> HTMLResponse:
    nonce = secrets.token_urlsafe()
    headers = HEADERS | {"Content-Security-Policy": _POLICY.format(nonce)}
    return HTMLResponse(fill(template, nonce=nonce, **content), status_code, headers)


def set_cookie(request: Request, response: Response, name: str, value: str, **more: Any) -> None:
    response.set_cookie(name, value, httponly=True, secure=request.url.scheme == "https", **more)
