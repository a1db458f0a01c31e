"""The chunks of a model that is on its way through the log."""

import hashlib

from driftline.events.limits import MAX_SNAPSHOT_BYTES
from driftline.fold.log import Stage

# A command writes its chunks back to back, so such a pause means that it has died.
ABANDONED_MS = 15_000


class Staging:
    """Collects the chunks of one deployment at a time."""

    def __init__(self, deployment: str, chunks: list[bytes], idle_since: int | None) -> None:
        self.deployment = deployment
        self.chunks = list(chunks)
        self.idle_since = idle_since
        """The timestamp of the first other record after the last chunk."""

    def add(self, chunk: Stage) -> None:
        """Raise `ValueError` if the model grows too large."""
        if chunk.index == 0 and chunk.deployment != self.deployment:
            self.deployment, self.chunks = chunk.deployment, []
        # A resent chunk is ignored, and a missing one fails the checksum at the switch.
        if chunk.deployment == self.deployment and chunk.index == len(self.chunks):
            if sum(map(len, self.chunks)) + len(chunk.data) > MAX_SNAPSHOT_BYTES:
                raise ValueError("the staged model is too large")
            self.chunks.append(chunk.data)
            self.idle_since = None

    def whole(self, deployment: str, checksum: str) -> bytes:
        """Return the staged bytes, or raise `ValueError` unless they have this SHA-256."""
        if deployment != self.deployment:
            raise ValueError("another deployment came in between, or this one stalled")
        data = b"".join(self.chunks)
        if hashlib.sha256(data).hexdigest() != checksum:
            raise ValueError("the staged model is incomplete")
        return data

    def drop_if_abandoned(self, timestamp: int) -> None:
        """Note the time of a worker's record. A command's clock may be far from theirs."""
        if self.chunks and self.idle_since is None:
            self.idle_since = timestamp
        if self.idle_since is not None and timestamp - self.idle_since > ABANDONED_MS:
            self.clear()

    def clear(self) -> None:
        self.deployment, self.chunks, self.idle_since = "", [], None
