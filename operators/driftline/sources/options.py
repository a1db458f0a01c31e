"""What the user says about the files."""

from dataclasses import dataclass

from driftline.errors import SettingsError
from driftline.events.entities import is_field
from driftline.events.fields import EventFormat, FieldMapping, merge_mappings

FORMATS = ("jsonl", "csv", "tsv", "parquet", "excel", "mbox", "index")
OTHER_COLUMNS = "*"
"""As the source of `features`: every column that no other field reads."""


@dataclass(frozen=True)
class FileOptions:
    """How to read files. Each attribute is the flag of the same name, and is checked at once."""

    format: str | None = None
    """One of `FORMATS`, for standard input and files whose name does not tell."""
    columns: tuple[str, ...] = ()
    """The column names of a table that has no header."""
    delimiter: str | None = None
    encoding: str | None = None
    fields: tuple[tuple[str, str], ...] = ()
    """(Event field, source) pairs."""
    keep: tuple[str, ...] = ()
    decimal_comma: bool = False
    shuffle: bool = False
    seed: int = 0
    stored_fields: FieldMapping = ()
    """A loaded model's mapping. A file need not have its columns."""
    signal_sources: tuple[str, ...] = ()
    """The source of each entity, and last that of the time."""
    typed: tuple[str, ...] = ()
    """Other columns whose cells are numbers, booleans or JSON where they look so."""

    def __post_init__(self) -> None:
        if self.format is not None and self.format not in FORMATS:
            raise SettingsError(f"--format is one of {', '.join(FORMATS)}, not {self.format!r}.")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise SettingsError(
                f"--delimiter {self.delimiter!r} cannot separate cells. Give one character other "
                "than a quote or a line break, such as ';', or the word tab."
            )
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, ValueError):
            raise SettingsError(
                f"--encoding {self.encoding!r} is not a text encoding that Python knows. "
                "Common ones are utf-8, latin-1, cp1252 and utf-16."
            ) from None

    @property
    def separator(self) -> str | None:
        """The character that `delimiter` stands for."""
        return "\t" if self.delimiter in ("tab", "TAB", r"\t") else self.delimiter

    @property
    def other_columns(self) -> bool:
        """Whether all columns that are left are features."""
        return ("features", OTHER_COLUMNS) in merge_mappings(self.fields, self.stored_fields)

    def sources_of(self, *fields: str) -> list[str]:
        """The keys that these event fields, or "entity" and "time", are read from."""
        sources = EventFormat(self.fields, stored=self.stored_fields).sources()
        sources["entity"] = list(filter(is_field, self.signal_sources[:-1]))
        sources["time"] = list(filter(is_field, self.signal_sources[-1:]))
        return [source for field in fields for source in sources[field]]
