"""The table of activity: what it reads, how it treats odd times, and what survives a flood."""

import json
import math
from itertools import pairwise
from random import Random

import numpy as np
import pytest

from driftline.signals._encoding import as_json
from driftline.signals.activity import CAPACITY, Activity, Mode
from driftline.signals.mention import from_identities, hash_values, identities
from driftline.signals.weights import SignalWeights

NAMES = ("user", "domain")
KEYS = np.arange(4, dtype=np.uint64).reshape(2, 2)
START = 1.7e9
YEAR = 365 * 86_400


def count(activity, *events, streams=None):
    """Count events of a time, a user and perhaps a domain, and return their signals."""
    columns = [[event[at] if at < len(event) else None for event in events] for at in (1, 2)]
    mentions, times = hash_values(columns, KEYS), np.array([START + event[0] for event in events])
    activity.observe(mentions, times, np.full(len(events), Mode.COUNT), streams)
    SignalWeights(2, 2).adjust(np.zeros((len(events), 2)), mentions)
    return [json.loads(bytes(raw)) for raw in as_json(mentions, NAMES)]


@pytest.fixture
def activity():
    return Activity(NAMES)


def test_values_are_hashed_by_siphash():
    """The vectors are those of the paper, for the key and messages 0, 1, 2 and so on."""
    key = np.frombuffer(bytes(range(16)), "<u8").reshape(1, 2)
    hashes = identities(hash_values([["", bytes(range(15)).decode()]], key))[0]
    assert hashes.tolist() == [0x726FDB47DD0E0E31, 0xA129CA6149BE45E5]


def test_signals_are_from_just_before_the_event(activity):
    first, second, third = count(activity, (0, "a", "x"), (1.5, "a", "y"), (1.5, "b"))
    new = {"minute": 0.0, "hour": 0.0, "day": 0.0, "age": None, "idle": None, "bad": 0, "good": 0}
    assert first["user"] == new | {"distinct": {"domain": 0}}
    seen = {"minute": 1.0, "hour": 1.0, "day": 1.0, "age": 1.5, "idle": 1.5}
    assert second["user"] == new | seen | {"distinct": {"domain": 1}}
    assert list(third) == ["user"]


