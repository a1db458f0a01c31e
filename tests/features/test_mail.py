"""Mail is read as its recipient would see it, however it is encoded or broken."""

import base64
import encodings
from email.message import EmailMessage

import pytest
from hypothesis import given, settings

from driftline.features import mime
from driftline.features.mail import read_mail
from driftline.features.markup import read_html
from tests.features.helpers import indices, messages, row

PLAIN = "From: ann@example.com\nSubject: Lunch\n\nAt noon?\n"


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
    assert indices(text="Prize\nSee http://a.example/x") < mail
    assert indices(url="http://a.example/x") < mail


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
    assert len(mime.parse(raw)) == mime.MAX_PARTS
    assert read_mail(raw).text.startswith("prize")


def test_made_up_charsets_do_not_fill_the_codec_cache():
    read_mail("Content-Type: text/plain; charset=made-up-1; name*=made-up-2''x\n\n\udce9")
    read_mail("Subject: =?made-up-3?q?x?=\n\n")
    assert not [name for name in encodings._cache if "made" in name]


@settings(max_examples=300)
@given(messages)
def test_any_message_is_read(raw):
    assert "part: " in read_mail(raw).headers


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("fr<b>e</b><!-- x -->e<made-up> &#112;ri&#x7a;e", ["free", "prize"]),
        ("<td>free</td><td>prize<BR>now", ["free", "prize", "now"]),
        ("<style>p {}</style>free<SCRIPT>x<y</script > 1 < 2", ["free", "1", "<", "2"]),
        ("free <!-- never closed", ["free"]),
        ("&#" + "0" * 5_000 + "65; &#" + "9" * 5_000, ["A", "\ufffd"]),
    ],
    ids=["inline", "blocks", "unseen", "open comment", "long numbers"],
)
def test_html_is_reduced_to_what_it_shows(source, shown):
    assert read_html(source).text.split() == shown


@pytest.mark.parametrize("piece", ["<", "<a", "<a ", "<a href='", "</", "&#", "&a", "www.", "xn--"])
def test_pathological_html_is_read(piece):
    raw = "Content-Type: text/html\n\nprize " + piece * mime.MAX_MESSAGE_CHARS
    assert read_mail(raw).text.startswith("prize")
