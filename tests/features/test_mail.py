"""Mail is read as its recipient would see it, however it is encoded or broken."""

import base64
import encodings
from email.message import EmailMessage

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftline.features import mime
from driftline.features.decoding import decode
from driftline.features.mail import read_mail
from tests.features.helpers import indices, messages, row

PLAIN = "From: ann@example.com\nSubject: Lunch\n\nAt noon?\n"


def count_parts(part):
    return 1 + sum(map(count_parts, part.children))


def read(raw):
    return read_mail(raw.decode(errors="surrogateescape"))


@pytest.mark.parametrize("encoding", ["base64", "quoted-printable", "8bit"])
@pytest.mark.parametrize(
    ("charset", "body"),
    [("utf-8", "Grüße 中"), ("koi8-r", "Привет"), ("iso-2022-jp", "無料"), ("gb2312", "免费")],
)
def test_subject_and_body_are_decoded(encoding, charset, body):
    message = EmailMessage()
    message["Subject"] = "Grüße aus Köln, " * 5 + "中"
    message.set_content(body, charset=charset, cte=encoding)
    raw = message.as_bytes().decode(errors="surrogateescape")
    assert read_mail(raw).text.strip() == f"{message['Subject']}\n{body}"


def test_a_body_that_was_decoded_already_is_not_decoded_again():
    raw = "Subject: Köln\nContent-Type: text/plain; charset=iso-8859-1\n\nGrüße"
    assert read_mail(raw).text == "Köln\nGrüße"


def test_parts_give_their_text_links_types_and_names():
    message = EmailMessage()
    message.set_content("harmless")
    message.add_alternative('<p>Pay <a href="http://evil.example/?a&amp;b">now</a>', "html")
    message.add_attachment(b"MZ secret", "application", "x-msdownload", filename="résumé.exe")
    mail = read_mail(message.as_string())
    assert mail.text.split() == ["Pay", "now", "harmless"]
    assert mail.links == ("http://evil.example/?a&b",)
    assert "part: application/x-msdownload base64 résumé.exe" in mail.headers.splitlines()


def test_mail_shares_what_was_learned_about_its_text_and_links():
    mail = indices(email="Subject: Prize\n\nSee http://a.example/x")
    text, url = indices(text="Prize\nSee"), indices(url="http://a.example/x")
    assert len(text & mail) > 0.7 * len(text)
    assert len(url & mail) > 0.5 * len(url)


@pytest.mark.parametrize("header", ["From", "Reply-To", "Return-Path", "Received", "X-Mailer"])
def test_sender_and_route_count(header):
    assert row(email=f"{header}: one\n{PLAIN}") != row(email=f"{header}: two\n{PLAIN}")


@pytest.mark.parametrize(
    "twin",
    [
        "X-Spam-Flag: YES\nX-Spam-Status: Yes,\n score=9\nX-Gmail-Labels: Spam\n" + PLAIN,
        "X-Rspamd-Score: 9\nX-MS-Exchange-Organization-SCL: 9\nX-Bogosity: Spam\n" + PLAIN,
        PLAIN.replace("Lunch", "[SPAM] Lunch"),
        PLAIN.replace("Lunch", "*****SPAM***** Lunch"),
        PLAIN.replace("Lunch", "{Spam?} Lunch"),
        "From ann@example.com  Mon Jun 25 13:11:28 2001\n" + PLAIN,
        "\ufeff\n" + PLAIN.replace("\n", "\r\n"),
    ],
)
def test_verdicts_of_other_filters_and_marks_of_storage_change_nothing(twin):
    assert row(email=twin) == row(email=PLAIN)


