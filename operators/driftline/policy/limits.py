"""The stated limits on a policy and its lists. docs/policy.md names each."""

import re

from driftline.errors import SettingsError

MAX_POLICY_BYTES = 256 << 10
MAX_RULES = 200
MAX_NAME_LENGTH = 100
MAX_LISTS = 100
MAX_ENTRY_LENGTH = 8192
MAX_IMPORTED_ENTRIES = 10_000_000
# What `list add` and `list remove` change is in every snapshot, unlike what is imported.
MAX_EDITED_ENTRIES = 100_000


def check_list_name(name: str) -> None:
    if not re.fullmatch(rf"\w[\w .-]{{0,{MAX_NAME_LENGTH - 1}}}", name):
        raise SettingsError(
            f"{name[:MAX_NAME_LENGTH]!r} is no name for a list. Use up to {MAX_NAME_LENGTH} "
            "letters, digits, dots, dashes and spaces."
        )
