"""From the state of a station's parts to its status."""

import time
from collections.abc import Sequence

from prego_edge.daemon.status import Reading, Status
from prego_edge.system import clock
from prego_edge.system.secrets import mask
from prego_edge.transport.settings import MqttSettings

STUCK_AFTER = 3.0

# A glance away is no fault: it is part of the work.
PICTURE_FAULTS = {
    "unfamiliar": "the camera does not see the taught work: it is aimed elsewhere, or this is other work",
    "turned": "the camera is turned: the work is sideways or upside down in the picture",
    "dark": "the picture is black",
    "covered": "the camera is covered",
    "frozen": "the picture is frozen",
    "lost": "no usable frames arrive",
}

Problems = dict[str, str | None]


def add_readings(status: Status, readings: Sequence[Reading]) -> None:
    """Fill in what the main loop has reported lately, oldest first."""
    first, last, now = readings[0], readings[-1], time.monotonic()
    status.bundle, status.revision, status.paused = last.bundle, last.revision, last.progress.paused
    status.camera, status.recognizer, status.llm = last.camera, last.recognizer, last.llm
    status.picture, status.delay = last.picture or "ok", round(last.delay, 3)
    frames = max(0, last.recognizer.frames - first.recognizer.frames)
    is_stuck = now - last.taken > STUCK_AFTER
    status.fps = 0.0 if is_stuck or not frames else round(frames / (last.taken - first.taken), 1)
    if last.inferred_at is not None:
        status.inference_age = round(now - last.inferred_at, 2)

    camera = last.camera
    blinding: Problems = {
        "loop": "the main loop is stuck" if is_stuck else None,
        "camera": camera.fault and f"camera {camera.source}: {camera.fault}",
        "picture": PICTURE_FAULTS.get(status.picture) if camera.state == "up" else None,
    }
    has_frames = camera.state == "up" and last.inferred_at is not None
    status.checking = has_frames and not status.paused and not any(blinding.values())
    degraded = "; ".join(last.recognizer.notes) if last.recognizer.degraded else None
    add_problems(status, blinding | {"recognizer": degraded, "llm": last.llm_fault})


def delivery_problems(status: Status, broker: MqttSettings) -> Problems:
    mqtt, outbox = status.mqtt, status.outbox
    refusals = "; ".join(f"the broker refuses {topic}: {why}" for topic, why in mqtt.refused.items())
    return {
        "broker": mqtt.fault and f"cannot use the broker at {broker.host}:{broker.port}: {mqtt.fault}",
        "refused": refusals or ("the broker has refused some events" if outbox.parked else None),
        "name": "another device publishes under this station's name" if mqtt.namesake else None,
        "outbox": "the outbox is full, and drops events" if outbox.depth >= broker.outbox_limit else None,
        "clock": None if clock.plausible() else "the clock is not set, so the times of events are wrong",
    }


def add_problems(status: Status, problems: Problems) -> None:
    status.problems |= {part: mask(text) for part, text in problems.items() if text}
