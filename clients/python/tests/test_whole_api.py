"""The client has every method, field and enum value of the service, as its descriptors have them."""

import inspect
import json
import keyword
import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import sandhold
from sandhold import _calls
from sandhold._codec import decode
from sandhold._protocol import Request

FILES = json.loads(Path(os.environ["DESCRIPTORS"]).read_text())["file"]
METHODS = [method for file in FILES for service in file.get("service", ()) for method in service["method"]]
MESSAGES = {".sandhold.v1." + message["name"]: message for file in FILES for message in file.get("messageType", ())}
ENUMS = {".sandhold.v1." + enum["name"]: enum for file in FILES for enum in file.get("enumType", ())}
PAGING = ("page_token", "next_page_token")  # The client does that itself.

# Each sample is a value in Python and the same in JSON.
SAMPLES = {
    "TYPE_STRING": ("word", "word"),
    "TYPE_BOOL": (True, True),
    "TYPE_BYTES": (b"\xfb\xff", "+/8="),
    "TYPE_INT32": (7, 7),
    "TYPE_INT64": (7, "7"),
    "TYPE_DOUBLE": (1.5, 1.5),
    ".google.protobuf.Duration": (timedelta(days=1), "86400.000000s"),
    ".google.protobuf.Timestamp": (datetime(2030, 1, 31, tzinfo=UTC), "2030-01-31T00:00:00+00:00"),
}


def python_type(name: str) -> type:
    return getattr(sandhold, name.removeprefix(".sandhold.v1."))


def sample_fields(name: str, within: tuple[str, ...] = ()) -> tuple[dict[str, object], dict[str, object]]:
    """Returns every field of a message, as arguments and as JSON. A message may have itself inside, once."""
    arguments, encoded = {}, {}
    for field in MESSAGES[name]["field"]:
        if field["name"] not in PAGING and within.count(field.get("typeName")) == 0:
            argument = field["name"] + "_" * keyword.iskeyword(field["name"])
            arguments[argument], encoded[field["jsonName"]] = sample(field, (*within, name))
    return arguments, encoded


def sample(field: dict[str, str], within: tuple[str, ...]) -> tuple[object, object]:
    kind = field.get("typeName", field["type"])
    if kind.endswith("Entry"):
        return {"key": ""}, {"key": ""}
    if kind in MESSAGES:
        arguments, encoded = sample_fields(kind, within)
        value = python_type(kind)(**arguments)
    elif kind in ENUMS:
        value = list(python_type(kind))[-1]
        encoded = ENUMS[kind]["value"][-1]["name"]
    else:
        value, encoded = SAMPLES[kind]
    return ((value,), [encoded]) if field["label"] == "LABEL_REPEATED" else (value, encoded)


def names_in_python(method: str) -> list[str]:
    renamed = {"Lease": ["take_lease", "end_lease"], "Close": ["close_hold"]}
    return renamed.get(method, [re.sub(r"\B([A-Z])", r"_\1", method).lower()])


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method["name"])
def test_every_field_of_a_request_can_be_sent(method: dict[str, str]) -> None:
    arguments, wanted = sample_fields(method["inputType"])
    sent = {}
    for name in names_in_python(method["name"]):
        taken = inspect.signature(getattr(sandhold.Client, name)).parameters
        assert list(taken) == list(inspect.signature(getattr(sandhold.AsyncClient, name)).parameters)
        keywords = {key: value for key, value in arguments.items() if key in taken and key != "names"}
        call = getattr(_calls, name)(*arguments.get("names", ()), **keywords)
        request = call if isinstance(call, Request) else next(call)
        assert request.method == method["name"]
        sent |= json.loads(json.dumps(request.message))
    assert sent == wanted


@pytest.mark.parametrize("reply", sorted({method["outputType"] for method in METHODS}))
def test_every_field_of_a_reply_is_read(reply: str) -> None:
    arguments, encoded = sample_fields(reply)
    assert decode(python_type(reply), encoded) == python_type(reply)(**arguments)


@pytest.mark.parametrize("enum", ENUMS)
def test_every_enum_value_has_a_name(enum: str) -> None:
    assert [member.value for member in python_type(enum)] == [value["name"] for value in ENUMS[enum]["value"]]
