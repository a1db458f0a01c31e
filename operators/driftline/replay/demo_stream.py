"""A generated stream of labelled URLs, with a story in it.

Every host is under .example, .test or .invalid, which are reserved and never resolve.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count as count_from
from itertools import islice
from random import Random

import msgspec

from driftline.events.records import Records

DEMO_EVENTS = 30_000
"""The length of the story. The stream goes on after it."""

_CAMPAIGN_CHANGE = 10_000
_MALWARE = 20_000
_CAMPAIGN_LENGTH = 30_000
"""How long each campaign lasts after the story."""

CHAPTERS: tuple[tuple[int, str], ...] = (
    (0, "Benign and phishing URLs arrive; the model starts from nothing"),
    (_CAMPAIGN_CHANGE, "A new phishing campaign moves onto sites that were trusted until now"),
    (_MALWARE, "A third class appears: malware"),
)
"""(Event number, what happens there)."""

_BATCH = 500
_SITES = 500
_HIJACKED_SITES = 250
_PHISHING_SHARE = 0.35
_MALWARE_SHARE = 0.15
_LOOKALIKE_SHARE = 0.012
"""URLs that look just like the other class's, so that no model is ever perfect."""

_SUFFIXES = ("example", "test", "invalid")
_SYLLABLES = tuple(first + second for first in "bdfgklmnprstvz" for second in "aeiou")
_SECTIONS = ("news", "blog", "shop", "docs", "wiki", "forum", "help", "events", "video", "jobs")
TOPICS = (
    *("garden", "travel", "recipes", "football", "weather", "music", "history", "science"),
    *("cycling", "books", "cinema", "health", "camping", "design", "chess", "coffee"),
)
_LURES = (
    *("login", "verify", "secure", "account", "update", "confirm", "billing", "unlock"),
    *("signin", "password", "wallet", "invoice", "refund", "support", "alert", "session"),
)
_BAIT = ("setup", "crack", "codec", "player", "driver", "keygen", "patch", "installer")
_PAYLOADS = ("exe", "apk", "scr", "msi", "zip", "jar")


def demo_events(seed: int = 0) -> Iterator[dict[str, str]]:
    """Labelled URL events without end. The same seed gives the same events.

    Examples
    --------
    >>> sorted(next(demo_events()))
    ['id', 'label', 'url']
    """
    web = _Web(Random(seed))
    for number in count_from():
        if number == _CAMPAIGN_CHANGE or (number > DEMO_EVENTS and number % _CAMPAIGN_LENGTH == 0):
            web.change_campaign()
        label, url = web.visit(with_malware=number >= _MALWARE)
        yield {"id": f"demo-{seed}-{number}", "url": url, "label": label}


def demo_records(count: int | None, seed: int = 0) -> Iterator[Records]:
    """The first `count` events, or all of them, as batches from the topic "demo"."""
    return as_demo_records(demo_events(seed), count)


def made_up_name(random: Random) -> str:
    return "".join(random.choices(_SYLLABLES, k=4))


def as_demo_records(events: Iterable[dict[str, str]], count: int | None) -> Iterator[Records]:
    values = map(msgspec.json.encode, islice(events, count))
    first = 1
    while batch := list[bytes | None](islice(values, _BATCH)):
        size = len(batch)
        offsets = list(range(first, first + size))
        yield Records(["demo"] * size, [0] * size, offsets, [0] * size, [None] * size, batch)
        first += size


@dataclass(frozen=True)
class _Site:
    host: str
    sections: list[str]


class _Web:
    """Honest sites, and the attackers who imitate or hijack them."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._honest = [self._new_site() for _ in range(_SITES)]
        self._hijacked: list[_Site] = []
        self._brands = [self._name() for _ in range(12)]

    def change_campaign(self) -> None:
        """Hijack honest sites, so that what the model learned about them is now wrong."""
        self._random.shuffle(self._honest)
        self._hijacked = self._honest[:_HIJACKED_SITES]
        self._honest[:_HIJACKED_SITES] = [self._new_site() for _ in self._hijacked]

    def visit(self, with_malware: bool) -> tuple[str, str]:
        """The label and the URL of one more event."""
        if with_malware and self._chance(_MALWARE_SHARE):
            return "malware", self._mostly(self._download, self._honest_page)
        if self._chance(_PHISHING_SHARE):
            return "phishing", self._mostly(self._phishing_page, self._honest_page)
        return "benign", self._mostly(self._honest_page, self._lure)

    def _mostly(self, usual: Callable[[], str], lookalike: Callable[[], str]) -> str:
        return lookalike() if self._chance(_LOOKALIKE_SHARE) else usual()

    def _honest_page(self) -> str:
        site = self._random.choice(self._honest)
        if self._chance(0.06):
            return f"https://{site.host}/account/{self._random.choice(_LURES)}"
        return self._page(site)

    def _phishing_page(self) -> str:
        if self._hijacked and self._chance(0.8):
            return self._page(self._random.choice(self._hijacked))
        return self._lure()

    def _page(self, site: _Site) -> str:
        pick = self._random.choice
        slug = f"{pick(TOPICS)}-{pick(TOPICS)}"
        return f"https://{site.host}/{pick(site.sections)}/{slug}"

    def _lure(self) -> str:
        pick = self._random.choice
        host = f"{pick(self._brands)}-{pick(_LURES)}.{self._name()}.{pick(_SUFFIXES)}"
        query = f"?token={self._random.getrandbits(32):08x}" if self._chance(0.5) else ""
        return f"{pick(('http', 'https'))}://{host}/{pick(_LURES)}{pick(('', '.php'))}{query}"

    def _download(self) -> str:
        pick = self._random.choice
        host = f"{pick(('dl', 'cdn', 'files'))}{self._random.randrange(100)}.{self._name()}"
        file = f"{pick(TOPICS)}_{pick(_BAIT)}.{pick(_PAYLOADS)}"
        return f"http://{host}.{pick(_SUFFIXES)}/{pick(('get', 'bin', 'free'))}/{file}"

    def _new_site(self) -> _Site:
        pick = self._random.choice
        host = f"{pick(('', 'www.'))}{self._name()}.{pick(_SUFFIXES)}"
        return _Site(host, self._random.sample(_SECTIONS, 2))

    def _name(self) -> str:
        return made_up_name(self._random)

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability
