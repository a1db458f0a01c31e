"""The private names of kafka-python that the adapter uses, and what fails without each.

`decoding` has a few more. They may change in any release of the library, so run tests/kafka
before widening its bounds.
"""

import ssl
from functools import partial
from typing import Any, NamedTuple

from kafka import errors
from kafka.net.manager import KafkaConnectionManager
from kafka.protocol.consumer import OffsetFetchRequest

_RECEIVE_BYTES = 256 << 10


class ConsumerParts(NamedTuple):
    coordinator: Any
    subscription: Any
    fetcher: Any


def parts(consumer: Any) -> ConsumerParts:
    """Return what `KafkaConsumer.poll` and `position` drive.

    `poll` can drop a join (test_a_join_that_ends_between_two_calls_is_kept) and stops at some
    header names (test_a_header_name_that_is_not_utf8_stops_nothing). `position` makes requests.
    """
    return ConsumerParts(consumer._coordinator, consumer._subscription, consumer._fetcher)


def has_unread(fetcher: Any) -> bool:
    """Tell whether a fetch would leave out a partition, and wait on the idle ones instead.

    See test_a_backlog_does_not_wait_on_idle_partitions.
    """
    return bool(fetcher._completed_fetches or fetcher._next_partition_records)


async def send_fetches(fetcher: Any) -> Any:
    """Fetch from the I/O thread, where no answer can come between `has_unread` and this.

    See test_a_backlog_does_not_wait_on_idle_partitions.
    """
    return await fetcher._send_fetches_async()


def forget_offset_requests(coordinator: Any) -> None:
    """Drop a request that timed out, whose old answer the library would give to the next one.

    See test_an_answer_that_came_too_late_is_not_given_to_the_next_question.
    """
    coordinator._offset_fetch_futures.clear()


def forget_routes(admin: Any, metadata: Any) -> None:
    """Stop asking a former controller or coordinator (test_an_admin_follows_a_role_that_moved)."""
    admin._controller_id = None
    metadata._coordinators.clear()


def group_offsets(admin: Any, group: str) -> Any:
    """Ask for a group's commits in a form that any version of the broker takes.

    `list_group_offsets` fails once the broker has been upgraded under a running client
    (test_inputs_without_topic_ids_lose_no_label_before_or_after_ids_appear).
    """
    groups = [OffsetFetchRequest.OffsetFetchRequestGroup(group_id=group, topics=None)]
    request = OffsetFetchRequest(
        group_id=group, topics=None, groups=groups, min_version=2, max_version=8
    )

    async def ask() -> Any:
        coordinators = await admin._find_coordinator_ids([group])
        return await admin._manager.send(request, node_id=coordinators[group])

    return admin._list_group_offsets_process_response(admin._manager.run(ask), group)[group]


def enqueue(producer: Any, batch: Any, follower: Any) -> None:
    """Queue a whole batch. If it is split, `follower.rebind` is called for each record.

    The library's `send` refuses null header values (test_records_arrive_whole_and_in_order).
    """
    batch._record_futures = [follower] * batch.record_count
    accumulator = producer._accumulator
    with accumulator._tp_lock(batch.topic_partition):
        accumulator._incomplete.add(batch)
        accumulator._batches[batch.topic_partition].append(batch)


def abandon(producer: Any) -> None:
    """Close a producer at once. Its `close` flushes, and raises instead if that takes too long.

    See test_a_write_that_was_given_up_leaves_no_thread_behind.
    """
    producer._closed = True
    producer.close()
    producer._sender.force_close()


class ConnectionManager(KafkaConnectionManager):  # type: ignore[misc]
    """Makes connections that read with `receive`."""

    async def _build_transport(self, node: Any, timeout_at: float) -> Any:
        try:
            transport = await super()._build_transport(node, timeout_at)
        except OSError as error:
            # It would end the heartbeats (test_a_reset_just_before_tls_begins_is_an_outage).
            raise errors.KafkaConnectionError(str(error)) from None
        transport._sock_recv = partial(receive, transport._sock)
        return transport


def receive(socket: Any) -> tuple[bytes, Exception | None]:
    """Return what a socket holds, or else why it is closed.

    The library's reading drops what came together with a hang-up
    (test_a_refusal_is_heard_even_if_the_hang_up_comes_with_it).
    """
    chunks, cause = [], "socket disconnected"
    try:
        while chunk := socket.recv(_RECEIVE_BYTES):
            chunks.append(chunk)
            if len(chunk) < _RECEIVE_BYTES and not isinstance(socket, ssl.SSLSocket):
                break
    except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        return b"".join(chunks), None
    except OSError as error:
        cause = str(error)
    # The hang-up is still there for the next read.
    return b"".join(chunks), None if chunks else errors.KafkaConnectionError(cause)