@pytest.mark.parametrize(
    "header",
    [
        "Content-Type: text/plain; name*",
        "Content-Type: text/plain; name*=a; name*0=b",
        "Content-Type: multipart/mixed; boundary*=a; boundary*0=b",
        "Content-Type: multipart/mixed; boundary=missing",
        "Content-Type: multipart/mixed",
        "Content-Type: message/delivery-status",
        "Content-Type: text/plain; charset=no-such-charset",
        "Content-Type: text/plain; charset=hex",
        "Content-Type: text/plain; charset=punycode",
        "Content-Type: text/plain; charset*=\0''\0",
        "Content-Type: ;;;",
        "Content-Transfer-Encoding: nonsense",
        "Message-ID: <>",
        "From: a@",
        "Subject: =?utf-8?b?A?= =?nope?q?=FF?= \ud83d",
        "To: " + "(" * 100_000,
        "no colon here",
    ],
    ids=lambda header: ascii(header[:60]),
)
def test_the_body_is_read_under_a_broken_header(header):
    mail = read_mail(f"{header}\n\nclaim your prize at http://[x or http://a.example:99999")
    assert "claim your prize" in mail.text
    assert mail.links == ("http://[x", "http://a.example:99999")


def test_blanks_after_a_soft_line_break_do_not_split_a_word():
    assert read_mail("Content-Transfer-Encoding: quoted-printable\n\npri= \t\nze").text == "prize"


@pytest.mark.parametrize(
    ("parameters", "shown"),
    [
        ("Format=Flowed; DelSp=Yes", "Hi\n> your prize\n-- \nAnn"),
        ("format=flowed", "Hi\n> your  \n> pri \n> ze\n-- \nAnn"),
        ("delsp=yes", "Hi\n> your  \n> pri \n> ze\n-- \nAnn"),
    ],
)
def test_a_word_that_flowed_text_breaks_is_whole(parameters, shown):
    body = "Hi\n> your  \n> pri \n> ze\n-- \nAnn"
    assert read_mail(f"Content-Type: text/plain; {parameters}\n\n{body}").text == shown


@pytest.mark.parametrize(
    "body", ["> old \nnew", "> old\n> \n> new", "-- \nAnn", "> -- \n> Ann", "Bye \n-- \nAnn"]
)
def test_flowed_text_keeps_quotes_and_signatures_apart(body):
    assert read_mail(f"Content-Type: text/plain; format=flowed; delsp=yes\n\n{body}").text == body


def test_truncated_base64_is_read_as_far_as_it_goes():
    body = base64.b64encode(b"claim your prize today!").decode()[:-2]
    assert "claim your prize" in read_mail(f"Content-Transfer-Encoding: base64\n\n{body}").text


@pytest.mark.parametrize(
    "rest",
    [
        "".join(f"Content-Type: multipart/mixed; boundary={n}\n\n--{n}\n" for n in range(5_000)),
        "Content-Type: message/rfc822\n\n" * 5_000,
        "\npart\n--b\n" * 50_000,
    ],
    ids=["nested multiparts", "nested messages", "many parts"],
)
def test_parsing_stops_at_the_part_limit_and_keeps_what_came_before(rest):
    raw = "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nprize\n--b\n" + rest
    assert count_parts(mime.parse(raw.encode())) <= mime.MAX_PARTS + mime.MAX_DEPTH
    assert "prize" in read_mail(raw).text


def test_made_up_charsets_do_not_fill_the_codec_cache():
    read_mail("Content-Type: text/plain; charset=made-up-1; name*=made-up-2''x\n\n\udce9")
    read_mail("Subject: =?made-up-3?q?x?=\n\n")
    assert not [name for name in encodings._cache if "made" in name]


