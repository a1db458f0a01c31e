"""Applies the commands on a policy and its lists. No condition is compiled, or evaluated, here."""

from msgspec.structs import replace

from driftline.fold import log
from driftline.fold.policy_state import PolicyState, Revision
from driftline.settings import Settings


def apply_policy_command(
    state: PolicyState, settings: Settings, record: log.PolicyCommand, version: int, now: int
) -> tuple[PolicyState, Settings]:
    """Return both as they are after the record, or raise `ValueError` or `SettingsError`."""
    from driftline.policy.file import parse_policy  # Only a pipeline with a policy pays for it.

    if isinstance(record, log.ApplyPolicy):
        state = state.with_policy(Revision(version, now, record))
    else:
        state = state.with_list_command(record, version, now)
    if state.current and isinstance(record, log.ApplyPolicy | log.DeleteList):
        file = parse_policy(state.current.record.text)
        if missing := sorted(file.list_names.difference(file.lists, state.lists)):
            raise ValueError(f"the policy would lack its list {missing[0]!r}")
        settings = replace(settings, review_rules=file.asks_for_reviews).for_live_traffic()
    return state, settings
