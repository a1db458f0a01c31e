from collections.abc import Callable, Sequence
from typing import Any

from driftline.features.content import Content

def lone_urls(contents: Sequence[Content]) -> list[str]: ...
def known_domains(
    urls: list[str], domains: dict[str, str], domain_of: Callable[[str], str]
) -> list[Any]: ...
def domains_above(urls: list[str]) -> list[list[str]]: ...