@settings(max_examples=300)
@given(messages)
def test_any_message_is_read(raw):
    assert "part: " in read_mail(raw).headers


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("GB2312", "gb18030", "國際機票優惠 𠀀"),
        ("ks_c_5601-1987", "cp949", "똠얌꿍 할인"),
        ("Shift_JIS", "cp932", "①当選"),
        ("iso-8859-1", "cp1252", "“€5”"),
        ("latin-1", "cp1252", "“€5”"),
        ("IBM850", "cp850", "Müller"),
        ("cp-850", "cp850", "Müller"),
        ("ibm437", "cp437", "Müller"),
        ("cp949", "cp949", "무료"),
        ("CP936", "gbk", "免费"),
        ("eucJP", "euc_jp", "無料"),
        ("windows1251", "cp1251", "да"),
        ("iso_8859_2", "iso8859_2", "łódź"),
        ("utf-32", "utf-32", "Köln"),
        ("iso-2022-kr", "iso2022_kr", "무료"),
        ("utf-7", "utf-7", "Köln"),
        ("utf-16", "utf-16", "Köln"),
        ("us-ascii", "utf-8", "Köln"),
        ("unknown-8bit", "cp1252", "Köln"),
        ("gbk", "gbk", "联通"),
        ("windows-1251", "cp1251", "Рё"),  # Also valid as UTF-8.
    ],
)
def test_a_charset_label_means_what_it_means_to_mail_readers(label, codec, text):
    data = base64.b64encode(text.encode(codec)).decode()
    head = f"Subject: =?{label}?B?{data}?=\nContent-Type: text/plain; charset={label}"
    assert (
        read_mail(f"{head}\nContent-Transfer-Encoding: base64\n\n{data}").text == f"{text}\n{text}"
    )


@pytest.mark.parametrize(
    "raw",
    [
        "Subject: приз\nContent-Type: text/plain; charset=koi8-r\n\n",
        "Content-Type: text/html\n\n<meta charset='koi8-r'>приз",
        "Content-Type: text/html\n\n<meta http-equiv=Content-Type content='a; charset=koi8-r'>приз",
    ],
)
def test_bytes_without_a_label_of_their_own_take_the_nearest(raw):
    assert read(raw.encode("koi8-r")).text == "приз"


@pytest.mark.parametrize("label", ["", "; charset=us-ascii", "; charset=made-up"])
@pytest.mark.parametrize(
    ("codec", "text"),
    [
        *(("cp1252", text) for text in ("Save £5.00 today", "René", "© 2002 Acme®", "don\u2019t")),
        ("utf-8", "Köln"),
        ("gbk", "今天下单就送礼品\uff0c欢迎来电咨询"),
        ("koi8-r", "бесплатный приз для вас"),
    ],
)
def test_bytes_without_any_label_are_read_as_a_browser_reads_them(label, codec, text):
    head = f"Content-Type: text/plain{label}\nContent-Transfer-Encoding: base64\n\n"
    assert read(head.encode() + base64.b64encode(text.encode(codec))).text == text


@pytest.mark.parametrize("label", ["iso-2022-cn", "csiso2022kr", "replacement"])
def test_a_charset_that_browsers_refuse_does_not_hide_the_body(label):
    assert read_mail(f"Content-Type: text/plain; charset={label}\n\nprize").text == "prize"


@pytest.mark.parametrize("kind", ["text/plain", "text/html", "text/html; charset=us-ascii"])
@pytest.mark.parametrize(
    "tag", ["<meta charset=iso-2022-kr>", "<?xml version='1.0' encoding='hz-gb-2312'?>"]
)
def test_nor_does_a_tag_that_names_one(kind, tag):
    assert "prize" in read_mail(f"Content-Type: {kind}\n\n{tag} prize").text


def test_every_label_that_python_knows_decodes_any_bytes():
    for label in (*encodings.aliases.aliases, *encodings.aliases.aliases.values()):
        assert decode(bytes(range(256)), label)


def test_words_of_a_charset_with_escapes_are_joined():
    words = [base64.b64encode(word.encode("iso-2022-jp")) for word in ("無料", "当選")]
    raw = b"Subject: =?iso-2022-jp?B?%s?= =?iso-2022-jp?B?%s?=\n\n" % tuple(words)
    assert read(raw).text == "無料当選"


@given(st.integers(0, 24), st.integers(0, 17))
def test_encoded_words_may_be_cut_anywhere(character, byte):
    data = "今すぐ受け取".encode()
    whole, halves = base64.b64encode(data), map(base64.b64encode, (data[:byte], data[byte:]))
    for first, second in (halves, (whole[:character], whole[character:])):
        raw = b"Subject: =?utf-8*ja?B?%s?=\n =?UTF-8?b?%s?=\n\n" % (first, second)
        assert read(raw).text == "今すぐ受け取"


