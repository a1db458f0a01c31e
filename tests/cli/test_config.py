"""Where options come from: flags, the environment and `--config`."""

import json
import os
import random
from pathlib import Path

import click
import pytest

from driftline.cli import driftline
from driftline.cli.config_file import options_of
from driftline.cli.environment import unknown_variables
from harness.events import urls, write_events
from harness.reference import commands

# What the kubelet gives a pod for the services "driftline" and "driftline-metrics".
SERVICE_LINKS = {
    f"{service}_{name}": value
    for service in ("DRIFTLINE", "DRIFTLINE_METRICS")
    for name, value in {
        "SERVICE_HOST": "127.0.0.1",
        "SERVICE_PORT": "80",
        "SERVICE_PORT_HTTP_API": "80",
        "PORT": "tcp://127.0.0.1:80",
        "PORT_80_TCP": "tcp://127.0.0.1:80",
        "PORT_80_TCP_PROTO": "tcp",
        "PORT_80_TCP_PORT": "80",
        "PORT_80_TCP_ADDR": "127.0.0.1",
    }.items()
}
WORKER = 'bootstrap = "127.0.0.1:1"\nname = "mail"\ninput = "mail"\n'


@pytest.fixture
def parse(tmp_path):
    """Return the values that a command would run with, given a file's text and some flags."""

    def values(text, name, *flags):
        (path := tmp_path / "driftline.toml").write_text(text)
        context = click.Context(driftline)
        *groups, last = name.split()
        for group in groups:
            context = click.Context(context.command.commands[group], context)
        command = context.command.commands[last]
        return command.make_context(last, ["--config", str(path), *flags], context).params

    return values


def test_a_flag_beats_the_environment_which_beats_the_file(cli, monkeypatch):
    Path("driftline.toml").write_text('name = "file"\njson = true\n')
    monkeypatch.setenv("DRIFTLINE_CONFIG", "driftline.toml")
    assert cli("topics").json["group"] == "file"
    monkeypatch.setenv("DRIFTLINE_NAME", "variable")
    assert cli("topics").json["group"] == "variable"
    assert cli("topics", "--name", "flag").json["group"] == "flag"


def test_a_file_gives_the_result_of_the_same_flags(cli):
    events = write_events(Path("events.jsonl"), urls(600))
    Path("a.toml").write_text('model = "lslda"\nbeta = 0.99\nlabel_map = { phishing = "bad" }\n')
    flags = ("--model", "lslda", "--beta", "0.99", "--label-map", "phishing=bad")

    def predictions(*options):
        return cli("replay", events, "--predictions", "-", *options).out

    assert predictions("--config", "a.toml") == predictions(*flags) != predictions()


def test_a_commands_table_beats_the_top_and_reaches_no_other_command(parse):
    text = WORKER + 'history = 60\n[worker]\nname = "own"\n[quarantine.list]\ntop = 3\n'
    worker, listing = parse(text, "worker"), parse(text, "quarantine list")
    assert (worker["name"], worker["history"], worker["inputs"]) == ("own", 60, ("mail",))
    assert (listing["name"], listing["top"]) == ("mail", 3)
    assert parse(text, "history")["top"] == 10


def test_repeated_options_take_lists_and_tables_and_keep_their_spaces(parse):
    text = WORKER + 'field = ["text=Message Body"]\nkeep = "a b"\nbenign = 0\n'
    text += '[client-setting]\nclient.rack = "a"\n"check.crcs" = false\n'
    values = parse(text, "worker")
    assert (values["field"], values["keep"]) == (("text=Message Body",), ("a b",))
    assert values["client_setting"] == ("client.rack=a", "check.crcs=false")
    assert values["benign"] == "0"


def test_paths_are_relative_to_the_file(parse, tmp_path):
    (tmp_path / "token").write_text("secret")
    values = parse('token-file = "token"\nlist = ["feed=feed.txt"]', "serve")
    assert values["token_file"] == tmp_path / "token"
    assert values["lists"] == (f"feed={tmp_path / 'feed.txt'}",)


