"""One bad URL makes a list bad."""

import random

import numpy as np
import pytest

from driftline.classifier.classifier import Classifier
from driftline.events.labels import Labels
from driftline.features.content import Content
from driftline.features.featurizer import MAX_ROW_ENTRIES
from driftline.features.versions.v2_lists import choose_urls
from driftline.overrides import new_settings
from tests.features.helpers import FEATURIZER, VERSION_2, entries, parts, row

WORDS = {"benign": ["news", "wiki", "shop", "docs"], "phishing": ["login", "verify", "bank", "pay"]}


def url(rng, label):
    return "http://{}{}.example/{}".format(*rng.choices(WORDS[label], k=3))


def test_in_version_2_the_chosen_url_leaves_the_row_that_it_has_alone():
    contents = [Content(url="x.example"), Content("hi", ["a.example", "b.example/longer"])]
    rows, _ = choose_urls(VERSION_2.rows(contents), lambda urls: np.diff(urls.starts))
    assert entries(rows[:1]) == row(VERSION_2, url="x.example")
    assert entries(rows[1:]) == row(VERSION_2, text="hi", url="b.example/longer")


def test_a_model_of_single_urls_flags_the_lists_that_hold_a_bad_one():
    rng = random.Random(1)
    labels = rng.choices(list(WORDS), k=500)
    model = Classifier(new_settings())
    rows = FEATURIZER.rows([Content(url=url(rng, label)) for label in labels])
    model.learn(rows, Labels.of(labels, np.zeros(500, bool)))
    lists = [
        rng.sample([url(rng, label), *(url(rng, "benign") for _ in range(3))], 4)
        for label in labels[:100]
    ]
    verdicts = model.score(FEATURIZER.rows([Content(url=urls) for urls in lists]))
    assert verdicts.predictions() == labels[:100]


@pytest.mark.parametrize("host", ["good{}.example", "host.example"])
@pytest.mark.parametrize("place", [0, 40, 250])
def test_every_url_of_a_long_list_is_seen(host, place):
    urls = [f"https://{host.format(n)}/{n}" for n in range(250)]
    urls.insert(place, "https://host.example/verify")
    assert ("url", "verify") in parts(url=urls)


def test_past_the_cap_no_place_in_a_list_is_safe_and_the_cap_is_a_feature():
    urls = [f"https://good{n}.example/" for n in range(400)]
    seen = set(parts(url=urls))
    assert seen == set(parts(url=urls[::-1]))
    assert ("text", "(cap reached)") in seen


@pytest.mark.parametrize("featurizer", [VERSION_2, FEATURIZER])
def test_rich_urls_share_the_room_of_a_list(featurizer):
    rng = random.Random(1)
    urls = ["".join(chr(rng.randrange(0x4E00, 0x9FA0)) for _ in range(200)) for _ in range(256)]
    content = Content(url=[f"a.example/{path}" for path in urls])
    rows, covered, _ = featurizer.attribute(content)
    assert MAX_ROW_ENTRIES - len(urls) <= len(rows.indices) == len(covered) <= MAX_ROW_ENTRIES
