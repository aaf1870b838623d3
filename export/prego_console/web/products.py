"""The pages that lead from videos to an approved bundle."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from fastapi.responses import FileResponse

from prego_console.studio.changes import changes
from prego_console.studio.product import Product, products
from prego_console.studio.standing import Standing
from prego_console.studio.videos import Video, read_video, read_videos
from prego_console.web.rendering import TheConsole, colour, page
from prego_edge.bundle import Bundle
from prego_edge.bundle.rules import load_rules
from prego_edge.errors import PregoError
from prego_edge.vision.inference.spec import SPEC, RecognizerSpec
from prego_export.labels.folder import ALARMS, STAGED_MISTAKES
from prego_export.procedure import diagram

FULL_DISK = "The console's disk is full. Make room on it, and try again."
REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"

router = APIRouter(include_in_schema=False)


def explained(message: str) -> str:
    return FULL_DISK if os.strerror(errno.ENOSPC) in message else message


@contextmanager
def refusals(product: Product | None = None) -> Iterator[None]:
    """What the command line would print, as the answer to a request."""
    try:
        yield
    except (PregoError, OSError) as error:
        message = explained(product.in_words(str(error)) if product else str(error))
        raise HTTPException(507 if message == FULL_DISK else 409, message) from None


def _product(console: TheConsole, name: str) -> Iterator[Product]:
    if not (product := next((each for each in products(console.studio.folder) if each.name == name), None)):
        raise HTTPException(404, "There is no such product.")
    with refusals(product):
        yield product


TheProduct = Annotated[Product, Depends(_product)]


def _video(product: TheProduct, video: str) -> Video:
    if not (file := product.video(video)):
        raise HTTPException(404, "There is no such video.")
    return read_video(product, file)


TheVideo = Annotated[Video, Depends(_video)]


@router.get("/products")
def products_page(request: Request, console: TheConsole) -> Response:
    studio = console.studio
    return page(request, "products", standings=list(map(studio.standing, products(studio.folder))))


@router.get("/products/{name}")
def videos_page(request: Request, console: TheConsole, product: TheProduct) -> Response:
    standing = console.studio.standing(product)
    for video in (*standing.having("bare", "proposed"), *standing.unmarked_clips):
        console.studio.previews.prepare(video.path)
    shown = {"steps": standing.steps, "mistakes": read_videos(product, STAGED_MISTAKES)}
    return _product_page(request, "product_videos", standing, **shown)


@router.get("/products/{name}/marks")
def marks_page(request: Request, console: TheConsole, product: TheProduct, video: TheVideo) -> Response:
    standing = console.studio.standing(product)
    rules, is_clip = standing.steps, video.path.parent != product.folder
    names, expected = standing.procedure.steps, {} if is_clip else standing.expected(video)
    steps = [
        {"name": rule.step, "colour": colour(names, rule.step), "expected": expected.get(rule.step, 0)}
        for rule in (sorted(rules, key=lambda rule: rule.runs > 0) if is_clip else rules)
        if not rule.stated.retired
    ]
    marks = [mark.model_dump() for mark in video.marks]
    return page(request, "product_marks", product=product, video=video, steps=steps, marks=marks)


@router.get("/products/{name}/preview")
def preview(console: TheConsole, video: TheVideo) -> Response:
    file = console.studio.previews.get(video.path)
    return FileResponse(file) if file else Response(status_code=202)


@router.get("/products/{name}/rules")
def rules_page(request: Request, console: TheConsole, product: TheProduct) -> Response:
    standing = console.studio.standing(product)
    steps = standing.steps
    drawn = diagram.lay_out(standing.procedure.graph()) if steps else None
    return _product_page(request, "product_rules", standing, steps=steps, diagram=drawn, layout=diagram)


@router.get("/products/{name}/report")
def report_page(request: Request, console: TheConsole, product: TheProduct) -> Response:
    standing, shown = console.studio.standing(product), dict[str, Any](rules=None)
    if not standing.is_being_written and standing.taught and not standing.taught.changed:
        bundle, old = Bundle.open(product.bundle), standing.predecessor
        rules, steps = load_rules(bundle), bundle.read(SPEC, RecognizerSpec).steps
        shown = {
            "rules": rules,
            "changes": changes(load_rules(Bundle.open(old.path)), rules) if old else [],
            "places": {step: at for at, step in enumerate(steps, 1) if bundle.has(f"steps/{at}.jpg")},
            "shown_in": {step: video for video in standing.having("marked")[::-1] for step in video.counts},
        }
    return _product_page(request, "product_report", standing, **shown)


@router.get("/products/{name}/report.html")
def report(product: TheProduct) -> Response:
    headers = {"Content-Security-Policy": REPORT_POLICY}
    return Response((product.bundle / "report.html").read_bytes(), headers=headers, media_type="text/html")


@router.get("/products/{name}/alarms/{alarm}")
def alarm_clip(product: TheProduct, alarm: Annotated[str, Path(pattern=r"^[\w-]+$")]) -> Response:
    return Response((product.folder / ALARMS / f"{alarm}.mp4").read_bytes(), media_type="video/mp4")


@router.get("/products/{name}/places/{number}")
def place_picture(product: TheProduct, number: int) -> Response:
    return Response((product.bundle / "steps" / f"{number}.jpg").read_bytes(), media_type="image/jpeg")


def _product_page(request: Request, template: str, standing: Standing, **shown: Any) -> Response:
    product, job = standing.product, standing.job
    error = explained(product.in_words(job.error)) if job else ""
    return page(request, template, product=product, standing=standing, job=job, error=error, **shown)
