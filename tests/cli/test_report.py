"""`replay --report`."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score, roc_curve

import driftline
from driftline.labels.intervals import wilson
from driftline.replay.report.scores import ScoreHistograms
from harness.events import mixed, unlabelled, urls, write_events


class Page(HTMLParser):
    def __init__(self, path="report.html"):
        super().__init__()
        self.tags, self.attributes, self.pieces = set(), set(), []
        self.feed(Path(path).read_text(encoding="utf-8"))
        self.text = re.sub(r"\s+", " ", " ".join(self.pieces))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.pieces.append(data)


def test_the_figures_are_those_of_the_replays_that_the_page_names(cli, tmp_path):
    path = write_events(tmp_path / "e.jsonl", mixed(400, 200))
    summary = cli("replay", path, "--report", "report.html", "--json").json
    assert summary == cli("replay", path, "--json").json
    text = Page().text
    assert f"Accuracy {summary['accuracy']:.2%}" in text
    assert (
        f"{summary['confusion']['spam']['ham']} of {summary['classes']['spam']['support']} m"
        in text
    )
    for share, flags in re.findall(r"(\d+%) is (--labels-for review \S+ \S+ \S+ \S+)", text):
        few = cli("replay", path, *flags.split(), "--json").json
        assert re.search(rf" {share} {few['learned']} \(\S+\) {few['accuracy']:.2%}", text)
    assert text.count("--labels-for review") == 2


def test_the_worst_mistake_has_the_reasons_from_before_its_label_was_learned(cli, tmp_path):
    events = mixed(300, 300)
    events[500] = {"text": "a0 b1 c2 d3 e4 f5 g6 h7", "label": "spam"}
    path = write_events(tmp_path / "e.jsonl", events)
    cli("replay", path, "--report", "report.html")
    cli("replay", write_events(tmp_path / "before.jsonl", events[:500]), "--save", "model")
    parts = driftline.load_model("model").explain(events[500]).parts[:5]
    reasons = " ".join(f"{part.text} {part.weight:+.2f}" for part in parts)
    assert f"{events[500]['text']} {reasons} e.jsonl :501" in Page().text


def test_users_text_stays_text_and_nothing_is_fetched(cli, tmp_path):
    hostile = '"><a href=http://x.test><script>\u202e\x1b{{7*7}}'
    events = [
        {"text": f"{hostile} \ud800", "label": hostile if n % 3 else "ham"} for n in range(60)
    ]
    path = write_events(tmp_path / "<img src=x>\u202e.jsonl", [*events, [hostile]])
    cli("replay", path, "--report", "report.html")
    page, source = Page(), Path("report.html").read_text(encoding="utf-8")
    assert page.tags.isdisjoint({"a", "script", "img", "link", "iframe", "object", "form"})
    assert page.attributes.isdisjoint({"href", "src"})
    assert not re.search("url\\(|@import|[\u202e\x1b]", source)
    assert r"<a href=http://x.test><script>\u202e\x1b{{7*7}} \ud800" in page.text


@pytest.mark.parametrize(
    ("events", "flags", "said"),
    [
        (unlabelled(urls(5)), [], "No prediction could be judged"),
        (urls(60), [], "too few good events"),
        (sorted(urls(99), key=lambda event: event["label"]), [], "the score means little"),
        ([{"text": f"w{n % 3}", "label": "abc"[n % 3]} for n in range(50)], [], "the commonest"),
        (urls(150), ["--labels-for", "flagged", "--label-delay", 3], " all 150 (100.0%)"),
    ],
    ids=["no labels", "tiny", "sorted", "no benign label", "some labels"],
)
def test_the_page_says_what_it_cannot_tell(cli, tmp_path, events, flags, said):
    cli("replay", write_events(tmp_path / "e.jsonl", events), "--report", "report.html", *flags)
    assert said in Page().text


def test_a_report_may_not_overwrite_the_input(cli, events_file):
    assert "another name" in cli("replay", events_file, "--report", events_file, expect=2).err
    assert json.loads(events_file.read_text().splitlines()[0])


def test_the_curves_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    risk = 1 / (1 + np.exp(-random.normal(0, 3, 20_000)))
    is_bad = random.random(len(risk)) < risk
    histograms = ScoreHistograms()
    histograms.add(is_bad.astype(int), np.column_stack([1 - risk, risk]))
    ranking = histograms.against(0)
    rates, recalls, _ = roc_curve(is_bad, risk, drop_intermediate=False)
    assert ranking.auc() == pytest.approx(roc_auc_score(is_bad, risk), abs=1e-5)
    assert 0 <= recalls[rates <= 0.01][-1] - ranking.at_budget(0.01).recall.value < 0.002
    found = ranking.at_budget(0.0005).recall  # whose threshold rests on five events
    if_exact = wilson(found.value * ranking.bad, ranking.bad)
    assert found.high - found.low > 3 * (if_exact.high - if_exact.low)
    assert ranking.at_budget(0.0001).recall is None
    for tenth, group in enumerate(ranking.calibration()):
        inside = (risk * 10).astype(int) == tenth
        assert group.predicted == pytest.approx(risk[inside].mean(), abs=1e-3)
        assert group.observed.value == pytest.approx(is_bad[inside].mean(), abs=5e-3)
