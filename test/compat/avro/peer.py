"""Reads a message with Confluent's client, and writes it again under the same schema and under one of its own."""
import json
import sys

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

url, topic, message, own_schema = sys.argv[1:]
client = SchemaRegistryClient({"url": url})
conf = {"subject.name.strategy.type": "TOPIC"}
context = SerializationContext(topic, MessageField.VALUE)
value = AvroDeserializer(client, conf=conf)(bytes.fromhex(message), context)
schema = client.get_latest_version(f"{topic}-value").schema.schema_str
again = AvroSerializer(client, schema, conf=conf)(value, context)
own = AvroSerializer(client, own_schema, conf=conf)(value, SerializationContext(f"{topic}_own", MessageField.VALUE))
print(json.dumps({"read": {key: str(item) for key, item in value.items()}, "again": again.hex(), "own": own.hex()}))
