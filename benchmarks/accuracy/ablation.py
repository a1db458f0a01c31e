"""What each input of the blend's mixer earns, and how well the whole is calibrated."""

from collections.abc import Iterator

import numpy as np
from scipy.special import log_softmax

from benchmarks.accuracy.runs import judged_events, targets_of
from benchmarks.accuracy.streams import Event
from driftline.models.parts.learner import _FIRST_WEIGHTS, wholes
from driftline.models.solvers import summaries as inputs
from driftline.models.solvers.blend import BlendSolver
from driftline.models.solvers.mixer import Mixer
from driftline.overrides import new_settings
from harness.wrong_labels import rows_of

_LEFT_OUT = {
    "all votes": [inputs.VOTE, inputs.RARE_VOTE, inputs.LOUD_VOTE],
    "both fits": [inputs.FIT, inputs.RARE_FIT],
    "rare fit": [inputs.RARE_FIT],
    "mean vote": [inputs.VOTE],
    "rare vote": [inputs.RARE_VOTE],
    "loud vote": [inputs.LOUD_VOTE],
    "prior": [inputs.PRIOR],
    "unseen": [inputs.UNSEEN],
    "length": [inputs.LENGTH],
}
COLUMNS = ["stream", "calibration error", "log loss", *(f"without {name}" for name in _LEFT_OUT)]


def compare(name: str, events: list[Event]) -> Iterator[list[str]]:
    """Yield the log loss and its rise without some inputs. Parts and drift recovery are off."""
    if "features" in events[0]:
        return
    settings, targets = new_settings(), targets_of(events).astype(np.int32)
    n_classes, judged = targets.max() + 1, judged_events(targets)
    solver = BlendSolver(settings.model, settings.n_features)
    for _ in range(n_classes):
        solver.add_class()
    summaries = solver.learn(wholes(rows_of(events)), targets)

    def log_chances(left_out: list[int]) -> np.ndarray:
        kept = summaries * ~np.isin(np.arange(inputs.N_INPUTS), left_out)
        mixer = Mixer(n_classes, _FIRST_WEIGHTS)
        return log_softmax(mixer.learn(kept, targets, targets >= 0), axis=1)[judged]

    def loss(left_out: list[int]) -> float:
        return -float(np.take_along_axis(log_chances(left_out), targets[judged, None], 1).mean())

    chances, whole = np.exp(log_chances([])), loss([])
    confidence, is_right = chances.max(axis=1), chances.argmax(axis=1) == targets[judged]
    gaps = np.bincount(np.minimum(15 * confidence, 14).astype(int), confidence - is_right)
    rises = [f"{loss(left_out) / whole - 1:+.1%}" for left_out in _LEFT_OUT.values()]
    yield [name, f"{np.abs(gaps).sum() / len(chances):.4f}", f"{whole:.4f}", *rises]
