"""Named values from feature version 2 on: amounts, times, ids, addresses and nested values.

A row may not depend on other events, so nothing is scaled by what was seen. Logarithms and ranges
bring amounts of any size near 1.
"""

import contextlib
import functools
import ipaddress
import math
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from itertools import islice
from typing import Any

from driftline.features.values import (
    MAX_NAME_CHARS,
    MAX_SIZE,
    MAX_VALUES,
    NUMBERS,
    SMALLEST_BAG,
    Entry,
    rounded,
)

MAX_DEPTH = 8
MAX_VISITED = 65_536

_WEIGHT_BESIDE_TEXT = 0.9
_LOG_WEIGHT = 0.1
# Among numbers alone, ids and times are faint and take few features, so the exact solver stays.
_FAINT, _ID_GROUPS = 0.03, 32
_MOST_WITH_LOGS = 32  # The exact solver takes time by the square of the features.
_SMALLEST = 1e-30

_ID_NAME = re.compile(r"(?:^|[\W_])(?i:u?u?id|userid|asn|zip|port|code|phone)$|[a-z]I[dD]$")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ](\d\d):\d\d", re.ASCII)
_ADDRESS = re.compile(r"(?:\d{1,3}\.){3}\d{1,3}|[\da-fA-F]{0,4}:[\da-fA-F:.]{2,40}")
_PREFIXES = {4: (16, 24), 6: (32, 48, 64)}
_FIRST_SECOND, _LAST_SECOND = 10**9, 4 * 10**9  # The years 2001 and 2096.


def leaves(values: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the values, however they are nested, under their dotted names."""
    return islice(_flattened(values, "", MAX_DEPTH), MAX_VISITED)


def entries(
    values: Iterable[tuple[str, Any]], beside_text: bool, may_be_time: Callable[[str], bool]
) -> list[Entry]:
    """Return the features of one event's values, by name."""
    amounts: list[Entry] = []
    ids: list[tuple[str, int]] = []
    hours: list[str] = []
    names: list[str] = []
    for name, value in values:
        if isinstance(value, NUMBERS):
            if value != value:  # NaN is a missing value.
                continue
            if _is_id(name) and abs(value) < 2**128 and value == int(value):
                ids.append((name, int(value)))
            elif (
                value >= _FIRST_SECOND and may_be_time(name) and (hour := _hour(value)) is not None
            ):
                hours.append(f"{name} (hour)={hour}")
            else:
                amounts.append((name, float(min(max(value, -MAX_SIZE), MAX_SIZE))))
        elif isinstance(value, str | datetime):
            if time := _ISO_TIME.match(text := str(value)[:MAX_NAME_CHARS]):
                hours.append(f"{name} (hour)={int(time[1])}")
            else:
                names += [f"{name}={each}" for each in (text, *_wider(text))]
    if beside_text or names:
        names += hours + [f"{name}={number}" for name, number in ids]
        weight = _WEIGHT_BESIDE_TEXT / math.sqrt(len(names) + len(amounts) + 3)
        found = [(name, weight if beside_text else 1.0) for name in names]
        found += [(each, 0.7 * weight) for amount in amounts for each in _ranges(*amount)]
        if beside_text:
            found += [(f"{n} (log)", _LOG_WEIGHT * weight * math.asinh(v)) for n, v in amounts]
    else:
        groups = [f"{name} (group)={zlib.crc32(b'%d' % n) % _ID_GROUPS}" for name, n in ids]
        found = [(name, _FAINT) for name in hours + groups]
    if not beside_text:
        found += _numbers(amounts)
    # A value of 0 has another meaning: see `segments`.
    return sorted({entry for entry in found if abs(entry[1]) > _SMALLEST})[:MAX_VALUES]


def _flattened(values: Any, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    """Yield each value under its dotted name. In a list, only the place of a string is dropped."""
    is_list = not isinstance(values, Mapping)
    for key, value in enumerate(values) if is_list else values.items():
        name = prefix[:-1] if is_list and isinstance(value, str) else f"{prefix}{key}"
        yield name[:MAX_NAME_CHARS], value
        if depth and isinstance(value, (dict, list, tuple)):
            yield from _flattened(value, f"{name[:MAX_NAME_CHARS]}.", depth - 1)


def _numbers(amounts: list[Entry]) -> list[Entry]:
    """Return each amount with two logarithms, for long tails. Many ones are a bag of words."""
    if len(amounts) > SMALLEST_BAG and all(value == 1 for _, value in amounts):
        return [(name, math.sqrt(SMALLEST_BAG / len(amounts))) for name, _ in amounts]
    if len(amounts) > _MOST_WITH_LOGS:
        return amounts
    logs = [(f"{name} (log)", _LOG_WEIGHT * math.asinh(value)) for name, value in amounts]
    fine = [(f"{name} (fine log)", _LOG_WEIGHT * math.asinh(30 * value)) for name, value in amounts]
    return amounts + logs + fine


def _ranges(name: str, value: float) -> list[str]:
    """Return a narrow range of the amount, and two wide ones that overlap."""
    if not value:
        return [f"{name}\N{ALMOST EQUAL TO}0"]
    power, sign = math.frexp(value)[1] - 1, math.copysign(1, value)
    lows = (math.ldexp(sign, power), math.ldexp(sign, power - 1))
    wide = [f"{name}\N{ALMOST EQUAL TO}{low:.6g}..{4 * low:.6g}" for low in lows]
    return [f"{name}\N{ALMOST EQUAL TO}{rounded(value):.6g}", *wide]


def _wider(text: str) -> list[str]:
    """Return the networks of an IP address, or the domain of a mail address."""
    if _ADDRESS.fullmatch(text):
        with contextlib.suppress(ValueError):
            address = ipaddress.ip_address(text)
            address = getattr(address, "ipv4_mapped", None) or address
            sizes = _PREFIXES[address.version]
            return [str(ipaddress.ip_network((address, size), strict=False)) for size in sizes]
    _, at, domain = text.rpartition("@")
    return [f"@{domain.lower()}"] if at and "." in domain and " " not in domain else []


@functools.lru_cache(4_096)
def _is_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def _hour(number: float) -> int | None:
    """Return the hour in UTC, if this is a time in seconds or in their thousandths and so on."""
    for unit in (1, 10**3, 10**6, 10**9):
        if _FIRST_SECOND * unit <= number < _LAST_SECOND * unit:
            return int(number // (3_600 * unit) % 24)
    return None
