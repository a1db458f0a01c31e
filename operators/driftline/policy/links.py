"""`any_link_in` and `all_links_in`, for a whole batch at once."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import chain

from driftline.features._linked_domains import domains_above, lone_urls
from driftline.features.content import Content
from driftline.features.event_links import links_of
from driftline.features.targets import needing_a_look
from driftline.policy.entries import Kinds, link_keys
from driftline.policy.lists import EntryList

# What such a link does is not up to its host, as with `javascript://ours.example/%0a...`.
_OTHER_SCHEME = re.compile(r"(?!https?:|ftp:)[a-z][a-z0-9+.-]*://", re.IGNORECASE)


class BatchLinks:
    """The keys of every link of some events."""

    def __init__(self, contents: Sequence[Content], lists: Iterable[EntryList]) -> None:
        kinds = reduce(Kinds.union, (entries.kinds for entries in lists), Kinds())
        # Most URL events are one link that is its own target. A blank makes others need a look.
        urls = [url or " " for url in lone_urls(contents)]
        others = {at: links_of(contents[at]) for at in needing_a_look(urls)}
        for at in others:
            urls[at] = ""
        if kinds.has_urls:
            self._links = [[link_keys(url, kinds)] if url else [] for url in urls]
        else:
            self._links = [[keys] for keys in domains_above(urls)]
        for at, links in others.items():
            # Junk links must not push a listed one out of the sample.
            whole = links_of(contents[at], sampled=False) if links.capped else links
            self._links[at] = [link_keys(link, kinds) for link in whole.urls]
        self._unsure = [
            at
            for at, links in others.items()
            if links.capped or any(map(_OTHER_SCHEME.match, links.urls))
        ]
        self._keys = list(set(chain.from_iterable(chain.from_iterable(self._links))))

    def entries_of(self, entries: EntryList, now: float) -> set[str]:
        """Return those of a list's entries that cover any link."""
        return entries.among(self._keys, now)

    def any_link_in(self, entries: EntryList, now: float) -> list[bool]:
        if not (found := self.entries_of(entries, now)):
            return [False] * len(self._links)
        return [not all(map(found.isdisjoint, links)) for links in self._links]

    def all_links_in(self, entries: EntryList, now: float) -> list[bool]:
        if not (found := self.entries_of(entries, now)):
            return [False] * len(self._links)
        answers = [bool(links) and not any(map(found.isdisjoint, links)) for links in self._links]
        for at in self._unsure:
            answers[at] = False
        return answers
