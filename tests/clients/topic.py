"""One topic, as a client that shares no code with inlay reaches it."""

from collections.abc import Callable
from dataclasses import dataclass

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.serialization import MessageField, SerializationContext

PATIENCE = 60
# The default asks for associations, which only Confluent's own registry has.
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


@dataclass
class Topic:
    brokers: str
    registry: SchemaRegistryClient
    name: str

    @property
    def context(self) -> SerializationContext:
        return SerializationContext(self.name, MessageField.VALUE)

    def write(self, values: list[bytes | None]) -> None:
        producer = Producer({"bootstrap.servers": self.brokers})
        for value in values:
            producer.produce(self.name, value, partition=0)
        assert producer.flush(PATIENCE) == 0

    def read(self, count: int) -> list[bytes]:
        consumer = Consumer({"bootstrap.servers": self.brokers, "group.id": self.name})
        consumer.assign([TopicPartition(self.name, 0, OFFSET_BEGINNING)])
        values = [message.value() or b"" for message in consumer.consume(count, PATIENCE)]
        consumer.close()
        assert len(values) == count
        return values


def fails(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except Exception:  # noqa: BLE001 - each library has errors of its own
        return True
    return False
