"""Checking parts, through `teach` and `replay` with their defaults.

`lego` is real video: each of its two runs is taught, and the other replayed. Any other name is a rendered
product, in PREGO_DATA/rendered or as a path: a folder with runs/, procedure.yaml, test/ and test/truth.jsonl.
"""

import argparse
import csv
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import cost, data_folder, machine


def teach(videos, work, *, boxes, procedure=None):
    """A bundle that is already in `work` is kept."""
    runs, bundle = work / "runs", work / "bundle"
    if (bundle / "manifest.json").exists():
        return bundle
    runs.mkdir(parents=True, exist_ok=True)
    bundle.mkdir(exist_ok=True)
    for video in videos:
        shutil.copyfile(video, runs / video.name)
        rows = csv.reader(video.with_suffix(".csv").read_text().splitlines())
        lines = (",".join(row if boxes else row[:3]) + "\n" for row in rows)
        (runs / video.name).with_suffix(".csv").write_text("".join(lines))
    if procedure:
        shutil.copyfile(procedure, bundle / "procedure.yaml")
    print(f"  taught in {cost('prego_export', 'teach', runs, '-o', bundle)}", flush=True)
    return bundle


def replay(bundle, videos):
    """For each video, its steps, its alarms and its verdict."""
    command = [sys.executable, "-m", "prego_edge", "replay", bundle, *videos]
    events = list(map(json.loads, subprocess.check_output(command, text=True).splitlines()))
    for video in videos:
        own = [each for each in events if each["cycle"] == video.stem]
        steps, alarms, (verdict,) = (
            [e for e in own if e["type"] == kind] for kind in ("step", "mistake", "verdict")
        )
        yield [each["step"] for each in steps], alarms, verdict["result"]


def lego(work, boxes):
    videos = sorted(data_folder("lego").glob("*.mp4"))
    for taught, other in (videos, videos[::-1]):
        bundle = teach([taught], work / taught.stem, boxes=boxes)
        ((steps, alarms, result),) = replay(bundle, [other])
        true = [row["step"] for row in csv.DictReader(other.with_suffix(".csv").read_text().splitlines())]
        order = "in order" if steps == true else f"as {', '.join(steps)}"
        messages = "; ".join(each["message"] for each in alarms) or "no alarm"
        print(f"  {other.stem}, taught on {taught.stem}: {len(steps)} steps {order}, {messages}, {result}")
    return bundle, other


def rendered(folder, work, boxes):
    videos = sorted((folder / "runs").glob("*.mp4"))
    bundle = teach(videos, work, boxes=boxes, procedure=folder / "procedure.yaml")
    truths = list(map(json.loads, (folder / "test/truth.jsonl").read_text().splitlines()))
    correct, faulty, delays = [], [], []
    replayed = replay(bundle, [folder / "test" / truth["video"] for truth in truths])
    for truth, (_, alarms, result) in zip(truths, replayed, strict=True):
        first = alarms[0] if alarms else None
        (faulty if truth["kind"] else correct).append((result, first))
        is_named = first and truth["step"] in (first["step"], *first["expected"])
        if is_named and result == "fail" and first["at"] >= truth["at"]:
            delays.append(first["at"] - truth["at"])
        alarm = f"{first['at'] - (truth['at'] or 0):.1f} s: {first['message']}" if first else ""
        print(
            f"  {truth['video']}  {truth['kind'] or 'correct':10} {truth['step'] or '':17}",
            f"{result:10} {alarm}",
        )
    print(
        f"  Of {len(correct)} correct builds, {sum(bool(first) for _, first in correct)} raised an alarm "
        f"and {sum(result == 'pass' for result, _ in correct)} passed.\n"
        f"  Of {len(faulty)} faulty builds, {sum(result == 'pass' for result, _ in faulty)} passed "
        f"and {len(delays)} failed for the right step, "
        f"after a median of {statistics.median(delays or [0]):.1f} s."
    )
    return bundle, folder / "test" / next(each["video"] for each in truths if not each["kind"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("products", nargs="*", default=["lego", "gearbox", "controller"])
    parser.add_argument("--no-boxes", action="store_true", help="teach from the steps' times alone")
    parser.add_argument("--keep", type=Path, help="a folder for the bundles, which are then used again")
    parser.add_argument("--live", action="store_true", help="also measure the daemon on a 720p stream")
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.products:
            print(name, flush=True)
            work = (arguments.keep or Path(scratch)) / (Path(name).name + "-no-boxes" * arguments.no_boxes)
            if name == "lego":
                bundle, video = lego(work, not arguments.no_boxes)
            else:
                folder = Path(name) if Path(name).is_dir() else data_folder(f"rendered/{name}")
                bundle, video = rendered(folder, work, not arguments.no_boxes)
            if arguments.live:
                from benchmarks.speed_daemon import measure_with_parts

                measure_with_parts(bundle, video)


if __name__ == "__main__":
    main()
