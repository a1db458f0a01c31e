"""The policy that a replica's fold has in force. Without one, nothing of CEL is imported."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from driftline.clock import Clock, Timer
from driftline.fold.policy_state import PolicyState
from driftline.replication.list_store import ListStore

if TYPE_CHECKING:
    from driftline.policy.policy import Policy
    from driftline.replication.policy_loader import PolicyLoader

_RETRY_SECONDS = 60


class LivePolicy:
    def __init__(self, store: ListStore, clock: Clock) -> None:
        self._store = store
        self._retry = Timer(clock, _RETRY_SECONDS)
        self._loader: PolicyLoader | None = None
        self._state: PolicyState | None = None
        self._policy: Policy | None = None

    def of(self, state: PolicyState) -> "Policy | None":
        """Blocks while it reads a newly imported list, and may raise `Unavailable`."""
        if state.current is None:
            return None
        if self._loader is None:
            from driftline.replication.policy_loader import PolicyLoader

            self._loader = PolicyLoader(self._store)
        if state is not self._state or (self._loader.has_lost_a_list and self._retry.fires()):
            self._policy, self._state = self._loader.load(state), state
            self._retry.restart()
        return self._policy

    def chunks(self) -> Mapping[bytes, bytes]:
        """Return the stored form of the lists in use, by digest. Any thread may call it."""
        return self._loader.chunks if self._loader else {}
