"""A generated forum whose bots write what people write, so that only their behaviour shows them."""

import io
from collections.abc import Sequence
from random import Random
from typing import Any

import msgspec

from driftline.classifier.classifier import Classifier
from driftline.events.fields import EventFormat
from driftline.overrides import Overrides, new_settings
from driftline.replay.demo_stream import TOPICS, as_demo_records, made_up_name
from driftline.replay.loop import Replay, ReplayOptions

FORUM_ENTITIES = Overrides(entity=("user=author",), time="time")

_START = 1_700_000_000
_PEOPLE, _PEOPLES_POSTS_A_SECOND = 600, 5
_LABEL_DELAY = 300


def forum_events(
    bot_rates: Sequence[float], *, posts: int = 100, start: float = 0, seed: int = 0
) -> list[dict[str, Any]]:
    """Return labelled posts, oldest first. Each minute brings a bot, at so many posts a minute."""
    random, seconds = Random(seed), 60 * len(bot_rates)
    people = [f"person-{number}" for number in range(_PEOPLE)]
    keenness = [1 / (20 + rank) for rank in range(_PEOPLE)]
    authors = random.choices(people, keenness, k=_PEOPLES_POSTS_A_SECOND * seconds)
    posted = [(random.uniform(0, seconds), author, "ham") for author in authors]
    for minute, rate in enumerate(bot_rates):
        bot, time = f"bot-{made_up_name(random)}", 60.0 * minute
        posted += [
            (time := time + random.expovariate(rate / 60), bot, "spam") for _ in range(posts)
        ]
    return [
        {
            "id": f"post-{seed}-{number}",
            "author": author,
            "time": round(_START + start + time, 3),
            "text": " ".join(random.sample(TOPICS, 4)),
            "label": label,
        }
        for number, (time, author, label) in enumerate(sorted(posted))
    ]


def play_forum() -> list[dict[str, Any]]:
    """Learn the forum without and with an entity, and describe the second half of each run."""
    events, results = forum_events([100, 200, 300] * 4), []
    for overrides in Overrides(), FORUM_ENTITIES:
        output = io.BytesIO()
        options = ReplayOptions(EventFormat(), True, _LABEL_DELAY, output)
        run = Replay(Classifier(new_settings(overrides)), options)
        for records in as_demo_records(events, None):
            run.feed(records)
        judged = msgspec.json.Decoder().decode_lines(output.getvalue())[len(events) // 2 :]
        flagged = {label: _flagged(judged, label) for label in ("spam", "ham")}
        results.append({"entities": list(overrides.entity or ()), "flagged": flagged})
    return results


def _flagged(predictions: list[dict[str, Any]], label: str) -> float:
    own = [each["prediction"] == "spam" for each in predictions if each["label"] == label]
    return sum(own) / len(own)
