"""From a request to a view: the checks on its site, its sender and its role."""

import asyncio
import hmac
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, tzinfo
from functools import partial
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit
from zoneinfo import ZoneInfo

from aiohttp import BasicAuth, web

from driftline.console.access.accounts import Role
from driftline.console.access.sessions import Person
from driftline.console.replies import Replies
from driftline.console.routes import ROUTES, View
from driftline.console.visit import NOBODY, Console, Page, Redirect, Reply, Visit, link
from driftline.errors import DriftlineError, SettingsError
from driftline.web.bodies import read_body
from driftline.web.hosts import TrustedHosts
from driftline.web.refusal import Refusal

# In an outage, each person who answers blocks a thread for some seconds.
_THREADS = 64
_MAX_FORM_BYTES = 2 << 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src "
    "'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "X-DNS-Prefetch-Control": "off",
}


class App:
    def __init__(self, console: Console, identity: str, allowed_hosts: Sequence[str]) -> None:
        self._console, self._hosts = console, TrustedHosts(allowed_hosts)
        self._threads = ThreadPoolExecutor(_THREADS, "view")
        self._replies = Replies(console, identity)

    def application(self, probes: Sequence[web.RouteDef]) -> web.Application:
        app, own = web.Application(), Path(__file__).parent
        app.add_routes(probes)
        for method, path, role, view in ROUTES:
            app.router.add_route(method, path, partial(self._handle, role, view))
        for file in [*own.glob("static/*.*"), own.parent / "pages/theme.css"]:
            app.router.add_get(f"/static/{file.name}", partial(_send_file, file))
        app.router.add_get("/{path:.*}", partial(self._handle, Role.viewer, _not_found))
        app.on_response_prepare.append(_add_headers)
        return app

    async def _handle(
        self, role: Role | None, view: View, request: web.Request
    ) -> web.StreamResponse:
        form: dict[str, str] = {}
        try:
            self._hosts.check_host(request)
            if request.method == "POST":
                self._hosts.check_origin(request)
                body = (await read_body(request, _MAX_FORM_BYTES)).decode(errors="replace")
                form = dict(parse_qsl(body, keep_blank_values=True))
        except Refusal as refusal:
            return refusal.as_json()
        loop = asyncio.get_running_loop()
        answer = partial(self._answer, role, view, request, form)
        response, chunks = await loop.run_in_executor(self._threads, answer)
        if chunks:
            await response.prepare(request)
            while (
                chunk := await loop.run_in_executor(self._threads, next, chunks, None)
            ) is not None:
                await response.write(chunk)
        return response

    def _answer(
        self, role: Role | None, view: View, request: web.Request, form: dict[str, str]
    ) -> Replies.Result:
        given = {**request.query, **form, **request.match_info}
        values = {name: value.encode(errors="replace").decode() for name, value in given.items()}
        scheme = "https" if request.headers.get("X-Forwarded-Proto") == "https" else "http"
        context = (
            _zone(request),
            f"{scheme}://{request.host}",
            self._replies.cookie(request, "openid"),
        )
        visit = Visit(self._console, NOBODY, values, *context)
        try:
            if person := self._person(request):
                visit = Visit(self._console, person, values, *context)
            reply = _admit(request, visit, role) or view(visit)
        except (Refusal, DriftlineError) as error:
            refusal = _as_refusal(error)
            if _is_api(request):
                return refusal.as_json(), None
            reply = Page("problem", {"refusal": refusal}, refusal.status)
            if request.method == "POST" and isinstance(error, DriftlineError):
                back = urlsplit(request.headers.get("Referer", ""))
                reply = Redirect(
                    f"/{back.path.lstrip('/')}?{back.query}", str(error), is_error=True
                )
        return self._replies.respond(request, visit, reply)

    def _person(self, request: web.Request) -> Person | None:
        sessions = self._console.sessions
        person = sessions.person(self._replies.cookie(request, "session"))
        if person or not _is_api(request):
            return person
        with suppress(ValueError, SettingsError):
            name, password, _ = BasicAuth.decode(request.headers.get("Authorization", ""), "utf-8")
            return sessions.person(sessions.by_password(name, password))
        return Person("program", Role.viewer) if sessions.is_open else None


def _admit(request: web.Request, visit: Visit, role: Role | None) -> Reply | None:
    """Return or raise what stands between this visitor and the view."""
    person = visit.person
    if role and person is NOBODY:
        if _is_api(request):
            detail = "give an account's name and password, as in curl --user NAME"
            raise Refusal(401, "unauthorized", detail, {"WWW-Authenticate": "Basic"})
        if request.method == "POST":
            return Redirect("/sign-in", "Not saved: please sign in again.", is_error=True)
        return Redirect(link("/sign-in", next=request.raw_path))
    if role and person.role < role:
        raise Refusal(403, "forbidden", f"This needs the role {role.name}. Ask an admin.")
    is_own_form = hmac.compare_digest(visit.get("token").encode(), person.token.encode())
    if role and request.method == "POST" and not is_own_form:
        raise Refusal(403, "stale_form", "Nothing changed, as this form is not from your session.")
    return None


def _as_refusal(error: Refusal | DriftlineError) -> Refusal:
    if isinstance(error, Refusal):
        return error
    is_mistake = isinstance(error, SettingsError)
    return Refusal(*((400, "invalid") if is_mistake else (503, "unavailable")), str(error))


def _is_api(request: web.Request) -> bool:
    return request.path.startswith("/api/")


def _zone(request: web.Request) -> tzinfo:
    """The pages' script tells the browser's time zone."""
    with suppress(LookupError, ValueError, OSError):
        return ZoneInfo(unquote(request.cookies["driftline-zone"]))
    return UTC


def _not_found(visit: Visit) -> Reply:
    raise Refusal(404, "not_found", "There is no such page.")


async def _send_file(file: Path, request: web.Request) -> web.StreamResponse:
    return web.FileResponse(file, headers={"Cache-Control": "no-cache"})


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
