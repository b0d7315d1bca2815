"""Where the server is, who is calling, and whom to trust. The rules are those of the Go client."""

import os
import re
import ssl
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import SplitResult, urlsplit


@dataclass(frozen=True)
class Endpoint:
    address: str
    url: str
    unix_socket: str | None
    tls: ssl.SSLContext
    headers: dict[str, bytes] = field(repr=False)


def resolve(address: str | None, token: str | None, ca: str | os.PathLike[str] | None, actor: str) -> Endpoint:
    """Takes from the environment whatever is None."""
    address = os.environ.get("SANDHOLD_SERVER", "") if address is None else address
    token = os.environ.get("SANDHOLD_TOKEN", "") if token is None else token
    ca = os.environ.get("SANDHOLD_SERVER_CA", "") if ca is None else ca
    if not address:
        raise ValueError("no server is named: pass its address, or set SANDHOLD_SERVER")
    if address.startswith("unix:///"):
        url, unix_socket = "http://localhost", address.removeprefix("unix://")
    else:
        url, unix_socket = _base_url(address, wants_tls=bool(ca)), None
    # The system's roots are slow to load, so a connection without TLS gets none.
    tls = _trusting(ca) if url.startswith("https:") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return Endpoint(address, url, unix_socket, tls, _identity(token, actor))


def _base_url(address: str, wants_tls: bool) -> str:
    bare = "://" not in address
    url = _split("https://" + address if bare else address)
    if url is None or not url.hostname or (bare and url.port is None):
        raise ValueError("write the server's address as unix:///PATH, HOST:PORT or https://HOST:PORT")
    loopback = _is_loopback(url.hostname)
    if url.scheme == "https" and not (bare and loopback and not wants_tls):
        return url.geturl()
    if not loopback:
        raise ValueError(
            f"{url.hostname} is not loopback, so http:// would show the token to the network: use https://"
        )
    # A resolver's word for what localhost is does not count.
    return url._replace(scheme="http", netloc=url.netloc.lower().replace("localhost", "127.0.0.1")).geturl()


def _split(address: str) -> SplitResult | None:
    if re.search(r"[\x00-\x20\x7f@?#\\]", address):
        return None
    try:
        url = urlsplit(address)
        return url if url.scheme in ("http", "https") and url.port != 0 else None
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _trusting(ca: str | os.PathLike[str]) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca or None)
    except OSError as error:
        raise ValueError(f"the server's CA cannot be read from {os.fspath(ca)!r}: {error}") from error


def _identity(token: str, actor: str) -> dict[str, bytes]:
    if re.search(r"[^!-~]", token):
        raise ValueError("the token has a space, a line break or another character that no token has")
    if not actor.isprintable() or actor != actor.strip():
        raise ValueError(f"the actor {actor!r} has a control character, or a space at one end")
    if token:
        return {"Authorization": b"Bearer " + token.encode()}
    return {"Sandhold-Actor": actor.encode()} if actor else {}
