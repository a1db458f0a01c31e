"""/openapi.json: the routes of openapi.json, with the schemas that msgspec derives."""

import json
from importlib.metadata import version
from importlib.resources import files

import msgspec

from driftline.classifier.explain import Contribution
from driftline.events.parsing import Event
from driftline.scoring.predictions import Prediction


def description(*, needs_token: bool) -> bytes:
    document = json.loads(files(__package__).joinpath("openapi.json").read_bytes())
    _, derived = msgspec.json.schema_components(
        [Event, Prediction, Contribution], ref_template="#/components/schemas/{name}"
    )
    schemas = document["components"]["schemas"]
    derived["Prediction"]["properties"] |= schemas["Prediction"]["properties"]
    schemas |= derived
    document["info"]["version"] = version("driftline")
    if not needs_token:
        document["paths"]["/v1/score"]["post"]["security"] = []
    return json.dumps(document).encode()
