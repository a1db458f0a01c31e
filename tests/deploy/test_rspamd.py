"""The plug-in in a real Rspamd that has no other module, no map and no name server."""

import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from driftline.cli.policy_options import PolicyFiles
from driftline.model_file import write_model
from harness.events import learn, new_fold, read
from harness.policies import policy_text
from harness.programs import go_without
from harness.prometheus import ROOT
from harness.server import Client, serving
from harness.waiting import free_port, wait_until

TEXTS = {"spam": "claim your free prize now", "ham": "minutes of the board meeting"}
CONFIG = """
options {{
  filters = ""; disable_monitoring = true; disable_hyperscan = true; task_timeout = 60s;
  pidfile = "{folder}/pid"; tempdir = "{folder}";
  dns {{ nameserver = ["127.0.0.1:{nowhere}"]; }}
}}
logging {{ type = "console"; level = "warning"; }}
actions {{ reject = 15; add_header = 4; }}
worker "normal" {{ bind_socket = "127.0.0.1:{port}"; count = 1; }}
modules {{ path = "{plugins}"; }}
driftline {{
  url = "http://127.0.0.1:{server}/v1/score"; token_file = "{folder}/token";
  timeout = {timeout}; max_size = 2000;
}}
"""


def mail(label):
    return f"From: ann@a.test\r\nSubject: {TEXTS[label]}\r\n\r\n{TEXTS[label]}\r\n"


@contextmanager
def rspamd(folder, server_port, timeout):
    """Give a function that returns Rspamd's result for a message."""
    if not shutil.which("rspamd"):
        go_without("This test needs Rspamd")
    port, config = free_port(), folder / "rspamd.conf"
    places = {"folder": folder, "plugins": ROOT / "deploy" / "rspamd", "nowhere": free_port()}
    config.write_text(CONFIG.format(port=port, server=server_port, timeout=timeout, **places))
    (folder / "token").write_text("sesame\n")
    folders = [f"--var={name}={folder}" for name in ("DBDIR", "RUNDIR", "CONFDIR", "LOCAL_CONFDIR")]
    client = Client(f"http://127.0.0.1:{port}")

    def answers():
        assert process.poll() is None
        try:
            return client.request("GET", "/ping").status == 200
        except OSError:
            return False

    with subprocess.Popen(["rspamd", "--no-fork", "--insecure", "-c", config, *folders]) as process:
        try:
            wait_until(answers, "Rspamd", 120, 0.1)
            yield lambda message: client.request("POST", "/checkv2", message.encode()).json
        finally:
            process.terminate()


@pytest.fixture
def model_path(tmp_path):
    fold = new_fold()
    events = read([{"email": mail(label), "label": label} for label in [*TEXTS] * 100]).events
    learn(fold, events)
    write_model(tmp_path / "mail.model", fold.snapshot("log-id"))
    return tmp_path / "mail.model"


def test_the_verdict_becomes_a_symbol_and_mail_passes_once_the_server_is_gone(model_path, tmp_path):
    with ExitStack() as running:
        server = running.enter_context(serving(model_path, token="sesame"))
        with rspamd(tmp_path, server.port, timeout=50) as check:
            spam, ham = check(mail("spam") + " " * 5000), check(mail("ham"))
            share = server.score(mail("ham").encode(), content_type="message/rfc822")
            running.close()
            unchecked = check(mail("spam"))
    assert (spam["action"], list(spam["symbols"])) == ("add header", ["DRIFTLINE_SPAM"])
    assert ham["symbols"]["DRIFTLINE_HAM"]["options"][0] == "ham"
    assert ham["score"] == pytest.approx(-2 * share["probabilities"]["ham"], abs=1e-4)
    assert (unchecked["action"], unchecked["score"]) == ("no action", 0)
    assert list(unchecked["symbols"]) == ["DRIFTLINE_FAIL"]


def test_a_rule_overrules_the_model_but_allows_no_message_that_was_cut(model_path, tmp_path):
    rules = ("feed", "any_link_in('feed')", "block"), ("ours", "all_links_in('ours')", "allow")
    (policy := tmp_path / "policy.toml").write_text(
        policy_text(*rules, feed=["bad.example"], ours=["ours.example"])
    )
    ours = mail("spam") + "http://ours.example/\r\n"
    with (
        serving(model_path, token="sesame", load_policy=PolicyFiles(policy, []).load) as server,
        rspamd(tmp_path, server.port, timeout=50) as check,
    ):
        blocked, allowed, cut = map(
            check, [mail("ham") + "http://bad.example/", ours, ours + " " * 5000]
        )
    assert blocked["action"] == "reject"
    assert blocked["symbols"]["DRIFTLINE_BLOCK"]["options"][0] == "feed"
    assert (set(allowed["symbols"]), allowed["score"]) == ({"DRIFTLINE_ALLOW", "DRIFTLINE_HAM"}, -2)
    assert list(cut["symbols"]) == ["DRIFTLINE_SPAM"]


def test_mail_passes_if_the_server_never_answers(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        rspamd(tmp_path, silent.getsockname()[1], timeout=0.2) as check,
    ):
        result = check(mail("spam"))
    assert (result["action"], list(result["symbols"])) == ("no action", ["DRIFTLINE_FAIL"])
