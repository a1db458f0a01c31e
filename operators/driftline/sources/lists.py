"""Lists with one entry a line: plain ones, hosts files and Adblock filter lists."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from driftline.sources.cells import SAMPLE_ROWS, Lines, Row

# An account's name may hold "#", so that starts a comment only before a blank or after a host.
_COMMENT = re.compile(
    r"^(?:#(?!N/A|[A-Z/0]++[!?],)|! |// )|(?:^|\s)[#;](?:\s|$)|^([^\s.:]*+[.:]\S++)\s++[#;]"
)
_QUOTED = re.compile(r'"([^"]*+)"')
_HOSTS_LINE = re.compile(
    r"(\d++(?:\.\d++){3}|[\da-f]*+:[\da-f:]++(?:%\w++)?|0)\s++([^#,;]++)", re.I
)
_NOWHERE = re.compile(r"0|0\.0\.0\.0|127\..*|::[01]?")
_OWN_NAME = re.compile(r"[^.]*+|localhost\..*|.*\.localdomain\d?|[\d.]++")
_ADBLOCK = re.compile(r"\[(?:Adblock|uBlock|AdGuard).*\]|(?:@@)?\|\|[\w*.-]++[\^/$]", re.I)
# Other options limit a rule to some pages or kinds of request, or cancel it.
_OPTION = r"(?:all|important|doc|document|popup|third-party|3p)"
_RULE = re.compile(
    r"(@@)?(?:\|\|(?:\*\.)?|\|(?=http)|(?=[^\W_][\w.-]*+$))"
    rf"((?:https?://)?[\w-]++(?:\.[\w-]++)++(?:/[^\s*^$|]*+)?)\^?\|?(?:\${_OPTION}(?:,{_OPTION})*+)?"
)


def list_rows(lines: Lines) -> Iterator[Row]:
    """Each entry as a row, and an empty row for a line with none."""
    return _rows(lines, lines)


def first_entries(lines: Lines) -> list[str]:
    """What the lines ahead, which are not taken, would give as a list."""
    entries = (entry for _, (entry,) in _rows(lines.ahead, lines) if entry)
    return list(islice(entries, SAMPLE_ROWS))


def _rows(text: Iterable[str], lines: Lines) -> Iterator[Row]:
    uncommented = (line.strip() for line in lines.ahead if line[0] not in "#!\n")
    top = list(islice(uncommented, SAMPLE_ROWS))
    numbered = enumerate(map(str.strip, text), lines.taken + 1)
    if any(map(_ADBLOCK.match, top)):
        return _adblock_rows(numbered)
    return _plain_rows(numbered, any(_blocked_hosts(line) is not None for line in top))


def _plain_rows(lines: Iterable[tuple[int, str]], is_hosts_file: bool) -> Iterator[Row]:
    for number, line in lines:
        comment = _COMMENT.search(line)
        entry = comment[1] or line[: comment.start()].rstrip() if comment else line
        if is_hosts_file and _HOSTS_LINE.match(entry):
            yield from ((number, [host]) for host in _blocked_hosts(entry) or [""])
        else:
            yield number, [quoted[1] if (quoted := _QUOTED.fullmatch(entry)) else entry]


def _blocked_hosts(line: str) -> list[str] | None:
    """None unless the line is one of a hosts file that sends its names nowhere."""
    if (found := _HOSTS_LINE.match(line)) and _NOWHERE.fullmatch(found[1]):
        return [name for name in found[2].split() if not _OWN_NAME.fullmatch(name)]
    return None


def _adblock_rows(lines: Iterable[tuple[int, str]]) -> Iterator[Row]:
    """An exception may come after the rule that it lifts, so all rules are read first."""
    rules = [(n, rule[1], rule[2]) for n, line in lines if (rule := _RULE.fullmatch(line))]
    allowed = {target for _, is_exception, target in rules if is_exception}
    yield from ((number, [target]) for number, _, target in rules if target not in allowed)
