"""The flags that would make a table readable. Guesses are offered here, and never acted on.

A wrong hint is worse than none, so a column is named only where no other is about as likely.
"""

import re
import shlex
from statistics import fmean

from driftline.errors import SettingsError
from driftline.events.fields import CONTENT_FIELDS
from driftline.events.labels import spell_label
from driftline.sources.blocks import shown
from driftline.sources.label_words import BAD_LABELS, GOOD_LABELS, TWO_VALUES
from driftline.sources.layout import Rows, Table, even_rows, folded, is_url
from driftline.sources.options import FileOptions

Column = list[str]

_MAX_LISTED = 20
_JUDGED_LENGTH = 300
_MAX_LABEL_LENGTH = 30
_NUMERIC = re.compile(r"[-+.,\deE]+")
_WORD = re.compile(r"[^\W\d]++[\s,.!?]++|[\u0e00-\u0eff\u3040-\ud7ff]")
_LABEL_NAME = re.compile(
    r"(.*[\W_])?(labels?|class|verdict|category)|(is.?)?(spam|phishing|malicious)"
)
_VAGUE_LABEL_NAME = re.compile(r"result|target|status|type|outcome|y")
_TEXT_NAME = re.compile(r"(.*[\W_])?(text|body|message|msg|content|comment|sms|tweet)")


def no_content_column(path: str, rows: Rows, options: FileOptions) -> SettingsError:
    """Why a table whose header names nothing to score cannot be read."""
    wanted = options.sources_of(*CONTENT_FIELDS)
    start = f"{shown(path)} has no column to score ({listed(wanted)})."
    rows = even_rows(rows) or [[""]]
    width = len(rows[0])
    first = next((n for n, row in enumerate(rows) if sum(map(bool, row)) >= min(width, 2)), 0)
    names, columns = rows[first], _columns(rows[first + 1 :] or rows, width)
    roles = _roles(names, columns)
    if _is_data(names, columns, roles):
        spare = [at for at in range(width) if at not in roles and any(columns[at])]
        if "label" not in roles.values() and len(spare) == 1 and _has_few_values(columns[spare[0]]):
            roles[spare[0]] = "label"
        flag = ",".join(roles.get(index, f"column{index + 1}") for index in range(width))
        return SettingsError(
            f"{start} It seems to have no header: its first row is {listed(names)}. Name the "
            f"columns with --columns {flag} (or, if it is no table, give its --format)."
        )
    return SettingsError(
        f"{start} Its columns are {listed(names)}. Try {_field_flags(names, columns, roles)} "
        "(or --columns, if that row is no header, or --delimiter, if it was split wrongly)."
    )


def label_hint(table: Table, spare: list[int]) -> str | None:
    """The flag for the `spare` column that holds labels, if one clearly does."""
    found = _label_column(table.names, *_named_columns(table, spare))
    return None if found is None else _field_flag("label", table.names[found])


def text_hint(table: Table, spare: list[int]) -> str | None:
    """The flag for the `spare` column that holds text, if one clearly does."""
    found = _text_column(table.names, *_named_columns(table, spare))
    return None if found is None else _field_flag("text", table.names[found])


def instead_of_urls(table: Table, column: int) -> str | None:
    """A cell from a column that is read as URLs, if nearly all of it seems to be something else."""
    cells = [cell for row in table.sample for cell in row[column : column + 1] if cell]
    others = [cell for cell in cells if not (is_url(cell) or cell.startswith(("[", "#", "/")))]
    return listed(others[:1]) if len(others) > 0.8 * len(cells) else None


def listed(names: list[str]) -> str:
    named = [repr(name if len(name) <= 40 else name[:40] + "...") for name in names if name]
    return ", ".join(named[:_MAX_LISTED]) + (", ..." if len(named) > _MAX_LISTED else "")


def _named_columns(table: Table, spare: list[int]) -> tuple[list[Column], list[int]]:
    rows = [row for row in table.sample if len(row) == len(table.names)]
    return _columns(rows, len(table.names)), [at for at in spare if rows and table.names[at]]


def _columns(rows: Rows, width: int) -> list[Column]:
    return [[row[index][:_JUDGED_LENGTH].strip() for row in rows] for index in range(width)]


def _roles(names: list[str], columns: list[Column]) -> dict[int, str]:
    """The columns that clearly hold text, URLs and labels."""
    spare = list(range(len(columns)))
    urls = [at for at in spare if fmean(map(is_url, columns[at])) > 0.5]
    label = _label_column(names, columns, spare)
    text = _text_column(names, columns, [at for at in spare if at != label and at not in urls])
    url = urls[0] if len(urls) == 1 and text is None else None
    found = {"text": text, "url": url, "label": label}
    return {at: field for field, at in found.items() if at is not None}


def _label_column(names: list[str], columns: list[Column], among: list[int]) -> int | None:
    def evidence(at: int) -> int:
        name, values = folded(names[at]), set(map(spell_label, columns[at])) - {""}
        by_value = bool(values & GOOD_LABELS or values & BAD_LABELS)
        is_two_valued = values <= TWO_VALUES and bool(_VAGUE_LABEL_NAME.fullmatch(name))
        return 2 * by_value + 2 * bool(_LABEL_NAME.fullmatch(name)) + is_two_valued

    return _clear_winner({at: evidence(at) for at in among if _has_few_values(columns[at])}, 1)


def _text_column(names: list[str], columns: list[Column], among: list[int]) -> int | None:
    def evidence(at: int) -> float:
        # Ids are long too, and people's names have two words.
        words = fmean(len(_WORD.findall(cell)) for cell in columns[at])
        if _TEXT_NAME.fullmatch(folded(names[at])):
            return 4 * words
        return words if words >= 2 and len(set(columns[at])) > len(columns[at]) / 4 else 0

    return _clear_winner({at: evidence(at) for at in among}, 2)


def _clear_winner(evidence: dict[int, float], margin: float) -> int | None:
    best, second, *_ = [*sorted(evidence.values(), reverse=True), 0, 0]
    return max(evidence, key=evidence.__getitem__) if best > margin * second else None


def _has_few_values(column: Column) -> bool:
    short = fmean(0 < len(cell) <= _MAX_LABEL_LENGTH for cell in column) > 0.5
    return short and len(set(column)) <= max(2, len(column) // 4)


def _is_numeric(column: Column) -> bool:
    return fmean(bool(_NUMERIC.fullmatch(cell)) for cell in column) > 0.5


def _is_data(names: list[str], columns: list[Column], roles: dict[int, str]) -> bool:
    """Whether the first row is like those below it: its label recurs, or it holds content."""
    return (len(names) > 2 and _is_numeric(names)) or any(
        names[index] in columns[index]
        or not names[index]
        or (field == "text" and len(names[index].split()) > 3)
        or (field == "url" and is_url(names[index]))
        for index, field in roles.items()
    )


def _field_flags(names: list[str], columns: list[Column], roles: dict[int, str]) -> str:
    content = [_field_flag(field, names[at]) for at, field in roles.items() if field != "label"]
    labels = [_field_flag(field, names[at]) for at, field in roles.items() if field == "label"]
    if not content:
        is_numeric = fmean(map(_is_numeric, columns)) >= 0.5
        content = [_field_flag("features", "*") if is_numeric else "--field text=NAME"]
    return " ".join(content if "label" in map(folded, names) else content + labels)


def _field_flag(field: str, name: str) -> str:
    pair = f"{field}={name}"
    return f"--field {shlex.quote(pair) if pair.isprintable() else repr(pair)}"
