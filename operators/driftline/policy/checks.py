"""What is checked before a policy decides anything. Each failure names its line."""

import re
from collections.abc import Collection, Sequence

from driftline.errors import SettingsError
from driftline.policy.conditions import compile_condition, is_boolean
from driftline.policy.file import PolicyFile
from driftline.policy.policy import compile_rules
from driftline.policy.references import VARIABLES
from driftline.settings import Settings, benign_label

_SIGNALS = ("minute", "hour", "day", "age", "idle", "bad", "good", "distinct")
_LIBRARY_ERROR = re.compile(r"<input>:(-?\d+):-?\d+: (.*?)(?: \(in container ''\))?$", re.MULTILINE)


def check_conditions(file: PolicyFile) -> None:
    """Raise `PolicyError` for a condition that no pipeline could evaluate."""
    for index, (rule, found) in enumerate(zip(file.rules, file.references, strict=True)):
        try:
            expression = compile_condition(rule.when)
        except RuntimeError as error:
            raise file.error(index, *_explained(str(error))) from None
        if not is_boolean(expression):
            raise file.error(index, "is not true or false. Compare its value, as in score > 0.9.")
        if not all(call.name for call in found.list_calls):
            raise file.error(index, "must name its list by a plain string, as in listed('vip', …).")
        for variable, path, _ in found.reads:
            if variable == "signals" and path[1:] and path[1] not in _SIGNALS:
                raise file.error(index, f"reads {path[1]!r}. Use one of {', '.join(_SIGNALS)}.")
        for pattern in found.patterns:
            error_text = compile_condition(f"''.matches({pattern})").eval().value()
            if isinstance(error_text, str):
                problem = error_text.removeprefix("INVALID_ARGUMENT: ")
                raise file.error(index, f"has an {problem}. The syntax is RE2's.")
    try:
        compile_rules(file)
    except RuntimeError as error:
        raise SettingsError(f"{file.source} {_explained(str(error))[0]} Simplify it.") from None


def check_lists(file: PolicyFile, known: Collection[str], remedy: str) -> None:
    """Raise `PolicyError` for a list that is neither in the file nor known. NAME is its name."""
    for index, found in enumerate(file.references):
        for name in (call.name or "" for call in found.list_calls):
            if name not in known and name not in file.lists:
                others = ", ".join(map(repr, sorted({*known, *file.lists}))) or "none"
                raise file.error(
                    index,
                    f"uses the list {name!r}, which does not exist (there are: {others}). Declare "
                    f"it under [lists], or {remedy.replace('NAME', name)}.",
                )


def missing_entities(file: PolicyFile, settings: Settings) -> list[str]:
    """Warn of each rule that reads an entity which this model lacks. A later one may have it."""
    entities, warnings = dict(settings.features.entities), []
    for index, found in enumerate(file.references):
        read = {path[0] for variable, path, _ in found.reads if variable == "signals" and path}
        for name in sorted(read.difference(entities)):
            problem = f"fails where it needs signals.{name}, as there is no --entity {name}=SOURCE."
            warnings.append(str(file.error(index, problem)))
    return warnings


def check_benign(settings: Settings, classes: Sequence[str]) -> None:
    """Raise `SettingsError` if neither a score nor the model's own action can be told."""
    if len(classes) > 1 and benign_label(settings, classes) is None:
        raise SettingsError(
            "A policy must know the label of good events. Give the model --benign with one of "
            f"{', '.join(map(repr, classes))}."
        )


def _explained(message: str) -> tuple[str, int]:
    """Return the library's complaint with a remedy, and its line within the condition."""
    match = _LIBRARY_ERROR.search(message)
    problem = match[2].removesuffix(" [INVALID_ARGUMENT]") if match else message
    hint = ""
    if "(double, int)" in problem or "(int, double)" in problem:
        hint = " Compare `score` with 1.0 rather than 1, and `campaign_size` with whole numbers."
    elif "undeclared" in problem:
        hint = f" A condition has {', '.join(VARIABLES)}; a record's fields are event.NAME."
    return f"does not compile: {problem}.{hint}", max(1, int(match[1])) if match else 1
