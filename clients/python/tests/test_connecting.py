"""Addresses, tokens and TLS."""

import subprocess

import httpx
import pytest
from rig import Connect, Proxy, Server

from sandhold import Client, Error, Refused, Unavailable
from sandhold._endpoint import resolve


@pytest.mark.parametrize(
    ("address", "url"),
    [
        ("127.0.0.1:7070", "http://127.0.0.1:7070"),
        ("[::1]:7070", "http://[::1]:7070"),
        ("localhost:7070", "http://127.0.0.1:7070"),
        ("http://localhost", "http://127.0.0.1"),
        ("https://localhost:7070", "https://localhost:7070"),
        ("localhost.example:7070", "https://localhost.example:7070"),
        ("192.0.2.1:7070", "https://192.0.2.1:7070"),
        ("https://sandhold.example/prefix", "https://sandhold.example/prefix"),
    ],
)
def test_only_loopback_goes_without_tls(address: str, url: str) -> None:
    assert resolve(address, "", "", "").url == url


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"address": None}, "SANDHOLD_SERVER"),
        ({"address": "http://192.0.2.1:7070"}, "not loopback"),
        ({"address": "http://127.0.0.1.example"}, "not loopback"),
        ({"token": "secret\n"}, "line break"),
        ({"actor": "ana\r\nX: y"}, "control character"),
        ({"ca": "no-such-file"}, "CA cannot be read"),
        ({"ca": __file__}, "CA cannot be read"),
        *(
            ({"address": address}, "write the server's address")
            for address in ("host", ":1", "h:port", "h:70000", "[::1", "h:1\n", "unix://relative", "ftp://h:1")
        ),
        ({"address": "https://ana:secret@h:1"}, "write the server's address"),
        ({"address": "https://h:1/?token=secret"}, "write the server's address"),
    ],
)
def test_bad_settings_say_why_and_show_no_secret(settings: dict[str, str], words: str) -> None:
    with pytest.raises(ValueError, match=words) as raised:
        Client(**{"address": "127.0.0.1:1"} | settings)
    assert "secret" not in str(raised.value)


def test_a_token_has_its_scopes(idle_server: Server, connect: Connect) -> None:
    token = idle_server.token("read")
    idle_server.start(tcp=True)
    client = connect(idle_server.address, token=token)
    assert client.get_sandbox("plain").sandbox.key == "plain"
    with pytest.raises(Refused, match="lacks the scope operate"):
        client.resume("plain")
    with pytest.raises(Error, match="needs a token"):
        connect(idle_server.address).plan()


def test_tls_with_an_own_ca_from_the_environment(
    idle_server: Server, connect: Connect, monkeypatch: pytest.MonkeyPatch
) -> None:
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out ca"
    subprocess.run(make.split(), cwd=idle_server.folder, check=True)
    monkeypatch.setenv("SANDHOLD_TOKEN", idle_server.token("read"))
    idle_server.start("--tls-cert", "ca", "--tls-key", "key", tcp=True)
    with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
        connect("https://" + idle_server.address).plan()

    monkeypatch.setenv("SANDHOLD_SERVER", idle_server.address)
    monkeypatch.setenv("SANDHOLD_SERVER_CA", str(idle_server.folder / "ca"))
    assert len(connect().list_sandboxes().sandboxes) == 3


def test_a_redirect_is_not_followed(proxy: Proxy, connect: Connect) -> None:
    proxy.faults = iter([lambda: httpx.Response(307, headers={"Location": "/elsewhere"})])
    with pytest.raises(Error, match="HTTP 307"):
        connect(proxy.address, token="secret").plan()
    assert len(proxy.requests) == 1


def test_the_environments_proxy_is_not_used(
    server: Server, proxy: Proxy, connect: Connect, monkeypatch: pytest.MonkeyPatch
) -> None:
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, "http://" + proxy.address)
    monkeypatch.setenv("no_proxy", "")
    other = Proxy(server)
    connect(other.address).plan()
    other.close()
    assert (other.requests, proxy.requests) == ([{}], [])


def test_no_answer_is_unavailable(server: Server, proxy: Proxy, connect: Connect) -> None:
    with pytest.raises(Unavailable, match="missing.sock"):
        connect(f"unix://{server.folder}/missing.sock").plan()
    proxy.faults = iter([proxy.hang])
    with pytest.raises(Unavailable, match="no answer"):
        connect(proxy.address, timeout=0.1).plan()
