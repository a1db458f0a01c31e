"""Ways to look at rows, and strategies for hostile events."""

from hypothesis import strategies as st

from driftline.features.content import Content
from driftline.features.featurizer import Featurizer
from driftline.features.spec import VERSIONS, FeatureSpec
from driftline.models.parts.learner import wholes

FEATURIZER = Featurizer(FeatureSpec(VERSIONS[-1]))
VERSION_1 = Featurizer(FeatureSpec(1))
VERSION_2 = Featurizer(FeatureSpec(2))


def entries(rows):
    rows = rows.trimmed()
    return list(zip(rows.indices.tolist(), rows.values.tolist(), strict=True))


def row(featurizer=FEATURIZER, **fields):
    return entries(featurizer.rows([Content(**fields)]))


def whole(**fields):
    return entries(wholes(FEATURIZER.rows([Content(**fields)])))


def indices(**fields):
    return {index for index, _ in whole(**fields)}


def parts(featurizer=FEATURIZER, **fields):
    covered = featurizer.attribute(Content(**fields)).covered
    return list(dict.fromkeys(part for touched in covered for part in touched))


def _mixtures(*pieces):
    anything = st.text(st.characters(exclude_categories=()), max_size=4)
    return st.lists(st.sampled_from(pieces) | anything, max_size=30).map("".join)


strings = _mixtures(
    *("free", "A1", " ", "\n", "\r\n", "\u200b", "\u0301", "\ufdfa", "\u3392", "中文", "\ud83d"),
    *("http://", "www.", "/", "?", ".", ":", "%", "%41", "%C3", "%A9", "%F7%BF%BF%BF", "%0A"),
    *("xn--", "xn--pypal-4ve", "xn--zzzzzzzzzz", "[", "\U000e0041", "\U0010ffff", "\0"),
    *(
        "f r e e",
        "a.b.c.d",
        "@",
        "\\",
        "hxxp://",
        "[.]",
        "0x7f",
        "::1",
        "urldefense.com/v3/__",
        "*",
    ),
    *(
        "__;",
        "google.com/url?q=",
        "&url=",
        "**",
        "_",
        "<b>",
        "[url=",
        "](",
        ")",
        "&#",
        "9;",
        "<!--",
    ),
    *("\u202e", "\u200f", "א", "\u3002", "\U000f0000", "ᵃ", ".icu", "bing.com/ck/a?u=a1"),
)
messages = _mixtures(
    *(
        "\n",
        "\n\n",
        "\n ",
        "\r",
        "From ",
        "From: ",
        "Subject: ",
        "a@",
        "\udce9",
        "\ud83d",
        "é",
        '"',
    ),
    *("\nContent-Type: ", "text/html", "text/plain", "message/rfc822", "message/delivery-status"),
    *("Content-Type: multipart/mixed; boundary=b\n\n--b\n", "\n--b\n", "\n--b--\n", "multipart/x"),
    *("; name*", "; name*0*=", "; name*1=", "; boundary*=", "; charset=", "; charset*=", "'"),
    *("utf-16", "hex", "idna", "utf-7", "\nContent-Transfer-Encoding: ", "base64", "x-uuencode"),
    *("quoted-printable", "begin 644 x\n", "=?utf-8?b?", "=?x?q?", "?=", "=E9", "QUJD", "="),
    *("<a href=", ">", "<", "<!--", "<style>", "&#", "&#x", "999999999", ";", "http://[x"),
    *(
        "<p style='",
        "font-size:",
        "color:rgb(",
        "\\",
        "{",
        "}",
        ".a",
        "@media",
        "<svg>",
        "<frameset>",
    ),
    *("<base href=", "<meta charset=", "<b hidden>", "<table>", "<template>", "(", ")", "</style>"),
)
_scalars = st.none() | st.booleans() | st.floats() | st.integers() | st.just(-(10**400)) | strings
contents = st.builds(
    Content,
    text=st.none() | strings,
    url=st.none() | strings | st.lists(strings, max_size=3),
    email=st.none() | messages,
    features=st.none() | st.dictionaries(strings, _scalars | st.lists(_scalars), max_size=3),
)
