"""Counts matches and errors by rule. A rule's series go with it, so their number is bounded."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from driftline.monitoring.metric_definitions import Metric
from driftline.monitoring.metrics import Reading

if TYPE_CHECKING:
    from driftline.policy.file import Rule
    from driftline.policy.policy import Matches


class RuleCounters:
    def __init__(self, matches: Metric, errors: Metric) -> None:
        self._metrics = matches, errors
        self._rules: Sequence[Rule] = ()
        self._counts: dict[tuple[str, str], list[int]] = {}

    def follow(self, rules: Sequence["Rule"]) -> None:
        """Start the series of these rules at 0, so that `rate()` sees their first step."""
        if rules is not self._rules:
            keys = ((rule.name, "shadow" if rule.shadow else rule.action) for rule in rules)
            self._rules, self._counts = rules, {key: self._counts.get(key, [0, 0]) for key in keys}

    def count(self, matches: "Matches") -> None:
        self.follow(matches.rules)
        found = matches.matched.sum(axis=1).tolist(), matches.failed.sum(axis=1).tolist()
        for counts, matched, failed in zip(self._counts.values(), *found, strict=True):
            counts[0] += matched
            counts[1] += failed

    def readings(self) -> Iterator[Reading]:
        for labels, counts in self._counts.items():
            for metric, count in zip(self._metrics, counts, strict=True):
                yield Reading(metric, count, labels)
