"""List entries as keys, and the keys that would cover a link or a value.

A key has one spelling: `example.com`, `example.com/path?query`, `ann@example.com`, `192.0.2.0/24`,
or any other string as it is. So matching is a look-up of a few keys, however long the list.
"""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import NamedTuple

from driftline.errors import SettingsError
from driftline.features.hosts import host_of, is_suffix
from driftline.features.targets import USER_MARK, follow
from driftline.policy.limits import MAX_ENTRY_LENGTH

_NAME = r"(?:[a-z0-9_-]++\.)++[a-z][a-z0-9-]*+"
_DOMAIN = re.compile(_NAME)
_PLAIN_HOST = re.compile(rf"(?:https?://)?({_NAME})(?=/|\Z)", re.ASCII | re.IGNORECASE)
_PLAIN_REST = re.compile(r"(?:/(?!\.)[\w.~-]*+)*+(?:\?[\w.~=&/+-]++)?", re.ASCII)
_HAS_SCHEME = re.compile(r"[a-z]+://", re.IGNORECASE)
_WEB_SCHEME = re.compile(r"(?:https?|ftp):", re.IGNORECASE)
_NETWORK = re.compile(r"(\d{1,3}(?:\.\d{1,3}){3}|\[?[\da-f]*:[\da-f:.]+\]?)(/\d{1,3})?", re.I)
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_RESERVED_SUFFIXES = ("example", "test", "invalid", "localhost", "local", "internal")
_MAX_HOST_LENGTH = 253
_ONE_LINE = f"one line of 1 to {MAX_ENTRY_LENGTH:,} visible characters"


class Kinds(NamedTuple):
    """The costlier kinds of key that a list holds, so that the others need not be tried."""

    has_urls: bool = False
    prefixes: frozenset[int] = frozenset()
    """The lengths of its CIDR ranges."""

    @classmethod
    def of(cls, keys: Collection[str]) -> "Kinds":
        with_slash = [key for key in keys if "/" in key]
        ranges = [int(m[2][1:]) for m in map(_NETWORK.fullmatch, with_slash) if m and m[2]]
        return cls(len(ranges) < len(with_slash), frozenset(ranges))

    def union(self, other: "Kinds") -> "Kinds":
        return Kinds(self.has_urls or other.has_urls, self.prefixes | other.prefixes)


def entry_key(entry: str) -> str:
    """Return an entry's one spelling, or raise `SettingsError`.

    >>> [entry_key(entry) for entry in ("*.Bücher.example.", "hxxp://a[.]test:80/%7Eb#c", "Ann")]
    ['xn--bcher-kva.example', 'a.test/~b', 'Ann']
    """
    entry = entry.strip()
    if not (0 < len(entry) <= MAX_ENTRY_LENGTH and entry.isprintable()):
        raise SettingsError(f"The entry {entry[:60]!r} is not {_ONE_LINE}. Leave it out.")
    return _key(re.sub(r"\A\*?\.(?=\w)", "", entry) if entry[0] in "*." else entry)


def usable_keys(entries: Iterable[str]) -> tuple[set[str], list[str]]:
    """Return a file's keys, and a note if any entry was left out. One must not stop a feed."""
    keys, unusable = set(), []
    for entry in entries:
        try:
            keys.add(entry_key(entry))
        except SettingsError:
            unusable.append(entry)
    if not unusable:
        return keys, []
    return keys, [f"Left out {len(unusable):,} that are not {_ONE_LINE}: {unusable[0][:60]!r}."]


def link_keys(url: str, kinds: Kinds) -> list[str]:
    """Return the keys that cover a link's target.

    >>> link_keys("https://WWW.a.test./b/../c?d", Kinds(has_urls=True))
    ['test', 'a.test', 'www.a.test', 'www.a.test/c?d', 'www.a.test/c']
    """
    plain = _PLAIN_HOST.match(url)
    host = plain[1].lower() if plain else host_of(url)
    if not host:
        return []
    network = None if plain else _network(host)
    keys = _address_keys(network, kinds) if network else _domain_keys(host)
    if kinds.has_urls and (key := _url_key(url, host)):
        keys += [key, key.partition("?")[0]]
    return keys


