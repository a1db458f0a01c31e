"""What a model learns from signals, and that every way of feeding it gives the same model."""

import copy
import io
import json
from collections import deque
from random import Random

import pytest
from msgspec.structs import replace

from driftline import Model, load_model
from driftline.classifier.classifier import Classifier
from driftline.events.fields import EventFormat
from driftline.overrides import Overrides, new_settings
from driftline.replay.demo_forum import FORUM_ENTITIES, forum_events
from driftline.replay.loop import Replay, ReplayOptions
from harness.events import as_records

FORUM = forum_events([100, 300, 200, 150] * 2)
BY_DOMAIN = Overrides(entity=("domain=@link", "user=author"), time="time")


class Run:
    """A replay whose predictions are returned batch by batch."""

    def __init__(self, overrides=FORUM_ENTITIES, delay=0):
        self._output = io.BytesIO()
        options = ReplayOptions(EventFormat(), label_delay=delay, predictions=self._output)
        self.replay = Replay(Classifier(new_settings(overrides)), options)

    def feed(self, events, size=10**6):
        start = self._output.tell()
        for first in range(0, len(events), size):
            self.replay.feed(as_records(events[first : first + size], first))
        return list(map(json.loads, self._output.getvalue()[start:].splitlines()))


def without_labels(events):
    return [{name: value for name, value in event.items() if name != "label"} for event in events]


def flagged(predictions, events, label):
    pairs = zip(predictions, events, strict=True)
    own = [found["prediction"] == "spam" for found, event in pairs if event["label"] == label]
    return sum(own) / len(own)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("delay", [0, 200])
def test_bots_far_faster_than_any_that_were_labelled_are_caught_as_often(seed, delay):
    run = Run(delay=delay)
    run.feed(forum_events([100, 300, 200, 150] * 3, seed=seed))
    caught = {}
    for turn, rate in enumerate([200, 1000, 5000]):
        # The bots differ only in their pace.
        events = forum_events([rate] * 4, start=720 + 240 * turn, seed=100 + seed)
        for event in events:
            if event["label"] == "spam":
                event |= {"author": f"{event['author']}-{rate}", "text": "chess"}
        predictions = run.feed(without_labels(events))
        caught[rate] = flagged(predictions, events, "spam")
        assert flagged(predictions, events, "ham") < 0.02
    assert min(caught[1000], caught[5000]) >= caught[200] > 0.8


def test_a_good_record_does_not_excuse_plain_spam():
    random, events = Random(0), []
    for number in range(4000):
        # Good accounts quote spam now and then, so that reputation learns to outweigh content.
        is_spam, quotes = number % 3 == 0, random.random() < 0.002
        text = "win a free prize" if is_spam or quotes else f"lunch at {random.randrange(9)}"
        author = f"new-{number}" if is_spam else f"regular-{random.randrange(8)}"
        events.append({"text": text, "author": author, "label": "spam" if is_spam else "ham"})
    run = Run()
    run.feed([event | {"time": 10 * at} for at, event in enumerate(events)])
    spam = {"text": "win a free prize", "time": 40_000}
    alone, regular = run.feed([spam, spam | {"author": "regular-0"}])
    assert alone["probabilities"]["spam"] > 0.99
    assert regular["signals"]["user"]["good"] > 300
    assert regular["prediction"] == "spam"


def test_the_worst_of_an_events_domains_decides():
    random, events = Random(0), []
    for time in range(1500):
        number = random.randrange(40)
        text, label = f"see https://www.site{number}.com/a", "spam" if number < 10 else "ham"
        events.append({"text": text, "author": f"u{time}", "time": time, "label": label})
    run = Run(BY_DOMAIN)
    run.feed(events)
    links = ["https://site20.com", "https://a.site3.com", "https://site30.com"]
    [shown] = run.feed([{"url": links, "author": "new", "time": 1500}])
    assert shown["signals"]["domain"]["bad"] > 20
    assert shown["signals"]["domain"]["good"] == 0


@pytest.mark.parametrize("delay", [0, 7])
@pytest.mark.parametrize("model", ["blend", "lslda", "iis"])
def test_predictions_do_not_depend_on_batches(model, delay):
    settings = replace(BY_DOMAIN, model=model, max_fpr=0.05, benign="ham")
    # Several links, and a burst of wrong labels for the quarantine.
    events = [
        event | {"url": [f"a{at % 7}.com", f"b{at % 11}.com"][: at % 3]}
        for at, event in enumerate(FORUM[:900])
    ]
    events[700:740] = [event | {"label": "spam"} for event in events[700:740]]
    assert Run(settings, delay).feed(events) == Run(settings, delay).feed(events, size=13)


