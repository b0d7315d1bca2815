"""clients/python_test.go runs these tests. It names the binary in SANDHOLD, and the API's descriptors in DESCRIPTORS."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal
from rig import Awaited, Connect, Proxy, Server

import sandhold


@pytest.fixture(autouse=True)
def empty_environment(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in list(os.environ):
        if name.startswith("SANDHOLD_"):
            monkeypatch.delenv(name)


@pytest.fixture
def idle_server() -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:  # The path of tmp_path is too long for a socket.
        server = Server(Path(folder))
        yield server
        server.close()


@pytest.fixture
def server(idle_server: Server) -> Server:
    idle_server.start()
    return idle_server


@pytest.fixture
def proxy(server: Server) -> Iterator[Proxy]:
    proxy = Proxy(server)
    yield proxy
    proxy.close()


@pytest.fixture(params=["blocking", "asyncio"])
def connect(request: pytest.FixtureRequest) -> Iterator[Connect]:
    """Runs a test with each of the two clients."""
    with start_blocking_portal() as portal, ExitStack() as clients:

        def connect(*args: object, **kwargs: object) -> sandhold.Client:
            if request.param == "blocking":
                return clients.enter_context(sandhold.Client(*args, **kwargs))
            return clients.enter_context(Awaited(sandhold.AsyncClient(*args, **kwargs), portal))

        yield connect


@pytest.fixture
def client(server: Server, connect: Connect) -> sandhold.Client:
    return connect(server.address, actor="ana")
