"""Compiles the kernels into the package. Its build runs `python -m driftline.precompile`.

A kernel is compiled for the types of its arguments, so this calls each one as the product does.
"""

import io
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import chdir, redirect_stdout

import numpy as np

from driftline.cli import driftline
from driftline.features.content import Content
from driftline.features.featurizer import Featurizer
from driftline.features.spec import VERSIONS, FeatureSpec
from driftline.jit import store
from driftline.models.blend import Blend
from driftline.models.iis import IIS, IISClassifier
from driftline.models.learner import Learner, warm_up
from driftline.models.lslda import LSLDA
from driftline.models.solvers.linear import MOST_STEPS
from driftline.models.spec import SOLVERS, ModelSpec
from driftline.overrides import new_settings
from driftline.rows import Rows
from driftline.settings import Settings
from driftline.worker.startup import compile_kernels

_ESTIMATORS = {"blend": (Blend,), "lslda": (LSLDA,), "iis": (IISClassifier, IIS)}
_COMMANDS = (
    "demo --json --output events.jsonl",
    "replay events.jsonl --json --predictions predictions.jsonl --save model --label-window 60 "
    "--max-fpr 0.01 --benign benign --audit-rate 0.02 --review-rate 0.08 --labels-for review",
    "explain --json --load model --text see:http://a.example",
)


def main() -> None:
    """Make the package's folder of machine code hold what the product runs, and nothing else."""
    # Models and features share few kernels, so little is compiled twice.
    with ProcessPoolExecutor(min(os.cpu_count() or 1, len(SOLVERS) + 1)) as pool:
        jobs = [pool.submit(_run_features), *(pool.submit(_run_model, name) for name in SOLVERS)]
        for job in as_completed(jobs):
            store.used |= job.result()
    _write_used()
    for settings in (Settings(), new_settings()):
        compile_kernels(settings)
    _run_commands()
    _write_used()
    for path in store.BUILT.iterdir():
        if path.name not in store.used:
            path.unlink()


def _run_features() -> dict[str, bytes]:
    for version in VERSIONS:
        featurizer = Featurizer(FeatureSpec(version))
        featurizer.warm_up()
        featurizer.attribute(Content(text="text", url="url"))
    return store.used


def _run_model(model: str) -> dict[str, bytes]:
    for solver in SOLVERS[model]:
        warm_up(ModelSpec(model, solver))
        _explain(Learner(ModelSpec(model, solver), 1))
        # Estimators hold their values as float64, where a pipeline has float32.
        for kind in _ESTIMATORS[model] if solver != "auto" else ():
            estimator = kind(solver=solver)
            for number in range(MOST_STEPS + 1):
                estimator.learn_one({"value": number}, number % 2)
            for method in ("predict_proba_one", "transform_one"):
                if hasattr(estimator, method):
                    getattr(estimator, method)({"value": 1})
    return store.used


def _explain(learner: Learner) -> None:
    row = Rows(np.arange(2), np.zeros(1, np.uint32), np.ones(1, np.float32))
    for target in range(2):
        learner.add_class()
        learner.learn(row, np.array([target], np.int32), np.array([True]))
    learner.contributions(row)
    learner.unseen(row)


def _run_commands() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(io.StringIO()):
        for command in _COMMANDS:
            driftline(command.split(), standalone_mode=False)


def _write_used() -> None:
    for name in store.used:
        store.write(store.BUILT, name)


if __name__ == "__main__":
    main()
