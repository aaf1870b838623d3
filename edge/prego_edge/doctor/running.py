"""What a running daemon says of the parts that only it can try: its camera and its language model."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress

from pydantic import ValidationError

from prego_edge import __version__
from prego_edge.bundle.updates import BundleSlot
from prego_edge.config import Config
from prego_edge.daemon.status import Status
from prego_edge.doctor.broker import ACK_WAIT, connect_as_doctor
from prego_edge.doctor.camera import PICTURE_FIXES, SOURCE_FIX
from prego_edge.doctor.findings import Finding, fail, ok, warn
from prego_edge.doctor.models import LLM_FIX
from prego_edge.errors import PregoError
from prego_edge.transport.connection import Incoming


def check_running(config: Config) -> Iterator[tuple[str, Finding]]:
    status = _read_status(config)
    if status is None or status.camera is None:
        text = "it is running but gives no status yet, so its camera and language model are not checked"
        yield "daemon", warn(text, "let this login read the status topic, wait, or stop the service")
        return
    yield "daemon", ok(f"it judges with bundle {status.bundle}, at {status.fps} frames a second")
    current, wanted = BundleSlot(config.bundle, config.state_folder).hashes()
    if current != status.bundle and not wanted:
        text = f"its folder has been changed to {current or 'no bundle'}, but {status.bundle} still judges"
        yield "bundle", warn(text, "restart the service, or install bundles with prego-edge update")
    if status.software != __version__:
        yield (
            "daemon",
            warn(f"it is version {status.software}, and this is {__version__}", "restart the service"),
        )
    for part in ("broker", "name"):
        if problem := status.problems.get(part):
            yield (
                "daemon",
                fail(problem, "give each station its own name, and its own mqtt.client_id or none"),
            )
    if fault := status.camera.fault:
        yield "camera", fail(f"{status.camera.source}: {fault}", SOURCE_FIX)
    elif fault := status.problems.get("picture"):
        yield "camera", fail(fault, PICTURE_FIXES.get(status.picture or "", SOURCE_FIX))
    else:
        yield "camera", ok(f"{status.camera.source} is {status.camera.state}")
    if fault := status.problems.get("llm"):
        yield "llm", fail(fault, LLM_FIX)
    elif llm := status.llm:
        yield "llm", ok(f"{llm.model} is {llm.state}" + (f" ({llm.device})" if llm.device else ""))
    for topic, reason in status.mqtt.refused.items():
        yield "acl", fail(f"this login may not publish to {topic}: {reason}", "allow it in the broker's ACL")


def _read_status(config: Config) -> Status | None:
    deadline = time.monotonic() + ACK_WAIT
    with suppress(OSError, PregoError), closing(connect_as_doctor(config.broker)) as connection:
        connection.subscribe(config.topics.status)
        while time.monotonic() < deadline:
            for message in connection.receive(0.1):
                with suppress(ValidationError):  # "offline", from before it started
                    if isinstance(message, Incoming):
                        return Status.model_validate_json(message.payload)
    return None