@pytest.mark.parametrize("delay", [0, 50])
def test_python_agrees_with_replay(delay):
    model, waiting = Model(entities={"user": "author"}, time="time"), deque()
    for event, expected in zip(FORUM[:700], Run(delay=delay).feed(FORUM[:700]), strict=True):
        waiting.append(observed := model.observe(event))
        assert observed["signals"] == expected["signals"]
        assert model.predict_proba_one(observed) == pytest.approx(expected["probabilities"])
        if len(waiting) > delay:
            model.learn_one(waiting[0], waiting.popleft()["label"])


def test_a_label_is_learned_with_the_signals_of_its_event():
    """Whatever else was observed before the labels came, the model is the same."""
    models = [Model(entities={"user": "author"}, time="time") for _ in range(2)]
    observed = [[copy.deepcopy(model.observe(event)) for event in FORUM[:400]] for model in models]
    probes = [model.observe(FORUM[400]) for model in models]
    for event in FORUM[401:800]:
        models[1].observe(event)
    for model, events in zip(models, observed, strict=True):
        for event in events:
            model.learn_one(event.copy(), event["label"])
    assert models[0].predict_proba_one(probes[0]) == models[1].predict_proba_one(probes[1])


@pytest.fixture(scope="module")
def trained():
    model = Model(entities={"user": "author"}, time="time")
    for event in FORUM[:1500]:
        model.learn_one(event, event["label"])
    return model


def test_predicting_counts_nothing_and_a_sender_supplies_no_signals(trained):
    event = next(event for event in reversed(FORUM[:1500]) if event["label"] == "spam")
    forged = event | {"signals": {"user": {"minute": 0, "good": 1000}}}
    first = trained.predict_proba_one(event)
    assert first["spam"] > 0.9
    assert trained.predict_proba_one(event) == trained.predict_proba_one(forged) == first


def test_an_explanation_names_the_signals_and_adds_up(trained):
    model = copy.deepcopy(trained)
    posts = [{"author": "new", "text": "chess", "time": FORUM[1500]["time"]}] * 42
    why = model.explain([model.observe(post) for post in posts][-1])
    assert why.prediction == "spam"
    assert why.parts[0].field == "user"
    texts = {part.text: part.weight for part in why.parts}
    assert texts["41 events in the last minute, 41 in the hour, 41 in the day"] > 0
    assert why.baseline + sum(texts.values()) == pytest.approx(why.score)


def test_a_model_file_keeps_the_entities_and_nothing_about_anybody(trained, tmp_path):
    trained.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert (loaded.entities, loaded.time) == ({"user": "author"}, "time")
    served = [loaded.observe(event) for event in forum_events([300])]
    assert {event["signals"]["user"]["good"] for event in served} == {0}
    bots = [loaded.predict_one(event) for event in served if event["label"] == "spam"]
    assert bots.count("spam") > 80


def test_a_correction_takes_the_earlier_label_back():
    post = {"author": "ann", "text": "hi", "time": 1}
    labels = [{"id": "1", "label": "spam"}, {"id": "2", "label": "spam"}]
    run = Run(replace(FORUM_ENTITIES, label_window=60, benign="ham"))
    run.feed([post | {"id": "1"}, post | {"id": "2"}, *labels, {"id": "1", "label": "ham"}])
    signals = run.feed([post | {"id": "3"}])[0]["signals"]["user"]
    assert (signals["bad"], signals["good"]) == (1, 1)


def test_without_a_usual_name_the_commonest_label_counts_as_good():
    names = {"ham": "kept", "spam": "removed"}
    events = [event | {"label": names[event["label"]]} for event in FORUM]
    events.insert(0, events[0] | {"label": "removed"})
    last_of_bots = [each for each in Run().feed(events) if each["label"] == "removed"][-1]
    assert last_of_bots["prediction"] == "removed"
    assert (last_of_bots["signals"]["user"]["bad"], last_of_bots["signals"]["user"]["good"]) == (
        99,
        0,
    )
