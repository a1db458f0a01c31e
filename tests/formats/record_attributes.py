"""Lists what a pickle of each River estimator holds. Run it with a release, for its fixture."""

import json

from driftline import IIS, LSLDA, Blend, IISClassifier


def pickled_attributes():
    estimators = [
        *(Blend(solver=solver) for solver in ("auto", "diagonal")),
        *(LSLDA(solver=solver) for solver in ("auto", "dual", "diagonal")),
        *(kind(solver=name) for kind in (IIS, IISClassifier) for name in ("exact", "iterative")),
    ]
    for estimator in estimators:
        for number in range(6):
            estimator.learn_one({number % 3: 1.0, "size": number}, number % 2)
    return {name for estimator in estimators for name in _attributes(estimator)}


def _attributes(owner):
    kind = type(owner)
    if kind.__module__.startswith("driftline"):
        for name, value in getattr(owner, "__dict__", {}).items():
            yield f"{kind.__module__}.{kind.__name__}.{name}"
            yield from _attributes(value)


if __name__ == "__main__":
    print(json.dumps(sorted(pickled_attributes()), indent=0))
