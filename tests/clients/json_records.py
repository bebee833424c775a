"""A record under a JSON Schema whose objects are closed. The client validates what it reads."""

import json

from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer

from topic import BY_TOPIC, Topic

RECORD = {"k": "key-7", "card": "4111", "items": [{"k": "key-1"}, {"k": "none"}], "n": 2**64, "x": None}


def closed(**properties: object) -> dict[str, object]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


TEXT = {"type": "string"}
SCHEMA = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "title": "Order",
    "definitions": {"Item": closed(k=TEXT)},
    **closed(
        k=TEXT,
        card=TEXT,
        items={"type": "array", "items": {"$ref": "#/definitions/Item"}},
        n={"type": "integer"},
        x={"oneOf": [{"type": "null"}, {"type": "number"}]},
    ),
}


def write(topic: Topic) -> None:
    serializer = JSONSerializer(json.dumps(SCHEMA), topic.registry, conf=BY_TOPIC)
    topic.write([serializer(RECORD, topic.context)])


def check(topic: Topic) -> None:
    [value] = topic.read(1)
    deserializer = JSONDeserializer(None, schema_registry_client=topic.registry, conf=BY_TOPIC)
    kept = {name: value for name, value in RECORD.items() if name != "card"}
    items = [{"k": "key-1", "v": 1}, {"k": "none"}]
    assert deserializer(value, topic.context) == {**kept, "items": items, "thing": {"v": 7}}
