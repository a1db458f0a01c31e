"""Policies for tests and benchmarks."""

import json

from driftline.events.documents import sent_records
from driftline.events.fields import EventFormat
from driftline.policy_file import load_policy
from driftline.scoring.predictions import as_lines
from driftline.scoring.step import Rules, Scorer
from harness.events import new_fold, read


def policy_text(*rules, **lists):
    """Each rule is (name, condition, action), with "shadow" after them if it is one."""
    lines = ["[lists]", *(f"{name} = {json.dumps(entries)}" for name, entries in lists.items())]
    for name, when, action, *shadow in rules:
        lines += ["", "[[rules]]", f'name = "{name}"', f"when = {json.dumps(when)}"]
        lines += [f'action = "{action}"', *["shadow = true" for _ in shadow]]
    return "\n".join(lines) + "\n"


def decide(text, events, lists=None, model=None, event_format=None):
    """Return the scoring step's decisions, and their predictions."""
    model, event_format = model or new_fold().model, event_format or EventFormat()
    rules = Rules(
        load_policy(text, "p.toml", lists or {}, model, ""), sent_records(event_format), 0
    )
    batch = read(events, event_format, features=model.settings.features)
    assert len(batch.events) == len(events), batch.rejections
    decisions = Scorer().score(batch.events, model, 0, rules=rules)
    return decisions, list(map(json.loads, as_lines(decisions, event_format).splitlines()))


def holds(condition, events, **lists):
    """Return for each event whether the condition matches, or None where it fails."""
    matches = decide(policy_text(("it", condition, "block")), events, lists)[0].ruling.matches
    pairs = zip(matches.matched[0].tolist(), matches.failed[0], strict=True)
    return [None if failed else matched for matched, failed in pairs]
