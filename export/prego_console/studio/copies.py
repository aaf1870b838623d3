"""The clips that the console has copied into a product. Each goes with its original, unless it is kept."""

from pydantic import AwareDatetime, BaseModel, TypeAdapter, ValidationError

from prego_console.studio.product import Product
from prego_edge.errors import PregoError
from prego_edge.system.files import replacing
from prego_export.labels.folder import ALARMS

COPIES = ".copies.json"


class Keeping(BaseModel):
    name: str
    date: AwareDatetime


class Copy(BaseModel):
    original: str  # its name among the console's pictures
    kept: Keeping | None = None


_BY_ALARM = TypeAdapter(dict[str, Copy])


def read_copies(product: Product) -> dict[str, Copy]:
    """By the alarm's name. Clips that a person put there are not among them."""
    file = product.folder / ALARMS / COPIES
    try:
        return _BY_ALARM.validate_json(file.read_bytes())
    except FileNotFoundError:
        return {}
    except ValidationError:
        raise PregoError(
            f"{file}: damaged; delete it, and the clips beside it that are not to stay"
        ) from None


def write_copies(product: Product, copies: dict[str, Copy]) -> None:
    if copies != read_copies(product):
        with replacing(product.folder / ALARMS / COPIES) as draft:
            draft.write_bytes(_BY_ALARM.dump_json(copies, indent=1))


def delete_copy(product: Product, name: str) -> None:
    for kind in ("mp4", "json"):  # teaching refuses a clip without its review
        (product.folder / ALARMS / f"{name}.{kind}").unlink(missing_ok=True)
