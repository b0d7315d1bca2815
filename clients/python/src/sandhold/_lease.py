"""Keeps a lease for as long as a block runs."""

import asyncio
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from time import monotonic
from typing import Self

from ._connection import AsyncConnection, Connection
from ._errors import Error, LeaseLost, Unavailable
from ._messages import Report
from ._protocol import Call

OnLost = Callable[[LeaseLost], object]

_SHORTEST_LEASE = 1.0
_SHORTEST_PATIENCE = 2.0
_LONGEST_PAUSE = 5.0
# The codes of the failures that may pass. There is no code when no reply came.
_PASSING = ("", "UNREACHABLE", "UNAVAILABLE", "BUSY", "FAILED", "INVALID_FILES")


class _Keeper:
    """What the two kinds of block share, which is all but where the renewals run."""

    report: Report
    """The server's answer to the latest renewal that succeeded."""

    def __init__(self, take: Callable[[], Call[Report]], duration: timedelta | None, on_lost: OnLost | None) -> None:
        self._take = take
        self._duration = duration
        self._on_lost = on_lost
        self._length = 0.0
        self._deadline = math.inf
        self._failure: Exception | None = None
        self._lost: LeaseLost | None = None
        self._left = False

    @property
    def lost(self) -> LeaseLost | None:
        """Why the lease was lost, or None. A lease that is lost is no longer renewed."""
        # The reader looks at the clock, since the renewals may be stuck behind a blocked event loop.
        if not self._left and monotonic() >= self._deadline:
            self._lose("the lease ran out before it could be renewed")
        return self._lost

    def _lose(self, what: str) -> None:
        if not self._lost and not self._left:
            failure = self._failure
            lost = LeaseLost(f"{what}: {failure}" if failure else what)
            lost.__cause__ = failure
            if isinstance(failure, Error):
                vars(lost).update(vars(failure), status=failure.status)
            self._lost = lost

    def _wake(self) -> Call[None]:
        if self._length:
            raise RuntimeError("this lease has been used: call lease() again for each block")
        yield from self._renew()
        if self._until_renewal() <= 0:  # The wake was slow, and has used up much of the lease, or all.
            yield from self._renew()

    def _renew(self) -> Call[None]:
        # The lease counts from the asking, by this machine's clock. The one in the report may be someone else's.
        asked = monotonic()
        self.report = yield from self._take()
        if self._duration is not None:
            self._length = self._duration.total_seconds()
        else:
            lengths = (sandbox.idle_after_seconds for sandbox in self.report.sandboxes)
            self._length = min(filter(None, lengths), default=_SHORTEST_LEASE)
        self._deadline, self._failure = asked + self._length, None

    def _until_renewal(self) -> float:
        return self._deadline - self._length * 2 / 3 - monotonic()

    async def _keep(self, connection: AsyncConnection) -> None:
        while not self._left and not self.lost:
            await asyncio.sleep(self._until_renewal())
            if not self.lost and not await self._try_renewal(connection):
                await asyncio.sleep(min(self._length / 10, _LONGEST_PAUSE, self._deadline - monotonic()))
        if self._lost and self._on_lost:
            self._on_lost(self._lost)

    async def _try_renewal(self, connection: AsyncConnection) -> bool:
        """Returns False if it is worth trying again."""
        # A renewal that hangs is given up while there is still time for another.
        patience = min(max(self._length / 3, _SHORTEST_PATIENCE), self._deadline - monotonic())
        try:
            async with asyncio.timeout(patience):
                await connection.run(self._renew())
        except TimeoutError:
            self._failure = Unavailable(f"no answer from the server at {connection.endpoint.address}")
            return False
        except Exception as failure:  # noqa: BLE001 - whatever ends the renewals has to reach the caller
            self._failure = failure
            if isinstance(failure, Error) and failure.code in _PASSING:
                return False
            self._lose("the lease cannot be renewed")
        return True

    def _leave(self) -> LeaseLost | None:
        lost = self.lost
        self._left = True
        return lost


class KeptLease(_Keeper):
    """What `Client.lease` returns. It renews on a thread of its own."""

    def __init__(
        self,
        connection: Connection,
        take: Callable[[], Call[Report]],
        duration: timedelta | None,
        on_lost: OnLost | None,
    ) -> None:
        super().__init__(take, duration, on_lost)
        self._connection = connection

    def __enter__(self) -> Self:
        self._connection.run(self._wake())
        # The thread has an event loop, because a blocking request can be neither cancelled nor given a deadline.
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._keep_apart())
        self._thread = threading.Thread(target=self._run, name="sandhold lease", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        lost = self._leave()
        if not lost:  # Otherwise the task ends by itself, once it has called on_lost.
            with suppress(RuntimeError):  # It may have ended this instant, and its loop with it.
                self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join()
        if lost and kind is None:
            raise lost

    def wait(self, timeout: float | None = None) -> LeaseLost | None:
        """Waits until the lease is lost, the block is left or the timeout has passed, and returns `lost`."""
        self._thread.join(timeout)
        return self.lost

    def _run(self) -> None:
        try:
            with suppress(asyncio.CancelledError):
                self._loop.run_until_complete(self._task)
        finally:
            self._loop.run_until_complete(self._loop.shutdown_asyncgens())
            self._loop.close()

    async def _keep_apart(self) -> None:
        connection = AsyncConnection(self._connection.endpoint, timeout=None)
        async with connection.http:
            await self._keep(connection)


class AsyncKeptLease(_Keeper):
    """What `AsyncClient.lease` returns. It renews in a task, so the event loop must not be blocked for long."""

    def __init__(
        self,
        connection: AsyncConnection,
        take: Callable[[], Call[Report]],
        duration: timedelta | None,
        on_lost: OnLost | None,
    ) -> None:
        super().__init__(take, duration, on_lost)
        self._connection = connection

    async def __aenter__(self) -> Self:
        await self._connection.run(self._wake())
        self._task = asyncio.create_task(self._keep(self._connection), name="sandhold lease")
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        lost = self._leave()
        if not lost:  # Otherwise the task ends by itself, once it has called on_lost.
            self._task.cancel()
        await asyncio.wait([self._task])
        if lost and kind is None:
            raise lost

    async def wait(self, timeout: float | None = None) -> LeaseLost | None:
        """Waits until the lease is lost, the block is left or the timeout has passed, and returns `lost`."""
        await asyncio.wait([self._task], timeout=timeout)
        return self.lost
