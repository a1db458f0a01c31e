"""The rules, the dashboard and their pages, held to promtool and to the metrics' definitions."""

import re
import shlex
from pathlib import Path

import click
import pytest
import yaml

from driftline.cli import driftline
from driftline.monitoring.metric_definitions import ALL
from driftline.server.metric_definitions import ALL as OF_SERVERS
from driftline.settings import USUAL_BENIGN_NAMES
from harness.prometheus import (
    CONFIG,
    ROOT,
    annotation_queries,
    panel_queries,
    require_prometheus,
    rules,
)
from tests.deploy.image import check

CASES = Path(__file__).with_name("alert_cases.yml")
ALERTS = {rule["alert"]: rule for rule in rules() if "alert" in rule}
PAGES = {
    name: (ROOT / "docs" / f"{name}.md").read_text() for name in ("metrics", "runbook", "deploying")
}


def test_promtool_accepts_the_configuration_and_the_rules():
    require_prometheus()
    output = check(["promtool", "check", "config", "--lint-fatal", CONFIG])
    assert sum(map(int, re.findall(r"(\d+) rules found", output))) == len(rules())


def test_the_rules_know_the_benign_class_by_the_same_names_as_the_fold():
    [names] = re.findall(r'prediction=~"([^"]+)"', " ".join(rule["expr"] for rule in rules()))
    assert set(names.split("|")) == USUAL_BENIGN_NAMES


def test_alerts_fire_and_stay_silent_as_their_cases_say():
    require_prometheus()
    assert "SUCCESS" in check(["promtool", "test", "rules", CASES])


def test_every_alert_has_a_firing_and_a_silent_case():
    tests = yaml.safe_load(CASES.read_text())["tests"]
    cases = {(c["alertname"], "exp_alerts" in c) for test in tests for c in test["alert_rule_test"]}
    assert cases == {(name, fires) for name in ALERTS for fires in (True, False)}


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_gives_its_value_and_links_to_a_full_runbook_section(name):
    annotations = ALERTS[name]["annotations"]
    assert ALERTS[name]["labels"]["severity"] in ("warning", "critical")
    assert annotations["summary"]
    assert "$value" in annotations["description"]
    assert annotations["runbook_url"] == f"docs/runbook.md#{name.lower()}"
    section = PAGES["runbook"].split(f"\n## {name}\n")[1].split("\n## ")[0]
    assert re.findall(r"^- \*\*(\w+)\.\*\* \S", section, flags=re.M) == ["Meaning", "Check", "Do"]


def test_the_runbook_has_no_section_for_an_alert_that_is_gone():
    assert set(re.findall(r"^## (Driftline\w+)", PAGES["runbook"], flags=re.M)) == set(ALERTS)


def test_every_metric_in_rules_dashboard_and_pages_exists():
    suffixes = {"histogram": ("", "_bucket", "_count", "_sum")}
    known = {
        metric.name + end
        for metric in (*ALL, *OF_SERVERS)
        for end in suffixes.get(metric.kind, [""])
    }
    known |= {rule["record"] for rule in rules() if "record" in rule}
    texts = [rule["expr"] for rule in rules()] + panel_queries() + annotation_queries()
    used = re.findall(r"\bdriftline[_:][\w:]*[a-z0-9]\b", " ".join([*texts, *PAGES.values()]))
    assert set(used) - known == set()


def test_every_command_in_the_runbook_exists_with_its_flags():
    lines = re.findall(r"(?:^|`)driftline ([^`\n#]+)", PAGES["runbook"], flags=re.M)
    assert len(lines) > 10
    for line in lines:
        command, words = driftline, shlex.split(line)
        while words and isinstance(command, click.Group):
            command = command.commands[words.pop(0)]
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= flags, line
