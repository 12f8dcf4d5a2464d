"""Who may see the page, and who may give a verdict through it."""

import secrets
from http import HTTPStatus

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OWN_NAMES = ("localhost", "127.0.0.1", "::1")
_HEADERS = {
    "content-security-policy": "default-src 'self'; frame-ancestors 'none'; form-action 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}


class Guard:
    """On loopback the Host header must be this machine's. Anywhere else, `password` is needed.

    Either way another site can read nothing, and changes come only with this page's own Origin
    and its `token`.
    """

    def __init__(self, app: ASGIApp, host: str, password: str | None, token: str) -> None:
        self._app = app
        self._names = (*_OWN_NAMES, host)
        self._password = password
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._intercept(Request(scope)) if scope["type"] == "http" else None
        await (answer or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        cookie = f"edgewhale-{request.url.port}"
        if self._password is None:
            if request.url.hostname not in self._names:
                return _refuse("open the address that the console printed")
        elif _same(request.query_params.get("password"), self._password):
            welcome = RedirectResponse("/")
            welcome.set_cookie(cookie, self._password, httponly=True, samesite="lax")
            return welcome
        elif not _same(request.cookies.get(cookie), self._password):
            return _refuse("open the address that the console printed, with its password")
        if request.method in ("GET", "HEAD"):
            return None
        own_page = request.headers.get("origin", "").partition("://")[2] == request.url.netloc
        if own_page and _same(request.headers.get("x-edgewhale-token"), self._token):
            return None
        return _refuse("only the console's own page may ask this; reload it")


def _same(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode(), secret.encode())


def _refuse(reason: str) -> Response:
    return PlainTextResponse(reason, HTTPStatus.FORBIDDEN)
