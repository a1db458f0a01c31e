"""Generated messages and URLs, whose two classes share most of their words."""

import functools
import random

import msgspec
import numpy as np

from driftline.classifier.classifier import Classifier
from driftline.events.labels import Labels
from driftline.features.content import Content
from driftline.features.featurizer import Featurizer
from driftline.overrides import Overrides, new_settings
from harness import tricks

FEATURIZER = Featurizer()


def _vocabulary(seed):
    rng = random.Random(seed)
    return ["".join(rng.choices("abcdefghiklmnoprstuvw", k=rng.randint(3, 8))) for _ in range(300)]


COMMON, OWN = _vocabulary(0), {False: _vocabulary(1), True: _vocabulary(2)}


def _words(rng, bad, count):
    sources = rng.choices([COMMON, OWN[bad], OWN[not bad]], [50, 48, 2], k=count)
    return [rng.choice(source) for source in sources]


def text(rng, bad):
    return " ".join(_words(rng, bad, rng.randint(30, 60) if bad else rng.randint(30, 150)))


def url(rng, bad):
    host, own = rng.choice(OWN[bad][:60]), rng.choice(OWN[bad][:60])
    return f"http://{host}.com/{own}/" + "/".join(_words(rng, bad, rng.randint(1, 3)))


FORMS = {
    "url": (url, tricks.URL),
    "link in text": (url, tricks.LINK_IN_TEXT),
    "link in mail": (url, tricks.LINK_IN_MAIL),
    "text": (text, tricks.TEXT),
    "mail": (text, tricks.MAIL),
}


def events(form, trick, classes, seed=1):
    """Return an event for each class, with the trick played on it."""
    rng, (string, table) = random.Random(seed), FORMS[form]
    strings = [string(rng, bad) for bad in classes]
    return [table[trick](each, lambda: string(rng, False)) for each in strings]


def rows(some):
    return FEATURIZER.rows(msgspec.convert(some, list[Content]))


def teach(model, some, labels):
    return model.learn(rows(some), Labels.of(labels, np.zeros(len(labels), bool)))


def new_model(form, names=("ham", "spam"), **options):
    """Return a model of the plain form."""
    classes = random.Random(0).choices([False, True], k=600)
    model = Classifier(new_settings(Overrides(**options)))
    teach(model, events(form, "plain", classes, seed=0), [names[bad] for bad in classes])
    return model


trained = functools.cache(new_model)


def flagged(model, some, name="spam"):
    return np.mean([label == name for label in model.score(rows(some)).predictions()])
