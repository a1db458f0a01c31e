"""The registered domains that events link to, for `--entity NAME=@link`."""

from collections.abc import Sequence
from itertools import compress, count
from operator import not_

from driftline.features._linked_domains import known_domains, lone_urls
from driftline.features.content import Content
from driftline.features.event_links import links_of
from driftline.features.hosts import host_of, registered_domain
from driftline.features.targets import needing_a_look

_LONGEST_HOST = 253
_HOSTS_KEPT = 100_000
_domains: dict[str, str] = {}


def linked_domains(contents: Sequence[Content]) -> list[str | list[str]]:
    """Return the domain of each content, or a list of them.

    >>> linked_domains([Content(url="https://a.Shop.co.uk/x"), Content("see b.example.com")])
    ['shop.co.uk', ['example.com']]
    """
    # Most events that have only a URL need no search and no parser.
    urls = lone_urls(contents)
    for at in needing_a_look(urls):
        urls[at] = ""
    found = known_domains(urls, _domains, _domain)
    for at in compress(count(), map(not_, found)):
        hosts = dict.fromkeys(map(host_of, links_of(contents[at]).urls))
        found[at] = [_domains.get(host) or _domain(host) for host in hosts if host]
    return found


def _domain(host: str) -> str:
    if len(_domains) >= _HOSTS_KEPT:
        _domains.clear()
    name = host[-_LONGEST_HOST:]
    domain = _domains[name] = registered_domain(name.lower())
    return domain
