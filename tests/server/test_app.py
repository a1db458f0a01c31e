from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from driftline import load_model
from driftline.classifier.classifier import Classifier
from driftline.events.fields import EventFormat
from driftline.events.reader import BatchReader
from driftline.fold.fold import Fold
from driftline.labels.sampling import draw_audits
from driftline.model_file import read_model, write_model
from driftline.overrides import Overrides, new_settings
from driftline.server import metric_definitions
from driftline.server.limits import MAX_EVENTS, MAX_EXPLAINED
from harness.events import as_records, learn, unlabelled, urls
from harness.prometheus import ROOT
from harness.server import Client, serving

EVENTS = unlabelled(urls(200, start=500))
URL = {"url": EVENTS[0]["url"]}
MAIL = b"Subject: caf\xe9\r\n\r\nSee " + URL["url"].encode()


def test_concurrent_requests_each_get_their_own_answer_or_refusal(server, model_path):
    model = load_model(model_path)
    bodies = [{"body": 1} if at % 7 == 0 else event for at, event in enumerate(EVENTS)]
    with ThreadPoolExecutor(16) as clients:
        replies = list(clients.map(server.post, bodies))
    for body, reply in zip(bodies, replies, strict=True):
        if "url" in body:
            assert reply.json["id"] == body["id"]
            assert reply.json["probabilities"] == model.predict_proba_one(body)
        else:
            assert (reply.status, reply.json["error"]) == (400, "no_content")


@pytest.mark.parametrize("count", [0, 1, 3, MAX_EVENTS])
def test_an_array_is_answered_in_order(server, count):
    answers = server.score([URL | {"id": number} for number in range(count)])
    assert [answer["id"] for answer in answers] == list(map(str, range(count)))


def test_events_without_an_id_get_unique_ones(server, model_path):
    with serving(model_path) as other:
        answers = [server.score(URL), *server.score([URL, URL]), other.score(URL)]
    assert len({answer["id"] for answer in answers}) == 4


def test_mail_is_scored_as_the_email_field_is(server, model_path):
    expected = load_model(model_path).predict_proba_one(
        {"email": MAIL.decode(errors="surrogateescape")}
    )
    assert server.score(MAIL, content_type="Message/RFC822")["probabilities"] == expected
    assert server.score(MAIL + b"\xff" * 3_000_000, content_type="message/rfc822")["prediction"]


def test_fields_are_mapped_and_kept(server, model_path):
    event_format = EventFormat((("url", "post.link"), ("email", "raw.mail")), keep=("user",))
    with serving(model_path, event_format=event_format) as mapped:
        answer = mapped.score({"post": {"link": URL["url"]}, "user": 7})
        mail = mapped.score(MAIL, content_type="message/rfc822")
    assert (answer["probabilities"], answer["user"]) == (server.score(URL)["probabilities"], 7)
    assert (
        mail["probabilities"] == server.score(MAIL, content_type="message/rfc822")["probabilities"]
    )


def test_json_as_programs_really_write_it_is_scored(server):
    body = b'\xef\xbb\xbf [{"url": "a.test", "text": NaN}, {"text": "half \\ud83d\tan emoji"}]'
    answers = server.score(body, "/v1/score?explain=1", "application/json; charset=utf-8")
    assert answers[0]["probabilities"] == server.score({"url": "a.test"})["probabilities"]


def test_reasons_name_the_parts_that_weigh_most(server):
    plain, explained = server.score(EVENTS[0]), server.score(EVENTS[0], "/v1/score?explain=true")
    assert "reasons" not in plain
    assert explained["probabilities"] == plain["probabilities"]
    weights = [abs(reason["weight"]) for reason in explained["reasons"]]
    assert weights == sorted(weights, reverse=True)
    assert any(reason["text"] in URL["url"] for reason in explained["reasons"])


def test_a_model_that_asks_for_labels_answers_with_actions_and_the_folds_audits(tmp_path):
    model = Classifier(new_settings(Overrides(benign="benign", audit_rate=0.2)))
    fold, reader = Fold(model), BatchReader(EventFormat(), model.settings.features)
    learn(fold, reader.read(as_records(urls(500))).events)
    write_model(tmp_path / "asking.model", fold.snapshot("log-id"))
    with serving(tmp_path / "asking.model") as server:
        answers = server.score(EVENTS)
    settings = read_model(tmp_path / "asking.model").settings
    audited = draw_audits([event["id"] for event in EVENTS], settings).tolist()
    assert [answer["review"] == "audit" for answer in answers] == audited
    assert any(audited)
    outcomes = {(answer["prediction"], answer["action"]) for answer in answers}
    assert outcomes == {("benign", "allow"), ("phishing", "block")}


