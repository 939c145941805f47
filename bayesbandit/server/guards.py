"""Refuse floods, and requests that another site has forged."""

import time

from starlette.requests import Request

SMALL_BODY = 16_384  # bytes, for all but the owner's uploads
_MOST_ADDRESSES = 100_000


class Throttle:
    """Token buckets: a `burst` of requests, and then so many `per_second`, for each name."""

    def __init__(self, burst: int, per_second: float) -> None:
        self._window, self._gap = burst / per_second, 1 / per_second
        self._full_at: dict[str, float] = {}  # when each bucket will have filled up again

    def allows(self, name: str = "") -> bool:
        now = time.monotonic()
        full_at = max(self._full_at.get(name, now), now) + self._gap
        if full_at > now + self._window:
            return False
        if len(self._full_at) >= _MOST_ADDRESSES:
            self._full_at.clear()
        self._full_at[name] = full_at
        return True


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def is_from_here(request: Request) -> bool:
    """False if a browser says that another site's page sent the request."""
    if site := request.headers.get("sec-fetch-site"):
        return site in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is None or origin.partition("://")[2] == request.headers.get("host")
