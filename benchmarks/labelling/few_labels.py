"""Error against the share of events labelled, beside random labels and River's active learner."""

from pathlib import Path
from random import Random
from statistics import fmean

from river import active, feature_extraction, linear_model, optim

from benchmarks.accuracy.streams import STREAMS
from benchmarks.speed.measure import print_table
from harness.labelling import play

FIGURE = Path(__file__).parents[2] / "docs" / "figures" / "few-labels.png"
TITLES = {"urls_ebbu2017": "URLs", "sms_spam": "SMS", "spamassassin": "Raw mail"}
SHARES = (0.02, 0.05, 0.1, 0.2)
DISCOUNTS = (3, 10, 30, 100)
FIRST_LABELS = 100


def driftline(events, labels_for, **rates):
    summary = play(events, labels_for, **rates)[0].summary()
    return summary["learned"] / len(events), 1 - summary["accuracy"]


def river(rows, labels, discount):
    """EntropySampler around logistic regression, with the same head start as Driftline's."""
    regression = linear_model.LogisticRegression(optim.SGD(3))
    model = active.EntropySampler(regression, discount_factor=discount, seed=0)
    random, asked, wrong = Random(0), [], []
    for number, (row, label) in enumerate(zip(rows, labels, strict=True)):
        predicted, wants_label = model.predict_one(row)
        wrong.append(predicted != label)
        asked.append(wants_label or number < FIRST_LABELS or random.random() < 0.002)
        if asked[-1]:
            model.learn_one(row, label)
    return fmean(asked), fmean(wrong[1:])


def curves(events):
    tfidf, rows = feature_extraction.TFIDF(ngram_range=(1, 2)), []
    for event in events:
        text = event.get("url") or event.get("text") or event["email"][:5000]
        tfidf.learn_one(text)
        rows.append(tfidf.transform_one(text))
    labels = [event["label"] == events[0]["label"] for event in events]
    everything = driftline(events, "all")
    chosen = [driftline(events, "review", review_rate=0.8 * s, audit_rate=0.2 * s) for s in SHARES]
    return {
        "Driftline, review and audit 4:1": [*chosen, everything],
        "Driftline, random labels": [
            *(driftline(events, "review", audit_rate=share) for share in SHARES),
            everything,
        ],
        "River's EntropySampler": sorted(river(rows, labels, d) for d in DISCOUNTS),
    }


def report(data):
    import matplotlib.pyplot as plt
    from matplotlib.ticker import FuncFormatter, NullFormatter

    figure, panels = plt.subplots(1, len(TITLES), figsize=(11, 3.4), layout="constrained")
    rows = []
    for panel, (stream, title) in zip(panels, TITLES.items(), strict=True):
        for name, points in curves(STREAMS[stream](data)).items():
            panel.plot(*zip(*points, strict=True), marker="o", label=name)
            rows.append([stream, name, ", ".join(f"{e:.2%} at {s:.1%}" for s, e in points)])
        panel.set(title=title, xscale="log", xlabel="share of events labelled", ylim=(0, None))
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.3g}%"))
            axis.set_minor_formatter(NullFormatter())
        panel.set_xticks([0.02, 0.05, 0.1, 0.2, 0.5, 1])
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("error, over all events")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(FIGURE, dpi=90)
    print_table(["stream", "labels", "error at the share labelled"], rows)
