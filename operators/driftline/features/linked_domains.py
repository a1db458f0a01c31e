"""The registered domains that events link to, for `--entity NAME=@link`."""

from collections.abc import Sequence
from functools import lru_cache

from driftline.features.content import Content
from driftline.features.event_links import links_of
from driftline.features.hosts import host_of, registered_domain
from driftline.features.targets import needing_a_look

_LONGEST_HOST = 253


def linked_domains(contents: Sequence[Content]) -> list[str | list[str]]:
    """Return the domain of each content, or a list of them.

    >>> linked_domains([Content(url="https://a.Shop.co.uk/x"), Content("see b.example.com")])
    ['shop.co.uk', ['example.com']]
    """
    # Most events that have only a URL need no search and no parser.
    urls = [
        each.url if each.text is each.email is None and isinstance(each.url, str) else ""
        for each in contents
    ]
    hosts = [url.removeprefix("http://").removeprefix("https://").partition("/")[0] for url in urls]
    for at in needing_a_look(urls):
        hosts[at] = ""
    return [
        _domain(host) if 0 < len(host) <= _LONGEST_HOST else _all_domains(content)
        for host, content in zip(hosts, contents, strict=True)
    ]


def _all_domains(content: Content) -> list[str]:
    hosts = dict.fromkeys(map(host_of, links_of(content).urls))
    return [_domain(host[-_LONGEST_HOST:]) for host in hosts if host]


@lru_cache(maxsize=1 << 16)
def _domain(host: str) -> str:
    return registered_domain(host.lower())
