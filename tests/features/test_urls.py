"""URLs are read as a browser would show them, wherever they stand."""

from base64 import urlsafe_b64encode
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftline.features.links import find_links
from driftline.features.targets import follow, needing_a_look
from driftline.features.urls import MAX_URLS
from tests.features.helpers import indices, parts, row, strings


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
        ("http://paypal.example/l%6Fgin", "(percent-encoded letters)"),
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
    linked = indices(text=f"Please visit {url}, today.")
    assert len(indices(url=url) & linked) > 0.5 * len(indices(url=url))


def test_links_end_before_the_punctuation_of_their_sentence():
    text = 'See (http://a.example/x), WWW.b.example. Or <a href="HTTPS://c.example?q">'
    assert find_links(text) == ["http://a.example/x", "WWW.b.example", "HTTPS://c.example?q"]


@pytest.mark.parametrize(
    "link",
    [
        *("bad.example/go", "bad.com", "192.0.2.7/go", "bad.example:8080/go", "http://3221225991/"),
        *("hxxps://bad[.]example/go", "bad(dot)example/go", "hXXp[:]//bad.example", "www.bad.zip"),
        *("bücher.example/go", "http://bad./go", "http://bad.%65xample/go"),
        *("bad(DOT)example/go", "bad{dot}example/go", "bad[Dot]com", "hxxp[:]//3221225991/go"),
        "https://" + "u" * 1_100 + "@bad.example/",
    ],
    ids=lambda link: link[:30],
)
def test_links_are_found_however_they_are_written(link):
    assert find_links(f"Go to {link}, today.") == [link]


def test_what_only_has_a_dot_is_no_link():
    assert find_links("Send report.pdf, e.g. to ann@example.com. It is 1.5/2 done.Thanks") == []


BAD = "https://bad.example/a-b_c?x=1&y=%20"
SAFE_LINK = f"https://eur02.safelinks.protection.outlook.com/?url={quote(BAD, safe='')}&data=05"


@pytest.mark.parametrize(
    "wrapped",
    [
        SAFE_LINK,
        f"https://WWW.YouTube.com/redirect?q={quote(BAD, safe='')}",
        f"https://l.facebook.com/l.php?u={quote(BAD, safe='')}",
        f"https://www.google.com/url?sa=t&q={quote(SAFE_LINK, safe='')}",
        "https://urldefense.proofpoint.com/v2/url?u=https-3A__bad.example_a-2Db-5Fc-3Fx-3D1-26y-3D"
        "-2520&d=Dw",
        "https://urldefense.com/v3/__https://bad.example/a-b_c?x=1&y=*20__;JQ!!Ab$",
        "https://urldefense.com/v3/__https://bad.example/a-b_c?x=1&y**A20__;PSU!!Ab$",
        *(
            f"https://www.google.{end}/url?q={quote(BAD, safe='')}"
            for end in ("fr", "co.jp", "com.br")
        ),
        f"https://google.com/url?q=two+words&%75rl={quote(BAD, safe='')}",
        f"https://www.bing.com/ck/a?!&&p=1&u=a1{urlsafe_b64encode(BAD.encode()).decode()}&ntb=1",
        f"https://duckduckgo.com/l/?uddg={quote(BAD, safe='')}",
        pytest.param("google.com/amp/" * 20 + BAD.replace("%", "%" + "25" * 20), id="20 deep"),
        pytest.param(" " * 70_000 + BAD, id="blanks"),
        pytest.param("\u200b" * 70_000 + BAD, id="invisible"),
        "hxxps://bad[.]example/a-b_c?x=1&y=%20",
        " https://bad.exa\nmple/a-b_\tc?x=1&y=%20",
        "https:\\\\b%61d.example\\a-b_c?x=1&y=%20",
    ],
)
def test_a_wrapped_or_defanged_url_has_the_row_of_its_target(wrapped):
    assert follow(wrapped) == [BAD]
    assert row(url=wrapped) == row(url=BAD)


@pytest.mark.parametrize("query", ["q={good}&url={bad}", "q={bad}&url={good}", "q={good}&q={bad}"])
def test_both_targets_of_a_wrapper_are_links(query):
    url = "https://google.com/url?" + query.format(
        good="https://a.example/", bad="http://b.example/"
    )
    assert sorted(follow(url)) == ["http://b.example/", "https://a.example/"]
    assert row(url=url) == row(url=follow(url))


def test_proofpoint_counts_a_run_in_bytes():
    taken = urlsafe_b64encode("领取é#".encode()).decode()
    wrapped = f"https://urldefense.com/v3/__https://bad.example/**E/caf*/*top__;{taken}!!Ab$"
    assert follow(wrapped) == ["https://bad.example/领取/café/#top"]


@pytest.mark.parametrize(
    "host", ["bad.example", "notgoogle.com", "google.com.bad.example", "google.co.de"]
)
def test_a_site_cannot_pass_for_another_by_naming_it(host):
    url = f"https://{host}/url?q=https://bank.example/"
    assert follow(url) == [url]


@pytest.mark.parametrize(
    ("url", "true"),
    [
        ("https://www.bank.example@bad.example/", "https://bad.example/ @"),
        ("https://bank.example" + "x" * 9_000 + ":y@bad.example/a", "https://bad.example/a @"),
        ("https://bad.example\\@bank.example", "https://bad.example/@bank.example"),
        ("http://0xC0.0.01007/", "http://192.0.2.7/"),
        ("mailto:ann@example.com", "mailto:ann@example.com"),
    ],
    ids=["user", "long user", "backslash", "numbers", "mail"],
)
def test_the_host_is_the_one_that_a_browser_visits(url, true):
    assert follow(url) == [true]


@given(st.lists(strings, max_size=4))
def test_the_quick_test_skips_only_urls_that_are_their_own_target(endings):
    urls = [start + end for end in endings for start in ("", "http://a.example", "a.example/x")]
    looked_at = needing_a_look(urls)
    assert all(follow(url) == [url] for at, url in enumerate(urls) if url and at not in looked_at)


def test_hosts_of_one_registered_domain_have_more_in_common_than_its_words():
    def shared(first, second):
        return len(indices(url=first) & indices(url=second))

    assert shared("a.shop.co.uk", "b.shop.co.uk") >= shared("a.shop.co.uk.x", "b.shop.co.uk.y") + 3


def test_a_list_of_one_url_is_that_url():
    assert row(url=["a.example/x", "", "a.example/x"]) == row(url="a.example/x")


def test_long_urls_do_not_hide_the_last_of_a_list():
    padding = [f"http://{n}.example/" + "x" * 5_000 for n in range(MAX_URLS - 1)]
    padding += [f"http://0.example/{n}" for n in range(100)]
    assert ("url", "evil.example") in parts(url=[*padding, "http://evil.example/a"])
