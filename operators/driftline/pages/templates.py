"""Jinja templates in which users' text stays text."""

import unicodedata

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

# Persian, Indic scripts and emoji are spelled with the two joiners.
_HARMLESS = "\n\t\u200c\u200d"


def templates(package: str, folder: str = ".") -> Environment:
    """Return the templates of a package, with those that are shared."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package, folder), PackageLoader(__package__, ".")]),
        autoescape=True,
        finalize=visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"percent": percent, "number": "{:,}".format}
    return environment


def visible(value: object) -> object:
    """Spell out what would hide or reorder text, such as bidi controls, wherever it is printed."""
    if not isinstance(value, str) or isinstance(value, Markup) or value.isprintable():
        return value
    return "".join(char if _is_shown(char) else ascii(char)[1:-1] for char in value)


def _is_shown(char: str) -> bool:
    return char.isprintable() or char in _HARMLESS or unicodedata.category(char) == "Zs"


def percent(share: float | None, digits: int = 1) -> str:
    """Never rounded up to all or down to none, which would flatter."""
    if share is None:
        return "\N{EN DASH}"
    least = 10.0 ** -(digits + 2)
    if 0 < share < least or 1 - least < share < 1:
        return f"<{least:.{digits}%}" if share < least else f">{1 - least:.{digits}%}"
    return f"{share:.{digits}%}"
