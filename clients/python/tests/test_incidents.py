"""From the hold to its end, and the bundle of evidence, against a real server."""

import hashlib
import json
import struct
import tarfile
from pathlib import Path

import httpx
import pytest
from rig import Connect, Proxy, Server

from sandhold import Action, Client, HoldState, Phase, Refused, Unavailable


def test_a_hold_on_everything_is_undone_by_its_id(client: Client) -> None:
    client.resume("plain", "dev-7")
    client.suspend("plain")
    client.hold(all=True, targets=["process"], reason="leak", hold_id="INC-1", grace=0, no_evidence=True)
    client.release(all=True, hold_id="INC-1", reason="false alarm")
    holds = {sandbox.name: sandbox.holds[0] for sandbox in client.list_sandboxes(open_holds=True).sandboxes}
    assert (holds["dev-7"].phase_before, holds["plain"].phase_before) == (Phase.RUNNING, Phase.SUSPENDED)
    assert holds["plain"].release_reason == "false alarm"

    report = client.resume(hold_id="INC-1", targets=["process"])
    assert [change.name for change in report.changes if change.action is Action.RESUME] == ["dev-7"]
    assert client.list_sandboxes(open_holds=True).sandboxes == ()


def test_only_a_released_hold_is_closed(client: Client) -> None:
    client.resume("plain")
    client.hold("plain", reason="leak", hold_id="INC-1", grace=0)
    with pytest.raises(Refused, match="release it first"):
        client.close_hold("plain", hold_id="INC-1")
    client.release("plain", hold_id="INC-1")
    [change] = client.close_hold("plain", hold_id="INC-1").changes
    assert (change.hold.state, change.hold.closed_by) == (HoldState.CLOSED, "ana")
    assert change.hold.closed_at >= change.hold.released_at
    assert client.get_sandbox("plain").sandbox.phase is Phase.SUSPENDED


def test_evidence_is_saved_for_its_owner_and_replaces_no_file(client: Client, tmp_path: Path) -> None:
    client.resume("plain")
    assert client.hold("plain", reason="leak").evidence[0].saved
    out = tmp_path / "plain.tar.gz"
    assert client.evidence("plain", out=out).evidence[0].name == "plain"
    assert (list(tmp_path.iterdir()), out.stat().st_mode & 0o777) == ([out], 0o600)
    with tarfile.open(out) as bundle:
        files = {Path(member.name).name: bundle.extractfile(member).read() for member in bundle if member.isfile()}
    manifest = files.pop("manifest.json").decode()
    assert files
    assert all(hashlib.sha256(content).hexdigest() in manifest for content in files.values())

    saved = out.read_bytes()
    with pytest.raises(FileExistsError):
        client.evidence("plain", out=out)
    assert out.read_bytes() == saved


def test_evidence_that_is_refused_leaves_no_file(server: Server, connect: Connect, tmp_path: Path) -> None:
    with pytest.raises(Refused, match="evidence"):
        connect(server.address, token=server.token("read")).evidence("plain", out=tmp_path / "plain.tar.gz")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("end", [b"", b"\2\0\0\0\2{}"], ids=["cut off", "without a report"])
def test_half_a_bundle_leaves_no_file(proxy: Proxy, connect: Connect, tmp_path: Path, end: bytes) -> None:
    piece = json.dumps({"data": "aGFsZg=="}).encode()
    body = struct.pack(">BI", 0, len(piece)) + piece + end
    headers = {"Content-Type": "application/connect+json"}
    proxy.faults = iter([lambda: httpx.Response(200, headers=headers, content=body)])
    with pytest.raises(Unavailable):
        connect(proxy.address).evidence("plain", out=tmp_path / "plain.tar.gz")
    assert list(tmp_path.iterdir()) == []