def test_labels_teach_it_nothing(server):
    before = server.score(URL)
    server.score([URL | {"label": "other"}] * 100)
    after = server.score(URL)
    assert (after["probabilities"], after["model_version"]) == (before["probabilities"], 500)


@pytest.mark.parametrize(
    ("body", "path", "content_type", "status", "hint"),
    [
        (b"", "", "application/json", 400, "not JSON"),
        (b"7", "", "application/json", 400, "no object"),
        (b'{"text": "caf\xe9"}', "", "application/json", 400, "UTF-8"),
        (b'[{"text": "a"}', "", "application/json", 400, "not JSON"),
        (b"[" * 100_000, "", "application/json", 400, "nested"),
        (b'{"text": ' + b"[" * 100_000, "", "application/json", 400, "nested"),
        ([URL, {"body": "hi"}], "", "application/json", 400, "event 1: no text"),
        ([URL] * 999 + [None], "", "application/json", 400, "event 999"),
        ([URL] * (MAX_EVENTS + 1), "", "application/json", 413, "10,000"),
        ([URL] * (MAX_EXPLAINED + 1), "?explain=true", "application/json", 413, "explained"),
        (URL, "?explain=perhaps", "application/json", 400, "true or false"),
        (URL, "?explain", "application/json", 400, "true or false"),
        ({"id": 7, "label": "spam"}, "", "application/json", 400, "/v1/events"),
        (b"", "", "message/rfc822", 400, "empty"),
        (URL, "", "application/x-www-form-urlencoded", 415, "Content-Type"),
        (URL, "", "text/plain", 415, "Content-Type"),
        (URL, "s", "application/json", 404, "/v1/score"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_gets_its_cause_as_json(server, body, path, content_type, status, hint):
    reply = server.post(body, "/v1/score" + path, content_type)
    assert reply.status == status
    assert hint in reply.json["detail"]


def test_a_token_guards_scoring_but_not_the_probes(model_path):
    with serving(model_path, token="sesame") as trusted:
        assert trusted.score(URL)["prediction"]
        assert "--forward" in trusted.post(URL, "/v1/events").json["detail"]
        for stranger in (Client(trusted.url), Client(trusted.url, "s\xe9same")):
            assert [stranger.post(URL, p).status for p in ("/v1/score", "/v1/events")] == [401] * 2
            assert stranger.request("GET", "/healthz").status == 200


def test_events_always_need_a_token(server):
    reply = server.post(URL, "/v1/events", Authorization="Bearer ")
    assert (reply.status, "--token-file" in reply.json["detail"]) == (401, True)


def test_metrics_count_answers_and_hold_no_path_of_a_callers(model_path):
    with serving(model_path) as server:
        predicted = [answer["prediction"] for answer in server.score(EVENTS)]
        assert server.request("GET", "/v1/score").status == 405
        assert server.request("GET", "/invented").status == 404
        assert server.metric("predictions_total", prediction="benign") == predicted.count("benign")
        assert server.metric("requests_total", route="/v1/score") == 2
        assert server.metric("score_seconds_count") == 1
        assert b"invented" not in server.request("GET", "/metrics").body


def test_every_metric_is_documented():
    page = (ROOT / "docs" / "serving.md").read_text()
    assert [metric.name for metric in metric_definitions.ALL if metric.name not in page] == []


def test_answers_fit_the_openapi_description(server):
    description = server.request("GET", "/openapi.json").json
    responses = description["paths"]["/v1/score"]["post"]["responses"]
    for reply in (server.post(URL, "/v1/score?explain=true"), server.post([URL]), server.post(7)):
        error = description["components"]["responses"]["Error"]
        assert str(reply.status) in responses or f"{reply.status}: " in error["description"]
        schema = responses.get(str(reply.status), error)["content"]["application/json"]["schema"]
        whole = schema | {"components": description["components"]}
        jsonschema.validate(reply.json, whole)
        assert not jsonschema.Draft202012Validator(whole).is_valid({"id": 7})
    assert server.request("GET", "/").json["detail"].endswith(", ".join(description["paths"]))
    assert description["components"]["schemas"]["Events"]["oneOf"][1]["maxItems"] == MAX_EVENTS
    for path, methods in description["paths"].items():
        assert server.request(*map(str.upper, methods), path).status not in (404, 405)
