"""A generated day of a small forum, with a team that has been at work on it."""

from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import msgspec

from driftline.classifier.classifier import Classifier
from driftline.console.decision import Decision
from driftline.console.index.labels import Kind
from driftline.console.sources.local import LocalSource
from driftline.console.sources.source import Answer, now_ms
from driftline.events.fields import EventFormat
from driftline.events.records import Records
from driftline.fold import log
from driftline.overrides import Overrides, new_settings
from driftline.replication.control import Signature
from driftline.scoring.step import Scorer

_EVENTS, _RUN, _FIRST_LABELS, _UNANSWERED = 6000, 100, 200, 500
_DAY_MS = 86_400_000
_SETTINGS = Overrides(
    benign="ham", review_rate=0.03, audit_rate=0.06, entity=("user=author",), time="time"
)
_POLICY = """\
[lists]
ours = ["forum.example"]
banned = []

[[rules]]
name = "block list"
when = "any_link_in('blocked')"
action = "block"

[[rules]]
name = "banned accounts"
when = "listed('banned', event.author)"
action = "block"

[[rules]]
name = "our own links"
when = "all_links_in('ours') && score < 0.9"
action = "allow"

[[rules]]
name = "busy account"
when = "signals.user.hour > 8"
action = "review"
shadow = true
"""
_TOPICS = (
    "sourdough|tomato seedlings|a winter bike|night trains|film cameras|chess openings|pottery|"
    "beekeeping|old maps|espresso|trail running|the ukulele|rain barrels|birdwatching|knitting"
)
_SENTENCES = (
    "Has anyone here tried {topic}?|Thanks for the tips on {topic}.|Photos of {topic} to follow.|"
    "My notes are at https://forum.example/t/{number}|Is {topic} worth ${number}?|"
    "We meet on Thursday about {topic}.|Entry is free.|I gave up {topic} after {small} weeks.|"
    "Message me for the details.|My daughter loves {topic}.|It worked on attempt {small}!|"
    "Which book on {topic} is best?|I won a prize for {topic}.|Start small, and be patient.|"
    "Selling my gear for {topic}, cheap.|The library lends kits.|Rain stopped us again.|"
    "Day {small} of learning {topic}.|A neighbour taught me {topic}.|Do not skip the basics."
)
_SPAM = (
    "Earn ${number} a week from home, no experience needed. Start today at https://{host}/join|"
    "Congratulations, you won a gift card! Claim your prize now: https://{host}/claim|"
    "Your account will be suspended in {small} hours. Verify your password at https://{host}/id|"
    "Great post about {topic}! Cheap followers and likes at https://{host}/deal|"
    "I doubled my money with {topic}. Message me on my private channel for the secret."
)
_CAMPAIGN = (
    "Members only: our community airdrop closes tonight. Connect your wallet to receive {number} "
    "bonus tokens before they are gone https://token-drop.test/members"
)
_HOSTS = "easy-income.test|prize-desk.test|id-check.invalid|boost-shop.test|lucky-mail.invalid"
_NAMES = "otter|maple|heron|pixel|cedar|comet|finch|tulip|pebble|willow"


class DemoSource(LocalSource):
    title = "Demo forum"

    def __init__(self, folder: Path) -> None:
        super().__init__(Classifier(new_settings(_SETTINGS)), EventFormat(), folder)
        random, scorer, by = Random(0), Scorer(), Signature("demo-admin", "First rules")
        posts = list(demo_posts(random, now_ms()))
        truth = {post["id"]: post.pop("truth") for post in posts}
        began = round(1000 * posts[0]["time"])
        self._submit(log.AddEntries("blocked", ["id-check.invalid"]), by, began)
        self._submit(log.ApplyPolicy(_POLICY), by, began)
        for start in range(0, len(posts), _RUN):
            decisions = self._serve(scorer, posts[start : start + _RUN], start)
            answers = []
            for one in decisions:
                label, why = truth[one.served.id], one.served.review
                if start < _FIRST_LABELS or (why and start < _EVENTS - _UNANSWERED):
                    name = f"demo-{random.choice(['heron', 'heron', 'otter', 'finch'])}"
                    if why != "audit" and random.random() < 0.2:
                        opinion = label if random.random() < 0.93 else "spam"
                        answers.append(Answer(one, opinion, "demo-trainee", Kind.ANSWER))
                    answers.append(Answer(one, label, name, Kind.ANSWER, is_audit=why == "audit"))
                elif one.action == "block" and start == _EVENTS - _UNANSWERED - _RUN:
                    answers.append(Answer(one, "ham", "demo-vandal", Kind.FEEDBACK))
            self._record(answers, decisions[-1].time)

    def _serve(self, scorer: Scorer, posts: list[dict[str, Any]], first: int) -> list[Decision]:
        size, times = len(posts), [round(1000 * post["time"]) for post in posts]
        values: list[bytes | None] = list(map(msgspec.json.encode, posts))
        offsets = list(range(first, first + size))
        events = self._read(
            Records(["demo"] * size, [0] * size, offsets, times, [None] * size, values)
        )
        served = self._score(scorer, events, times[0])[1]
        return self.index.add(self._as_decisions(events, served, times), _DAY_MS)


def demo_posts(random: Random, now: int) -> Iterator[dict[str, Any]]:
    """Yield the posts of the day before `now`, oldest first, each with its label as `truth`."""

    def pick(choices: str) -> str:
        return random.choice(choices.split("|"))

    def chat() -> str:
        sentences = random.sample(_SENTENCES.split("|"), 3)
        return " ".join(one.replace("{topic}", pick(_TOPICS)) for one in sentences)

    days = sorted(
        random.triangular(0, 1, 0.7) if random.random() < 0.5 else random.random()
        for _ in range(_EVENTS)
    )
    for number, day in enumerate(days):
        label, template = "ham", chat()
        author = f"{pick(_NAMES)}{random.randrange(40)}"
        if day > 0.9 and random.random() < 0.4:
            label, template, author = "spam", _CAMPAIGN, f"airdrop_{random.randrange(3)}"
        elif random.random() < 0.17:
            label, template, author = "spam", pick(_SPAM), f"deals{random.randrange(300)}"
        if random.random() < (0.005 if label == "ham" else 0.06):  # No model is ever perfect.
            template = pick(_SPAM) if label == "ham" else chat()
        numbers = {"number": random.randrange(100, 5000), "small": random.randrange(2, 24)}
        yield {
            "id": f"post-{number + 1}",
            "author": author,
            "time": (now - round((1 - day) * (_DAY_MS - 3_600_000))) / 1000,
            "text": template.format(topic=pick(_TOPICS), host=pick(_HOSTS), **numbers).strip(),
            "truth": label,
        }
