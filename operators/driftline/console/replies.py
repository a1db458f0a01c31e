"""From a view's reply to a response: templates, cookies and downloads."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

from aiohttp import web

from driftline.console import wording
from driftline.console.access.accounts import Role
from driftline.console.access.sessions import SESSION_SECONDS
from driftline.console.sources.files import FileSource
from driftline.console.sources.source import now_ms
from driftline.console.visit import Console, Download, Page, Redirect, Reply, Visit, link
from driftline.pages.templates import templates

_LONGEST_NOTICE = 600


class Replies:
    Result = tuple[web.StreamResponse, Iterator[bytes] | None]
    """A response, and for a download its body."""

    def __init__(self, console: Console, identity: str) -> None:
        self._sessions = console.sessions
        # Browsers share cookies between the ports of a host, and so between its consoles.
        self._prefix = f"driftline-{identity}-"
        self._templates = templates("driftline.console", "templates")
        self._templates.filters |= wording.FILTERS
        self._templates.globals |= {"link": link, "Role": Role, "verdict": wording.verdict}

    def cookie(self, request: web.Request, purpose: str) -> Any:
        return self._sessions.unseal(purpose, request.cookies.get(self._prefix + purpose))

    def respond(self, request: web.Request, visit: Visit, reply: Reply) -> Result:
        cookies: dict[str, Any] = {}
        match reply:
            case Download(name, content_type, chunks):
                disposition = f'attachment; filename="{name}"'
                headers = {"Content-Type": content_type, "Content-Disposition": disposition}
                return web.StreamResponse(headers=headers), iter(chunks)
            case Redirect(url, notice, is_error, given):
                response = web.Response(status=303, headers={"Location": url})
                cookies = {"notice": notice and [notice[:_LONGEST_NOTICE], is_error], **given}
            case Page(template, context, status):
                flash, cookies = self.cookie(request, "notice"), {"notice": None}
                page = self._templates.get_template(f"{template}.html")
                text = page.render(_frame(visit) | {"notice": flash, **context})
                response = web.Response(text=text, status=status, content_type="text/html")
            case _:
                response = web.Response(text=json.dumps(reply), content_type="application/json")
        for purpose, value in cookies.items():
            response.set_cookie(
                self._prefix + purpose,
                self._sessions.seal(purpose, value) if value else "",
                max_age=SESSION_SECONDS if value else 0,
                secure=visit.origin.startswith("https:") or None,
                httponly=True,
                samesite="Lax",
            )
        return response, None


def _frame(visit: Visit) -> dict[str, Any]:
    """Return what every page shows."""
    return {
        "person": visit.person,
        "title": visit.source.title,
        "problem": visit.source.problem(),
        "waiting": visit.index.queue.depth(now_ms()),
        "own_audit": visit.own_audit(),
        "benign": visit.benign(),
        "when": partial(wording.when, zone=visit.zone),
        "values": visit.values,
        "is_file": isinstance(visit.source, FileSource),
    }
