"""A real Prometheus that scrapes given workers, and the queries that the project ships."""

import json
import re
import shutil
import subprocess
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import yaml

from harness.programs import go_without
from harness.waiting import free_port, wait_until

ROOT = Path(__file__).parents[1]
CONFIG = ROOT / "deploy" / "prometheus" / "prometheus.yml"
RULE_FILES = [CONFIG.with_name(name) for name in yaml.safe_load(CONFIG.read_text())["rule_files"]]
DASHBOARD = json.loads((ROOT / "deploy" / "grafana" / "dashboard.json").read_text())


def require_prometheus():
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        go_without("This test needs Prometheus: install it, with promtool")


def rules():
    groups = [group for file in RULE_FILES for group in yaml.safe_load(file.read_text())["groups"]]
    return [rule for group in groups for rule in group["rules"]]


def panel_queries():
    return [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]


def annotation_queries():
    return [annotation["expr"] for annotation in DASHBOARD["annotations"]["list"]]


def documented_queries(page):
    """Return the PromQL blocks of a page under docs/, each under the heading that it follows."""
    sections = re.split(r"^#+ (.*)\n", (ROOT / "docs" / page).read_text(), flags=re.M)
    return {
        heading: query
        for heading, text in zip(sections[1::2], sections[2::2], strict=True)
        for query in re.findall(r"```promql\n(.*?)```", text, flags=re.S)
    }


class Prometheus:
    """Runs deploy/prometheus with fixed ports in place of DNS, and on a faster clock."""

    def __init__(self, folder, ports, *, minutes_as_seconds=False):
        require_prometheus()
        self._folder = Path(folder)
        self._ports = list(ports)
        self._rule_files = (
            list(map(self._sped_up, RULE_FILES)) if minutes_as_seconds else RULE_FILES
        )
        self.port = free_port()
        self._address = f"127.0.0.1:{self.port}"
        self._log = self._folder / "prometheus.log"

    def __enter__(self):
        """Return once every worker was scraped."""
        command = [
            "prometheus",
            f"--config.file={self._write_config()}",
            f"--storage.tsdb.path={self._folder / 'prometheus'}",
            f"--web.listen-address={self._address}",
        ]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            wait_until(self._is_listening, "Prometheus to start", 60)
            self.wait_scraped()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def get(self, path, **parameters):
        url = f"http://{self._address}/api/v1/{path}?{urlencode(parameters)}"
        try:
            with urllib.request.urlopen(url, timeout=30) as reply:
                return json.load(reply)["data"]
        except urllib.error.HTTPError as error:
            with error:
                raise AssertionError(f"{parameters}: {error.read().decode()}") from None

    def query(self, promql):
        """Return a (labels, value) pair for each series."""
        found = self.get("query", query=promql)["result"]
        return [(series["metric"], float(series["value"][1])) for series in found]

    def values(self, promql):
        return [value for _, value in self.query(promql)]

    def wait_for(self, promql, expected):
        """Wait until a query gives this one value, as rules follow the scrapes a moment later."""
        with suppress(AssertionError):
            wait_until(lambda: self.values(promql) == [expected], promql, interval=0.1)
            return
        raise AssertionError(f"{promql} gives {self.values(promql)}, not {expected}")

    def wait_scraped(self):
        """Return once Prometheus holds all that the workers have counted so far."""
        fresh = f"timestamp(up) > {time.time()} and up == 1"
        wait_until(lambda: len(self.query(fresh)) == len(self._ports), "a scrape", 60, 0.1)

    def _sped_up(self, rule_file):
        units = {"m": "s", "h": "m"}
        text = re.sub(
            r"(\[|offset |: )(\d+)([mh])\b",
            lambda m: m[0][:-1] + units[m[3]],
            rule_file.read_text(),
        )
        (copy := self._folder / rule_file.name).write_text(text)
        return copy

    def _is_listening(self):
        output = self._log.read_text()
        assert self._process.poll() is None, output
        return "Server is ready to receive web requests" in output

    def _write_config(self):
        config = yaml.safe_load(CONFIG.read_text())
        config["global"] = {"scrape_interval": "200ms", "evaluation_interval": "1s"}
        config["rule_files"] = list(map(str, self._rule_files))
        [job] = config["scrape_configs"]
        del job["dns_sd_configs"]
        job["static_configs"] = [{"targets": [f"127.0.0.1:{port}" for port in self._ports]}]
        file = self._folder / "prometheus.yml"
        file.write_text(yaml.safe_dump(config))
        return file
