"""Host names by the Public Suffix List. Its release is pinned, so all replicas read them alike."""

import functools
import re
from typing import Any

from driftline.features.urls import decode_punycode

_ADDRESS = re.compile(r"[\d.]+|\[.*\]")


def host_of(url: str) -> str:
    """Return the host that a browser would visit, in lower-case ASCII, or "" if there is none.

    >>> host_of("Bücher.example.:8080/a"), host_of("mailto:ann@example.com")
    ('xn--bcher-kva.example', '')
    """
    from ada_url import parse_url

    has_scheme = re.match(r"[a-zA-Z][a-zA-Z+-]*:(?!\d+(?:[/?#]|\Z))", url)
    try:
        host = parse_url(url if has_scheme else f"http://{url}", ("hostname",))["hostname"]
    except ValueError:
        return ""
    return host.lower().rstrip(".")


def registered_domain(host: str) -> str:
    """Return the part of a host that its owner registered. An address or a suffix is its own.

    >>> registered_domain("www.shop.co.uk"), registered_domain("cdn.ann.github.io")
    ('shop.co.uk', 'ann.github.io')
    """
    if _ADDRESS.fullmatch(host) or not (found := _suffixes().privatesuffix(decode_punycode(host))):
        return host
    return ".".join(host.split(".")[-found.count(".") - 1 :])


def is_under_a_registry(name: str) -> bool:
    """Tell whether a name lies directly under a registry's suffix, and not under a company's."""
    return bool(_suffixes(only_icann=True).privatesuffix(name) == name)


@functools.lru_cache(4_096)
def is_suffix(ending: str) -> bool:
    """Tell whether names are registered under this ending."""
    name = decode_punycode(f"a.b.{ending.lower()}")
    return ending == "com" or bool(_suffixes().publicsuffix(name, accept_unknown=False))


@functools.cache
def _suffixes(only_icann: bool = False) -> Any:
    from publicsuffixlist import PublicSuffixList

    # With the punycode of its names too, the list would take five times as long to load.
    return PublicSuffixList(accept_encoded_idn=False, only_icann=only_icann)
