"""Dead letters for the records that passed for late labels, and that no event claimed."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from driftline.clock import Clock, Steps, Timer
from driftline.events.batch import Rejection
from driftline.events.changes import Reread
from driftline.events.decoding import Reason
from driftline.events.records import Partition, Records
from driftline.fold.fold import Fold
from driftline.fold.log import Join
from driftline.labels.records import Place
from driftline.labels.unclaimed import UNCLAIMED
from driftline.monitoring import metric_definitions as m
from driftline.monitoring.metrics import Metrics
from driftline.replication.replica import Replica
from driftline.worker.intake import Intake
from driftline.worker.outbox import Outbox

_AT_ONCE = 2000
_LOOK_SECONDS = 1.0
_WAIT_SECONDS = 0.1
# Seeking costs about as much as reading this many records.
_WIDEST_GAP = 1000


class UnclaimedWriter:
    """Reads such records again from this worker's partitions, as the fold has only their places."""

    def __init__(
        self, intake: Intake, reread: Reread, outbox: Outbox, metrics: Metrics, clock: Clock
    ) -> None:
        self._intake = intake
        self._reread = reread
        self._outbox = outbox
        self._metrics = metrics
        self._clock = clock
        self._timer = Timer(clock, _LOOK_SECONDS)

    def write_due(self, replica: Replica) -> Steps[None]:
        """Write the dead letters, and then say so in the log. A crash in between repeats them."""
        fold = replica.fold
        is_overfull = len(fold.unclaimed) > fold.settings.label_capacity + _AT_ONCE
        if not (fold.unclaimed and (self._timer.fires() or is_overfull)):
            return
        while due := self._due(replica.fold):
            for partition, offsets in due.items():
                for records in self._read(partition, offsets):
                    yield from self._reject(records, set(offsets))
            places = [Place(self._intake.origin(at), offset) for at in due for offset in due[at]]
            offset = yield from self._outbox.append(
                Join([], replica.fold.settings.features, rejected=places)
            )
            while replica.position <= offset:
                replica.follow(_WAIT_SECONDS)
                yield
            if len(places) < _AT_ONCE:
                return

    def _due(self, fold: Fold) -> dict[Partition, list[int]]:
        owned = {self._intake.origin(partition): partition for partition in self._intake.owned}
        places = fold.unclaimed.due(fold.settings, round(1000 * self._clock.now()))
        due = defaultdict(list)
        for place in islice((place for place in places if place.origin in owned), _AT_ONCE):
            due[owned[place.origin]].append(place.offset)
        return due

    def _read(self, partition: Partition, offsets: list[int]) -> Iterator[Records]:
        first = offsets[0]
        for last, following in zip(offsets, [*offsets[1:], None], strict=True):
            if following is None or following - last > _WIDEST_GAP:
                yield from self._reread(partition, range(first, last + 1))
                first = following or 0

    def _reject(self, records: Records, offsets: set[int]) -> Steps[None]:
        wanted = [at for at, offset in enumerate(records.offsets) if offset in offsets]
        letters = [Rejection(at, Reason.NO_CONTENT, UNCLAIMED) for at in wanted]
        yield from self._outbox.reject(records, letters)
        self._metrics.add(m.DEAD_LETTERS, len(letters), Reason.NO_CONTENT.value)
