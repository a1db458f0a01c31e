"""A bound on the memory that requests in progress hold together."""

from dataclasses import dataclass

from driftline.server import limits
from driftline.web.refusal import Refusal


@dataclass
class MemoryBudget:
    used: int = 0


class Reservation:
    """One request's share of the budget, which it gives back at the end of a `with` block."""

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self._size = 0

    def __enter__(self) -> "Reservation":
        return self

    def __exit__(self, *_: object) -> None:
        self._budget.used -= self._size

    def grow_to(self, size: int) -> None:
        """Small requests are never refused, so that large ones cannot crowd them out."""
        self._budget.used += size - self._size
        self._size = size
        if size > limits.ALWAYS_ADMITTED_BYTES and self._budget.used > limits.MAX_BYTES_IN_PROGRESS:
            detail = "too many large requests are in progress; try again"
            raise Refusal(503, "busy", detail, {"Retry-After": "1"})
