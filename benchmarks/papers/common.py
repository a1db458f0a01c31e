"""Reading the data sets, feeding River estimators, and showing results."""

import gzip
import json

import numpy as np
from matplotlib.figure import Figure


def read_events(folder, name):
    path = folder / f"{name}.jsonl.gz"
    if not path.is_file():
        raise SystemExit(f"{path} is missing. docs/papers.md describes the data folder.")
    with gzip.open(path) as lines:
        return [json.loads(line) for line in lines]


def dense_events(X):
    return [dict(enumerate(x)) for x in X.tolist()]


def sparse_events(matrix):
    return [dict(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in matrix]


def trained(model, events, labels):
    for x, y in zip(events, labels, strict=True):
        model.learn_one(x, y)
    return model


def predictions(model, events):
    return np.array([model.predict_one(x) for x in events])


def projected(model, events):
    return np.array([list(model.transform_one(x).values()) for x in events])


def linear_map(model, features):
    """Return a projection's matrix, with a row for each feature, and the image of the origin."""
    images = projected(model, dense_events(np.eye(features + 1, features, -1)))
    return images[1:] - images[0], images[0]


def panels(columns, width=4.2):
    figure = Figure(figsize=(width * columns, 3.2), layout="constrained")
    return figure, figure.subplots(1, columns, squeeze=False)[0]


def save(figure, folder, name):
    figure.savefig(folder / f"{name}.png", dpi=85)


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |")
    print(flush=True)
