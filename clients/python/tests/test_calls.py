"""Each call, against a real server."""

import pickle
from contextlib import closing
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from rig import Connect, Proxy, Server

from sandhold import Action, Client, Error, HoldState, Match, Phase, Refused, Unavailable


def test_a_sandbox_from_start_to_deletion(client: Client) -> None:
    began = datetime.now(UTC) - timedelta(seconds=1)
    assert client.resume("plain").changes[-1].to is Phase.RUNNING
    assert client.suspend("plain").changes[-1].from_ is Phase.RUNNING
    sandbox = client.get_sandbox("plain").sandbox
    assert (sandbox.address, sandbox.phase) == ("process/plain", Phase.SUSPENDED)
    assert client.plan(selector="team=ml", at=began + timedelta(days=1)).problems == ()
    assert client.delete("plain", native_id=sandbox.native_id).changes[-1].action is Action.DELETE

    events = [e for e in client.history("plain", since=began, page_size=1).events if e.action is not Action.UPDATE]
    assert [event.action for event in events] == [Action.RESUME, Action.SUSPEND, Action.DELETE]
    assert all(event.actor == "ana" and event.serial > 0 and event.time > began for event in events)
    assert client.history("plain", until=began).events == ()


def test_a_hold_refuses_with_its_id(client: Client) -> None:
    client.resume("plain")
    reason = 'naïve "quoted" <text> 🔥'
    [sandbox] = client.hold("plain", reason=reason, hold_id="INC-1", grace=0).sandboxes
    assert sandbox.stop_confirmed
    assert (sandbox.holds[0].reason, sandbox.holds[0].state) == (reason, HoldState.ACTIVE)

    with pytest.raises(Refused, match="INC-1") as raised:
        client.resume("plain")
    refusal = pickle.loads(pickle.dumps(raised.value))  # As when it comes from a worker process.
    assert (refusal.status, refusal.code, refusal.hold_id) == ("failed_precondition", "HELD", "INC-1")
    assert refusal.problem.name == "plain"
    assert refusal.problem in refusal.report.problems

    assert client.release(hold_id="INC-1", all=True).sandboxes[0].holds[0].state is HoldState.RELEASED


def test_a_listing_has_every_page_and_its_problems(proxy: Proxy, connect: Connect) -> None:
    listing = connect(proxy.address).list_sandboxes("plain", "dev-7", "brief", "nope", page_size=1)
    assert [sandbox.name for sandbox in listing.sandboxes] == ["brief", "dev-7", "plain"]
    assert [problem.code for problem in listing.problems] == ["NOT_FOUND"]
    assert len(proxy.requests) == 3


def test_bad_requests_say_why(client: Client) -> None:
    with pytest.raises(Error, match="nope") as missing:
        client.get_sandbox("nope")
    assert (type(missing.value), missing.value.code) == (Error, "NOT_FOUND")
    with pytest.raises(Error) as vague:
        client.hold(reason="all of them", targets=["process"], match=Match())
    assert vague.value.code == "INVALID_ARGUMENT"
    with pytest.raises(ValueError, match="no time zone"):
        client.plan(at=datetime.now(UTC).replace(tzinfo=None))


def test_the_stream_follows_changes_until_the_server_dies(server: Server, client: Client) -> None:
    with closing(client.watch_sandboxes("plain")) as stream:
        assert next(stream).current
        client.resume("plain")
        next(m for m in stream if [sandbox.phase for sandbox in m.sandboxes] == [Phase.RUNNING])
        server.process.kill()
        with pytest.raises(Unavailable):
            list(stream)


def test_the_stream_raises_the_error_that_ends_it(server: Server, connect: Connect) -> None:
    with closing(connect(server.address, token=server.token("read")).watch_sandboxes()) as stream:
        next(stream)
        server.run("token", "revoke", "harness")
        with pytest.raises(Error) as raised:
            list(stream)
    assert (raised.value.status, raised.value.code) == ("unauthenticated", "UNAUTHENTICATED")


def test_a_stream_without_its_end_is_an_error(proxy: Proxy, connect: Connect) -> None:
    headers = {"Content-Type": "application/connect+json"}
    proxy.faults = iter([lambda: httpx.Response(200, headers=headers, content=b"\0\0\0\0\2{}\0\0\0\0\x09{")])
    stream = connect(proxy.address).watch_sandboxes()
    assert next(stream).sandboxes == ()
    with pytest.raises(Unavailable, match="cut off"):
        next(stream)


def test_a_newer_server_may_add_fields_and_enum_values(proxy: Proxy, connect: Connect) -> None:
    reply = {"sandbox": {"name": "a", "phase": "PHASE_DREAMING", "lease": None, "mood": {"is": ["fine"]}}, "more": 1}
    proxy.faults = iter([lambda: httpx.Response(200, json=reply)])
    sandbox = connect(proxy.address).get_sandbox("a").sandbox
    assert (sandbox.name, sandbox.phase, sandbox.lease) == ("a", "PHASE_DREAMING", None)
    assert isinstance(sandbox.phase, Phase)
    assert sandbox.phase not in list(Phase)
    assert pickle.loads(pickle.dumps(sandbox)) == sandbox
    assert proxy.requests == [{"name": "a"}]


def test_an_answer_that_is_not_the_servers_is_an_error(proxy: Proxy, connect: Connect) -> None:
    client = connect(proxy.address)
    for http, status in {200: "unknown", 404: "unimplemented", 502: "unavailable"}.items():
        proxy.faults = iter([lambda http=http: httpx.Response(http, html="<h1>Hello</h1>")] * 2)
        for call in (client.plan, lambda: next(client.watch_sandboxes())):
            with pytest.raises(Error, match=f"HTTP {http}") as raised:
                call()
            assert raised.value.status == status
