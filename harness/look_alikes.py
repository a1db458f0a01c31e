"""Prints `features/look_alikes.txt`. The file is part of feature version 3, so it never changes.

pip install unicodedata2==18.0.0 confusable-homoglyphs==3.3.1
python -m harness.look_alikes
"""

import re
import string

import unicodedata2 as unicode
from confusable_homoglyphs.confusables import confusables_data

HEAD = """\
# Derived from the Unicode Character Database 18.0 and the confusables of UTS #39, which are
# copyright Unicode, Inc., under the Unicode License v3 (https://www.unicode.org/license.txt).
# Columns: a letter or digit; its compatibility forms; other characters that pass for it."""

_NAMED = re.compile(
    r"(?:.* )?(?:LATIN|MODIFIER LETTER) (SMALL |CAPITAL )?(?:CAPITAL )?(?:LETTER )?"
    r"(?:SMALL CAPITAL |SCRIPT |DOTLESS )?([A-Z])(?: WITH .*)?"
)


def unmarked(text: str) -> str:
    return "".join(each for each in text if not unicode.category(each).startswith("M"))


def resembled(character: str) -> str:
    """Return the Latin letter that a character passes for, or something else if there is none."""
    category, name = unicode.category(character), unicode.name(character, "")
    if category == "No" and unicode.digit(character, None) is not None:
        return str(unicode.digit(character))
    if category[0] in "LS" and (named := _NAMED.fullmatch(name)):
        return named[2] if named[1] == "CAPITAL " else named[2].lower()
    # Scripts that run right to left or have no spaces would lose their own reading.
    is_apart = unicode.bidirectional(character) != "L" or name.startswith(("CJK", "MYANMAR"))
    if category[0] != "L" or is_apart:
        return ""
    twins = [unmarked(each["c"]) for each in confusables_data.get(character, ())]
    twin = next((each for each in twins if each.isascii()), "").replace("rn", "m")
    return "" if twin.isdigit() else "I" if (twin, category) == ("l", "Lu") else twin


def main() -> None:
    columns = {plain: ["", ""] for plain in string.ascii_letters + string.digits}
    for character in map(chr, range(128, 0x20000)):
        plain = unicode.normalize("NFKC", character)
        if plain in columns:
            columns[plain][0] += character
        elif len(unicode.normalize("NFKD", character)) == 1 and resembled(plain) in columns:
            columns[resembled(plain)][1] += character
    print(HEAD, *("\t".join([plain, *found]) for plain, found in columns.items()), sep="\n")


if __name__ == "__main__":
    main()
