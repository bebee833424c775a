"""A nested message with every type of Protobuf, and a field that its schema lacks."""

import tempfile
from pathlib import Path
from typing import Any

import grpc_tools
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from grpc_tools import protoc

from topic import BY_TOPIC, Topic

UNKNOWN_FIELD = b"\xc0\x3e\x07"
RECORD = {
    "k": "key-7",
    "card": "4111",
    "items": [{"k": "key-1"}, {"k": "none"}],
    "flag": True,
    **dict(zip("abcdefghij", [-1, -(2**63), 2**32 - 1, 2**64 - 1, -2, -3, 4, 5, -6, -7], strict=True)),
    "single": 0.5,
    "wide": 0.1,
    "raw": "/wA=",
    "suit": "CLUBS",
    "unknown_suit": 9,
    "packed": [-1, 300],
    "loose": [1, 2],
    "names": {"-1": "é"},
    "number": 0,
    "zero": 0,
    "at": "2025-03-01T10:00:00.123456789Z",
    "wrapped": 0,
    "chain": {"next": {}},
}


def order_class(text: str) -> Any:
    """Compiles a schema with protoc, into a pool of its own."""
    with tempfile.TemporaryDirectory() as directory:
        source, compiled = Path(directory, "order.proto"), Path(directory, "order.bin")
        source.write_text(text)
        standard = Path(grpc_tools.__file__).parent / "_proto"
        options = [f"-I{directory}", f"-I{standard}", "--include_imports", f"-o{compiled}"]
        assert protoc.main(["protoc", *options, str(source)]) == 0, text
        files = descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes())
    pool = descriptor_pool.DescriptorPool()
    for file in files.file:
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("shop.Outer.Order"))


Order = order_class(Path(__file__).with_name("order.proto").read_text())


def write(topic: Topic) -> None:
    order = json_format.ParseDict(RECORD, Order())
    order.MergeFromString(UNKNOWN_FIELD)
    topic.write([ProtobufSerializer(Order, topic.registry, BY_TOPIC)(order, topic.context)])


def check(topic: Topic) -> None:
    [value] = topic.read(1)
    assert value[5:8] == b"\x04\x02\x02" and UNKNOWN_FIELD in value
    kept = {name: value for name, value in RECORD.items() if name != "card"}

    old: Any = ProtobufDeserializer(Order, BY_TOPIC)(value, topic.context)
    old.DiscardUnknownFields()
    assert old == json_format.ParseDict(kept, Order())

    derived = order_class(topic.registry.get_schema(int.from_bytes(value[1:5])).schema_str or "")
    new = derived.FromString(value[8:])
    new.DiscardUnknownFields()
    items = [{"k": "key-1", "v": 1}, {"k": "none"}]
    assert new == json_format.ParseDict({**kept, "items": items, "thing": {"v": 7}}, derived()), new
