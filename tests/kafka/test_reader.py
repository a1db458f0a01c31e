import random

import pytest

from driftline.kafka.client import OutOfRange
from harness.clients import collect, numbered, read


def test_nothing_is_read_before_the_first_seek(clients, unique):
    clients.topic(unique)
    clients.write(unique, numbered(3))
    reader = clients.reader(unique, offset=None)
    assert len(reader.poll(0.2)) == 0
    reader.seek(1)
    assert reader.position() == 1
    assert read(reader, 2).offsets == [1, 2]
    assert reader.position() == 3


def test_seeking_drops_what_was_fetched_ahead(clients, unique):
    clients.topic(unique)
    clients.write(unique, numbered(30_000))
    reader = clients.reader(unique)
    for offset in (29_990, 5, 20_000, 5):
        read(reader, 1)
        reader.seek(offset)
        assert reader.position() == offset
    assert read(reader, 29_995).offsets == list(range(5, 30_000))


def test_polls_that_never_wait_still_deliver(clients, unique):
    clients.topic(unique)
    reader = clients.reader(unique)
    for value in numbered(3):
        clients.write(unique, [value])
        assert collect(lambda: reader.poll(0), 1).values == [value]


def test_one_poll_holds_a_few_megabytes_at_most(clients, unique):
    clients.topic(unique)
    clients.write(unique, [random.Random(0).randbytes(512 << 10)] * 60)
    reader = clients.reader(unique)
    sizes = []

    def poll():
        records = reader.poll(0.05)
        sizes.append(sum(map(len, records.values)))
        return records

    assert len(collect(poll, 60)) == 60
    assert max(sizes) <= 12 << 20


@pytest.mark.parametrize("offset", [2, 11], ids=["trimmed", "past the end"])
def test_a_position_out_of_range_raises_until_the_next_seek(clients, unique, trimmed, offset):
    reader = clients.reader(unique, offset)
    with pytest.raises(OutOfRange, match=f"{unique}' at offset {offset}"):
        read(reader, 1)
    with pytest.raises(OutOfRange):
        reader.poll(0)
    assert reader.position() == offset
    reader.seek(5)
    assert read(reader, 5).offsets == [5, 6, 7, 8, 9]
