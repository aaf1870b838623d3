"""The checks, in the order in which the daemon would meet their faults."""

import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

from prego_edge.bundle import Bundle
from prego_edge.bundle.rules import load_rules
from prego_edge.bundle.updates import BundleSlot
from prego_edge.config import Config, load_config
from prego_edge.daemon import installation
from prego_edge.daemon.loading import load_bundle
from prego_edge.doctor import broker, camera, machine, models, running
from prego_edge.doctor.findings import Finding, fail, ok, warn
from prego_edge.errors import PregoError
from prego_edge.system.store import in_use
from prego_edge.transport.update_source import UpdateSettings, UpdateSource
from prego_edge.vision.inference.recognizer import choose_backend
from prego_edge.vision.perception import Perception

Report = Iterator[tuple[str, Finding]]


def checkup(config_path: Path, snapshot: Path | None = None) -> Report:
    """Each finding, with the name of its check. A failure stops only the checks that depend on it."""
    installation.take_service_environment(config_path)
    try:
        config = load_config(config_path)
        station = config.name
    except PregoError as error:
        yield "config", fail(error, "correct that line; the installed config needs sudo to be read")
        return
    libraries = machine.check_libraries()
    yield "libraries", libraries
    if libraries.level == "FAIL":
        return
    if snapshot:  # Before the change of user: the file is for whoever asked.
        yield from _named("snapshot", camera.take_snapshot(config.camera, snapshot))
    installation.become_owner_of(config.state_folder)

    yield from _named("config", _check_config(config, config_path, station))
    yield from _named("devices", machine.check_devices(_nodes(config)))
    with ExitStack() as stack:
        if in_use(config.state_folder):
            # A camera opens once, and a second language model could exhaust the memory.
            yield from running.check_running(config)
            yield from _check_models(config, stack, with_llm=False)
        else:
            perception = yield from _check_models(config, stack, with_llm=True)
            yield from _named("camera", camera.check_camera(config.camera, perception))
    yield from broker.check_broker(config)
    if config.updates:
        yield "updates", _check_updates(config.updates, station)
    yield from _named("disk", machine.check_disk(config.state_folder))
    yield from _named("disk", machine.check_disk(config.cache_folder))
    yield from _named("clock", machine.check_clock())


def _named(check: str, findings: Iterable[Finding]) -> Report:
    return ((check, finding) for finding in findings)


def _check_config(config: Config, path: Path, station: str) -> Iterator[Finding]:
    findings = []
    if installation.is_installed_config(path):
        findings += [fail(f"{path}: {key}", advice) for key, advice in installation.out_of_reach(config)]
    for file in (path, *installation.side_files(config).values()):
        try:
            file.open("rb").close()
        except OSError as error:
            findings.append(fail(error, "put it there, and let the daemon read it: chgrp prego, chmod 640"))
    yield from findings or [ok(f"{path}: station {station}, in {config.mode} mode")]


def _check_updates(settings: UpdateSettings, station: str) -> Finding:
    try:
        order = UpdateSource(settings).order(station)
    except PregoError as error:
        return warn(str(error), "start the console, and check the updates block; until then no bundle comes")
    if not settings.tls and urlsplit(settings.url).hostname not in ("localhost", "127.0.0.1", "::1"):
        text = f"{settings.url} is not encrypted, so others on the network could pass for it"
        return warn(text, "start the console with --tls-cert, and use https://")
    return ok(f"{settings.url} orders {f'bundle {order.bundle}' if order else 'no bundle yet'}")


def _nodes(config: Config) -> list[Path]:
    source = config.camera.parsed
    needs_gpu = choose_backend(config.inference) == "tensorrt" or source.kind == "csi"
    cameras = [Path(source.address)] if source.kind == "device" and Path(source.address).exists() else []
    return (machine.gpu_nodes() if needs_gpu else []) + cameras


def _check_models(
    config: Config, stack: ExitStack, *, with_llm: bool
) -> Generator[tuple[str, Finding], None, Perception | None]:
    """Returns the bundle's perception if it loads. `stack` closes it."""
    slot = BundleSlot(config.bundle, config.state_folder)
    record = slot.record()
    try:
        bundle = Bundle.open(slot.path(record.wanted or record.current))
        rules = load_rules(bundle)
    except (PregoError, OSError) as error:
        yield "bundle", fail(error, "install a good one: sudo prego-edge update BUNDLE")
        return None
    waiting = ", an update that the daemon has yet to take" if record.wanted else ""
    yield "bundle", ok(f"{bundle.hash}, revision {rules.revision}, {len(rules.steps)} steps{waiting}")
    if record.refusal:
        yield "bundle", warn(f"the last update did not load: {record.refusal}", "mend it and update again")

    perception = None
    try:
        loaded = load_bundle(config, bundle, lambda sentence: print(sentence, file=sys.stderr))
    except (PregoError, OSError) as error:
        fix = "for TensorRT, apt install python3-libnvinfer nvidia-l4t-dla-compiler; else export it again"
        yield "backend", fail(error, fix)
    else:
        # It stays loaded, so that the language model finds the memory that it will have.
        stack.callback(loaded.recognizer.close)
        perception = loaded.perception
        yield from _named("backend", models.check_parity(loaded))
        yield from _named("speed", models.check_speed(loaded))
    if with_llm:
        yield from _named("llm", models.check_llm(config, rules, bundle))
    return perception
