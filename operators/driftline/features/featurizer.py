"""Events as hashed sparse rows."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from driftline.features.attribution import Attribution, Part, Tracer
from driftline.features.content import Content
from driftline.features.fields import Fields, split
from driftline.features.hosts_only import with_hosts_for_urls
from driftline.features.scanner import Scanner
from driftline.features.spec import NEWEST_VERSION, FeatureSpec
from driftline.features.values import value_rows
from driftline.features.versions import DEFINITIONS
from driftline.features.versions.v2_lists import as_lists
from driftline.rows import Integers, Rows
from driftline.segments import Segment, assemble

__all__ = ["MAX_ROW_ENTRIES", "Featurizer", "Part"]

MAX_ROW_ENTRIES = 32_768

_DEFAULT_SPEC = FeatureSpec(NEWEST_VERSION)


class _Block(NamedTuple):
    """Rows of one kind, with the event that each belongs to."""

    kind: Segment
    rows: Rows
    events: Integers


class Featurizer:
    """Turns the content of events into rows.

    A row depends on its event and the spec alone. It has at most `MAX_ROW_ENTRIES` entries, all
    finite, and no content is refused.
    """

    def __init__(self, spec: FeatureSpec = _DEFAULT_SPEC) -> None:
        spec.check()
        self.spec = spec
        self._version = DEFINITIONS[spec.version]
        self._scanners = {name: Scanner(each, spec) for name, each in self._version.recipes.items()}

    def __reduce__(self) -> tuple[type, tuple[FeatureSpec]]:
        return Featurizer, (self.spec,)

    def rows(self, contents: Sequence[Content]) -> Rows:
        """Return one row for each content."""
        return self._rows(self._fields(contents), MAX_ROW_ENTRIES, None)

    def attribute(self, content: Content) -> Attribution:
        """Return the content's row, with where each entry comes from."""
        fields, tracer = self._fields([content]), Tracer()
        rows = (self._rows(fields, MAX_ROW_ENTRIES, each) for each in (None, tracer))
        return tracer.attribution(*rows)

    def _fields(self, contents: Sequence[Content]) -> Fields:
        read = with_hosts_for_urls(contents) if self.spec.hosts_only else contents
        return split(read, self._version)

    def _rows(
        self, fields: Fields, room: int, tracer: Tracer | None, *, mark: bool = False
    ) -> Rows:
        """With a `tracer`, the indices are its serial numbers."""
        blocks = list(self._columns(fields, tracer))
        if self._version.has_parts:
            blocks += self._parts(fields, tracer)
            blocks.sort(key=lambda block: block.kind)
        elif fields.forms["url"]:
            blocks.append(self._version_2_lists(fields, blocks, tracer))
        if len(blocks) == 1 and not mark:
            return blocks[0].rows
        has_parts = np.full(fields.count, mark)
        if self._version.has_parts:
            for block in blocks:
                if block.kind >= Segment.LINK:
                    has_parts[block.events] = True
            has_parts |= _has(blocks, Segment.TEXT) & _has(blocks, Segment.LINKS)
        return assemble(list(blocks), has_parts, room)

    def _columns(self, fields: Fields, tracer: Tracer | None) -> Iterator[_Block]:
        events = np.arange(fields.count)
        for name, recipe in self._version.recipes.items():
            if not any(strings := fields.strings.get(name, ())):
                continue
            if recipe.reach_of_runs:
                yield from self._text(name, strings, tracer)
            else:
                kind = Segment.CONTEXT if name == "header" else Segment.LINKS
                yield _Block(kind, self._scan(name, strings, tracer), events)
        for field, named in (("text", fields.signs), ("features", fields.features)):
            if named:
                rows = value_rows(named, self.spec)
                rows = tracer.named(field, named, rows) if tracer else rows
                yield _Block(Segment.CONTEXT, rows, events)

    def _text(self, name: str, texts: Sequence[str], tracer: Tracer | None) -> Iterator[_Block]:
        scanner = self._scanners[name]
        rows, runs, events = scanner.rows_and_runs(texts)
        if tracer:
            rows = tracer.scanned(name, texts, scanner.trace, rows)
            long = [texts[at] for at in np.unique(events)]
            runs = tracer.scanned(name, long, scanner.trace_runs, runs)
        yield _Block(Segment.TEXT, rows, np.arange(len(texts)))
        if len(runs):
            yield _Block(Segment.WORDS, runs, events)

    def _parts(self, fields: Fields, tracer: Tracer | None) -> Iterator[_Block]:
        for name, forms in fields.forms.items():
            if links := list(chain.from_iterable(forms.values())):
                events = np.repeat(list(forms), list(map(len, forms.values())))
                yield _Block(Segment.LINK, self._scan(name, links, tracer), events)
        if fields.attached:
            each = [
                self._rows(mails, MAX_ROW_ENTRIES // 2 // mails.count, tracer, mark=True)
                for mails in fields.attached.values()
            ]
            events = np.repeat(list(fields.attached), list(map(len, each)))
            yield _Block(Segment.ATTACHED, Rows.concatenate(each), events)

    def _scan(self, name: str, strings: Sequence[str], tracer: Tracer | None) -> Rows:
        rows = self._scanners[name].rows(strings)
        return tracer.scanned(name, strings, self._scanners[name].trace, rows) if tracer else rows

    def _version_2_lists(
        self, fields: Fields, blocks: list[_Block], tracer: Tracer | None
    ) -> _Block:
        lists, events = fields.forms["url"], np.arange(fields.count)
        urls = self._scan("url", list(chain.from_iterable(lists.values())), tracer)
        taken = sum((np.diff(block.rows.starts) for block in blocks), np.zeros_like(events))
        counts = [len(lists.get(at, ())) for at in range(fields.count)]
        return _Block(Segment.ATTACHED, as_lists(urls, counts, MAX_ROW_ENTRIES - taken), events)


def _has(blocks: list[_Block], kind: Segment) -> np.ndarray | bool:
    """Tell which events have entries of this kind."""
    sizes = [np.diff(block.rows.starts) for block in blocks if block.kind == kind]
    return sum(sizes) > 0
