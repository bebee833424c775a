"""Writes a job's input with Confluent's client, or checks its output.

round_trip.py avro|protobuf|json write|check BROKERS REGISTRY TOPIC

The job copies the number in `key-N` to /thing/v and to each item's v, and removes /card.
"""

import importlib
import sys

from confluent_kafka.schema_registry import SchemaRegistryClient

from topic import Topic

if __name__ == "__main__":
    name, action, brokers, registry, topic = sys.argv[1:]
    module = importlib.import_module(f"{name}_records")
    getattr(module, action)(Topic(brokers, SchemaRegistryClient({"url": registry}), topic))
