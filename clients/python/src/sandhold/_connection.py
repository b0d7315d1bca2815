"""Sends requests with httpx, blocking or not."""

import socket
from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import contextmanager
from typing import Any, cast

import httpx

from ._codec import Message, decode
from ._endpoint import Endpoint
from ._errors import Unavailable
from ._protocol import STREAM_HEADERS, Call, Request, Result, Stream, envelope, reply

_CONNECT_SECONDS = 10.0

# A wake and a stream may be silent for long, so it is left to TCP to notice a server that has vanished.
_KEEP_ALIVE = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
    (socket.IPPROTO_TCP, getattr(socket, name), 15)
    for name in ("TCP_KEEPIDLE", "TCP_KEEPINTVL")
    if hasattr(socket, name)
]


class Connection:
    def __init__(self, endpoint: Endpoint, timeout: float | None) -> None:
        self.endpoint = endpoint
        self.http = httpx.Client(transport=httpx.HTTPTransport(**_transport(endpoint)), **_client(endpoint, timeout))

    def run(self, call: Call[Result]) -> Result:
        request = next(call)
        while True:
            with _reaching(self.endpoint):
                response = self.http.post(request.path, json=request.message)
            try:
                request = call.send(reply(response))
            except StopIteration as end:
                return cast(Result, end.value)

    def stream(self, request: Request, kind: type[Message]) -> Generator[Message, None, None]:
        with _reaching(self.endpoint), self.http.stream(**_streaming(request)) as response:
            stream = Stream(response)
            for chunk in response.iter_bytes():
                for message in stream.feed(chunk):
                    yield decode(kind, message)
            stream.finish()


class AsyncConnection:
    def __init__(self, endpoint: Endpoint, timeout: float | None) -> None:
        self.endpoint = endpoint
        transport = httpx.AsyncHTTPTransport(**_transport(endpoint))
        self.http = httpx.AsyncClient(transport=transport, **_client(endpoint, timeout))

    async def run(self, call: Call[Result]) -> Result:
        request = next(call)
        while True:
            with _reaching(self.endpoint):
                response = await self.http.post(request.path, json=request.message)
            try:
                request = call.send(reply(response))
            except StopIteration as end:
                return cast(Result, end.value)

    async def stream(self, request: Request, kind: type[Message]) -> AsyncGenerator[Message, None]:
        with _reaching(self.endpoint):
            async with self.http.stream(**_streaming(request)) as response:
                stream = Stream(response)
                async for chunk in response.aiter_bytes():
                    for message in stream.feed(chunk):
                        yield decode(kind, message)
                stream.finish()


def _transport(endpoint: Endpoint) -> dict[str, Any]:
    return {
        "uds": endpoint.unix_socket,
        "verify": endpoint.tls,
        "socket_options": None if endpoint.unix_socket else _KEEP_ALIVE,
        # With a limit, slow wakes could keep a hold or a renewal waiting for a connection.
        "limits": httpx.Limits(max_connections=None, max_keepalive_connections=20),
    }


def _client(endpoint: Endpoint, timeout: float | None) -> dict[str, Any]:
    return {
        "base_url": endpoint.url,
        "headers": endpoint.headers,
        "timeout": httpx.Timeout(timeout, connect=min(timeout or _CONNECT_SECONDS, _CONNECT_SECONDS)),
        # The token goes to the server and nowhere else.
        "follow_redirects": False,
        "trust_env": False,
    }


def _streaming(request: Request) -> dict[str, Any]:
    return {
        "method": "POST",
        "url": request.path,
        "headers": STREAM_HEADERS,
        "content": envelope(request.message),
        "timeout": httpx.Timeout(None, connect=_CONNECT_SECONDS),
    }


@contextmanager
def _reaching(endpoint: Endpoint) -> Iterator[None]:
    try:
        yield
    except httpx.RequestError as error:
        cause = str(error) or type(error).__name__
        raise Unavailable(f"no answer from the server at {endpoint.address}: {cause}") from error
