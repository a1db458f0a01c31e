import json
import math
from pathlib import Path
from random import Random

import pytest

import driftline
from harness.events import write_events

EVERYDAY = ["see", "you", "at", "the", "meeting", "after", "lunch", "today", "please", "call", "me"]
EVENT = {"text": "please claim the jackpot agenda", "url": "http://a.example/login?x=1"}


def train(cli, tmp_path, *flags):
    random = Random(0)
    events = [
        {"text": " ".join(random.sample([*random.sample(EVERYDAY, 4), word], 5)), "label": label}
        for word, label in [("jackpot", "spam"), ("agenda", "ham"), ("today", "ham")] * 100
    ]
    cli("replay", write_events(tmp_path / "e.jsonl", events), "--save", "model", *flags)


@pytest.mark.parametrize(
    "flags", [[], ["--model", "iis"], ["--model", "lslda", "--solver", "dual"]]
)
def test_the_parts_add_up_to_the_score(cli, tmp_path, flags):
    train(cli, tmp_path, *flags)
    found = cli("explain", json.dumps(EVENT), "--load", "model", "--json").json
    probabilities = driftline.load_model("model").predict_proba_one(EVENT)
    odds = probabilities[found["prediction"]] / probabilities[found["versus"]]
    total = found["baseline"] + sum(part["weight"] for part in found["parts"])
    assert total == pytest.approx(math.log(odds), abs=1e-6)
    assert found["score"] == pytest.approx(total, abs=1e-6)


def test_the_telling_words_stand_at_either_end(cli, tmp_path):
    train(cli, tmp_path)
    found = cli("explain", "--text", EVENT["text"], "--load", "model", "--json").json
    ends = {found["prediction"]: found["parts"][0], found["versus"]: found["parts"][-1]}
    assert (ends["spam"]["text"], ends["ham"]["text"]) == ("jackpot", "agenda")


def test_a_link_in_a_text_is_shown_as_a_link(cli, tmp_path):
    train(cli, tmp_path)
    link = "http://www.prizes.example/claim/your/free/prize/now/today?id=1"
    parts = cli("explain", "--text", f"Visit {link}", "--load", "model", "--json").json["parts"]
    assert {"www.prizes.example", "id=1"} <= {p["text"] for p in parts if p["field"] == "link"}


def test_hostile_text_is_escaped_and_the_screen_adds_up(cli, tmp_path):
    train(cli, tmp_path)
    Path("mail.eml").write_bytes(
        b"Subject: \x1b]0;x\x07 caf\xe9\n\n[red]jackpot \xe2\x80\xae \x1b[2J"
    )
    screen = cli("explain", "--email", "mail.eml", "--load", "model", "--top", 2).out
    assert all(line.isprintable() for line in screen.split("\n"))
    *parts, total = (float(line.split()[0]) for line in screen.splitlines()[3:])
    assert sum(parts) == pytest.approx(total, abs=0.005 * len(parts))


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [(["just words", "--load", "model"], "--text"), (["--text", "a"], "--load"), ([], "--url")],
)
def test_wrong_usage_names_the_remedy(cli, tmp_path, arguments, remedy):
    train(cli, tmp_path)
    assert remedy in cli("explain", *arguments, expect=2).err


def test_a_budget_shows_the_threshold_that_decided(cli, tmp_path):
    train(cli, tmp_path, "--max-fpr", 0.05, "--benign", "ham")
    predictions = set()
    for text in ("jackpot agenda", "jackpot", "agenda today"):
        arguments = "explain", "--text", text, "--load", "model"
        found = cli(*arguments, "--json").json
        budget, chances = found["budget"], found["probabilities"]
        assert budget["suspicion"] == pytest.approx(math.log(chances["spam"] / chances["ham"]))
        assert (budget["suspicion"] > budget["threshold"]) == (found["prediction"] == "spam")
        assert (
            f"budget of 5% flags an event whose log-odds against ham exceed "
            f"{budget['threshold']:+.2f}. This one's are {budget['suspicion']:+.2f}."
        ) in cli(*arguments).out
        predictions.add(found["prediction"])
    assert predictions == {"ham", "spam"}


def test_a_model_without_a_budget_shows_no_threshold(cli, tmp_path):
    train(cli, tmp_path)
    assert cli("explain", "--text", "jackpot", "--load", "model", "--json").json["budget"] is None
    assert "budget" not in cli("explain", "--text", "jackpot", "--load", "model").out
