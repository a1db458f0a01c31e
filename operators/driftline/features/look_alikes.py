"""Characters that pass for an ASCII letter or digit, by a fixed extract of Unicode's data."""

import functools
from importlib.resources import files
from typing import NamedTuple


class LookAlikes(NamedTuple):
    """Both give the letter or digit of a code point, as `str.translate` takes it."""

    restyled: dict[int, str]
    """Compatibility forms, such as superscripts, which a browser replaces in a host name too."""
    confusable: dict[int, str]


@functools.cache
def look_alikes() -> LookAlikes:
    lines = files(__package__).joinpath("look_alikes.txt").read_text("utf-8").splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    return LookAlikes(*({ord(each): row[0] for row in rows for each in row[n]} for n in (1, 2)))
