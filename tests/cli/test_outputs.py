"""Output paths that cannot take what is written."""

import os
import resource
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

import driftline
from harness.pipeline import DRIFTLINE


@contextmanager
def files_cut_off_at(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    "command",
    [
        ["replay", "events.jsonl", "--predictions", "out.jsonl"],
        ["replay", "events.jsonl", "--save", "out.model"],
        ["replay", "events.jsonl", "--plot", "out.png"],
        ["demo", "--output", "out.jsonl"],
        ["demo", "--posts", "out.csv"],
    ],
)
@pytest.mark.usefixtures("events_file")
def test_a_write_that_fails_midway_names_its_file(cli, command):
    cli(*command)  # so that no cache is left to write
    with files_cut_off_at(4096):
        printed = cli(*command, expect=1)
    assert f"Cannot write '{command[-1]}': File too large. Make room" in printed.err


def test_a_failed_save_keeps_the_earlier_model_and_leaves_no_litter(cli, events_file):
    cli("replay", events_file, "--save", "model")
    earlier = Path("model").read_bytes()
    with files_cut_off_at(4096):
        cli("replay", events_file, "--load", "model", "--save", "model", expect=1)
    assert Path("model").read_bytes() == earlier
    assert sorted(os.listdir()) == ["events.jsonl", "model"]


def test_a_model_is_saved_through_a_link(cli, events_file):
    Path("current").symlink_to("model")
    cli("replay", events_file, "--save", "current")
    assert Path("current").is_symlink()
    assert driftline.load_model("model").predict_one({"url": "a.example"})


@pytest.mark.parametrize(
    "command",
    [["replay", "events.jsonl", "--save"], ["demo", "--save"], ["snapshots", "export", "--output"]],
)
@pytest.mark.parametrize(
    ("path", "cause"),
    [("pipe", "regular file"), ("-", "stdout"), ("astray", "folder"), ("events.jsonl/m", "folder")],
)
@pytest.mark.usefixtures("events_file")
def test_a_path_that_cannot_hold_a_model_is_refused_before_the_work(cli, command, path, cause):
    os.mkfifo("pipe")
    Path("astray").symlink_to("nowhere/model")
    assert cause in cli(*command, path, expect=2).err
    assert Path("pipe").is_fifo()


@pytest.mark.parametrize("flag", ["--predictions", "--plot", "--save"])
@pytest.mark.parametrize(
    ("target", "cause"), [("nowhere/out.png", "nowhere' is missing"), ("link.png", "circle")]
)
def test_a_link_that_leads_nowhere_is_refused_up_front(cli, events_file, flag, target, cause):
    Path("link.png").symlink_to(target)
    assert cause in cli("replay", events_file, flag, "link.png", expect=2).err


def test_a_reader_that_stops_early_causes_no_message(events_file):
    command = [*DRIFTLINE, "replay", events_file, "--predictions", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as replay:
        assert replay.stdout.readline().startswith(b"{")
        replay.stdout.close()
        assert replay.stderr.read() == b""