@pytest.mark.parametrize(
    "head",
    [
        "X-Note : a\nContent-Transfer-Encoding : base64",
        "Received: a\nnot indented\nContent-Transfer-Encoding: BASE64 (sic)\nnor this",
        pytest.param("X: a\nTo: b\n" * 2_000 + "Content-Transfer-Encoding: base64", id="padded"),
        " indented\nContent-Transfer-Encoding:\n\tbase64",
        'Content-Type: multipart/mixed (a); boundary="b(;" (c)\n\n--b(; \nstray\n'
        "Content-Transfer-Encoding: base64",
    ],
)
def test_headers_are_read_leniently(head):
    assert read_mail(f"{head}\n\ncHJp\n!emU=\nIG5vdw").text == "prize now"


@pytest.mark.parametrize("body", ["--b\n\none\n--b--x\n--b1\nprize\n--b--", "--b\nprize"])
def test_no_line_ends_a_part_but_its_boundary(body):
    assert "prize" in read_mail(f"Content-Type: multipart/mixed; boundary=b\n\n{body}").text


@settings(max_examples=60)
@given(
    st.lists(st.sampled_from(["Приз", "win", "5=5", "a.example/x", "--", "From"]), min_size=1),
    st.sampled_from(["utf-8", "koi8-r", "windows-1251", "gb18030", "iso-2022-jp"]),
    st.sampled_from(["8bit", "base64", "quoted-printable"]),
    st.sampled_from(["plain", "html"]),
    st.sampled_from([b"\n", b"\r\n"]),
    st.booleans(),
)
def test_text_and_links_are_the_same_in_any_encoding_and_wrapping(
    words, charset, encoding, kind, line_end, wrapped
):
    text = " ".join(words)
    message = EmailMessage()
    message.set_content(text, kind, charset, encoding)
    if wrapped:
        message.add_attachment(b"\0" * 99, "image", "png")
    mail = read(message.as_bytes().replace(b"\n", line_end))
    assert mail[:2] == read_mail(f"\n{text}")[:2]


def test_text_after_large_and_many_images_is_read():
    message = EmailMessage()
    for size in [400_000] + [10] * 50:
        message.add_attachment(bytes(size), "image", "png")
    message.add_attachment("prize")
    assert read(message.as_bytes()).text == "prize"


@pytest.mark.parametrize(
    ("kind", "name", "page"),
    [
        ("application/octet-stream", "Bill.HTM", '<form action="http://bad.example/">Pay</form>'),
        (
            "image/svg+xml",
            "a",
            '<svg><a xlink:href="http://bad.example/"><text>Pay</text></a></svg>',
        ),
        ("text/html", "b", "Pay<script>location = 'http://bad.example/'</script>"),
        ("text/html", "c", "<meta http-equiv=Refresh content='0; url=http://bad.example/'>Pay"),
    ],
)
def test_attached_pages_give_their_text_and_link(kind, name, page):
    message = EmailMessage()
    message.add_attachment(page.encode(), *kind.split("/"), filename=name)
    assert read(message.as_bytes())[:2] == ("Pay", ("http://bad.example/",))


def forwarded(note, inner):
    message = EmailMessage()
    message["From"], message["X-Mailer"] = "user@example.org", "Colleague"
    message.set_content(note)
    message.add_attachment(inner.encode(), "application", "octet-stream", filename="a.eml")
    return message.as_string()


def test_a_report_is_read_as_the_message_that_it_forwards():
    spam = "From: x@bad.example\nX-Mailer: Bulk\nSubject: Prize\n\nClaim it at bad.example/go now"
    report, alone = read_mail(forwarded("Spam?", spam)), read_mail(spam)
    assert report.text == f"{alone.text}\nSpam?"
    assert report.headers == f"{alone.headers}\nfrom: user@example.org"


def test_an_attached_good_message_does_not_replace_spam():
    mail = read_mail(forwarded("Claim it at bad.example/go", PLAIN))
    assert mail.text.startswith("Claim")
    assert {"x-mailer: Colleague", "from: ann@example.com"} < set(mail.headers.splitlines())
