"""Judging parts keeps what the fold and explanations promise."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftline.classifier.classifier import Classifier
from driftline.classifier.explain import explain
from driftline.events.labels import Labels
from driftline.features.content import Content
from driftline.features.featurizer import MAX_ROW_ENTRIES
from driftline.overrides import Overrides, new_settings
from driftline.packing import pack_rows, unpack_rows
from driftline.rows import Rows
from harness import tricks
from tests.parts.traffic import events, rows, text, trained, url

MODELS = ["blend", "lslda", "iis"]
DECIDERS = [
    ("url", "after 40 good URLs", ["link"]),
    ("link in mail", "10 good links", ["link"]),
    ("text", "amid 2,000 characters of ham", ["passage"]),
    ("mail", "attached to a ham", ["attached message", "passage"]),
]


def flat(model):
    parts = model.state().parts.items()
    return {(part, name): a.tobytes() for part, arrays in parts for name, a in arrays.items()}


@pytest.mark.parametrize("kind", MODELS)
def test_batches_and_snapshots_leave_no_trace(kind):
    rng, classes = random.Random(0), random.Random(1).choices([False, True], k=25)
    forms = [("url", "plain"), ("url", "a good fragment"), *(each[:2] for each in DECIDERS)]
    mixed = [pair for form in forms for pair in zip(events(*form, classes), classes, strict=True)]
    rng.shuffle(mixed)
    packed = pack_rows(rows([event for event, _ in mixed]), np.ones(len(mixed), bool))[0]
    logged = unpack_rows(packed, 1 << 20)
    names = [None if rng.random() < 0.1 else ("ham", "spam")[bad] for _, bad in mixed]
    labels = Labels.of(names, [rng.random() < 0.2 for _ in mixed])
    settings = new_settings(Overrides(model=kind, max_fpr=0.05, benign="ham"))
    at_once, one_by_one = Classifier(settings), Classifier(settings)
    expected = at_once.learn(logged, labels).verdicts[-1].logits[-1]
    for at in range(len(mixed)):
        if at == 80:
            one_by_one = Classifier.restore(one_by_one.state())
        scored = one_by_one.score(logged[at : at + 1]).logits
        one_by_one.learn(logged[at : at + 1], labels[at : at + 1])
    assert flat(at_once) == flat(one_by_one)
    assert scored[0].tolist() == expected.tolist()


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(("form", "trick", "parts"), DECIDERS)
def test_an_explanation_is_exact_and_names_the_part_that_decided(kind, form, trick, parts):
    [padded], [plain] = (events(form, each, [True]) for each in (trick, "plain"))
    found = explain(trained(form, model=kind), Content(**padded))
    assert found.baseline + sum(each.weight for each in found.parts) == pytest.approx(found.score)
    assert found.prediction == "spam"
    assert found.decided_by.kind in parts
    [bad], quoted = plain.values(), found.decided_by.text.split()
    assert sum(word in bad for word in quoted) > len(quoted) / 2


def test_a_row_stays_within_its_limit_and_keeps_its_last_parts():
    rng = random.Random(1)
    words = " ".join(chr(rng.randrange(0x4E00, 0x9FA0)) * 2 for _ in range(15_000))
    links = [url(rng, False) + "/" + words[n : n + 200].replace(" ", "") for n in range(250)]
    attached = [("message/rfc822", tricks.mail(text(rng, False))) for _ in range(20)]
    event = {
        "text": words,
        "url": [*links, url(rng, True)],
        "email": tricks.multipart("mixed", ("text/plain", words), *attached),
        "features": {str(n): n for n in range(5_000)},
    }
    assert 0.9 * MAX_ROW_ENTRIES < len(rows([event]).indices) <= MAX_ROW_ENTRIES
    assert len(trained("url").score(rows([event])).predictions()) == 1


@given(st.lists(st.tuples(st.integers(0, 6), st.sampled_from([0, 0, 0.5])), max_size=80))
def test_markers_in_any_order_are_scored(entries):
    indices, values = np.array([(0, 0), *entries]).T
    row = Rows(np.array([0, len(values)]), indices.astype(np.uint32), values.astype(np.float32))
    for kind in "blend", "lslda":
        assert np.isfinite(trained("text", model=kind).score(row).logits).all()
