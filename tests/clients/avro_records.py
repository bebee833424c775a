"""A record with every type of Avro."""

import json
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer

from topic import BY_TOPIC, Topic, fails

MOMENT = datetime(2025, 3, 1, 10, 0, 0, 123000, UTC)
ITEM = {"type": "record", "name": "shop.Item", "fields": [{"name": "k", "type": "string"}]}
NODE = {"type": "record", "name": "Node", "fields": [{"name": "next", "type": ["null", "Node"]}]}


def logical(base: str, name: str, **more: object) -> dict[str, object]:
    return {"type": base, "logicalType": name, **more}


FIELDS: list[tuple[str, object, object]] = [
    ("k", "string", "key-7"),
    ("card", "string", "4111"),
    ("items", {"type": "array", "items": "shop.Item"}, [{"k": "key-1"}, {"k": "none"}]),
    ("nothing", "null", None),
    ("flag", "boolean", True),
    ("small", "int", -(2**31)),
    ("large", "long", 2**53 + 1),
    ("single", "float", 0.5),
    ("double", "double", 0.1),
    ("raw", "bytes", b"\xff\x00"),
    ("three", {"type": "fixed", "name": "Three", "size": 3}, b"abc"),
    ("suit", {"type": "enum", "name": "Suit", "symbols": ["HEARTS", "CLUBS"]}, "CLUBS"),
    ("choice", ["null", "long", "string"], "é"),
    ("counts", {"type": "map", "values": "long"}, {"b": 1, "a": 2}),
    ("chain", NODE, {"next": {"next": None}}),
    ("price", logical("bytes", "decimal", precision=38, scale=2), Decimal("-" + "9" * 36 + ".90")),
    ("id", logical("string", "uuid"), UUID(int=1)),
    ("day", logical("int", "date"), date(1969, 12, 31)),
    ("time_ms", logical("int", "time-millis"), time(23, 59, 59, 1000)),
    ("time_us", logical("long", "time-micros"), time(0, 0, 0, 1)),
    ("at_ms", logical("long", "timestamp-millis"), MOMENT),
    ("at_us", logical("long", "timestamp-micros"), MOMENT.replace(microsecond=123456)),
    ("at_ns", logical("long", "timestamp-nanos"), 1_740_823_200_123_456_789),
    ("local", logical("long", "local-timestamp-micros"), MOMENT.replace(tzinfo=None)),
]
RECORD: dict[str, Any] = {name: value for name, _, value in FIELDS}


def schema(item: object = "shop.Item", without: str = "") -> str:
    types = {name: kind for name, kind, _ in FIELDS if name != without}
    types["items"] = {"type": "array", "items": item}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    return json.dumps({"type": "record", "name": "shop.Order", "fields": fields})


def write(topic: Topic) -> None:
    subject = f"{topic.name}-item"
    topic.registry.register_schema(subject, Schema(json.dumps(ITEM), "AVRO"))
    written = Schema(schema(), "AVRO", [SchemaReference("shop.Item", subject, 1)])
    topic.write([AvroSerializer(topic.registry, written, conf=BY_TOPIC)(RECORD, topic.context)])


def check(topic: Topic) -> None:
    [value] = topic.read(1)

    def read(reader: str | None) -> object:
        return AvroDeserializer(topic.registry, reader, conf=BY_TOPIC)(value, topic.context)

    kept = {name: value for name, value in RECORD.items() if name != "card"}
    items = [{"k": "key-1", "v": 1}, {"k": "none", "v": None}]
    assert read(None) == {**kept, "items": items, "thing": {"v": 7}}, read(None)
    assert read(schema(ITEM, without="card")) == kept
    assert fails(lambda: read(schema(ITEM))), "a reader that needs the card has one"
