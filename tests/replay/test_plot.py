import sys
from xml.etree import ElementTree

import matplotlib
import pytest

from driftline.errors import SettingsError
from driftline.replay.plot import check_can_plot, draw_accuracy

TIMELINE = [(1_000, 0.98), (2_000, 0.7), (3_000, 0.99)]


def texts_drawn(tmp_path, timeline=TIMELINE, marks=(), title="Title"):
    path = tmp_path / "a.svg"
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        draw_accuracy(path, timeline, marks, title)
    return [element.text for element in ElementTree.parse(path).findall(".//{*}text")]


def test_the_suffix_chooses_the_format(tmp_path):
    draw_accuracy(tmp_path / "a.PNG", TIMELINE, [], "Title")
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")


def test_each_kind_of_mark_is_in_the_legend_once(tmp_path):
    kinds = ["alarm", "promotion", "new class", "alarm", "dismissal"]
    texts = texts_drawn(tmp_path, marks=[(500 * n, kind) for n, kind in enumerate(kinds)])
    for legend in ("drift alarm", "challenger promoted", "new class", "challenger dismissed"):
        assert texts.count(legend) == 1
    assert {"100%", "3,000"} <= set(texts)


@pytest.mark.filterwarnings("error")
def test_a_title_stays_text(tmp_path):
    assert r"$\bad{$ <b> 迷惑 [0m " in texts_drawn(tmp_path, title="$\\bad{$ <b> 迷惑\x1b[0m\udce9")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("timeline", [[(1, 1.0)], [(5, 0.0), (9, 0.0)]])
def test_the_axis_ends_at_100_percent_even_for_a_flat_line(tmp_path, timeline):
    shares = [float(text[:-1]) for text in texts_drawn(tmp_path, timeline) if text.endswith("%")]
    assert min(shares) >= 0
    assert max(shares) == 100


def test_an_empty_picture_says_why(tmp_path):
    assert "No labelled event was scored" in texts_drawn(tmp_path, timeline=[])


@pytest.mark.parametrize(
    ("name", "remedy"), [("a.txt", r"\.png"), ("a", r"\.png"), ("absent/a.png", "folder")]
)
def test_a_path_that_will_not_work_is_refused_beforehand(tmp_path, name, remedy):
    with pytest.raises(SettingsError, match=remedy):
        check_can_plot(tmp_path / name)


def test_without_matplotlib_the_message_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(SettingsError, match="'plot' extra"):
        check_can_plot(tmp_path / "a.png")