def test_a_secret_in_the_environment_beats_the_files_path(parse, monkeypatch):
    monkeypatch.setenv("DRIFTLINE_TOKEN", "secret")
    assert parse('token-file = "elsewhere"', "serve")["token_file"] is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"maxfpr = 0.01", "a.toml: there is no option 'maxfpr'. Did you mean max-fpr?"),
        (b"MAX_FPR = 0.01", "Did you mean max-fpr?"),
        (b'sasl-password = "hunter2"', "Did you mean sasl-password-file?"),
        (b"[workers]\nbeta = 0.9", "Did you mean worker?"),
        (b"[worker]\nport = 1", "`driftline worker` has no option 'port'."),
        (b'config = "b.toml"', "no option 'config'"),
        (b"max-fpr = 0.1\nmax_fpr = 0.2", "max-fpr is given twice"),
        (b'name = ["a", "b"]', "name takes one value"),
        (b"name: mail", "it is not TOML"),
        (b"a = " + b"[" * 5000, "it is not TOML"),
        ('name = "a"'.encode("utf-16"), "Save it as UTF-8"),
        (b"#" * (2 << 20), "over 1 MiB"),
        (b'name = "a"\njson = "perhaps"', "'--json' (from a.toml)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_file_is_refused_with_the_cause(cli, text, message):
    Path("a.toml").write_bytes(text)
    error = cli("topics", "--config", "a.toml", expect=2).err
    assert message in error
    assert "hunter2" not in error


def test_a_file_as_windows_saves_it_is_read(cli):
    Path("a.toml").write_bytes('name = "a"\r\njson = true\r\n'.encode("utf-8-sig"))
    assert cli("topics", "--config", "a.toml").json["group"] == "a"


def test_an_unknown_variable_is_named_even_if_its_option_is_then_missing(cli, monkeypatch):
    monkeypatch.setenv("DRIFTLINE_NAM", "hunter2")
    error = cli("topics", expect=2).err
    assert "DRIFTLINE_NAM sets no option, and is ignored. Did you mean DRIFTLINE_NAME?" in error
    assert "hunter2" not in error


def test_the_warning_keeps_a_json_log_json(parse, monkeypatch, capfd):
    monkeypatch.setenv("DRIFTLINE_MAXFPR", "0.01")
    parse(WORKER + 'log-format = "json"', "worker")
    assert json.loads(capfd.readouterr().err)["message"].endswith("DRIFTLINE_MAX_FPR?")


def test_a_long_variable_that_lost_a_letter_is_traced_to_its_option():
    rng, known = random.Random(0), [option.envvar for option in options_of(driftline).values()]
    for variable in (name for name in known if len(name) > len("DRIFTLINE_") + 7):
        at = rng.randrange(len("DRIFTLINE_"), len(variable))
        if (slip := variable[:at] + variable[at + 1 :]) not in known:
            [warning] = unknown_variables({slip: "1"}, driftline)
            assert warning.endswith(f"Did you mean {variable}?")


def test_secrets_and_other_commands_variables_cause_no_warning():
    names = ["DRIFTLINE_TOKEN", "DRIFTLINE_SASL_PASSWORD", "DRIFTLINE_FORWARD", "DRIFTLINE_CONFIG"]
    assert list(unknown_variables(dict.fromkeys(names, "1"), driftline)) == []


def test_the_variables_of_a_kubernetes_service_cause_no_noise_or_harm(parse, monkeypatch, capfd):
    monkeypatch.setattr(os, "environ", os.environ | SERVICE_LINKS)
    assert parse("", "serve")["port"] == 8080
    assert parse(WORKER + "metrics-port = 9", "worker")["metrics_port"] == 9
    assert capfd.readouterr().err == ""


def test_help_lists_every_command_under_a_job(cli):
    jobs = cli("--help").out.split("Show this message and exit.")[1]
    assert "Commands:" not in jobs
    assert [name for name in driftline.commands if f"\n  {name} " not in jobs] == []


@pytest.mark.parametrize("name", dict(commands()))
def test_connection_flags_are_shown_only_on_request(cli, name):
    options = options_of(dict(commands())[name])
    brief, whole = (cli(*name.split(), flag).out for flag in ("--help", "--help-all"))
    assert [key for key in options if f"  --{key} " not in whole] == []
    assert ("  --bootstrap " in brief) == ("bootstrap" in options)
    assert "  --sasl-username" not in brief
    assert "  --updates-topic" not in brief
    assert "--help-all" in brief or brief == whole
