"""What a reviewer sees of an event."""

import getpass

import pytest
from rich.cells import cell_len

from driftline.cli.review import _user_name
from driftline.cli.review_screen import show_item
from driftline.errors import SettingsError
from driftline.events.label_details import Source
from driftline.review.queue import ReviewItem


@pytest.fixture
def shown(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")

    def shown(event_id="7", prediction=None, **content):
        source = Source("in", 0, 0)
        show_item(
            ReviewItem(event_id, "audit", prediction, {}, None, 1, source, None, 0, [], **content)
        )
        return capsys.readouterr().out

    return shown


@pytest.mark.parametrize("text", ["你好" * 60, "word " * 60, "x" * 200, "\x1b" * 60])
def test_no_row_spills_past_the_bar(shown, text):
    rows = shown(text=text).splitlines()[3:]
    assert len(rows) > 5
    assert all(row.startswith("  | ") and cell_len(row) <= 40 for row in rows)


@pytest.mark.parametrize("filler", ["a\n" * 5000, "a" * 500_000])
def test_a_long_text_does_not_scroll_its_start_away(shown, filler):
    screen = shown(text=filler)
    assert len(screen.splitlines()) <= 24
    assert screen.endswith("(cut short)\n")


def test_long_links_and_blank_lines_do_not_hide_a_mails_text(shown):
    link = "http://a.example/" + "x" * 1900
    headers = "From: a@b.example\nReply-To: c@d.example\nSubject: Invoice\nContent-Type: text/html"
    screen = shown(email=f"{headers}\n\n<a href='{link}'>Pay</a>{'<br>' * 99} today")
    for part in ("a@b.example", "c@d.example", "Invoice", "Pay", "today", "http[:]//a.example/"):
        assert part in screen


def test_no_link_can_be_clicked(shown):
    screen = shown("http://id.example", text="WWW.a.example MAILTO:a@b.example").lower()
    assert "id.example" in screen
    assert not any(mark in screen for mark in ("://", "www.", "mailto:"))


def test_a_user_without_a_name_is_asked_for_one(monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: {}["uid"])
    with pytest.raises(SettingsError, match="--labeller"):
        _user_name()


def test_a_record_whose_prediction_has_no_probability_is_still_shown(shown):
    assert "hello" in shown(prediction="spam", text="hello")
