"""URLs are read as a browser would show them, wherever they stand."""

import pytest

from driftline.features.urls import MAX_URLS, find_links
from tests.features.helpers import indices, parts, row


@pytest.mark.parametrize(
    ("encoded", "plain"),
    [
        ("a.example/caf%C3%A9/%e4%b8%ad%F0%9F%8E%81", "a.example/café/中🎁"),
        ("a.example/caf%E9", "a.example/café"),
        ("a.example/?to=http%3A%2F%2Fb.example", "a.example/?to=http://b.example"),
        ("http://xn--bcher-kva.example/", "http://bücher.example/"),
        ("XN--fiqs8s.example", "中国.example"),
    ],
)
def test_an_encoded_url_is_read_decoded(encoded, plain):
    assert row(url=encoded) == row(url=plain)


@pytest.mark.parametrize(
    ("disguised", "disguise"),
    [
        ("http://xn--pypal-4ve.example/login", "(look-alike letters)"),
        ("http://%70aypal.example/l%6Fgin", "(percent-encoded letters)"),
    ],
)
def test_an_imitation_has_the_features_of_its_model_and_one_that_tells_them_apart(
    disguised, disguise
):
    assert set(row(url="http://paypal.example/login")) < set(row(url=disguised))
    assert ("url", disguise) in parts(url=disguised)


def test_a_percent_sign_in_text_is_no_escape():
    assert row(text="50%41") != row(text="50A")


@pytest.mark.parametrize(
    "url", ["http://[x", "http://a.example:99999/", "%", "a%4", "%C3%", "xn--9", "://"]
)
def test_a_broken_url_has_features(url):
    assert row(url=url)
    assert indices(url="http://" + url + "x") & indices(text=f"see http://{url}x")


def test_a_link_in_text_shares_what_was_learned_about_the_url():
    url = "https://login.example/verify?id=7"
    assert indices(url=url) < indices(text=f"Please visit {url}, today.")


def test_links_end_before_the_punctuation_of_their_sentence():
    text = 'See (http://a.example/x), WWW.b.example. Or <a href="HTTPS://c.example?q">'
    assert find_links(text) == ["http://a.example/x", "WWW.b.example", "HTTPS://c.example?q"]


def test_a_list_of_one_url_is_that_url():
    assert row(url=["a.example/x", "", "a.example/x"]) == row(url="a.example/x")


def test_long_urls_do_not_hide_the_last_of_a_list():
    padding = [f"http://{n}.example/" + "x" * 5_000 for n in range(MAX_URLS - 1)]
    assert ("url", "evil.example") in parts(url=[*padding, "http://evil.example/a"])
