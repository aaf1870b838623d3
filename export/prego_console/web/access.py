"""Who may do what, and from where."""

import ipaddress
import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated
from urllib.parse import quote, urlsplit

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from fastapi.security import HTTPBasic, HTTPBasicCredentials
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from prego_console.history.logins import SESSION_SECONDS, Logins, User
from prego_console.studio.uploads import MAX_VIDEO_BYTES
from prego_console.web.rendering import page

COOKIE = "prego_session"
ANYONE = User("console", "engineer")  # where there are no logins
MAX_BODY = 16_384
MAX_PRODUCT_BODY = 1 << 20  # a procedure's instructions, or a video's marks
MAX_FAILURES_A_MINUTE = 10
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

router = APIRouter(include_in_schema=False)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class Guard:
    """Keeps other sites from acting through a user's browser."""

    def __init__(self, app: ASGIApp, has_logins: bool) -> None:
        self._app, self._has_logins = app, has_logins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        refusal = scope["type"] == "http" and self._refusal(
            scope["method"], scope["path"], Headers(scope=scope)
        )
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, method: str, path: str, headers: Headers) -> Response | None:
        host = headers.get("host", "")
        # A site can point its own name at 127.0.0.1, and would then be of the same origin.
        if not self._has_logins and not is_loopback(_host_name(host)):
            return PlainTextResponse("Under this name the console needs logins: start it with --logins.", 403)
        if method in ("GET", "HEAD"):
            return None
        if "sec-fetch-site" in headers:  # which browsers send only over HTTPS and to loopback
            is_own = headers["sec-fetch-site"] == "same-origin"
        else:
            is_own = headers.get("origin", f"://{host}").partition("://")[2] == host
        if not is_own:
            return PlainTextResponse("Another site may not send commands.", 403)
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > _most_bytes(path):
            return PlainTextResponse(f"A request needs a Content-Length of {_most_bytes(path)} at most.", 413)
        return None


def _most_bytes(path: str) -> int:
    """An upload goes straight to the disk, and only after the login. Any other body is held in memory."""
    if re.fullmatch(r"/api/products/[^/]+/upload", path):
        return MAX_VIDEO_BYTES
    return MAX_PRODUCT_BODY if path.startswith("/api/products/") else MAX_BODY


def _host_name(host: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{host}").hostname or ""
    return ""


class Throttle:
    """Counts wrong passwords by the address that they come from."""

    def __init__(self) -> None:
        self._minute, self._failures = 0, Counter[str]()

    def attempt(self, request: Request, log_in: Callable[[], User | None]) -> User | None:
        if (minute := int(time.monotonic() / 60)) != self._minute:
            self._minute, self._failures = minute, Counter()
        address = request.client.host if request.client else ""
        if self._failures[address] >= MAX_FAILURES_A_MINUTE:
            raise HTTPException(429, "Too many wrong passwords. Try again in a minute.")
        user = log_in()
        self._failures[address] += user is None
        return user


def _by_password(request: Request, name: str, password: str) -> User | None:
    throttle: Throttle = request.app.state.throttle
    return throttle.attempt(request, lambda: request.app.state.logins.by_password(name, password))


def any_user(
    request: Request, basic: Annotated[HTTPBasicCredentials | None, Depends(HTTPBasic(auto_error=False))]
) -> User:
    logins: Logins | None = request.app.state.logins
    if logins is None:
        user: User | None = ANYONE
    elif basic:
        user = _by_password(request, basic.username, basic.password)
    else:
        user = logins.by_session(request.cookies.get(COOKIE, ""))
    if user is None and "text/html" in request.headers.get("accept", ""):
        raise HTTPException(303, headers={"Location": f"/login?to={quote(quote(request.scope['path']))}"})
    if user is None:
        # A browser would answer the challenge with a dialog of its own, over the operator's page.
        is_browser = "referer" in request.headers
        raise HTTPException(401, "Log in first.", None if is_browser else {"WWW-Authenticate": "Basic"})
    request.state.user = user
    return user


AnyUser = Annotated[User, Depends(any_user)]


def engineer(user: AnyUser) -> User:
    if user.role != "engineer":
        raise HTTPException(403, "This is for engineers.")
    return user


Engineer = Annotated[User, Depends(engineer)]


@router.get("/login")
def login_page(request: Request, to: str = "/") -> Response:
    return page(request, "login", to=to) if request.app.state.logins else RedirectResponse("/", 303)


@router.post("/login")
def log_in(
    request: Request,
    name: Annotated[str, Form()],
    password: Annotated[str, Form()],
    to: Annotated[str, Form()] = "/",
) -> Response:
    if not request.app.state.logins or not (user := _by_password(request, name.strip(), password)):
        return page(request, "login", 401, to=to, has_failed=True)
    response = RedirectResponse("/" + to.lstrip("/"), 303)  # never to another site
    token = request.app.state.logins.begin_session(user)
    response.set_cookie(COOKIE, token, SESSION_SECONDS, secure=request.url.scheme == "https", httponly=True)
    return response


@router.post("/logout")
def log_out(request: Request) -> Response:
    if logins := request.app.state.logins:
        logins.end_session(request.cookies.get(COOKIE, ""))
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response
