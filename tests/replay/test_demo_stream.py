import json
from itertools import islice
from urllib.parse import urlsplit

import pytest

from driftline.replay.demo_stream import CHAPTERS, DEMO_EVENTS, demo_events, demo_records

_, CAMPAIGN, NEW_CLASS = (number for number, _ in CHAPTERS)


@pytest.fixture(scope="module")
def events():
    return list(islice(demo_events(), 2 * DEMO_EVENTS + 2_000))


def hosts(events, label):
    return [urlsplit(event["url"]).hostname for event in events if event["label"] == label]


def test_every_host_is_a_reserved_name(events):
    suffixes = {event["url"].split("/")[2].rpartition(".")[2] for event in events}
    assert suffixes == {"example", "test", "invalid"}


def test_ids_are_unique_even_across_seeds(events):
    both = events + list(islice(demo_events(seed=1), 100))
    assert len({event["id"] for event in both}) == len(both)


def test_the_seed_decides_the_stream(events):
    assert list(islice(demo_events(seed=0), 100)) == events[:100]
    assert next(demo_events(seed=1))["url"] != events[0]["url"]


def test_malware_starts_at_its_chapter(events):
    assert {event["label"] for event in events[:NEW_CLASS]} == {"benign", "phishing"}
    assert hosts(events[NEW_CLASS : NEW_CLASS + 50], "malware")


@pytest.mark.parametrize("change", [CAMPAIGN, 2 * DEMO_EVENTS])
def test_each_campaign_moves_phishing_onto_hosts_that_were_benign(events, change):
    trusted = set(hosts(events[change - 6_000 : change - 1_000], "benign"))

    def share_on_trusted_hosts(start):
        phishing = hosts(events[start : start + 1_000], "phishing")
        return sum(host in trusted for host in phishing) / len(phishing)

    assert share_on_trusted_hosts(change - 1_000) < 0.05
    assert share_on_trusted_hosts(change) > 0.6


def test_records_carry_the_same_events_in_offset_order(events):
    batches = list(demo_records(1_234))
    assert [json.loads(value) for batch in batches for value in batch.values] == events[:1_234]
    assert [offset for batch in batches for offset in batch.offsets] == list(range(1, 1_235))
    assert next(demo_records(None)).topics[0] == "demo"
