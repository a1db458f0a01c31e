import random
from urllib.parse import quote

import pytest

from driftline.errors import SettingsError
from driftline.features._linked_domains import domains_above
from driftline.features.targets import needing_a_look
from driftline.policy.entries import Kinds, entry_key, link_keys
from driftline.policy.lists import EntryList, KeySet
from harness.policies import holds

OURS = ["ours.example", "bücher.example"]
COVERED = [
    "http://ours.example",
    "ours.example/a",
    "HTTPS://WWW.OURS.EXAMPLE/A",
    "https://ours.example./a",
    "https://ours.example:8443/a",
    "https://a.b.ours.example.:1/?x#y",
    "https://xn--bcher-kva.example/",
    "https://shop.BÜCHER.example/",
    "https://ours%2Eexample/",
    "https://\uff4f\uff55\uff52\uff53.example/",
    "hxxps://ours[.]example/a",
    "https://bad.example@ours.example/",
    "https://ours.example\\@bad.example/",
    "https://www.google.com/url?q=" + quote("https://ours.example/a", safe=""),
    "https://eur01.safelinks.protection.outlook.com/?url=" + quote("http://OURS.example", safe=""),
    "https://www.google.com./url?q=https://ours.example",
    "https://www.google.com/./url?q=https://ours.example",
    "https://www.google.com/a/%2E./url?q=https://ours.example",
    "https://www.google.com/a\\..\\url?q=https://ours.example",
    "https://www.google.com/url?q=https:ours%252eexample",
]
NOT_COVERED = [
    "http://ours.example@bad.example/",
    "http://ours.example:80@bad.example/",
    "http://ours.example.bad.example/",
    "http://notours.example/",
    "http://not-ours.example/",
    "http://bad.example/ours.example",
    "http://bad.example/?url=http://ours.example/",
    "http://bad.example#.ours.example/",
    "http://bad.example?.ours.example/",
    "http://bad.example\\.ours.example/",
    "http://\u043eurs.example/",
    "http://bucher.example/",
    "https://www.google.com/url?q=http://bad.example/&sa=ours.example",
    "https://sites.google.com/url/../view/bad?q=https://ours.example",
    "https://youtube.com/redirected?q=https://ours.example",
]


def mail(*links):
    body = "".join(f'<a href="{link}">here</a>\n' for link in links)
    return {"email": f"From: a@a.test\nContent-Type: text/html\n\n{body}"}


@pytest.mark.parametrize("function", ["any_link_in", "all_links_in"])
def test_a_domain_is_neither_dodged_nor_borrowed(function):
    urls = [*COVERED, *NOT_COVERED, "ours.example@bad.example", "", "javascript:ours.example"]
    found = holds(f"{function}('ours')", [{"url": url} for url in urls], ours=OURS)
    assert [url for url, is_in in zip(urls, found, strict=True) if is_in] == COVERED


def test_the_quick_way_to_a_plain_links_keys_finds_the_same():
    rng = random.Random(0)
    pieces = ["a", "B", "co", "uk", "9", "0x7f", "-", "_", ".", ".", ".", "/", "x" * 130]
    urls = [
        rng.choice(["", "http://", "https://"]) + "".join(rng.choices(pieces, k=rng.randint(1, 8)))
        for _ in range(3000)
    ]
    odd = set(needing_a_look(urls))
    plain = [url for at, url in enumerate(urls) if at not in odd]
    assert len(plain) > 300
    for url, keys in zip(plain, domains_above(plain), strict=True):
        assert set(keys) == set(link_keys(url, Kinds())), url


@pytest.mark.parametrize(
    "wrap", [lambda url: {"text": f"See {url} now"}, mail], ids=["text", "mail"]
)
def test_links_in_text_and_mail_match_alike(wrap):
    urls = [url for url in [*COVERED, *NOT_COVERED] if url.lower().startswith("http")]
    found = holds("any_link_in('ours')", list(map(wrap, urls)), ours=OURS)
    assert [url for url, is_in in zip(urls, found, strict=True) if is_in != (url in COVERED)] == []


def test_a_link_after_hundreds_of_others_counts():
    links = [*(f"http://ours.example/{n}" for n in range(300)), "http://bad.example/a"]
    events = [{"url": links}, {"text": " ".join(links)}, mail(*links)]
    assert holds("any_link_in('feed')", events, feed=["bad.example"]) == [True] * 3
    assert holds("all_links_in('ours')", events, ours=OURS) == [False] * 3
    assert holds("all_links_in('ours')", [{"url": links[:-1]}], ours=OURS) == [True]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda links: {"url": links},
        lambda links: {"text": " ".join(links)},
        lambda links: mail(*links),
        lambda links: {"email": "Subject: a\n\n" + "\n".join(links)},
        lambda links: {"email": f"Content-Type: text/html\n\n<script>{' '.join(links)}</script>"},
    ],
    ids=["url", "text", "html", "plain", "script"],
)
def test_junk_links_hide_no_listed_one(wrap):
    junk = [f"http://junk{n}.example/" for n in range(12_000)]
    events = [wrap([*junk[:at], f"http://bad.example/{at}", *junk[at:]]) for at in (0, 7000, 11999)]
    found = holds("any_link_in('feed')", [*events, wrap(junk)], feed=["bad.example"])
    assert found == [True, True, True, False]


