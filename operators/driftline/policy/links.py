"""`any_link_in` and `all_links_in`, for a whole batch at once."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import chain

from driftline.features.content import Content
from driftline.features.event_links import links_of
from driftline.features.targets import needing_a_look
from driftline.policy.entries import Kinds, link_keys
from driftline.policy.lists import EntryList


class BatchLinks:
    """The keys of every link of some events."""

    def __init__(self, contents: Sequence[Content], lists: Iterable[EntryList]) -> None:
        kinds = reduce(Kinds.union, (entries.kinds for entries in lists), Kinds())
        # Most URL events are one link that is its own target. A blank makes others need a look.
        urls = [
            c.url if c.url and type(c.url) is str and not (c.text or c.email) else " "
            for c in contents
        ]
        others = {at: links_of(contents[at]) for at in needing_a_look(urls)}
        self._links = [
            [link_keys(link, kinds) for link in others[at].urls]
            if at in others
            else [link_keys(url, kinds)]
            for at, url in enumerate(urls)
        ]
        self._capped = [at for at, links in others.items() if links.capped]
        self._keys = list(chain.from_iterable(chain.from_iterable(self._links)))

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
        for at in self._capped:
            answers[at] = False
        return answers
