from driftline.models.parts.judge import Judge
from driftline.rows import Floats, Integers, Mask

class BlendJudge(Judge):
    def use(
        self, table: Floats, constant: Floats, unit: float, mixer_arrays: tuple[Floats, ...]
    ) -> None: ...
    def logits(self) -> Floats: ...
    def learn(
        self, beta: float, ridge: float, labels: Integers, calibrates: Mask, stop_from: int
    ) -> tuple[Floats, float]: ...