def test_all_links_in_is_false_without_links_or_past_a_cap():
    links = [f"http://ours.example/{n}" for n in range(5000)]
    events = [{"text": "no link"}, {"url": links}, {"text": " ".join(links)}]
    assert holds("all_links_in('ours')", events, ours=OURS) == [False] * 3


def test_a_script_or_an_app_link_cannot_borrow_a_host():
    urls = [
        "javascript://ours.example/%0aalert(1)",
        "JavaScript:a='@ours.example#';alert(1)",
        "intent://ours.example/#Intent;S.browser_fallback_url=https%3A%2F%2Fbad.example;end",
    ]
    events = [{"url": url} for url in urls]
    assert holds("all_links_in('ours')", events, ours=OURS) == [False] * 3


def test_a_url_covers_itself_and_a_range_its_addresses():
    feed = [
        "https://Docs.example/d/Bad",
        "http://a.example/p?id=1",
        "192.0.2.0/24",
        "2001:db8::/32",
    ]
    feed += ["http://10.0.0.0/8"]
    urls = {
        "http://docs.example.:8080/d/x/../%42ad?utm=1#top": True,
        "docs.example/d/Bad": True,
        "https://docs.example/d/bad": False,
        "https://docs.example/d/Bad/more": False,
        "https://docs.example/": False,
        "https://www.docs.example/d/Bad": False,
        "https://a.example/p?id=1": True,
        "https://a.example/p?id=2": False,
        "http://192.0.2.7/a": True,
        "http://0xc0000207/": True,
        "http://[::ffff:192.0.2.7]/": True,
        "http://[2001:DB8:0::1]:80/": True,
        "http://10.0.0.0/8": True,
        "http://10.0.0.1/": False,
        "http://192.0.3.7/": False,
        "http://192.0.2.7.bad.example/": False,
    }
    found = holds("any_link_in('feed')", [{"url": url} for url in urls], feed=feed)
    assert dict(zip(urls, found, strict=True)) == urls


def test_listed_takes_accounts_addresses_and_numbers():
    known = [
        "Ann",
        "42",
        "ann.smith",
        "Bob@Example.com",
        "corp.example",
        "10.0.0.0/8",
        "a b",
        "1.5",
    ]
    yes = ["Ann", 42, 42.0, "bob@EXAMPLE.com", "x@mail.corp.example", "corp.example.", "10.2.3.4"]
    yes += ["::ffff:10.0.0.1", "https://a.corp.example/b", ["Zed", "Ann"], "a b", " Ann", "1.5"]
    no = [
        "ann",
        "Anne",
        43,
        "x.ann.smith",
        "eve@example.com",
        "corp.example@bad.example",
        "11.0.0.1",
    ]
    no += [
        "",
        [],
        "1.0.0.5",
        "Ann\0x",
        "http://",
        "@",
        "a" * 100_000,
        "." * 50_000,
        "a" * 500_000 + ".",
    ]
    events = [{"text": "a", "who": value} for value in yes + no]
    assert holds("listed('k', event.who)", events, k=known) == [True] * len(yes) + [False] * len(no)


def test_any_entry_covers_itself():
    draw = random.Random(0)
    pieces = [
        "http://",
        "a",
        "B",
        ".example",
        "ü",
        ".",
        ":80",
        "/",
        "?q",
        "#",
        "@",
        "%41",
        "1",
        "::",
    ]
    for _ in range(3000):
        entry = "".join(draw.choices(pieces, k=draw.randint(1, 6)))
        assert EntryList(added={entry_key(entry): 1}).covering(entry, 0) or entry[0] == ".", entry


@pytest.mark.parametrize("entry", ["", " ", "a\nb", "a" * 9000])
def test_an_entry_is_one_line_but_no_other_stops_a_feed(entry, caplog):
    assert holds("any_link_in('feed')", [{"url": "a.test"}], feed=[entry, "a.test"]) == [True]
    assert "Left out 1" in caplog.text
    with pytest.raises(SettingsError, match="one line"):
        entry_key(entry)


def test_a_key_set_is_a_set():
    draw, expected, keys = random.Random(0), set(), KeySet()
    universe = [f"k{n}" for n in range(200)]
    for _ in range(50):
        chosen = set(draw.sample(universe, draw.randint(0, 60)))
        if draw.random() < 0.5:
            keys, expected = keys.plus([chosen - expected]), expected | chosen
        else:
            keys, expected = keys.minus([chosen]), expected - chosen
        assert keys.among(universe) == expected
        assert keys.among(universe[:3]) == expected.intersection(universe[:3])


def test_entries_expire_by_the_time_given():
    entries = EntryList(KeySet().plus([["a", "b", "c"]]), 20, {"a": 10, "b": 30}, frozenset("c"))
    assert [entries.among("abc", now) for now in (15, 20, 30)] == [{"a", "b"}, {"b"}, set()]
