from typing import Literal

from driftline.rows import Floats, Integers, Mask

def follow(
    state: Floats, logits: Floats, rival: Floats, labels: Integers, samples: Mask,
    on_trial: bool, is_blend: bool, at: int,
) -> tuple[Literal["alarm", "promotion", "dismissal"] | None, int]: ...  # fmt: skip
def count_errors(state: Floats, errors: Mask) -> None: ...
