"""Files as people saved them, streamed as batches of JSON events."""

from driftline.sources.event_files import EventFiles
from driftline.sources.list_files import list_entries
from driftline.sources.options import FileOptions

__all__ = ["EventFiles", "FileOptions", "list_entries"]
