"""What every request passes before its body is read: Host, Origin, token and size."""

from urllib.parse import urlencode

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import cookie_parser
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.access import COOKIE, Access, Level
from app.api.errors import error_response
from tiling.workloads import MAX_UPLOAD_BYTES

API = "/api/v1"
SIGN_IN_PAGE = "/sign-in"
MAX_BODY_BYTES = 16 << 20

_OPEN = {"/healthz", "/docs", "/openapi.json", "/favicon.ico", SIGN_IN_PAGE, f"{API}/session"}
_OPEN_FOLDERS = ("/static/", "/docs/")
#: These take a body and change nothing, so the read-only token may use them. `compare` guards its `store`.
_QUESTIONS = {f"{API}/{name}" for name in ("simulate", "check", "shapes", "advise", "compare")} | {
    "/advice",
    "/compare",
}
_UPLOADS = {f"{API}/{name}" for name in ("jobs", "shapes", "advise", "compare")} | {
    "/jobs",
    "/advice",
    "/compare",
}
_POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"


class Guard:
    """Closed unless listed: a route added later needs a token, and the full one to change anything."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        level = scope.setdefault("state", {})["access"] = self._level(headers)
        is_upload = scope["path"] in _UPLOADS and headers.get("content-type", "").startswith("multipart/")
        limit = MAX_UPLOAD_BYTES if is_upload else MAX_BODY_BYTES
        refusal = self._foreign(scope, headers) or _unauthorised(scope, level) or _oversized(headers, limit)
        await (refusal or self._app)(scope, _bounded(receive, limit), _hardened(send, scope["path"]))

    def _level(self, headers: Headers) -> Level:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self._access.level_of_token(token.strip())
        return self._access.level_of_cookie(cookie_parser(headers.get("cookie", "")).get(COOKIE, ""))

    def _foreign(self, scope: Scope, headers: Headers) -> Response | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._access.knows_host(host):
            return error_response(400, "the service does not answer to this Host; add it with --allow-host")
        # A browser sends no Origin when another site's page embeds one of our URLs, as in an image.
        from_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        follows_link = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
        if (origin is not None and not self._access.knows_origin(origin, host)) or (
            from_elsewhere and not follows_link
        ):
            return error_response(403, "requests from another site's pages are refused")
        return None


def _unauthorised(scope: Scope, level: Level) -> Response | None:
    path, reads = scope["path"], scope["method"] in ("GET", "HEAD")
    if level == "write" or path in _OPEN or path.startswith(_OPEN_FOLDERS):
        return None
    if level == "read":
        return None if reads or path in _QUESTIONS else error_response(403, "this token is read-only")
    # A link to a download points into the API, but it is a person who follows it.
    opened_in_a_browser = "text/html" in Headers(scope=scope).get("accept", "")
    if reads and (opened_in_a_browser or not path.startswith("/api/")):
        query = scope["query_string"].decode("latin-1")
        return RedirectResponse(
            f"{SIGN_IN_PAGE}?{urlencode({'next': path + '?' * bool(query) + query})}", 303
        )
    message = "send the service's token, as in `Authorization: Bearer TOKEN`"
    return error_response(401, message, headers={"WWW-Authenticate": "Bearer"})


def _too_large(limit: int) -> str:
    return f"the request is above the limit of {limit >> 20} MiB"


def _oversized(headers: Headers, limit: int) -> Response | None:
    declared = headers.get("content-length", "")
    return error_response(413, _too_large(limit)) if declared.isdecimal() and int(declared) > limit else None


def _bounded(receive: Receive, limit: int) -> Receive:
    """A chunked body declares no length, so count it as it comes."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise HTTPException(413, _too_large(limit))
        return message

    return counting


def _hardened(send: Send, path: str) -> Send:
    # Swagger UI starts from an inline script.
    policy = _POLICY + "; script-src 'self' 'unsafe-inline'" * (path == "/docs")

    async def with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers.setdefault("content-security-policy", policy)
            headers.setdefault("x-content-type-options", "nosniff")
        await send(message)

    return with_headers
