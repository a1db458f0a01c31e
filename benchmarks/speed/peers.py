"""What a user would write instead of Driftline. Each job prints its CPU and wall seconds.

The clocks start with the first event. This is run as a script, and imports only what a job needs,
since Quix Streams lives in an environment of its own.
"""

import math
import re
import sys
import time
import uuid
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import msgspec

Event = dict[str, Any]
Judge = Callable[[Event], float]
"""Returns the probability that an event is not benign, and then learns it."""

decode, encode = msgspec.json.Decoder().decode, msgspec.json.Encoder().encode


class Stopwatch:
    """Runs from the first call of `start`."""

    def __init__(self) -> None:
        self._started: tuple[float, float] | None = None

    def start(self) -> None:
        self._started = self._started or (time.process_time(), time.monotonic())

    def seconds(self) -> tuple[float, float]:
        return time.process_time() - self._started[0], time.monotonic() - self._started[1]


watch = Stopwatch()


def river() -> Judge:
    from river import feature_extraction, linear_model

    model = feature_extraction.TFIDF() | linear_model.LogisticRegression()

    def judge(event: Event) -> float:
        chance = model.predict_proba_one(event["url"])[True]
        model.learn_one(event["url"], event["label"] != "benign")
        return chance

    return judge


def vowpal_wabbit() -> Judge:
    """Words, word pairs, 4-grams of characters and 4-grams of shapes, each of unit length."""
    import vowpalwabbit

    model = vowpalwabbit.Workspace("--quiet -b 20 --loss_function logistic --link logistic")
    words_in, safe = re.compile(r"[a-z0-9]+").findall, str.maketrans(" \t\r\n:|", "____;!")
    kinds = {"A": str.isupper, "a": str.islower, "0": str.isdigit}
    shapes = {c: kind for c in range(128) for kind, test in kinds.items() if test(chr(c))}

    def grams(text: str) -> set[str]:
        return {text[at : at + 4] for at in range(len(text) - 3)}

    def judge(event: Event) -> float:
        url = event["url"].translate(safe)
        words = words_in(url.lower())
        pairs = set(map("_".join, pairwise(words)))
        families = set(words), pairs, grams(url.lower()), grams(url.translate(shapes))
        line = " ".join(
            f"|{name}:{1 / math.sqrt(len(family)):.3f} {' '.join(family)}"
            for name, family in zip("wpcs", families, strict=True)
            if family
        )
        example = model.parse(f"{-1 if event['label'] == 'benign' else 1} {line}")
        # Learning predicts first, so one call does both.
        model.learn(example)
        chance = example.get_simplelabel_prediction()
        model.finish_example(example)
        return chance

    return judge


def prediction(event: Event, judge: Judge, topic: str, partition: int, offset: int) -> Event:
    chance = judge(event)
    return {
        "id": event["id"],
        "prediction": "phishing" if chance > 0.5 else "benign",
        "probabilities": {"benign": 1 - chance, "phishing": chance},
        "label": event["label"],
        "model_version": offset,
        "source": {"topic": topic, "partition": partition, "offset": offset},
    }


def on_file(judge: Judge, source: str, target: str) -> tuple[float, float]:
    watch.start()
    with open(source, "rb") as lines, open(target, "wb") as output:
        for number, line in enumerate(lines):
            output.write(encode(prediction(decode(line), judge, source, 0, number)) + b"\n")
    return watch.seconds()


def on_librdkafka(
    judge: Judge, broker: str, topic: str, output: str, count: str
) -> tuple[float, float]:
    from confluent_kafka import Consumer, Producer

    consumer = Consumer(
        {
            "bootstrap.servers": broker,
            "group.id": uuid.uuid4().hex,
            "auto.offset.reset": "earliest",
            "fetch.queue.backoff.ms": 10,
        }
    )
    producer = Producer({"bootstrap.servers": broker, "delivery.report.only.error": True})
    consumer.subscribe([topic])
    left = int(count)
    while left:
        if messages := consumer.consume(min(left, 2000), 1):
            watch.start()
        for message in messages:
            place = message.topic(), message.partition(), message.offset()
            result = prediction(decode(message.value()), judge, *place)
            producer.produce(output, encode(result), result["id"])
            left -= 1
        producer.poll(0)
    producer.flush()
    spent = watch.seconds()
    consumer.close()
    return spent


def on_quix(judge: Judge, broker: str, topic: str, output: str, count: str) -> tuple[float, float]:
    from quixstreams import Application, message_context

    app = Application(
        broker_address=broker,
        consumer_group=uuid.uuid4().hex,
        auto_offset_reset="earliest",
        loglevel="ERROR",
    )

    def score(event: Event) -> Event:
        watch.start()
        at = message_context()
        return prediction(event, judge, at.topic, at.partition, at.offset)

    stream = app.dataframe(app.topic(topic)).apply(score)
    stream.to_topic(app.topic(output), key=lambda result: result["id"])
    app.run(count=int(count), collect=False)
    return watch.seconds()


if __name__ == "__main__":
    transport, model_name, *arguments = sys.argv[1:]
    print(*globals()[transport](globals()[model_name](), *arguments))
