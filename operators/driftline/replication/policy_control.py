"""Checking, comparing and applying a pipeline's policy, for the commands and the console."""

import difflib
from typing import NamedTuple

from driftline.fold.fold import Fold
from driftline.fold.log import ApplyPolicy
from driftline.fold.policy_state import NO_BENIGN_LABEL
from driftline.policy.checks import check_benign, check_conditions, check_lists, missing_entities
from driftline.policy.file import PolicyFile, parse_policy
from driftline.replication.control import Controller
from driftline.settings import benign_label


class PolicyChange(NamedTuple):
    """What applying a checked policy would do."""

    file: PolicyFile
    based_on: int
    """The version of the policy that it would replace, or 0."""
    diff: list[str]
    """The lines of a unified diff. With none, nothing changes."""
    summary: list[str]
    notes: list[str]


def plan_policy(fold: Fold, text: str, source: str = "The policy") -> PolicyChange:
    """Raise `SettingsError` unless the pipeline can use this. A `PolicyError` has the line."""
    file = parse_policy(text, source)
    check_conditions(file)
    check_lists(file, fold.policy.lists, "make it with `driftline list add NAME` or `list import`")
    check_benign(fold.settings, fold.model.classes)
    current = fold.policy.current
    before, version = (current.record.text, current.version) if current else ("", 0)
    old_name = f"version {version}" if current else "no policy"
    lines = before.splitlines(), text.splitlines()
    diff = list(difflib.unified_diff(*lines, old_name, source, lineterm=""))
    return PolicyChange(
        file, version, diff, _summary(parse_policy(before), file), _notes(fold, file)
    )


def apply_policy(controller: Controller, change: PolicyChange) -> int:
    """Return the version from which it decides. It is refused if another came after the plan."""
    return controller.submit(ApplyPolicy(change.file.text, change.based_on))


def _summary(old: PolicyFile, new: PolicyFile) -> list[str]:
    before, after = ({rule.name: rule for rule in file.rules} for file in (old, new))
    lines = [f"removes the rule {name!r}" for name in before if name not in after]
    for name, rule in after.items():
        if before.get(name) != rule:
            effect = f"{rule.action}, in shadow" if rule.shadow else rule.action
            lines.append(f"{'changes' if name in before else 'adds'} the rule {name!r} ({effect})")
    if [name for name in before if name in after] != [name for name in after if name in before]:
        lines.append("changes the order of the rules")
    for name in {**old.lists, **new.lists}:
        had, has = (set(file.lists.get(name, ())) for file in (old, new))
        if had != has:
            lines.append(f"changes the list {name!r} (+{len(has - had):,}, -{len(had - has):,})")
    return lines


def _notes(fold: Fold, file: PolicyFile) -> list[str]:
    notes = missing_entities(file, fold.settings)
    if benign_label(fold.settings, fold.model.classes) is None:
        notes.append(NO_BENIGN_LABEL)
    if file.asks_for_reviews and not fold.settings.has_review_queue:
        notes.append(
            "A `review` rule turns on the review and label topics and a label window. Late labels "
            "are then samples only if an audit drew them: `driftline set --audit-rate 0.02`."
        )
    return notes
