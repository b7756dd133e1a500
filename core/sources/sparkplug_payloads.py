"""Sparkplug B's payload: as much of its protobuf schema as is read, and its metrics as numbers."""

import math
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from plantwatch.core.sources.feed import as_number

MAX_PAYLOAD_BYTES = 16_000_000
GOOD = 192
REBIRTH = "Node Control/Rebirth"

_BOOLEAN = 11
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
"""By data type. These travel in unsigned fields."""
_VALUES = {"int": "uint32", "long": "uint64", "float": "float", "double": "double", "boolean": "bool"}
_VALUES["string"] = "bytes"  # text is read as bytes throughout, since nothing says that it is valid UTF-8


def _values(first: int) -> dict[str, tuple[int, str]]:
    return {f"{name}_value": (number, kind) for number, (name, kind) in enumerate(_VALUES.items(), first)}


_SCHEMA = {
    "Payload": {
        "timestamp": (1, "uint64"),
        "metrics": (2, "repeated Metric"),
        "seq": (3, "uint64"),
        "uuid": (4, "bytes"),
        "body": (5, "bytes"),
    },
    "Metric": {
        "name": (1, "bytes"),
        "alias": (2, "uint64"),
        "timestamp": (3, "uint64"),
        "datatype": (4, "uint32"),
        "is_historical": (5, "bool"),
        "is_null": (7, "bool"),
        "properties": (9, "Properties"),
        "template": (18, "Template"),
        **_values(10),
    },
    "Properties": {"keys": (1, "repeated bytes"), "values": (2, "repeated Property")},
    "Property": _values(3),
    "Template": {"metrics": (2, "repeated Metric"), "is_definition": (5, "bool")},
}


class Metric(NamedTuple):
    """A value as it was sent. Only its birth may say of which type it is."""

    name: str
    """A template's member has the template's name before its own."""
    datatype: int
    raw: Any
    """None if it is null, or of a type that is no single value."""
    stamp: float | None
    is_historical: bool
    problem: str
    unit: str

    def number(self, datatype: int) -> float:
        if self.problem:
            return math.nan
        if isinstance(self.raw, int) and (bits := _SIGNED_BITS.get(datatype)):
            half = 1 << (bits - 1)
            return float((self.raw + half) % (2 * half) - half)
        return as_number(self.raw)


def _payload_class() -> Any:
    described = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sparkplug.proto", syntax="proto2")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        if any(field.endswith("_value") for field in fields):
            message.oneof_decl.add(name="value")
        for field, (number, declared) in fields.items():
            kind = declared.removeprefix("repeated ")
            label = described.LABEL_OPTIONAL if kind == declared else described.LABEL_REPEATED
            added = message.field.add(name=field, number=number, label=label)
            if kind in _SCHEMA:
                added.type, added.type_name = described.TYPE_MESSAGE, f".{kind}"
            else:
                added.type = getattr(described, f"TYPE_{kind.upper()}")
            if field.endswith("_value"):
                added.oneof_index = 0
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Payload"))


Payload = _payload_class()


def decode(data: bytes) -> Any:
    """A `Payload`, or None if it is none."""
    try:
        payload = Payload.FromString(data) if len(data) <= MAX_PAYLOAD_BYTES else None
        if payload and payload.uuid == b"SPBV1.0_COMPRESSED":  # as Eclipse Tahu writes it, in zlib or gzip
            unpacking = zlib.decompressobj(zlib.MAX_WBITS | 32)
            body = unpacking.decompress(payload.body, MAX_PAYLOAD_BYTES)
            return Payload.FromString(body) if unpacking.eof else None
    except (DecodeError, zlib.error):
        return None
    return payload


def rebirth_request(now: float) -> bytes:
    payload = Payload(timestamp=int(now * 1000))
    payload.metrics.add(
        name=REBIRTH.encode(), timestamp=payload.timestamp, datatype=_BOOLEAN, boolean_value=True
    )
    return payload.SerializeToString()


def name_of(sent: Any) -> str:
    return sent.name.decode(errors="replace")


def birth_number(payload: Any) -> Any:
    """`bdSeq`, which ties a death to its birth."""
    return next((_value(sent) for sent in payload.metrics if sent.name == b"bdSeq"), None)


def metrics(named: Iterable[tuple[str, Any]], stamp_ms: int, is_historical: bool = False) -> Iterator[Metric]:
    """Templates give their members. One that only names a metric, and says nothing of it, is left out."""
    for name, sent in named:
        own_ms, is_past = sent.timestamp or stamp_ms, is_historical or sent.is_historical
        if sent.HasField("template"):
            if not sent.template.is_definition:
                members = ((f"{name}/{name_of(member)}", member) for member in sent.template.metrics)
                yield from metrics(members, own_ms, is_past)
            continue
        properties = dict(zip(sent.properties.keys, map(_value, sent.properties.values), strict=False))
        quality, raw = properties.get(b"Quality"), None if sent.is_null else _value(sent)
        problem = "null" if sent.is_null else "" if quality in (None, GOOD) else f"quality {quality}"[:80]
        if raw is not None or problem:
            unit = str(properties.get(b"engUnit") or "")
            yield Metric(name, sent.datatype, raw, own_ms / 1000 or None, is_past, problem, unit)


def _value(sent: Any) -> Any:
    value = getattr(sent, field) if (field := sent.WhichOneof("value")) else None
    return value.decode(errors="replace") if isinstance(value, bytes) else value
