"""Teaching a product, and whether its bundle is still true of its files."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ValidationError

from prego_console.studio.jobs import Job
from prego_console.studio.product import Product, fingerprint
from prego_edge.bundle import MANIFEST, PROCEDURE, Manifest, stated_hash
from prego_edge.system.files import replacing, sha256
from prego_export.labels.folder import ALARMS

TAUGHT_ON = ".taught-on.json"


class TaughtOn(BaseModel):
    footage: str  # a fingerprint of the videos and their labels
    false_alarms: set[str] = set()


@dataclass(frozen=True)
class Taught:
    hash: str
    changed: Literal["footage", "rules"] | None  # since then
    false_alarms: set[str]  # that it has learned from


def last_taught(product: Product) -> Taught | None:
    if not (bundle := stated_hash(product.bundle)):
        return None
    footage = _footage(product)
    try:
        basis = TaughtOn.model_validate_json((product.folder / TAUGHT_ON).read_bytes())
    except (OSError, ValidationError):  # it was taught by hand, and what changes from now on must show
        basis = TaughtOn(footage=footage)
        with suppress(OSError), (product.folder / TAUGHT_ON).open("x") as file:
            file.write(basis.model_dump_json())
    if basis.footage != footage:
        return Taught(bundle, "footage", basis.false_alarms)
    sealed = Manifest.model_validate_json((product.bundle / MANIFEST).read_bytes()).files.get(PROCEDURE)
    is_edited = not product.procedure.exists() or sha256(product.procedure) != sealed
    return Taught(bundle, "rules" if is_edited else None, basis.false_alarms)


def teach(product: Product, job: Job, false_alarms: set[str]) -> None:
    basis = TaughtOn(footage=_footage(product), false_alarms=false_alarms)
    product.link_procedure()
    job.export("teach", product.folder, "-o", product.bundle)
    with replacing(product.folder / TAUGHT_ON) as draft:
        draft.write_text(basis.model_dump_json())


def _footage(product: Product) -> str:
    apart = (product.procedure, product.folder / ALARMS)
    return fingerprint(*(file for file in product.files() if file not in apart and file.parent not in apart))
