"""A million decisions in the console: `python -m benchmarks.console FOLDER --bootstrap BROKER`.

A worker scores generated posts, and a console indexes them from Kafka. A second run on the same
folder keeps that index, and only times the pages. It reads CPU clocks as Linux has them.
"""

import argparse
import json
import time
import uuid
from pathlib import Path
from random import Random

import numpy as np

from driftline.kafka.transfer import confirm_all
from harness.console import ConsoleProcess, Person
from harness.pipeline import Pipeline
from harness.waiting import wait_until

_WORDS = [f"{a}{b}{c}" for a in "bdfgklmnprstvz" for b in ("a", "ei", "ou") for c in range(500)]
_TAUGHT, _BATCH, _TURNS = 2000, 10_000, 40


def posts(count):
    """Yield batches of posts of 15 words by Zipf's law. One in ten is spam, with a link."""
    random, shares = np.random.default_rng(0), 1 / np.arange(1, len(_WORDS) + 1)
    for first in range(0, count, _BATCH):
        chosen = random.choice(np.array(_WORDS, object), (_BATCH, 15), p=shares / shares.sum())
        batch = []
        for number, words in enumerate(chosen.tolist(), first):
            text, is_spam = " ".join(words), number % 10 == 0
            text += f" claim your prize now https://win{number % 997}.test/gift" * is_spam
            post = {"id": f"post-{number}", "author": f"user{number * 7919 % 50_000}", "text": text}
            label = {"label": "spam" if is_spam else "ham"} if number < _TAUGHT else {}
            batch.append(json.dumps(post | label).encode())
        yield batch


def cpu_seconds(process):
    return time.clock_gettime(~process.pid << 3 | 2)


def score(pipeline, count):
    for batch in posts(count):
        pipeline.producer.send_many(pipeline.input, [None] * len(batch), batch)
        confirm_all(pipeline.producer)
    rates = "--audit-rate", 0.005, "--review-rate", 0.005
    worker = pipeline.start("--benign", "ham", "--entity", "user=author", *rates)
    pipeline.wait_drained(timeout=3600)
    worker.stop()


def time_indexing(console, count):
    began = cpu_seconds(console.process)
    for tenth in range(1, 11):

        def indexed(least=count * tenth // 10):
            done = console.metric("driftline_console_decisions_total")
            return done >= least and done

        done = wait_until(indexed, "the index", 3600, 1)
        rate = done / (cpu_seconds(console.process) - began)
        memory, size = map(
            console.metric, ("process_resident_memory_bytes", "driftline_console_index_bytes")
        )
        print(
            f"{done:>9,.0f} indexed, {rate:,.0f} a CPU second, "
            f"{memory / 1e6:.0f} MB of memory, {size / 1e6:.0f} MB on disk",
            flush=True,
        )


def time_pages(console, count):
    random, person = Random(0), Person(console, f"timer-{uuid.uuid4().hex[:6]}")

    def any_id():
        return f"post-{random.randrange(count)}"

    def next_item():
        person.get("/review")
        path = person.item[0]
        return lambda: person.post(path, label="ham")

    def page(address):
        def prepare():
            path = address()
            return lambda: person.get(path).raise_for_status()

        return prepare

    cases = {
        "answer and next item": next_item,
        "overview": page(lambda: "/"),
        "decisions": page(lambda: "/decisions"),
        "search, any word": page(lambda: f"/decisions?q={random.choice(_WORDS)}"),
        "search, common words": page(
            lambda: f"/decisions?q={'+'.join(random.sample(_WORDS[:9], 3))}"
        ),
        "search, phrase": page(
            lambda: f'/decisions?q="{"+".join(random.sample(_WORDS[:200], 2))}"'
        ),
        "search, word and action": page(
            lambda: f"/decisions?q={random.choice(_WORDS)}&action=block"
        ),
        "search, id": page(lambda: f"/decisions?q={any_id()}"),
        "one decision": page(lambda: console.search(id=any_id())[0]["page"]),
        "entities": page(lambda: "/entities"),
        "one entity": page(lambda: f"/group?entity=user:user{random.randrange(50_000)}"),
        "labellers": page(lambda: "/labellers"),
        "policy": page(lambda: "/policy"),
    }
    print(f"{'95th percentile, ms':<26}{'clock':>7}{'CPU':>7}")
    for name, prepare in cases.items():
        times = []
        for _ in range(_TURNS):
            act = prepare()
            began = time.perf_counter(), cpu_seconds(console.process)
            act()
            times.append((time.perf_counter() - began[0], cpu_seconds(console.process) - began[1]))
        clock, cpu = 1000 * np.percentile(times, 95, axis=0)
        print(f"{name:<26}{clock:>7.0f}{cpu:>7.0f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bootstrap", required=True)
    parser.add_argument("--events", type=int, default=1_000_000)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    scored = given.folder / "pipeline.txt"
    name = scored.read_text() if scored.exists() else f"bench-{uuid.uuid4().hex[:8]}"
    with Pipeline(given.bootstrap, name, given.folder, 2, "librdkafka") as pipeline:
        if not scored.exists():
            score(pipeline, given.events)
            scored.write_text(name)
        console = ConsoleProcess(given.folder, *pipeline.flags)
        is_indexed = (console.data / "index.sqlite").exists()
        with console:
            if not is_indexed:
                time_indexing(console, given.events)
            time_pages(console, given.events)


if __name__ == "__main__":
    main()
