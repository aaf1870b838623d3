"""The arm64 package, imaged into an arm64 root file system and run there under qemu-user.

    sudo python -m benchmarks.on_arm64 WORK_FOLDER [--jetpack 7.2] [--llama-wheel WHEEL --llm GGUF]

It needs debootstrap, qemu-user-static, mosquitto, ffmpeg and micromamba. It takes minutes.
Give `--taught` only a video's first step: under emulation, each second of it takes half a minute.
"""

import argparse
import json
import os
import shutil
import sys
import time
from pathlib import Path

from benchmarks.rootfs import build_package, fresh_rootfs, read_options, rerun_with_qemu, sh
from tests.support import programs
from tests.support.broker_fixtures import Mosquitto
from tests.support.colour_fixtures import STEPS, WITHOUT_WHEEL, write_colour_bundle, write_colour_clip

AS_THE_SERVICE = (
    *("setpriv", "--reuid=prego", "--regid=prego", "--init-groups", "env", "--ignore-environment"),
    *(
        "PATH=/usr/bin",
        "STATE_DIRECTORY=/var/lib/prego/state",
        "CACHE_DIRECTORY=/var/cache/prego",
    ),
)
ORIN_CORE = (
    "Features\t: fp asimd asimddp\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
    "CPU variant\t: 0x0\nCPU part\t: 0xd42\nCPU revision\t: 1\n"
)
VERSIONS = """
import prego_edge, av, cv2, numpy, onnxruntime, platform
print(platform.machine(), "Python", platform.python_version())
for module in (numpy, cv2, onnxruntime, av):
    print(module.__name__, module.__version__, module.__path__[0])
"""


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--taught", nargs=2, type=Path, metavar=("BUNDLE", "VIDEO"), help="also run these")
    options = read_options(parser, "arm64")
    rerun_with_qemu(__spec__.name, options.work)

    root = fresh_rootfs(options.work, options.target)
    inputs = options.work / "inputs"
    shutil.rmtree(inputs, ignore_errors=True)
    broker = Mosquitto(inputs / "broker").start()
    try:
        make_image(root, inputs, broker.url, options)
        boot(root)
        print(sh("chroot", root, "/opt/prego/bin/python", "-c", VERSIONS))
        for steps in (STEPS, WITHOUT_WHEEL):
            clip = write_colour_clip(inputs / "clip.mp4", [(step, 2) for step in steps])
            events = watch(root, broker, inputs / "bundle", clip)
            assert events[-1]["result"] == ("pass" if steps == STEPS else "fail")
        print(sh("chroot", root, "prego-edge", "doctor"))
        if options.taught:
            bundle, video = options.taught
            shutil.copytree(bundle, root / "root/taught")
            print(sh("chroot", root, "prego-edge", "update", "/root/taught"))
            watch(root, broker, bundle, video)
    finally:
        broker.close()


def make_image(root, inputs, broker_url, options):
    package, config = build_package(options, inputs / "prego-edge.deb"), inputs / "edge.yaml"
    settings = {
        "station": "auto",
        "bundle": "/var/lib/prego/bundle",
        "camera": {"source": "/var/lib/prego/build.mp4"},
        "mqtt": {"url": broker_url},
        "inference": {"backend": "cpu"},
        "llm": {"model": "/var/lib/prego/llama.gguf"} if options.llm else None,
    }
    config.write_text(json.dumps(settings))
    began = time.monotonic()
    flash = sh(
        *("unshare", "--net", sys.executable, "-m", "prego_export", "image", root, "--package", package),
        *("--bundle", write_colour_bundle(inputs / "bundle"), "--config", config),
        *(["--llm", options.llm] if options.llm else []),
    )
    print(f"Imaged with no network in {time.monotonic() - began:.0f} s. It would be flashed by:\n{flash}")
    assert (root / "etc/systemd/system/multi-user.target.wants/prego-edge.service").is_symlink()
    assert (root / "etc/machine-id").read_text() == ""
    assert sh("chroot", root, "dpkg", "--verify", "prego-edge") == ""


def boot(root):
    """What a first boot provides. The mounts end with this process's namespace."""
    for folder in ("proc", "sys", "dev"):
        sh("mount", "--rbind", f"/{folder}", root / folder)
    # ONNX Runtime crashes on arm64 if this file describes an x86 processor.
    cpuinfo = root / "tmp/cpuinfo"
    cpuinfo.write_text("".join(f"processor\t: {core}\n{ORIN_CORE}\n" for core in range(os.cpu_count())))
    sh("mount", "--bind", cpuinfo, root / "proc/cpuinfo")
    # As many cores again are offline, as in some of an Orin's power modes.
    (cores := root / "tmp/cores").write_text(f"0-{2 * os.cpu_count() - 1}\n")
    for listing in ("possible", "present"):
        sh("mount", "--bind", cores, root / "sys/devices/system/cpu" / listing)
    sh("chroot", root, "systemd-machine-id-setup")


def watch(root, broker, bundle, video):
    """The arm64 daemon must publish what `replay` prints on this machine."""
    subscriber = broker.subscribe()
    shutil.copyfile(video, root / "var/lib/prego/build.mp4")
    sh("chroot", root, *AS_THE_SERVICE, "prego-edge", "run", "--config", "/etc/prego/edge.yaml")
    subscriber.wait_for("verdict")
    status = subscriber.wait_for("status", lambda status: status.get("recognizer"))
    events = subscriber.events()
    scorers = {name for event in events for name in event.get("scores", ())}
    print(f"{status['station']}, {status['recognizer']['precision']}, scored by {scorers}: {gist(events)}")
    assert scorers and not status["recognizer"]["degraded"]
    assert gist(events) == gist(programs.replay(bundle, video))
    return events


def gist(events):
    fields = {"step": "step", "mistake": "message", "verdict": "result"}
    return [event[fields[event["type"]]] for event in events if event["type"] in fields]


if __name__ == "__main__":
    main()
