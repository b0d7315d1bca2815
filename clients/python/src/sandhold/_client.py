"""The two clients."""

import asyncio
import inspect
import os
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from contextlib import aclosing, closing
from functools import partial
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from . import _calls
from ._bundle import Bundle
from ._calls import Duration
from ._connection import AsyncConnection, Connection
from ._endpoint import resolve
from ._lease import AsyncKeptLease, KeptLease, OnLost
from ._messages import EvidenceResponse, Report, WatchSandboxesResponse
from ._protocol import Call, Result

Arguments = ParamSpec("Arguments")
Method = TypeVar("Method", bound=Callable[..., object])


def _blocking(call: Callable[Arguments, Call[Result]]) -> Callable[Concatenate["Client", Arguments], Result]:
    def method(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return self._connection.run(call(*args, **kwargs))

    return _described_as(call, method)


def _awaitable(
    call: Callable[Arguments, Call[Result]],
) -> Callable[Concatenate["AsyncClient", Arguments], Coroutine[Any, Any, Result]]:
    async def method(self: "AsyncClient", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return await self._connection.run(call(*args, **kwargs))

    return _described_as(call, method)


def _described_as(call: Callable[..., object], method: Method) -> Method:
    """Lets help() and mock's autospec see the call's own name, text and parameters."""
    self = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    vars(method)["__signature__"] = inspect.Signature([self, *inspect.signature(call).parameters.values()])
    method.__name__, method.__qualname__, method.__doc__ = call.__name__, call.__name__, call.__doc__
    return method


class Client:
    """A client for the server that `sandhold watch --listen` runs. Threads can share it.

    `address` is unix:///PATH, https://HOST:PORT or HOST:PORT. The last uses TLS unless HOST is loopback.
    `ca` is a PEM file to trust in place of the system's roots, and turns TLS on for loopback too.
    They and `token` default to SANDHOLD_SERVER, SANDHOLD_SERVER_CA and SANDHOLD_TOKEN.
    `actor` names a caller that has no token.
    `timeout` is how many seconds to wait for a reply. By default there is no limit, since a wake may take minutes.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        token: str | None = None,
        ca: str | os.PathLike[str] | None = None,
        actor: str = "",
        timeout: float | None = None,
    ) -> None:
        self._connection = Connection(resolve(address, token, ca, actor), timeout)

    list_sandboxes = _blocking(_calls.list_sandboxes)
    get_sandbox = _blocking(_calls.get_sandbox)
    plan = _blocking(_calls.plan)
    history = _blocking(_calls.history)
    suspend = _blocking(_calls.suspend)
    resume = _blocking(_calls.resume)
    take_lease = _blocking(_calls.take_lease)
    end_lease = _blocking(_calls.end_lease)
    hold = _blocking(_calls.hold)
    release = _blocking(_calls.release)
    close_hold = _blocking(_calls.close_hold)
    delete = _blocking(_calls.delete)

    def evidence(self, name: str, *, out: str | os.PathLike[str], namespace: str = "") -> Report:
        """Saves a tar.gz of what is known of a sandbox as `out`, with mode 0600. The report says what it lacks.

        It raises FileExistsError if `out` exists. A call that fails leaves no file.
        """
        request = _calls.evidence(name, namespace=namespace)
        with Bundle(out) as bundle, closing(self._connection.stream(request, EvidenceResponse)) as pieces:
            for piece in pieces:
                bundle.add(piece)
            return bundle.finish()

    def watch_sandboxes(self, *names: str) -> Generator[WatchSandboxesResponse, None, None]:
        """Yields every sandbox that the watcher sees, and then those that change, until it is closed."""
        return self._connection.stream(_calls.watch_sandboxes(*names), WatchSandboxesResponse)

    def lease(
        self,
        *names: str,
        selector: str = "",
        namespace: str = "",
        duration: Duration | None = None,
        reason: str = "",
        on_lost: OnLost | None = None,
    ) -> KeptLease:
        """For `with`: wakes the sandboxes, and renews their lease until the block is left.

        Entering raises Refused if a start is forbidden. Leaving does not end the lease, which others may share.
        It raises LeaseLost if the lease was lost, unless another exception is under way.
        `on_lost` is called at the time of the loss, on the thread that renews.
        """
        take = partial(
            _calls.take_lease, *names, selector=selector, namespace=namespace, duration=duration, reason=reason
        )
        return KeptLease(self._connection, take, _calls.span(duration), on_lost)

    def close(self) -> None:
        self._connection.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient:
    """`Client` for asyncio, with the same arguments and methods."""

    def __init__(
        self,
        address: str | None = None,
        *,
        token: str | None = None,
        ca: str | os.PathLike[str] | None = None,
        actor: str = "",
        timeout: float | None = None,
    ) -> None:
        self._connection = AsyncConnection(resolve(address, token, ca, actor), timeout)

    list_sandboxes = _awaitable(_calls.list_sandboxes)
    get_sandbox = _awaitable(_calls.get_sandbox)
    plan = _awaitable(_calls.plan)
    history = _awaitable(_calls.history)
    suspend = _awaitable(_calls.suspend)
    resume = _awaitable(_calls.resume)
    take_lease = _awaitable(_calls.take_lease)
    end_lease = _awaitable(_calls.end_lease)
    hold = _awaitable(_calls.hold)
    release = _awaitable(_calls.release)
    close_hold = _awaitable(_calls.close_hold)
    delete = _awaitable(_calls.delete)

    async def evidence(self, name: str, *, out: str | os.PathLike[str], namespace: str = "") -> Report:
        """`Client.evidence`. It waits for the disk on another thread, so that leases go on being renewed."""
        request = _calls.evidence(name, namespace=namespace)
        with Bundle(out) as bundle:
            async with aclosing(self._connection.stream(request, EvidenceResponse)) as pieces:
                async for piece in pieces:
                    await asyncio.to_thread(bundle.add, piece)
            return await asyncio.to_thread(bundle.finish)

    def watch_sandboxes(self, *names: str) -> AsyncGenerator[WatchSandboxesResponse, None]:
        """`Client.watch_sandboxes`, for `async for`."""
        return self._connection.stream(_calls.watch_sandboxes(*names), WatchSandboxesResponse)

    def lease(
        self,
        *names: str,
        selector: str = "",
        namespace: str = "",
        duration: Duration | None = None,
        reason: str = "",
        on_lost: OnLost | None = None,
    ) -> AsyncKeptLease:
        """`Client.lease`, for `async with`. `on_lost` is a plain function, and is called in the event loop."""
        take = partial(
            _calls.take_lease, *names, selector=selector, namespace=namespace, duration=duration, reason=reason
        )
        return AsyncKeptLease(self._connection, take, _calls.span(duration), on_lost)

    async def aclose(self) -> None:
        await self._connection.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
