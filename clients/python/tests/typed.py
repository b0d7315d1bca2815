"""mypy checks this in make lint: a caller sees each method's own types. With --strict, a needless ignore is an error."""

from typing import assert_type

import sandhold


def blocking(client: sandhold.Client) -> None:
    assert_type(client.hold("a", "b", reason="leak", grace=0), sandhold.Report)
    assert_type(client.get_sandbox("a").sandbox.phase, sandhold.Phase)
    assert_type(client.evidence("a", out="a.tar.gz").evidence[0].missed, tuple[str, ...])
    client.hold("a")  # type: ignore[call-arg]
    client.resume(["a"])  # type: ignore[arg-type]
    with client.lease("a") as lease:
        assert_type(lease.wait(1), sandhold.LeaseLost | None)


async def awaited(client: sandhold.AsyncClient) -> None:
    assert_type(await client.history(hold_id="INC-1"), sandhold.HistoryResponse)
    await client.plan(at="tomorrow")  # type: ignore[arg-type]
    async with client.lease("a") as lease:
        assert_type(await lease.wait(1), sandhold.LeaseLost | None)
    async for message in client.watch_sandboxes():
        assert_type(message, sandhold.WatchSandboxesResponse)
