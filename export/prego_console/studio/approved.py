"""Bundles that an engineer has approved: FOLDER/approved/PRODUCT/HASH/, and HASH.json beside it."""

import logging
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, ValidationError

from prego_edge.bundle import Bundle, writing_bundle
from prego_edge.bundle.rules import load_rules
from prego_edge.errors import PregoError
from prego_edge.system.files import replacing

APPROVED = "approved"

log = logging.getLogger(__name__)


class Approval(BaseModel):
    hash: str
    revision: str
    name: str
    date: AwareDatetime
    lost_alarms: int = 0  # real ones that its predecessor raised, and it does not
    untested_alarms: int = 0  # real ones that neither raises on their clips


@dataclass(frozen=True)
class ApprovedBundle:
    product: str
    path: Path
    approval: Approval


def approved_bundles(folder: Path) -> list[ApprovedBundle]:
    """Those of every product in the console's `folder`, the newest first. Their files are not verified."""
    found = []
    for file in (folder / APPROVED).glob("[!.]*/[!.]*.json"):
        try:
            approval = Approval.model_validate_json(file.read_bytes())
        except (OSError, ValidationError):
            log.warning("%s: not a readable approval, so its bundle is left out", file)
            continue
        if approval.hash == file.stem and file.with_suffix("").is_dir():
            found.append(ApprovedBundle(file.parent.name, file.with_suffix(""), approval))
    return sorted(found, key=lambda each: each.approval.date, reverse=True)


def approve(
    folder: Path, product: str, bundle: Bundle, name: str, lost: int = 0, untested: int = 0
) -> ApprovedBundle:
    """Keep a copy that later teaching leaves alone. The first approval of a hash stands."""
    path = folder / APPROVED / product / bundle.hash
    if earlier := next((each for each in approved_bundles(folder) if each.path == path), None):
        return earlier
    with writing_bundle(path, based_on=bundle):
        pass
    if (copy := Bundle.open(path)).hash != bundle.hash:
        raise PregoError("The bundle changed while it was being approved. Read its report again.")
    now = datetime.now().astimezone()
    approval = Approval(
        hash=copy.hash,
        revision=load_rules(copy).revision,
        name=name,
        date=now,
        lost_alarms=lost,
        untested_alarms=untested,
    )
    with replacing(path.with_suffix(".json")) as draft:  # last, so that no approval lacks its bundle
        draft.write_text(approval.model_dump_json(indent=2), encoding="utf-8")
    return ApprovedBundle(product, path, approval)
