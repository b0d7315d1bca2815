"""Leases, against a real server. The sandbox "brief" has an idleAfter of 2 s."""

import asyncio
import time
from datetime import UTC, datetime, timedelta
from itertools import repeat

import httpx
import pytest
from rig import PATIENCE, Connect, Proxy, Server, eventually

from sandhold import Action, AsyncClient, Client, Error, LeaseLost, Phase, Refused, Unavailable


def bad_gateway() -> httpx.Response:
    return httpx.Response(502)


def test_a_block_wakes_and_renews_and_then_lets_the_lease_run_out(
    server: Server, proxy: Proxy, connect: Connect
) -> None:
    client = connect(proxy.address)
    with client.lease("brief", reason="evaluation") as lease:
        [sandbox] = lease.report.sandboxes
        assert (sandbox.phase, sandbox.lease.reason) == (Phase.RUNNING, "evaluation")
        eventually(lambda: len(proxy.requests) > 4 or lease.lost)  # That is longer than the lease.
    left = len(proxy.requests)
    assert lease.wait() is None

    direct = connect(server.address)
    assert direct.get_sandbox("brief").sandbox.lease is not None
    assert Action.SUSPEND not in [event.action for event in direct.history("brief").events]
    eventually(lambda: direct.get_sandbox("brief").sandbox.phase is Phase.SUSPENDED)
    assert len(proxy.requests) <= left + 1  # One may have been on its way.
    assert lease.lost is None


def test_a_lease_is_taken_once_and_ended(client: Client) -> None:
    until = datetime.now(UTC) + timedelta(hours=3)
    [sandbox] = client.take_lease("dev-7", until=until).sandboxes
    assert (sandbox.lease.holder, sandbox.idle_after_seconds) == ("ana", 900)
    assert sandbox.lease.until >= until - timedelta(seconds=1)
    with pytest.raises(Refused) as raised:
        client.suspend("dev-7")
    assert raised.value.code == "LEASED"
    client.end_lease("dev-7")
    assert client.get_sandbox("dev-7").sandbox.lease is None


def test_a_lease_needs_a_sensible_length(client: Client) -> None:
    for name, duration in [("dev-7", 0), ("dev-7", -5), ("dev-7", timedelta(days=8)), ("plain", None)]:
        with pytest.raises(Error) as raised, client.lease(name, duration=duration):
            pass
        assert raised.value.code == "INVALID_ARGUMENT"


def test_a_hold_loses_the_lease_and_refuses_the_next(client: Client) -> None:
    client.take_lease("dev-7", duration=3600)  # Someone else's longer lease does not slow the renewals.
    told = []
    with (
        pytest.raises(LeaseLost, match="INC-1") as raised,
        client.lease("dev-7", duration=2, on_lost=told.append) as lease,
    ):
        assert lease.wait(0) is None
        client.hold("dev-7", reason="leak", hold_id="INC-1")
        lost = lease.wait(PATIENCE)
        assert told == [lost] == [lease.lost]
    assert raised.value is lost
    assert (lost.code, lost.hold_id, type(lost.__cause__)) == ("HELD", "INC-1", Refused)

    with pytest.raises(Refused) as refused, client.lease("dev-7"):
        pass
    assert refused.value.hold_id == "INC-1"
    assert client.get_sandbox("dev-7").sandbox.phase is Phase.SUSPENDED


def test_a_loss_does_not_hide_another_exception(client: Client) -> None:
    with pytest.raises(KeyError), client.lease("brief") as lease:
        client.hold("brief", reason="leak")
        assert lease.wait(PATIENCE)
        raise KeyError


def test_a_renewal_that_fails_or_hangs_is_tried_again(proxy: Proxy, connect: Connect) -> None:
    proxy.faults = iter([lambda: None, proxy.hang, bad_gateway])
    with connect(proxy.address).lease("dev-7", duration=7) as lease:
        first = lease.report
        eventually(lambda: lease.report is not first or lease.lost)
    assert len(proxy.requests) == 4


@pytest.mark.parametrize("hangs", [False, True])
def test_a_lease_is_lost_when_it_runs_out(proxy: Proxy, connect: Connect, hangs: bool) -> None:
    with pytest.raises(LeaseLost, match="ran out") as raised, connect(proxy.address).lease("brief") as lease:
        proxy.faults = repeat(proxy.hang if hangs else bad_gateway)
        assert lease.wait(PATIENCE)
    assert isinstance(raised.value.__cause__, Unavailable)


def test_leaving_does_not_wait_for_a_renewal_that_hangs(proxy: Proxy, connect: Connect) -> None:
    with connect(proxy.address).lease("brief") as lease:
        proxy.faults, sent = repeat(proxy.hang), len(proxy.requests)
        eventually(lambda: len(proxy.requests) > sent)
    assert lease._failure is None  # The renewal was cancelled, and did not time out.


def test_a_wake_may_outlast_the_lease_and_the_default_timeout_of_httpx(proxy: Proxy, connect: Connect) -> None:
    proxy.faults = iter([lambda: time.sleep(5.2)])
    with connect(proxy.address).lease("brief") as lease:
        assert lease.lost is None


def test_a_blocked_event_loop_loses_the_lease(server: Server) -> None:
    told = []

    async def work() -> None:
        async with AsyncClient(server.address) as client, client.lease("brief", on_lost=told.append) as lease:
            eventually(lambda: lease.lost)

    with pytest.raises(LeaseLost, match="ran out") as raised:
        asyncio.run(work())
    assert told == [raised.value]
