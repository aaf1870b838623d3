"""Teaching a product, and whether its bundle is still true of its files."""

from dataclasses import dataclass
from typing import Literal

from prego_console.studio.jobs import Job
from prego_console.studio.product import Product, fingerprint
from prego_edge.bundle import MANIFEST, PROCEDURE, Manifest, stated_hash
from prego_edge.system.files import replacing, sha256

TAUGHT_ON = ".taught-on"


@dataclass(frozen=True)
class Taught:
    hash: str
    changed: Literal["footage", "rules"] | None  # since then


def last_taught(product: Product) -> Taught | None:
    if not (bundle := stated_hash(product.bundle)):
        return None
    taught_on = product.folder / TAUGHT_ON
    if taught_on.exists() and taught_on.read_text() != _footage(product):
        return Taught(bundle, "footage")
    sealed = Manifest.model_validate_json((product.bundle / MANIFEST).read_bytes()).files.get(PROCEDURE)
    is_edited = not product.procedure.exists() or sha256(product.procedure) != sealed
    return Taught(bundle, "rules" if is_edited else None)


def teach(product: Product, job: Job) -> None:
    footage = _footage(product)
    product.link_procedure()
    job.export("teach", product.folder, "-o", product.bundle)
    with replacing(product.folder / TAUGHT_ON) as draft:
        draft.write_text(footage)


def _footage(product: Product) -> str:
    return fingerprint(*(file for file in product.files() if file != product.procedure))
