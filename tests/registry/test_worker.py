"""A real worker on change events in Avro."""

import json

from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

COLUMNS = {"id": "int", "body": "string", "verdict": ["null", "string"], "likes": "int"}
ROW = {
    "type": "record",
    "name": "Row",
    "fields": [{"name": n, "type": t} for n, t in COLUMNS.items()],
}
FIELDS = [{"name": "op", "type": "string"}, {"name": "after", "type": ["null", ROW]}]
ENVELOPE = json.dumps({"type": "record", "name": "Envelope", "fields": FIELDS})
ROWS = 300


def test_rows_are_learned_once_through_a_registry_outage_and_a_restart(pipeline, stand_in):
    client = SchemaRegistryClient({"url": stand_in.url})
    settings = {"subject.name.strategy": topic_subject_name_strategy}
    serialize = AvroSerializer(client, ENVELOPE, conf=settings)
    context = SerializationContext("comments", MessageField.VALUE)

    def changes(operation, is_judged=True, likes=0):
        """As PostgreSQL gives them by default: without the row as it was."""
        for number in range(ROWS):
            verdict = ("ham", "spam")[number % 2] if is_judged else None
            row = {"id": number, "body": f"comment {number}", "verdict": verdict, "likes": likes}
            after = None if operation == "d" else row
            yield serialize({"op": operation, "after": after}, context)

    flags = f"--schema-registry {stand_in.url} --envelope debezium"
    flags += " --field text=body --field label=verdict"
    pipeline.send([*changes("c", is_judged=False), *changes("u"), *changes("u", likes=1)])
    stand_in.failure = 503
    first = pipeline.launch(*flags.split())
    first.wait_logged("gives no schema")
    assert pipeline.lag() == 3 * ROWS
    stand_in.failure = None
    pipeline.wait_agreed([first], ROWS)
    first.stop()

    pipeline.send([*changes("u", likes=2), *changes("u", likes=3), *changes("d"), *[None] * ROWS])
    second = pipeline.start(*flags.split())
    second.wait_for("skipped_records_total", 4 * ROWS)
    pipeline.wait_agreed([second], ROWS)
    assert len(pipeline.predictions()) == 2 * ROWS
    assert pipeline.read(pipeline.names.dead_letter) == []
