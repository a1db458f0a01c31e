"""For a model that was taught on bare hosts, to which a path or a scheme means nothing."""

from collections.abc import Sequence

from msgspec.structs import replace

from driftline.features.content import Content
from driftline.features.hosts import host_of
from driftline.features.targets import USER_MARK, targets


def with_hosts_for_urls(contents: Sequence[Content]) -> list[Content]:
    """Return the contents with only the host of each URL in `url`, without its `www.`."""
    return [replace(c, url=_hosts(c.url)) if c.url else c for c in contents]


def _hosts(url: str | list[str]) -> str | list[str]:
    urls = targets([url] if isinstance(url, str) else url)
    hosts = [host_of(each.removesuffix(USER_MARK)).removeprefix("www.") or each for each in urls]
    return hosts[0] if len(hosts) == 1 else hosts
