"""One reviewer's place in the queue. Reviewers are a consumer group, so they share it."""

import logging
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import msgspec

from driftline.clock import Clock
from driftline.errors import SettingsError
from driftline.events.records import Partition
from driftline.kafka.client import Cluster, Commit, GroupConsumer, Producer
from driftline.kafka.topics import Names
from driftline.kafka.transfer import confirm_all
from driftline.review.queue import ReviewItem

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_SESSION_SECONDS = 10
_PASSED_PER_COMMIT = 1000
_IDS_REMEMBERED = 1000


class Session:
    """Hands out open items. An item is passed for good once the next one is asked for."""

    def __init__(self, consumer: GroupConsumer, producer: Producer, names: Names) -> None:
        self.expired = 0
        self._consumer = consumer
        self._producer = producer
        self._names = names
        self._clock = Clock()
        self._done: deque[str] = deque(maxlen=_IDS_REMEMBERED)

    def items(self) -> Iterator[ReviewItem | None]:
        """Yield items without end, and None for each moment in which this reviewer has none."""
        while True:
            item, reached = self._next_item()
            epoch = self._consumer.assignment().epoch
            if item:
                yield item
                self._done.append(item.id)
            # After a rebalance, another reviewer may be further on. The item is then read again.
            if reached and self._consumer.assignment().epoch == epoch:
                self._consumer.commit(reached)
            if epoch and not reached:
                yield None

    def answer(self, item: ReviewItem, label: str, labeller: str) -> None:
        answer = {"id": item.id, "label": label, "labeller": labeller, "source": item.source}
        value = msgspec.json.encode(answer)
        self._producer.send(self._names.labels, value, key=item.id.encode())
        confirm_all(self._producer)

    @contextmanager
    def thinking(self) -> Iterator[None]:
        """Stay in the group while a person takes their time, so that others can join."""
        done = threading.Event()

        def hold() -> None:
            while not done.wait(_POLL_SECONDS):
                self._consumer.hold()

        thread = threading.Thread(target=hold, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _next_item(self) -> tuple[ReviewItem | None, dict[Partition, Commit]]:
        """Return the next open item, if one comes soon, and the offsets past all that was read."""
        reached: dict[Partition, Commit] = {}
        epoch = self._consumer.assignment().epoch
        for _ in range(_PASSED_PER_COMMIT):
            records = self._consumer.poll(1, _POLL_SECONDS)
            if epoch != self._consumer.assignment().epoch:
                reached, epoch = {}, self._consumer.assignment().epoch
            if not records:
                break
            partition = Partition(records.topics[0], records.partitions[0])
            reached[partition] = Commit(records.offsets[0] + 1, "")
            if item := self._open_item(records.values[0]):
                return item, reached
        return None, reached

    def _open_item(self, value: bytes | None) -> ReviewItem | None:
        try:
            item = msgspec.json.decode(value or b"", type=ReviewItem)
        except (ValueError, RecursionError) as error:
            log.warning("Passing over a record that no worker wrote: %s.", error)
            return None
        has_expired = item.expires_at < self._clock.now() * 1000
        self.expired += has_expired
        return None if has_expired or item.label or item.id in self._done else item


@contextmanager
def open_session(cluster: Cluster, names: Names, team: str = "reviewers") -> Iterator[Session]:
    """Join a team. Each team has its own place in the queue."""
    with closing(cluster.admin()) as admin:
        if not (admin.topic(names.review) and admin.topic(names.labels)):
            raise SettingsError(
                f"The pipeline {names.pipeline!r} has no review queue (looked for {names.review!r} "
                f"and {names.labels!r}). Check --name, or turn it on while a worker runs: "
                "driftline set --review-rate 0.08 --audit-rate 0.02"
            )
    with ExitStack() as stack:
        group = f"{names.group}.{team}"
        consumer = cluster.consumer(
            group, [names.review], session_timeout=_SESSION_SECONDS, headers=False
        )
        stack.callback(consumer.close)
        yield Session(consumer, stack.enter_context(closing(cluster.producer())), names)
