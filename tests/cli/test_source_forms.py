"""`replay` says when its figure comes from the form of its sources."""

from pathlib import Path

import pytest

from harness.files import saved

FULL = "https://www.{}.test/page"


def listing(label, form):
    lines = "\n".join(form.format(f"{label}{n}") for n in range(30))
    return f"{label}={saved(Path(label), lines)}"


@pytest.mark.parametrize(
    ("bad", "good", "form"),
    [
        ("{}.test", FULL, "a scheme"),
        (FULL, "{}.test", "a scheme"),
        ("0.0.0.0 {}.test", FULL, "a scheme"),
        ("https://www.{}.test/", FULL, "a path"),
        ("{}.test", "www.{}.test", "www."),
        ('{{"text": "see {}"}}', FULL, "the field"),
    ],
)
def test_the_summary_says_that_form_alone_tells_two_sources_apart(cli, bad, good, form):
    sources = listing("bad", bad), listing("good", good)
    shown = cli("replay", *sources)
    assert "means little" in shown.out
    assert f"have {form}" in shown.err
    assert cli("replay", *sources, "--json").json["caveat"] in shown.err


def test_sources_of_one_form_and_files_with_both_labels_get_no_caveat(cli):
    rows = "".join(f"a{n}.test,bad\nhttps://b{n}.test/,good\n" for n in range(30))
    table = saved(Path("a.csv"), "url,label\n" + rows)
    for sources in [listing("bad", FULL), listing("good", FULL)], [table]:
        assert "caveat" not in cli("replay", *sources, "--json").json
