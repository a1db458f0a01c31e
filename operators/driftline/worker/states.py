"""The states of the worker's loop, and the legal moves between them."""

from enum import Enum, auto


class State(Enum):
    READING = auto()
    """Between sub-batches. What was polled and not yet delivered may be served."""
    DELIVERING = auto()
    """A sub-batch is scored, and its outputs, labels and offsets are on their way."""
    FINISHING = auto()
    """As `DELIVERING`, but the rest of what was polled is stale."""
    REWINDING = auto()
    """Between sub-batches. The input is read again from what was last delivered."""

    @property
    def has_batch_in_flight(self) -> bool:
        return self in (State.DELIVERING, State.FINISHING)

    def after(self, cause: "Cause") -> "State":
        """Raises `KeyError` for a move that the loop must never make."""
        return _MOVES[self, cause]


class Cause(Enum):
    SCORED = auto()
    DELIVERED = auto()
    INVALIDATED = auto()
    """A rebalance, or a change of the features or the label window, made polled records stale."""
    FAILED = auto()
    """The broker is out of reach, and the sub-batch in flight is given up."""
    REWOUND = auto()


_MOVES = {
    (State.READING, Cause.SCORED): State.DELIVERING,
    (State.READING, Cause.INVALIDATED): State.REWINDING,
    (State.DELIVERING, Cause.DELIVERED): State.READING,
    (State.DELIVERING, Cause.INVALIDATED): State.FINISHING,
    (State.FINISHING, Cause.INVALIDATED): State.FINISHING,
    (State.FINISHING, Cause.DELIVERED): State.REWINDING,
    (State.REWINDING, Cause.INVALIDATED): State.REWINDING,
    (State.REWINDING, Cause.REWOUND): State.READING,
} | {(state, Cause.FAILED): State.REWINDING for state in State}
