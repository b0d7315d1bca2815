"""Converts between Python's values and protobuf's JSON."""

from base64 import b64decode
from collections.abc import Mapping
from dataclasses import is_dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

Json = dict[str, Any]
Message = TypeVar("Message")


def encode(fields: Mapping[str, object]) -> Json:
    """Leaves out what is empty, since a server refuses a field that it is too old to know. Zero time is not empty."""
    given = {name: value for name, value in fields.items() if value or isinstance(value, timedelta)}
    return {_json_name(name): _encode_value(value) for name, value in given.items()}


def _encode_value(value: object) -> object:
    match value:
        case datetime() if value.utcoffset() is None:
            raise ValueError(f"the time {value} has no time zone: give it one, such as datetime.UTC")
        case datetime():
            return value.astimezone(UTC).isoformat()
        case timedelta():
            return f"{value.total_seconds():.6f}s"
        case Mapping():
            return dict(value)
        case _ if is_dataclass(value):
            return encode(vars(value))
        case _:
            return value


def decode(kind: type[Message], message: Json) -> Message:
    """Ignores the fields that `kind` lacks, which a newer server may send."""
    fields = _fields(cast(type, kind))
    return kind(**{name: _decode_value(of, message[key]) for key, name, of in fields if message.get(key) is not None})


def _decode_value(kind: Any, value: Any) -> object:  # noqa: ANN401 - the annotations of a message say what each is
    if isinstance(kind, UnionType):
        return _decode_value(get_args(kind)[0], value)
    if get_origin(kind) is tuple:
        return tuple(_decode_value(get_args(kind)[0], item) for item in value)
    if kind is bytes:
        return b64decode(value)
    if kind is datetime:
        return datetime.fromisoformat(value)
    if is_dataclass(kind):
        return decode(cast(type, kind), value)
    return kind(value)  # An int64 comes as text.


@cache
def _fields(kind: type) -> list[tuple[str, str, object]]:
    return [(_json_name(name), name, of) for name, of in get_type_hints(kind).items()]


def _json_name(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(word.capitalize() for word in others)
