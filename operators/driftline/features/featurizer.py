"""Events as hashed sparse rows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from driftline.features.attribution import Part, covered_parts, share_out
from driftline.features.content import Content
from driftline.features.fields import split
from driftline.features.scanner import Scanner
from driftline.features.spec import NEWEST_VERSION, FeatureSpec
from driftline.features.url_lists import as_lists, most_entries
from driftline.features.values import value_rows
from driftline.features.versions import DEFINITIONS
from driftline.rows import Rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

__all__ = ["MAX_ROW_ENTRIES", "Featurizer", "Part"]

MAX_ROW_ENTRIES = 32_768

_DEFAULT_SPEC = FeatureSpec(NEWEST_VERSION)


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
        fields = split(contents, self._version)
        blocks = [
            scanner.rows(strings)
            for name, scanner in self._scanners.items()
            if any(strings := getattr(fields, name))
        ]
        blocks += [
            value_rows(named, self.spec) for named in (fields.signs, fields.features) if named
        ]
        if fields.url_lists:
            urls = self._scanners["url"].rows([url for urls in fields.url_lists for url in urls])
            taken = sum((np.diff(block.starts) for block in blocks), np.zeros(len(contents), int))
            blocks.append(as_lists(urls, list(map(len, fields.url_lists)), MAX_ROW_ENTRIES - taken))
        return _side_by_side(blocks) if blocks else Rows.empty(len(contents))

    def attribute(self, content: Content) -> tuple[Rows, list[Part], "csr_array"]:
        """Return the content's row, its parts, and each part's share in each entry of the row.

        The shares have a line for each part and a column, which sums to 1, for each entry.
        """
        fields = split([content], self._version)
        covered = []
        for name, scanner in self._scanners.items():
            for string in getattr(fields, name):
                field = "text" if name == "body" else name
                covered += covered_parts(field, string, scanner.trace(string))
        for field, named in (("text", fields.signs), ("features", fields.features)):
            covered += [[Part(field, name)] for event in named for name, _ in event]
        room = MAX_ROW_ENTRIES - len(covered)
        for url in (listed := fields.url_lists[0] if fields.url_lists else []):
            traces = self._scanners["url"].trace(url)[: most_entries(len(listed), room)]
            covered += [[Part("url", "(list)")], *covered_parts("url", url, traces)]
        return self.rows([content]), *share_out(covered)


def _side_by_side(blocks: list[Rows]) -> Rows:
    if len(blocks) == 1:
        return blocks[0]
    by_event = np.arange(len(blocks) * len(blocks[0])).reshape(len(blocks), -1).T.ravel()
    pieces = Rows.concatenate(blocks).take(by_event)
    return Rows(pieces.starts[:: len(blocks)].copy(), pieces.indices, pieces.values)
