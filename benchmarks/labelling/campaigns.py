"""A thousand near-copies in SMS traffic, of which only the first that is asked for gets a label."""

from collections import Counter
from random import Random
from statistics import fmean

from benchmarks.accuracy.streams import STREAMS
from benchmarks.speed.measure import print_table
from harness.labelling import TEMPLATES, near_copies, play

TRAINED_ON = 3000
RATES = {"review_rate": 0.02, "benign": "ham"}


def campaign(sms, template, seed):
    traffic = sms[TRAINED_ON:] + near_copies(1000, seed, template)
    Random(seed).shuffle(traffic)

    def copies_when_labelled(labelled):
        events = [
            event | {"label": None} if event["id"] != labelled else event for event in traffic
        ]
        predictions = play(sms[:TRAINED_ON] + events, **RATES)[1]
        return [found for found in predictions if found["id"].startswith("copy-")]

    unanswered = copies_when_labelled(None)
    first = next(at for at, found in enumerate(unanswered) if found["review"])
    answered = copies_when_labelled(unanswered[first]["id"])
    ids = Counter(found["campaign"]["id"] for found in unanswered if found["campaign"])
    flagged = (
        f"{fmean(found['prediction'] == 'spam' for found in copies[first + 1 :]):.1%}"
        for copies in (unanswered, answered)
    )
    return [template[:20], str(seed), str(first + 1), f"{max(ids.values()) / 1000:.1%}", *flagged]


def has_near_copy(words, others):
    return any(len(words & other) >= 0.5 * len(words | other) for other in others)


def report(data):
    sms = STREAMS["sms_spam"](data)
    print_table(
        [
            "message",
            "seed",
            "first in review",
            "share one id",
            "flagged unlabelled",
            "after a label",
        ],
        [campaign(sms, template, seed) for template in TEMPLATES for seed in range(3)],
    )
    words = [set(event["text"].lower().split()) for event in sms]
    members = [at for at, found in enumerate(play(sms, **RATES)[1]) if found["campaign"]]
    alone = sum(not has_near_copy(words[at], words[:at] + words[at + 1 :]) for at in members)
    print(f"Of {len(sms):,} ordinary messages, {len(members)} get a campaign.")
    print(f"{alone} of those share half of their words with no other message.")
