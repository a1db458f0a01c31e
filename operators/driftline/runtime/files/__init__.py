"""Files as people saved them, streamed as batches of JSON events."""

from driftline.runtime.files.event_files import EventFiles
from driftline.runtime.files.options import FileOptions

__all__ = ["EventFiles", "FileOptions"]
