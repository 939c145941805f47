"""Put the routes together, and serve them."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from bayesbandit._util.display import log
from bayesbandit._util.errors import InputError
from bayesbandit.field.campaign import Campaign
from bayesbandit.server.api import survey_routes
from bayesbandit.server.committer import Committer
from bayesbandit.server.entry import Entrance
from bayesbandit.server.keys import Keys, keys_for
from bayesbandit.server.owner import HOME, Office

_LOOPBACK = ("127.0.0.1", "::1", "localhost")


def build_app(campaign: Campaign, keys: Keys) -> Starlette:
    """The ASGI application. A study with a frame has only the owner's page."""
    study, committer = campaign.study, Committer(campaign.path)
    routes = [Route("/", RedirectResponse(HOME))]
    if study.arrivals:
        routes = [*survey_routes(committer, keys), Entrance(committer, study).route]

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        if study.arrivals:
            await committer.warm_up()
        yield

    return Starlette(
        routes=[
            *routes,
            Route("/health", JSONResponse({"status": "ready"})),
            *Office(campaign, keys).routes,
        ],
        exception_handlers={HTTPException: _refusal, ClientDisconnect: _gone},
        lifespan=lifespan,
    )


async def _refusal(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


async def _gone(*_: object) -> Response:
    return Response(status_code=400)


def serve(campaign: Campaign, host: str, port: int) -> None:
    """Serve a ledger until the process is stopped."""
    is_v6 = ":" in host
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET
        )
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener:
        app = build_app(campaign, keys_for(campaign.path))
        address = f"http://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}"
        if campaign.study.entry_page:
            log.info("Arrivals enter at %s/", address)
        log.info("The owner's page is at %s%s. Stop with Ctrl-C.", address, HOME)
        if host not in _LOOPBACK:
            log.warning(
                "Other machines can reach this, and keys travel in the clear without HTTPS."
            )
        # There is no access log, since an entry link may carry a panel's ids.
        settings = uvicorn.Config(
            app,
            log_level="warning",
            access_log=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=5,
        )
        uvicorn.Server(settings).run([listener])
