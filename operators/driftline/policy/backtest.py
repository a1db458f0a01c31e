"""What a policy did, or would have done, to labelled events."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from driftline.events.limits import MAX_CLASSES
from driftline.features.content import Content
from driftline.policy.file import Rule
from driftline.policy.policy import NO_RULE, Matches

_EXAMPLES_A_LABEL = 2
_EXAMPLE_LENGTH = 200

# Which label is the benign one may be known only at the end.
_ByLabel = Counter[str | None]


@dataclass
class _RuleResult:
    matched: _ByLabel = field(default_factory=Counter)
    changed: _ByLabel = field(default_factory=Counter)
    decided: int = 0
    errors: int = 0
    examples: list[dict[str, Any]] = field(default_factory=list)


class Backtest:
    """Counts for each rule, and for the actions with and without the rules."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._results = {rule: _RuleResult() for rule in rules}
        self._actions = {of: Counter[tuple[str, str | None]]() for of in ("model", "policy")}

    def add(
        self,
        matches: Matches,
        model_actions: Sequence[str],
        ids: Sequence[str],
        contents: Sequence[Content],
        labels: Sequence[str | None],
    ) -> None:
        """Count a batch. `model_actions` are those of the model alone."""
        self._actions["model"].update(zip(model_actions, labels, strict=True))
        self._actions["policy"].update(zip(matches.actions(model_actions), labels, strict=True))
        deciding = matches.deciding.tolist()
        for index, (rule, result) in enumerate(self._results.items()):
            result.errors += int(matches.failed[index].sum())
            for at in np.flatnonzero(matches.matched[index]).tolist():
                label = labels[at]
                result.matched[label] += 1
                result.decided += deciding[at] == index
                # A shadow rule counts what it would change in its place.
                is_first = deciding[at] == NO_RULE or deciding[at] >= index
                result.changed[label] += is_first and model_actions[at] != rule.action
                if (
                    result.matched[label] <= _EXAMPLES_A_LABEL
                    and len(result.matched) <= MAX_CLASSES
                ):
                    example = {"id": ids[at], "label": label, "model": model_actions[at]}
                    result.examples.append(example | {"content": _excerpt(contents[at])})

    def summary(self, benign: str | None) -> dict[str, Any]:
        """Return `rules` and `actions`. Every label but the benign one is bad."""

        def split(counts: _ByLabel, total: str = "events") -> dict[str, int]:
            good = counts[benign] if benign else 0
            return {
                total: counts.total(),
                "bad": counts.total() - counts[None] - good,
                "good": good,
            }

        def with_action(counts: Counter[tuple[str, str | None]], action: str) -> _ByLabel:
            return Counter({label: n for (given, label), n in counts.items() if given == action})

        rules = {
            rule.name: {
                "action": rule.action,
                "shadow": rule.shadow,
                "when": rule.when,
                **split(result.matched, "matched"),
                "decided": result.decided,
                "changed": split(result.changed),
                "errors": result.errors,
                "examples": result.examples,
            }
            for rule, result in self._results.items()
        }
        actions = {
            of: {one: split(with_action(counts, one)) for one in ("allow", "review", "block")}
            for of, counts in self._actions.items()
        }
        return {"rules": rules, "actions": actions}


def _excerpt(content: Content) -> str:
    urls = [content.url] if isinstance(content.url, str) else content.url or []
    parts = filter(None, [*urls[:10], content.text, content.email, content.features])
    text = " ".join(str(part)[:_EXAMPLE_LENGTH] for part in parts)[:_EXAMPLE_LENGTH]
    return text.encode(errors="replace").decode()
