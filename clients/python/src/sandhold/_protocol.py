"""The Connect protocol with JSON, without any I/O: https://connectrpc.com/docs/protocol."""

import json
import struct
from collections.abc import Generator, Iterator, Mapping
from typing import NamedTuple, TypeVar

import httpx

from ._codec import Json, Message, decode
from ._errors import Error, Refused, Unavailable
from ._messages import Problem, Report

Result = TypeVar("Result")


class Request(NamedTuple):
    method: str
    message: Json

    @property
    def path(self) -> str:
        return "/sandhold.v1.SandboxService/" + self.method


Call = Generator[Request, Json, Result]
"""Yields requests, is sent their replies, and returns its result. So one call serves both clients."""

# For an answer that is not Connect's, such as a proxy's.
_STATUS_OF_HTTP = {401: "unauthenticated", 403: "permission_denied", 404: "unimplemented"}
_STATUS_OF_HTTP |= dict.fromkeys((429, 502, 503, 504), "unavailable")

_ENVELOPE = struct.Struct(">BI")
_END_OF_STREAM = 2
STREAM_HEADERS = {"Content-Type": "application/connect+json"}


def reply(response: httpx.Response) -> Json:
    """Returns the message of a response, or raises its error."""
    message = _parse(response.content)
    if response.status_code == httpx.codes.OK and message is not None:
        return message
    if message is not None and isinstance(message.get("code"), str):
        raise _error(message, response.headers)
    raise _foreign(response)


def envelope(message: Json) -> bytes:
    body = json.dumps(message).encode()
    return _ENVELOPE.pack(0, len(body)) + body


class Stream:
    """Splits the body of a streaming response into its messages."""

    def __init__(self, response: httpx.Response) -> None:
        if response.headers.get("Content-Type") != STREAM_HEADERS["Content-Type"]:
            raise _foreign(response)
        self._response = response
        self._buffer = bytearray()
        self._ended = False

    def feed(self, chunk: bytes) -> Iterator[Json]:
        self._buffer += chunk
        while len(self._buffer) >= _ENVELOPE.size:
            flags, size = _ENVELOPE.unpack_from(self._buffer)
            end = _ENVELOPE.size + size
            if len(self._buffer) < end:
                return
            message = _parse(self._buffer[_ENVELOPE.size : end])
            del self._buffer[:end]
            if message is None:
                raise _foreign(self._response)
            self._ended = bool(flags & _END_OF_STREAM)
            if not self._ended:
                yield message
            elif "error" in message:
                metadata = {name: values[0] for name, values in message.get("metadata", {}).items()}
                raise _error(message["error"], httpx.Headers(metadata))

    def finish(self) -> None:
        if not self._ended:
            raise Unavailable("the stream was cut off")


def _parse(body: bytes | bytearray) -> Json | None:
    try:
        message = json.loads(body)
    except ValueError:
        return None
    return message if isinstance(message, dict) else None


def _foreign(response: httpx.Response) -> Error:
    text = f"{response.url} answered HTTP {response.status_code}, and not as sandhold's API does"
    if response.status_code == httpx.codes.NOT_FOUND:
        text += ": check the address, and that the server is new enough for this method"
    return _error({"code": _STATUS_OF_HTTP.get(response.status_code, "unknown"), "message": text}, {})


def _error(body: Json, headers: Mapping[str, str]) -> Error:
    status, code = body["code"], headers.get("Sandhold-Code", "")
    kind = Error
    if status in ("failed_precondition", "permission_denied") and code != "INVALID_FILES":
        kind = Refused
    elif status == "unavailable" or code == "BUSY":
        kind = Unavailable
    error = kind(body.get("message", status))
    error.status, error.code, error.hold_id = status, code, headers.get("Sandhold-Hold-Id", "")
    error.problem, error.report = _detail(body, Problem), _detail(body, Report)
    return error


def _detail(body: Json, kind: type[Message]) -> Message | None:
    """Reads the JSON that the server puts beside a detail's protobuf."""
    for detail in body.get("details", ()):
        if detail.get("type") == "sandhold.v1." + kind.__name__ and "debug" in detail:
            return decode(kind, detail["debug"])
    return None
