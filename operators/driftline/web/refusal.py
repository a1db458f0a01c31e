"""A request that is not served."""

import json
from collections.abc import Mapping

from aiohttp import web


class Refusal(Exception):
    """`error` is a stable name for programs, and `detail` gives the cause and the remedy."""

    def __init__(
        self, status: int, error: str, detail: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(detail)
        self.status, self.error, self.detail, self.headers = status, error, detail, headers

    def as_json(self) -> web.Response:
        body = json.dumps({"error": self.error, "detail": self.detail}).encode()
        return web.Response(
            body=body, status=self.status, headers=self.headers, content_type="application/json"
        )