def value_keys(value: str, kinds: Kinds) -> list[str]:
    """Return the keys that cover an account, a mail address, an IP address, a host or a URL.

    >>> value_keys("Ann@Mail.a.test", Kinds()), value_keys("ann.smith.jr", Kinds())
    (['ann@mail.a.test', 'a.test', 'mail.a.test'], ['ann.smith.jr'])
    """
    if value.isalnum():
        return [value]
    if len(value := value.strip()) > MAX_ENTRY_LENGTH:
        return link_keys(_target(value), kinds) if "/" in value else []
    key = _key(value)
    if network := _network(key):
        return _address_keys(network, kinds)
    if "/" in key:
        return [key, *link_keys(_target(value), kinds)]
    host = key.rpartition("@")[2]
    name, _, ending = host[-_MAX_HOST_LENGTH:].rpartition(".")
    is_domain = name and (ending in _RESERVED_SUFFIXES or is_suffix(ending))
    return [key, *_domain_keys(host)[1:]] if is_domain else [key]


def _key(text: str) -> str:
    if _DOMAIN.fullmatch(text) or text.isalnum():
        return text
    if network := _network(text):
        return _network_key(network)
    name, at, domain = text.rpartition("@")
    if at and "/" not in text:
        return f"{name.lower()}@{host_of(domain) or domain}" if name and "." in domain else text
    if " " in text or ("." not in text and "://" not in text):
        return text
    url = _target(text)
    host = host_of(url)
    if "/" in text or "?" in text:
        return (host and _url_key(url, host)) or text
    # A browser reads 1.5 as an address, but in a list it is a name.
    return host if host and host.count(".") <= text.count(".") and "#" not in text else text


def _target(url: str) -> str:
    return follow(url)[-1].removesuffix(USER_MARK)


def _domain_keys(host: str) -> list[str]:
    *labels, suffix = host[-_MAX_HOST_LENGTH - 1 :].split(".")
    keys = [suffix]
    for label in reversed(labels):
        keys.append(suffix := f"{label}.{suffix}")
    return keys


def _url_key(url: str, host: str) -> str | None:
    """Leave out what does not change the page: scheme, user, port, fragment and escaping."""
    if (plain := _PLAIN_HOST.match(url)) and _PLAIN_REST.fullmatch(url, plain.end()):
        return host + (url[plain.end() :] or "/")
    from ada_url import parse_url

    has_scheme = _HAS_SCHEME.match(url) or _WEB_SCHEME.match(url)
    try:
        parts = parse_url(url if has_scheme else f"http://{url}", ("pathname", "search"))
    except ValueError:
        return None
    # Without a scheme, the page 192.0.2.0/8 would pass for a range.
    start = f"http://{host}" if _network(host) else host
    return start + _ESCAPE.sub(_unescaped, (parts["pathname"] or "/") + parts["search"])


def _unescaped(escape: re.Match[str]) -> str:
    char = chr(int(escape[0][1:], 16))
    return char if char.isascii() and (char.isalnum() or char in "-._~") else escape[0].upper()


def _network(text: str) -> IPv4Network | IPv6Network | None:
    if match := _NETWORK.fullmatch(text):
        with suppress(ValueError):
            network = ip_network(match[1].strip("[]") + (match[2] or ""), strict=False)
            mapped = getattr(network.network_address, "ipv4_mapped", None)
            return IPv4Network((mapped, network.prefixlen - 96)) if mapped else network
    return None


def _network_key(network: IPv4Network | IPv6Network) -> str:
    return str(network.network_address if network.num_addresses == 1 else network)


def _address_keys(network: IPv4Network | IPv6Network, kinds: Kinds) -> list[str]:
    wider = (network.supernet(new_prefix=n) for n in kinds.prefixes if n < network.prefixlen)
    return [_network_key(network), *map(str, wider)]
