from driftline.mentions import Mentions
from driftline.rows import Floats, Integers

def rate_and_learn(
    slots: Integers,
    records: Floats,
    counts: Floats,
    totals: Floats,
    mentions: Mentions,
    labels: Integers | None,
    benign: int,
    guesses_benign: bool,
) -> int: ...
