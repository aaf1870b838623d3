"""What the products' pages ask of the console."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal

import anyio.from_thread
from fastapi import APIRouter, Body, Header, HTTPException, Request
from starlette.requests import ClientDisconnect

from prego_console.studio import procedure, uploads
from prego_console.studio.paste import pasted_steps
from prego_console.studio.product import create_product
from prego_console.studio.videos import Mark, read_video, remove_video, save_marks
from prego_console.web.access import ANYONE, Engineer
from prego_console.web.products import TheProduct, TheVideo, refusals
from prego_console.web.rendering import TheConsole
from prego_edge.core.graph.questions import Question
from prego_edge.core.names import plain_name
from prego_edge.errors import PregoError
from prego_export.labels.folder import STEP_CLIPS

Subfolder = Literal["", "mistakes", "step-clips"]
Text = Annotated[str, Body(embed=True)]

router = APIRouter(prefix="/api/products", include_in_schema=False)


@router.post("")
def create(console: TheConsole, name: Text) -> dict[str, str]:
    with refusals():
        return {"name": create_product(console.studio.folder, name).name}


@router.get("/{name}/upload", status_code=204)
def check_upload(product: TheProduct, file: str, size: int) -> None:
    """A browser reads the answer to an upload only once it has sent all of it, so it asks here first."""
    uploads.check_upload(product, file, size)


@router.put("/{name}/upload")
def upload(
    request: Request,
    product: TheProduct,
    file: str,
    content_length: Annotated[int, Header()],
    into: Subfolder = "",
) -> dict[str, str]:
    try:
        return {"name": uploads.receive(product, into, file, content_length, _blocks(request)).name}
    except ClientDisconnect:
        raise HTTPException(400, "The upload broke off.") from None


def _blocks(request: Request) -> Iterator[bytes]:
    stream = request.stream()
    while block := anyio.from_thread.run(stream.__anext__):
        yield block


@router.delete("/{name}/videos", status_code=204)
def remove(console: TheConsole, product: TheProduct, video: TheVideo) -> None:
    console.studio.jobs.refuse_if_busy(product)
    remove_video(product, video.path)


@router.put("/{name}/marks")
def set_marks(
    console: TheConsole, product: TheProduct, video: TheVideo, marks: list[Mark], version: Text
) -> dict[str, str | None]:
    """Goes on to what follows: proposing the marks of other videos, or the `next` video to look at."""
    studio = console.studio
    with studio.writing:
        if read_video(product, video.path).version != version:
            raise PregoError("These marks were changed elsewhere meanwhile. Reload the page to compare.")
        if video.path.parent == product.folder / STEP_CLIPS and len({mark.step for mark in marks}) > 1:
            raise PregoError("A clip shows one step alone. Remove the other marks.")
        save_marks(product, video, marks)
    standing = studio.standing(product)
    if standing.next == "propose":
        with suppress(PregoError):  # it is busy
            studio.propose(product)
    return {
        "next": next((each.name for each in (*standing.having("proposed"), *standing.unmarked_clips)), None)
    }


@router.post("/{name}/accept", status_code=204)
def accept_sure_proposals(console: TheConsole, product: TheProduct) -> None:
    with console.studio.writing:
        for video in console.studio.standing(product).sure:
            save_marks(product, video, video.marks)


@router.post("/{name}/steps")
def add_steps(console: TheConsole, product: TheProduct, text: Text) -> list[str]:
    return console.studio.edit(product, procedure.adding(pasted_steps(text)))


@router.patch("/{name}/steps")
def change_step(console: TheConsole, product: TheProduct, step: Text, changes: dict[str, Any]) -> list[str]:
    return console.studio.edit(product, procedure.changing(step, changes))


@router.delete("/{name}/steps")
def remove_steps(
    console: TheConsole, product: TheProduct, steps: Annotated[list[str], Body(embed=True)]
) -> list[str]:
    return console.studio.edit(product, procedure.removing(steps, console.studio.standing(product).shown))


@router.post("/{name}/answers")
def answer(
    console: TheConsole, product: TheProduct, earlier: Text, later: Text, yes: Annotated[bool, Body()]
) -> list[str]:
    return console.studio.edit(product, procedure.answering(Question(earlier, later), yes))


@router.post("/{name}/propose", status_code=202)
def propose(console: TheConsole, product: TheProduct) -> None:
    console.studio.propose(product)


@router.post("/{name}/teach", status_code=202)
def teach(console: TheConsole, product: TheProduct) -> None:
    console.studio.teach(product)


@router.post("/{name}/cancel", status_code=204)
def cancel(console: TheConsole, product: TheProduct) -> None:
    console.studio.jobs.cancel(product)


@router.post("/{name}/kept-clips", status_code=204)
def keep_clips(console: TheConsole, product: TheProduct, user: Engineer) -> None:
    console.studio.keep_clips(product, user.name)


@router.delete("/{name}/kept-clips", status_code=204)
def stop_keeping_clips(console: TheConsole, product: TheProduct) -> None:
    console.studio.stop_keeping_clips(product)


@router.post("/{name}/approve", status_code=204)
def approve(
    console: TheConsole,
    product: TheProduct,
    user: Engineer,
    bundle: Text,
    signer: Annotated[str, Body(max_length=100)] = "",
    lost: Annotated[int, Body()] = 0,
    untested: Annotated[int, Body()] = 0,
) -> None:
    """Where there are logins, nobody signs under another's name."""
    if not (signer := plain_name(signer) if user is ANYONE else user.name):
        raise PregoError("An approval needs your name.")
    console.studio.approve(product, bundle, signer, lost, untested)
