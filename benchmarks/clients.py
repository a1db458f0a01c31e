"""What each Kafka client costs, in CPU time. Run `python -m benchmarks.clients HOST:PORT`."""

import sys
import time
import uuid
from collections.abc import Callable
from statistics import median

from benchmarks.speed.measure import print_table
from driftline.kafka.client import Commit
from driftline.kafka.connection import CLIENTS, Connection
from harness.clients import Clients, consume, read, share_out

_PARTITIONS = 6
_ROUNDS = 5


def measure(broker: str, client: str) -> dict[str, float]:
    topic = f"bench-{uuid.uuid4().hex[:8]}"
    keys = [b"event-%d" % number for number in range(20_000)]
    with Clients(Connection(broker, client)) as clients:
        partitions = clients.topic(topic, _PARTITIONS)
        clients.topic(log := f"{topic}-log")
        consumer, reader = clients.consumer(topic, topic, session_timeout=10), clients.reader(log)
        share_out([consumer], partitions)

        def write(count: int) -> None:
            clients.write(topic, [bytes(200)] * count, keys[:count])

        def read_all() -> None:
            consumer.seek(dict.fromkeys(partitions, 0))
            consume(consumer, _ROUNDS * len(keys))

        def idle() -> None:
            for _ in range(4):
                consumer.poll(1, 0.25)
                reader.poll(0)

        def append() -> None:
            clients.producer.append(log, bytes(2000))
            clients.confirm()
            read(reader, 1)

        def look() -> None:
            clients.admin.topic(topic)
            clients.admin.start_offsets(partitions)
            clients.admin.end_offsets(partitions)

        commits = dict.fromkeys(partitions, Commit(0, ""))
        return {
            "write a record in bulk": _cost(lambda: write(len(keys)), 1) / len(keys),
            "read a record in bulk": _cost(read_all, 1) / (_ROUNDS * len(keys)),
            "write and read 20 records": _cost(lambda: (write(20), consume(consumer, 20)), 20),
            "append and read one": _cost(append, 20),
            "commit": _cost(lambda: consumer.commit(commits), 20),
            "look up offsets": _cost(look, 10),
            "an idle second": _cost(idle, 1),
        }


def _cost(work: Callable[[], object], times: int) -> float:
    """Return the median microseconds of CPU, in all threads, for doing the work once."""
    costs = []
    for _ in range(_ROUNDS):
        before = time.process_time()
        for _ in range(times):
            work()
        costs.append((time.process_time() - before) / times * 1e6)
    return median(costs)


if __name__ == "__main__":
    columns = [measure(sys.argv[1], client) for client in CLIENTS]
    rows = [[name, *(f"{column[name]:.1f}" for column in columns)] for name in columns[0]]
    print_table(["microseconds of CPU to", *CLIENTS], rows)
