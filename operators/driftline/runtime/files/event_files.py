"""Sources, read in turn as batches of records."""

import os
from collections.abc import Iterator, Sequence

from driftline.errors import SettingsError
from driftline.pipeline.records import Records
from driftline.runtime.files.blocks import Progress, read_blocks
from driftline.runtime.files.json_lines import read_json_lines
from driftline.runtime.files.options import FileOptions


class EventFiles:
    def __init__(self, sources: Sequence[str], options: FileOptions) -> None:
        for path in sources:
            if path != "-" and not os.path.exists(path):
                raise SettingsError(f"There is no file {path!r}.")
        self._sources, self._options, self._progress = sources, options, Progress()
        self.total_bytes = None if "-" in sources else sum(map(os.path.getsize, sources))

    @property
    def bytes_read(self) -> int:
        return self._progress.bytes_read

    def __iter__(self) -> Iterator[Records]:
        for path in self._sources:
            blocks = read_blocks(path, self._progress)
            for offsets, values in read_json_lines(blocks, path, self._options.encoding):
                n = len(values)
                records = Records([path] * n, [0] * n, offsets, [0] * n, [None] * n, [*values])
                for start in range(0, n, 2000):
                    yield records[start : start + 2000]
