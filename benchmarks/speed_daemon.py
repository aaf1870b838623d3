"""The daemon on a live 720p stream: its cost, its start, the way of an event, and a full outbox."""

import random
import statistics
import subprocess
import time
from datetime import datetime
from itertools import pairwise

from benchmarks.harness import data_folder, show_limit
from benchmarks.models import handwash_bundle, smollm2
from benchmarks.rig import rig, usage
from prego_edge.bundle import Bundle
from prego_edge.bundle.rules import load_rules
from tests.support.broker_fixtures import wait_until
from tests.support.notify import NotifySocket
from tests.support.sender import Sender

WINDOW, WINDOWS = 4, 3
STEPS_TIMED = 400
FULL_OUTBOX = 50_000
LLM_CACHE_MIB = 45  # SmolLM2-135M's keys and values for 2,048 tokens
# As an IP camera sends it: High profile at 4 Mbit/s, no B-frames, a key frame every two seconds.
ENCODING = "-vf scale=1280:720,fps=30 -c:v libx264 -preset veryfast -bf 0 -g 60 -b:v 4M -t 25 -an"


def measure():
    bundle, gguf = handwash_bundle(), smollm2()
    with rig() as bench:
        _stream(bench, data_folder("handwash/runs") / "run_002.mp4")
        steps = load_rules(Bundle.open(bundle)).steps

        daemon = bench.daemon(bench.camera.url, bundle=bundle)
        show_limit("Ready, with a warm cache", [_start(daemon) for _ in range(4)][1:], "s", 2)
        memory = _watch(bench, daemon, steps, "")
        show_limit("Memory, capture process included", memory, "MiB", 250)

        daemon.settings["llm"] = {"model": gguf}
        show_limit("Ready, with the language model", [_start(daemon) for _ in range(3)], "s", 2)
        expected = statistics.median(memory) + gguf.stat().st_size / 2**20 + LLM_CACHE_MIB
        added = [each - expected for each in _watch(bench, daemon, steps, ", with the language model")]
        show_limit("Memory that it adds beyond its file and cache", added, "MiB", 150)
        daemon.stop()
        bench.camera.stop()
        for count in (FULL_OUTBOX // 10, FULL_OUTBOX):
            _drain(bench, count)


def measure_with_parts(bundle, video):
    with rig() as bench:
        _stream(bench, video)
        daemon = bench.daemon(bench.camera.url, bundle=bundle)
        _start(daemon)
        bench.broker.subscribe().next("status", checking=True)
        shares, memory = _usage(daemon, windows=12)
        show_limit("CPU on 720p at 30 fps, decoding included", shares, "% of a core", 35)
        show_limit("Memory, capture process included", memory, "MiB", 300)


def _stream(bench, video):
    clip = bench.folder / "720p.mp4"
    subprocess.run(["ffmpeg", "-v", "error", "-i", video, *ENCODING.split(), clip], check=True)
    bench.camera.start(clip, copy=True)


def _usage(daemon, windows=WINDOWS):
    """The share of a core in each window, and the memory between them."""
    samples = [usage(daemon)]
    for _ in range(windows):
        time.sleep(WINDOW)
        samples.append(usage(daemon))
    shares = [100 * (later["cpu"] - earlier["cpu"]) / WINDOW for earlier, later in pairwise(samples)]
    return shares, [sample["MiB"] for sample in samples]


def _start(daemon):
    if daemon.process and daemon.process.poll() is None:
        daemon.stop()
    notify, began = NotifySocket(), time.monotonic()
    daemon.start(env=notify.environment())
    return wait_until(lambda: notify.times("READY=1"), explain=daemon.log)[0] - began


def _watch(bench, daemon, steps, label):
    """Show CPU and delays of the running daemon, and return its memory."""
    subscriber = bench.broker.subscribe()
    subscriber.next("status", lambda status: not status["llm"] or status["llm"]["fusion"], checking=True)
    shares, memory = _usage(daemon)
    show_limit(f"CPU on 720p at 30 fps, decoding included{label}", shares, "% of a core", 25)

    before = subscriber.next("status")
    delays = _delays(subscriber, steps)
    after = subscriber.next("status")
    median, slowest = statistics.median(delays), statistics.quantiles(delays, n=100)[98]
    show_limit(
        f"Decision to subscriber{label}, 99th percentile (median {median:.1f} ms)", [slowest], "ms", 20
    )
    frames, missed = (after["camera"][key] - before["camera"][key] for key in ("frames", "dropped"))
    print(f"    meanwhile {missed} of {frames} samples were missed")
    if after["llm"]:
        print(f"    and the model was still busy at {after['llm']['late'] - before['llm']['late']} steps")
    subscriber.close()
    return memory


def _delays(subscriber, steps):
    """Milliseconds, for steps reported by a tool. Each sets the model working while its event is sent."""
    chance, first = random.Random(0), len(subscriber.messages)
    for number in range(STEPS_TIMED):
        if number % 40 == 0:
            subscriber.command("st1", "start")
        subscriber.command("st1", "step", step=chance.choice(steps))
    return [
        1000 * (arrived - datetime.fromisoformat(event["time"]).timestamp())
        for _, event, arrived in subscriber.messages[first:]
        if "seq" in event
    ]


def _drain(bench, count):
    subscriber, folder = bench.broker.subscribe("prego/full/#"), bench.folder / f"outbox-{count}"
    bench.broker.stop()
    station = Sender(folder, "full", url=bench.broker.url, max_rate=100_000)
    station.send(*["step"] * count, padding="x" * 300)
    station.close()
    bench.broker.start()
    began = time.monotonic()
    station = Sender(folder, "full", url=bench.broker.url, max_rate=100_000)
    loaded = time.monotonic() - began
    wait_until(lambda: len(subscriber.messages) >= count, 300)
    seconds = time.monotonic() - began
    print(f"An outbox of {count} events\n    loads in {loaded:.2f} s, and has arrived after {seconds:.1f} s")
    station.close()
    subscriber.close()
