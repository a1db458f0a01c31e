"""Check a running stack from outside, through its Prometheus and Grafana. Needs only Python."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

Check = Callable[[], bool]

# Each of these has a result only while its claim holds.
QUERIES = {
    "Prometheus reaches every worker": 'min(up{job="driftline"}) == 1',
    "every worker is ready": "min(driftline_ready) == 1",
    "events are being scored": 'sum(rate(driftline_events_total{outcome="predicted"}[30s])) > 0',
    "every replica is learning": "min(changes(driftline_model_learned_events[30s])) > 0",
    "the replicas agree": "sum(increase(driftline_digest_mismatches_total[5m])) == 0",
    "Prometheus reaches every server": 'min(up{job="driftline-serve"}) == 1',
    "every server follows the model": "min(changes(driftline_serve_model_version[30s])) > 0",
    "most predictions are right": "min(driftline:accuracy:10m) > 0.8",
}


def get(url: str) -> Any:
    with build_opener(ProxyHandler({})).open(url, timeout=10) as reply:
        return json.load(reply)


def has_result(prometheus: str, query: str) -> bool:
    return bool(get(f"{prometheus}/api/v1/query?{urlencode({'query': query})}")["data"]["result"])


def rules_are_sound(prometheus: str) -> bool:
    groups = get(f"{prometheus}/api/v1/rules")["data"]["groups"]
    rules = [rule for group in groups for rule in group["rules"]]
    return bool(rules) and all(rule["health"] != "err" for rule in rules)


def checks(prometheus: str, grafana: str) -> Iterator[tuple[str, Check]]:
    yield "Prometheus has loaded the rules", partial(rules_are_sound, prometheus)
    for claim, query in QUERIES.items():
        yield claim, partial(has_result, prometheus, query)
    if grafana:
        dashboard = f"{grafana}/api/dashboards/uid/driftline"
        yield "Grafana has the dashboard", lambda: "dashboard" in get(dashboard)
        proxy = f"{grafana}/api/datasources/proxy/uid/prometheus"
        yield "Grafana reaches Prometheus", partial(has_result, proxy, "driftline_ready")


def failure_of(check: Check, deadline: float) -> str | None:
    """Try until the check passes or time is up. Return why it failed last."""
    while True:
        try:
            failure = None if check() else "not so"
        except (OSError, ValueError) as error:
            failure = str(error)
        if failure is None or time.monotonic() > deadline:
            return failure
        time.sleep(0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prometheus", required=True, metavar="URL")
    parser.add_argument("--grafana", default="", metavar="URL", help="empty, if there is none")
    parser.add_argument("--wait", type=float, default=120, metavar="SECONDS", help="in all")
    given = parser.parse_args()
    deadline = time.monotonic() + given.wait
    for claim, check in checks(given.prometheus, given.grafana):
        if failure := failure_of(check, deadline):
            sys.exit(
                f"FAILED  {claim}: {failure}\n"
                "See `docker compose ps` and `docker compose logs`, or the logs in .stack/."
            )
        print(f"ok      {claim}", flush=True)


if __name__ == "__main__":
    main()
