import logging
from collections import Counter
from random import Random

import pytest

from driftline.labels.examples import Examples
from driftline.monitoring.campaign_watch import CampaignWatch
from driftline.scoring.campaigns import FIRST_SIZE, Campaigns
from driftline.scoring.step import Scorer
from harness.events import read
from harness.labelling import TEMPLATES, near_copies, play
from harness.simulation.cluster import HandClock


def chatter(count, seed=0):
    """Messages of a shared vocabulary, whose words are spam's or ham's a little more often."""
    random = Random(0)
    words = [
        "".join(random.choices("etaoinshrdlucmfw", k=random.randint(2, 8))) for _ in range(3000)
    ]
    random.seed(seed)
    return [
        {"id": f"{seed}-{n}", "text": " ".join(random.choices(pool, k=20)), "label": label}
        for n in range(count)
        for label, pool in [random.choice([("ham", words[:2000]), ("spam", words[1000:])])]
    ]


def shuffled(events):
    return Random(0).sample(events, len(events))


def campaigns_of(events, size=500):
    finder = Campaigns()
    batches = (read(events[at : at + size]).events for at in range(0, len(events), size))
    return [campaign for batch in batches for campaign in finder.assign(batch)]


def commonest_id(events, campaigns, prefix="copy-"):
    pairs = zip(events, campaigns, strict=True)
    return Counter(c.id for e, c in pairs if c and e["id"].startswith(prefix)).most_common(1)[0]


def test_near_copies_share_an_id_and_other_messages_have_none():
    events = shuffled(chatter(2000) + near_copies(400, 1) + near_copies(400, 2, TEMPLATES[1]))
    found = campaigns_of(events)
    (first, first_count), (second, second_count) = (
        commonest_id(events, found, prefix) for prefix in ("copy-1", "copy-2")
    )
    assert first != second
    assert min(first_count, second_count) >= 360
    assert not any(c for e, c in zip(events, found, strict=True) if "copy" not in e["id"])
    assert campaigns_of(events, 37) == found


def test_workers_that_see_other_copies_agree_on_the_id():
    seen = [near_copies(200, seed) for seed in range(6)]
    ids = Counter(commonest_id(copies, campaigns_of(copies))[0] for copies in seen)
    assert max(ids.values()) >= 5


def test_a_campaign_outlasts_more_events_than_are_remembered():
    events = shuffled(chatter(20_000) + near_copies(60))
    assert max(campaign.size for campaign in campaigns_of(events) if campaign) >= 55


def test_rows_of_numbers_are_no_copies_of_each_other():
    events = [{"features": {f"x{k}": n + k for k in range(300)}} for n in range(3 * FIRST_SIZE)]
    assert not any(campaigns_of(events))


@pytest.fixture(scope="module")
def campaign():
    """The copies' predictions, where only the labels that are asked for are given."""
    events = chatter(3000) + shuffled(chatter(1000, 1) + near_copies(500))
    _, predictions = play(events, "review", review_rate=0.05, benign="ham")
    return [found for found in predictions if found["id"].startswith("copy-")]


def test_a_few_first_members_go_to_review_and_their_labels_stop_the_rest(campaign):
    asked = [at for at, found in enumerate(campaign) if found["review"]]
    assert asked[0] < 20
    assert len(asked) < 15
    assert sum(found["action"] == "block" for found in campaign[20:]) >= 0.95 * 480


def test_a_large_allowed_campaign_shows_until_it_ends_or_is_labelled_benign(caplog):
    caplog.set_level(logging.INFO)
    copies = [copy | {"label": "ham"} for copy in near_copies(150)]
    model = play(chatter(500) + copies[:5], review_rate=0.05)[0].model
    events, clock = read(copies, features=model.settings.features).events, HandClock()
    decisions = Scorer().score(events, model, 7)
    answered, ended = CampaignWatch(clock), CampaignWatch(clock)
    assert answered.count(decisions, "ham") == ended.count(decisions, "ham") > 130
    assert answered.most_allowed() >= 118
    assert "has 100 events; the last was allowed" in caplog.text
    assert "phone" not in caplog.text
    answered.note_labels(Examples(events.rows, events.labels, events.ids), "ham")
    assert answered.most_allowed() == 0 < ended.most_allowed()
    clock.sleep(601)
    assert ended.most_allowed() == 0
