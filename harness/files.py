"""Saving a file and reading it back as events."""

import json

from driftline.sources import EventFiles, FileOptions


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return str(path)


def lines_and_values(*sources, **options):
    batches = EventFiles(sources, FileOptions(**options))
    return [pair for batch in batches for pair in zip(batch.offsets, batch.values, strict=True)]


def read(*sources, **options):
    return [json.loads(value) for _, value in lines_and_values(*sources, **options)]
