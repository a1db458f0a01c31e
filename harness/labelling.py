"""The labelling loop played in this process, and near-copies to mix into a stream."""

import io
import json
from random import Random
from string import ascii_lowercase

from driftline.classifier.classifier import Classifier
from driftline.events.fields import EventFormat
from driftline.labels.sampling import draw_audits
from driftline.overrides import Overrides, new_settings
from driftline.replay.loop import Replay, ReplayOptions
from harness.events import as_records

TEMPLATES = (
    "Hey {name} it's me, I lost my phone and this is my new number. Can you help me with a bill "
    "today? Details here {link} love you",
    "Hi {name}, we missed you at home today so your parcel went back to the depot. Pick a new day "
    "for it at {link} before Friday",
)
_FILLERS = ("now", "please", "soon", "dear", "again", "here", "really", "just", "also", "still")
_NAMES = ("Anna", "Bob", "Carla", "Dmitri", "Eve", "Farid", "Gus", "Hana", "Ines", "Joe")


def near_copies(count, seed=0, template=TEMPLATES[0]):
    """Spam that differs in three words, a name and a link."""
    random, copies = Random(seed), []
    for number in range(count):
        words = template.split()
        for at in random.sample([at for at, word in enumerate(words) if "{" not in word], 3):
            words[at] = random.choice(_FILLERS)
        host, path = ("".join(random.choices(ascii_lowercase, k=7)) for _ in range(2))
        text = " ".join(words).format(name=random.choice(_NAMES), link=f"http://{host}.test/{path}")
        copies.append({"id": f"copy-{seed}-{number}", "text": text, "label": "spam"})
    return copies


def play(events, labels_for="all", seed=0, batch=2000, model=None, options=None, **overrides):
    """Replay events, and return the finished `Replay` and its predictions."""
    output = io.BytesIO()
    how = ReplayOptions(EventFormat(), predictions=output, labels_for=labels_for, **(options or {}))
    run = Replay(model or Classifier(new_settings(Overrides(**overrides), seed)), how)
    for start in range(0, len(events), batch):
        run.feed(as_records(events[start : start + batch], start))
    run.finish()
    return run, list(map(json.loads, output.getvalue().splitlines()))


def flagged_share(events, predictions, benign, *, of_benign):
    """The true false-positive rate, or the true recall, of the predictions that were made."""
    flags = [
        found["prediction"] != benign
        for event, found in zip(events, predictions, strict=True)
        if found["prediction"] and (event["label"] == benign) == of_benign
    ]
    return sum(flags) / len(flags)


def with_lazy_auditors(events, predictions, seed, **overrides):
    """Take the label from a third of the audits that an earlier run of this seed let pass."""
    settings = new_settings(Overrides(**overrides), seed)
    audited, random = draw_audits([found["id"] for found in predictions], settings), Random(seed)
    return [
        event | {"label": None}
        if is_drawn and found["prediction"] == settings.benign and random.random() < 1 / 3
        else event
        for event, found, is_drawn in zip(events, predictions, audited, strict=True)
    ]
