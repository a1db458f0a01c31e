"""The servers that `serve` is measured beside. The arguments are NAME PORT EVENTS."""

import json
import sys
from pathlib import Path


def fastapi_with_river(port: int, events: Path) -> None:
    """As fast as FastAPI's guide makes it: an async route on uvloop and httptools, with no log."""
    import uvicorn
    from fastapi import FastAPI
    from pydantic import BaseModel
    from river import feature_extraction, linear_model

    model = feature_extraction.TFIDF() | linear_model.LogisticRegression()
    for event in map(json.loads, events.read_text().splitlines()):
        model.learn_one(event["url"], event["label"] != "benign")
    app = FastAPI()

    class Event(BaseModel):
        url: str

    @app.post("/v1/score")
    async def score(event: Event):
        chance = model.predict_proba_one(event.url)[True]
        return {
            "prediction": "phishing" if chance > 0.5 else "benign",
            "probabilities": {"benign": 1 - chance, "phishing": chance},
        }

    uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning", access_log=False)


def empty_route(port: int, events: Path) -> None:
    """The server that `serve` runs on, with a route that reads the body and answers `{}`."""
    from aiohttp import web

    from driftline.web.server import HttpServer

    async def empty(request):
        await request.read()
        return web.Response(body=b"{}\n", content_type="application/json")

    app = web.Application()
    app.add_routes([web.post("/v1/score", empty)])
    HttpServer("127.0.0.1", port).run(app)


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]), Path(sys.argv[3]))