@pytest.mark.parametrize(
    ("window", "seconds", "rate"), [("minute", 60, 40), ("hour", 3600, 500), ("day", 86_400, 90)]
)
def test_a_steady_rate_reads_as_that_rate(activity, window, seconds, rate):
    last = count(activity, *((at * seconds / rate, "a") for at in range(10 * rate)))[-1]
    assert last["user"][window] == pytest.approx(rate, rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_counts_equal_sums_over_the_past_however_events_are_batched(activity, seed):
    random, time, events = Random(seed), 0, []
    for _ in range(400):
        time += random.choice([0, 1, 1, 5, 40, 4000, 200_000])
        events.append((time, f"u{random.randrange(6)}", f"d{random.randrange(30)}"))
    cuts = [0, *sorted(random.sample(range(1, 400), 20)), 400]
    served = [s for a, b in pairwise(cuts) for s in count(activity, *events[a:b])]
    for at, ((time, user, _), signals) in enumerate(zip(events, served, strict=True)):
        past = [event for event in events[:at] if event[1] == user]
        for window, seconds in ("minute", 60), ("hour", 3600), ("day", 86_400):
            expected = sum(math.exp((then - time) / seconds) for then, *_ in past)
            assert signals["user"][window] == pytest.approx(expected, abs=0.051)
        assert signals["user"]["age"] == pytest.approx(time - past[0][0] if past else None)
        assert signals["user"]["idle"] == pytest.approx(time - past[-1][0] if past else None)
        assert signals["user"]["distinct"] == {"domain": len({event[2] for event in past})}


def test_a_domain_that_many_accounts_post_shows_them(activity):
    events = [(at, f"u{at % 200}", ["fresh", f"other{at}"]) for at in range(600)]
    assert count(activity, *events)[-1]["domain"]["distinct"] == {"user": 200}


def test_a_look_up_changes_nothing(activity):
    count(activity, (0, "a", "x"))
    before = [bytes(table) for table in activity.memory()]
    activity.look_up(hash_values([["a", "b"], ["y", "x"]], KEYS), np.full(2, START + 9))
    assert [bytes(table) for table in activity.memory()] == before


def test_equal_and_missing_times_count_in_full(activity):
    last = count(activity, (5, "a"), (5, "a"), (math.nan, "a"), (math.nan, "a"))[-1]["user"]
    assert (last["minute"], last["idle"], last["age"]) == (3, 0, 0)


def test_a_backdated_event_counts_at_the_streams_time(activity):
    others = [(at / 100, f"u{at}") for at in range(100)]
    backdated = [(at * 86_400 - YEAR, "bot") for at in range(10)]
    last = count(activity, *others, *backdated, (1, "bot"))[-1]["user"]
    assert last["minute"] == pytest.approx(10, abs=0.1)
    assert last["age"] < 1


@pytest.mark.parametrize("leaps", [[300], [86_400], [YEAR], [YEAR, 2 * YEAR, 3 * YEAR]])
def test_a_wild_time_wipes_no_window(activity, leaps):
    steady = [(at, user) for at in range(200) for user in ("bot", "other")]
    before = count(activity, *steady)[-2]["user"]
    count(activity, *((200 + leap, "bot") for leap in leaps))
    after, other = (each["user"] for each in count(activity, (201, "bot"), (201, "other")))
    assert after["minute"] == pytest.approx(before["minute"] + len(leaps), abs=1.1)
    assert (after["age"], other["idle"]) == (201, 2)


def test_counting_recovers_from_a_long_run_of_wild_times(activity):
    count(activity, *((YEAR, "a") for _ in range(50)))
    last = count(activity, *((at, "a") for at in range(600)))[-1]["user"]
    assert (last["minute"], last["idle"]) == (pytest.approx(60, abs=1), 1)


def test_a_partition_that_lags_adds_what_is_left_of_its_events(activity):
    ahead, behind = [(at, "a") for at in range(0, 600, 2)], [(at, "a") for at in range(1, 600, 2)]
    count(activity, *ahead, *behind, streams=np.repeat([0, 1], 300))
    in_order = count(Activity(NAMES), *sorted(ahead + behind), (600, "a"))[-1]
    assert count(activity, (600, "a")) == [in_order]


def test_regulars_survive_a_flood_of_one_off_values(activity):
    regulars = [(at % 2, f"u{at // 2}", "x") for at in range(2000)]
    count(activity, *sorted(regulars))
    random, size = np.random.default_rng(0), CAPACITY // 2
    for _ in range(6):
        hashes = random.integers(2**64, size=2 * size, dtype=np.uint64)
        flood = from_identities(np.full(size, 2), hashes, np.tile([0, 1], size))
        activity.count(flood, np.full(size, START + 1))
    assert activity.size > 0.99 * CAPACITY
    users = [each["user"] for each in count(activity, *((1, f"u{at}") for at in range(1000)))]
    assert {(user["day"], user["distinct"]["domain"]) for user in users} == {(2, 1)}
    assert count(activity, (1, "newcomer"), (1, "newcomer"))[1]["user"]["minute"] == 1


def test_entities_that_keep_their_name_keep_their_counts():
    activity = Activity(("domain", "user"))
    mentions = hash_values([["x", "y"], ["a", "a"]], KEYS[::-1].copy())
    activity.count(mentions, np.full(2, START))
    activity.use_entities(NAMES)
    assert count(activity, (0, "a"))[0]["user"]["distinct"] == {"domain": 2}


def test_any_bytes_in_the_table_are_safe(activity):
    noise = np.random.default_rng(0).bytes(1 << 20)
    for table in activity.memory():
        table[:] = (noise * (len(table) // len(noise) + 1))[: len(table)]
    served = count(activity, *((at, f"u{at % 50}", "x") for at in range(500)))
    assert all(each["user"]["minute"] >= 0 for each in served)
