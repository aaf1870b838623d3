from fastapi import Depends, FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler, request_validation_exception_handler
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from prego_console.console import Console
from prego_console.history.logins import Logins
from prego_console.web import (
    access,
    metrics,
    products,
    products_api,
    results,
    review,
    rollout,
    stations,
    units,
)
from prego_console.web.rendering import page
from prego_edge import __version__


def make_app(console: Console, logins: Logins | None) -> FastAPI:
    # FastAPI's own pages of documentation load their scripts from a CDN.
    app = FastAPI(
        title="PREGO console",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        openapi_url="/api/openapi.json",
    )
    app.state.console, app.state.logins, app.state.throttle = console, logins, access.Throttle()
    app.add_middleware(access.Guard, has_logins=logins is not None)
    app.mount("/static", StaticFiles(packages=[("prego_console.web", "static")]))
    for router in (access.router, rollout.router, rollout.for_stations):
        app.include_router(router)
    for part in (stations, units):
        app.include_router(part.router, dependencies=[Depends(access.any_user)])
    for part in (review, results, products, products_api, metrics):
        app.include_router(part.router, dependencies=[Depends(access.engineer)])
    for kind in (HTTPException, RequestValidationError, OperationalError):
        app.add_exception_handler(kind, _explain)
    return app


async def _explain(request: Request, error: Exception) -> Response:
    """A page for a person, and JSON for a program."""
    wants_page = "text/html" in request.headers.get("accept", "") and not request.url.path.startswith("/api/")
    if isinstance(error, RequestValidationError):
        if not wants_page:
            return await request_validation_exception_handler(request, error)
        first = error.errors()[0]
        error = HTTPException(422, f"{first['loc'][-1]}: {first['msg']}")
    if not isinstance(error, HTTPException):
        error = HTTPException(503, "The database does not answer.")
    if wants_page and error.status_code >= 400:
        return page(request, "error", error.status_code, message=error.detail)
    return await http_exception_handler(request, error)
