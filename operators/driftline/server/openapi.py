"""The routes, described in OpenAPI 3.1."""

from importlib.metadata import version
from typing import Any

import msgspec

from driftline.classifier.explain import Contribution
from driftline.events.parsing import Event
from driftline.scoring.predictions import Prediction
from driftline.server.limits import MAX_EVENTS, MAX_EXPLAINED

_ERRORS = {
    "400": "The body holds something that is no event.",
    "401": "The token is missing or wrong.",
    "413": "The body is too large, or has too many events.",
    "415": "The body is neither JSON nor mail.",
    "503": "The server is busy, or Kafka did not confirm the events.",
}


def describe_routes(*, needs_token: bool) -> dict[str, Any]:
    (event, prediction, reason), schemas = msgspec.json.schema_components(
        [Event, Prediction, Contribution], ref_template="#/components/schemas/{name}"
    )
    schemas["Prediction"]["properties"] |= {
        "probabilities": {"type": "object", "additionalProperties": {"type": "number"}},
        "reasons": {"type": "array", "items": reason},
    }
    schemas["Error"] = _object(error="string", detail="string")
    error = {"$ref": "#/components/schemas/Error"}
    errors = {status: _answer(meaning, error) for status, meaning in _ERRORS.items()}
    content = {"application/json": {"schema": _one_or_many(event)}, "message/rfc822": {}}
    body, token = {"required": True, "content": content}, [{"token": list[str]()}]
    explain = {
        "name": "explain",
        "in": "query",
        "description": f"Add reasons, for at most {MAX_EXPLAINED} events.",
        "schema": {"type": "boolean"},
    }
    score = {
        "operationId": "score",
        "summary": "Score events. Nothing is learned from them.",
        "security": token if needs_token else [],
        "parameters": [explain],
        "requestBody": body,
        "responses": {"200": _answer("Each prediction, in order.", _one_or_many(prediction))}
        | errors,
    }
    submit = {
        "operationId": "submit",
        "summary": "Put events and labels on the pipeline's input topic.",
        "security": token,
        "requestBody": body,
        "responses": {"202": _answer("Kafka has them.", _object(accepted="integer"))} | errors,
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Driftline", "version": version("driftline")},
        "paths": {
            "/v1/score": {"post": score},
            "/v1/events": {"post": submit},
            "/healthz": _page("The server answers."),
            "/readyz": _page("It has a model, and scores."),
            "/metrics": _page("Metrics for Prometheus."),
            "/openapi.json": _page("This description."),
        },
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _one_or_many(schema: dict[str, Any]) -> dict[str, Any]:
    return {"oneOf": [schema, {"type": "array", "items": schema, "maxItems": MAX_EVENTS}]}


def _object(**types: str) -> dict[str, Any]:
    properties = {name: {"type": kind} for name, kind in types.items()}
    return {"type": "object", "properties": properties, "required": list(types)}


def _answer(meaning: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": meaning, "content": {"application/json": {"schema": schema}}}


def _page(meaning: str) -> dict[str, Any]:
    return {"get": {"responses": {"200": {"description": meaning}}}}
