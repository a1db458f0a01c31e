from collections.abc import Sequence

from msgspec import Raw

from driftline.mentions import Mentions

def as_json(mentions: Mentions, entities: Sequence[str]) -> list[Raw]: ...
