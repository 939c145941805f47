import re
import socket
import threading
import time
from contextlib import ExitStack

import httpx
import pytest
import uvicorn

from bayesbandit.server.app import build_app
from bayesbandit.server.keys import Keys

KEYS = Keys("the-surveys-key-0123", "the-owners-key-01234")


class Client(httpx.Client):
    """Talks to one server on loopback, as a survey or as a browser does."""

    def call(self, path, key=KEYS.survey, **fields):
        return self.post(path, json=fields, headers={"Authorization": f"Bearer {key}"})

    def submit(self, page, path=None, files=None, **fields):
        """Send a form with the hidden fields of the page that it is on."""
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text))
        return self.post(path or page.url, data=hidden | fields, files=files)

    def sign_in(self, key=KEYS.owner):
        return self.post("/owner/sign-in", data={"key": key})


@pytest.fixture
def serve():
    """Serves a campaign on loopback until the test ends, and gives a client for it."""

    def start(campaign):
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        settings = uvicorn.Config(build_app(campaign, KEYS), log_config=None, ws="none")
        server = uvicorn.Server(settings)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        while not server.started and thread.is_alive():
            time.sleep(0.01)
        assert server.started
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        client = Client(base_url=address, follow_redirects=True, trust_env=False, timeout=120)
        return stack.enter_context(client)

    with ExitStack() as stack:
        yield start
