"""The report as one HTML file that fetches nothing, runs nothing and links nowhere."""

from pathlib import Path
from typing import Any, NamedTuple

from driftline.pages.templates import templates
from driftline.replay.loop import Replay
from driftline.replay.report import charts
from driftline.replay.report.collector import LABEL_BUDGETS, Collector
from driftline.replay.report.mistakes import KEPT_PER_LABEL
from driftline.replay.report.scores import BUDGETS
from driftline.settings import benign_label
from driftline.writing import writing


class Outcome(NamedTuple):
    """How a replay did, with every class but the benign one counted as bad."""

    summary: dict[str, Any]
    timeline: list[tuple[int, float]]
    good: int
    bad: int
    false_positives: int
    missed: int

    @classmethod
    def of(cls, run: Replay, benign: str | None) -> "Outcome":
        summary = run.summary()
        good = summary["confusion"].get(benign, {})
        bad = [row for label, row in summary["confusion"].items() if label != benign]
        events = sum(good.values()), sum(sum(row.values()) for row in bad)
        mistakes = events[0] - good.get(benign, 0), sum(row.get(benign, 0) for row in bad)
        return cls(summary, run.evaluation.timeline(), *events, *mistakes)

    @property
    def recall(self) -> float | None:
        return 1 - self.missed / self.bad if self.bad else None

    @property
    def false_positive_rate(self) -> float | None:
        return self.false_positives / self.good if self.good else None


def write_report(path: Path, run: Replay, collector: Collector, title: str) -> None:
    """Write the page about a replay that has finished."""
    collector.finish()
    page = (
        templates("driftline.replay.report")
        .get_template("page.html")
        .render(
            title=title,
            warnings=collector.messages.warnings,
            notes=collector.messages.notes,
            **_findings(run, collector),
        )
    )
    with writing(path):
        path.write_text(page, encoding="utf-8")


def _findings(run: Replay, collector: Collector) -> dict[str, Any]:
    model, scores = run.model, run.summary()["classes"]
    benign = benign_label(model.settings, model.classes)
    if is_guess := benign not in model.classes:
        benign = max(model.classes, key=lambda name: scores[name]["support"], default=None)
    outcome = Outcome.of(run, benign)
    shares = {share: Outcome.of(other, benign) for share, other in collector.by_share.items()}
    if shares:
        shares.setdefault(1, outcome)
    ranking = collector.scores.against(model.classes.index(benign)) if benign else None
    accuracies = [share for one in (outcome, *shares.values()) for _, share in one.timeline]
    mistakes = collector.mistakes.all()
    return {
        "settings": model.settings,
        "classes": model.classes,
        "benign": benign,
        "benign_is_a_guess": is_guess,
        "outcome": outcome,
        "marks": [(at, kind) for at, kind in run.marks if kind == "alarm"],
        "shares": shares,
        "rates": LABEL_BUDGETS,
        "ranking": ranking,
        "budgets": list(map(ranking.at_budget, BUDGETS)) if ranking else [],
        "learning_chart": accuracies and charts.learning_chart(run.evaluation.seen, accuracies),
        "roc_chart": ranking and charts.roc_chart(ranking.roc(), ranking.good),
        "calibration_chart": charts.calibration_chart(),
        "false_positives": [one for one in mistakes if one.label == benign],
        "misses": [one for one in mistakes if one.label != benign][:KEPT_PER_LABEL],
    }
