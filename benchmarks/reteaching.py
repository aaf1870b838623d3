"""A rendered product through three changes, each taught again into the same bundle.

1. It is taught without its last step, on one labelled run and the uncorrected proposals for four more.
2. That step is added from three clips of it alone.
3. One run's proposed labels are replaced by the true ones.
4. Correct builds are watched in new lights, their alarms are reviewed as false, and it is taught again.

After the second and the fourth it watches the test builds. What is already in WORK is not done again.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from benchmarks.harness import cost, data_folder, machine
from benchmarks.labelling import rows_of
from prego_edge.player import Player
from prego_export.labels.clips import STEP_CLIPS
from tests.support.alarm_clips import review_first_alarm

LIGHTS = {
    "sodium": "colorchannelmixer=rr=1.15:gr=0.25:gg=0.6:bb=0.3:br=0.05",
    # A lamp with a poor spectrum turns hues, which no white balance undoes.
    "yellower": "hue=h=14",
    "bluer": "hue=h=-14",
}


def ffmpeg(source, target, *options):
    target.parent.mkdir(parents=True, exist_ok=True)
    encoding = ["-preset", "ultrafast", "-crf", "16"]
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-i", source, *options, *encoding, target], check=True)
    return target


def write_labels(video, rows):
    lines = [",".join(rows[0]), *(",".join(row.values()) for row in rows)]
    video.with_suffix(".csv").write_text("\n".join(lines) + "\n")


def without_last_step(source, work):
    videos = sorted((source / "runs").glob("*.mp4"))
    for video in videos:
        ffmpeg(video, work / "runs" / video.name, "-to", str(float(rows_of(video)[-1]["start"]) + 2.2))
    write_labels(work / "runs" / videos[0].name, rows_of(videos[0])[:-1])
    cost("prego_export", "label", work / "runs", "--accept")
    rules = yaml.safe_load((source / "procedure.yaml").read_text())
    del rules["procedures"]["default"]["steps"][rows_of(videos[0])[-1]["step"]]
    (work / "bundle").mkdir(exist_ok=True)
    (work / "bundle/procedure.yaml").write_text(yaml.safe_dump(rules, sort_keys=False))


def added_step(source, work):
    for video in sorted((source / "runs").glob("*.mp4"))[:3]:
        *_, before, last = rows_of(video)
        begin = float(before["end"])
        clip = ffmpeg(video, work / "runs" / STEP_CLIPS / video.name, "-ss", str(begin))
        write_labels(
            clip,
            [{key: f"{float(last[key]) - begin:.1f}" for key in ("start", "end")} | {"step": last["step"]}],
        )
    shutil.copyfile(source / "procedure.yaml", work / "bundle/procedure.yaml")


def corrected_labels(source, work):
    write_labels(work / "runs/run_03.mp4", rows_of(source / "runs/run_03.mp4")[:-1])


def false_alarms(source, work):
    correct = [source / "test" / each["video"] for each in truths(source) if not each["kind"]][:2]
    for light, change in LIGHTS.items():
        for video in correct:
            ffmpeg(video, work / "lights" / f"{light}-{video.name}", "-vf", change)
    # Only the first build in each light is reviewed. The second shows whether the lesson carries over.
    watch_lights(work, reviewed=correct[0].stem)


def watch_lights(work, reviewed=None):
    with Player(work / "bundle") as player:
        for video in sorted((work / "lights").glob("*.mp4")):
            is_reviewed = reviewed and video.stem.endswith(reviewed)
            events = (
                review_first_alarm(player, video, "false", work / "runs")
                if is_reviewed
                else list(player.play(video))
            )
            alarms = [f"{each.kind} {each.culprits[0]}" for each in events if each.type == "mistake"]
            print(f"  {video.stem}: {events[-1].result}. {', '.join(alarms)}", flush=True)


def truths(source):
    return list(map(json.loads, (source / "test/truth.jsonl").read_text().splitlines()))


def watch_tests(source, work, *, review):
    passed, caught, missed = 0, 0, []
    with Player(work / "bundle") as player:
        for truth in truths(source):
            video = source / "test" / truth["video"]
            is_reviewed = review and truth["kind"]
            events = (
                review_first_alarm(player, video, "real", work / "runs")
                if is_reviewed
                else list(player.play(video))
            )
            first = next((each for each in events if each.type == "mistake"), None)
            is_named = first and truth["step"] in (first.step, *first.expected) and first.at >= truth["at"]
            if is_named and events[-1].result == "fail":
                caught += 1
            elif not truth["kind"] and not first and events[-1].result == "pass":
                passed += 1
            else:
                missed.append(f"{video.stem} ({truth['kind'] or 'correct'}): {events[-1].result}")
    print(
        f"  {passed} of 5 correct builds passed, and {caught} of 10 faulty ones failed for the right step.",
        *missed,
        sep="\n  ",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--product", default="controller", help="one whose runs all end with the same step")
    parser.add_argument("--changes", type=int, default=4, help="stop after this many")
    arguments = parser.parse_args()
    source, work = data_folder(f"rendered/{arguments.product}"), arguments.work
    print(machine())
    for change in (without_last_step, added_step, corrected_labels, false_alarms)[: arguments.changes]:
        if (taught := work / change.__name__).exists():
            continue
        print(change.__name__.replace("_", " "), flush=True)
        change(source, work)
        print(
            f"  taught in {cost('prego_export', 'teach', work / 'runs', '-o', work / 'bundle', shown=True)}",
            flush=True,
        )
        shutil.copytree(work / "bundle", taught)
        if change in (added_step, false_alarms):
            watch_tests(source, work, review=change is added_step)
        if change is false_alarms:
            watch_lights(work)
            subprocess.run(
                [sys.executable, "-m", "prego_export", "compare", work / "added_step", taught, work / "runs"]
            )


if __name__ == "__main__":
    main()
