"""`prego-export label` from one labelled run, against the labels of all the others.

lego and handwash are real video, and gearbox and controller rendered. handwash-mixed has the hand-wash runs
in other orders, some without a step, cross-faded so that no cut marks an end. PRODUCT-test has a rendered
product's test builds, with their skipped and mimed steps.
"""

import argparse
import csv
import json
import random
import shutil
import statistics
import subprocess
import tempfile
from itertools import accumulate
from pathlib import Path

from benchmarks.harness import cost, data_folder, machine
from prego_edge.vision.video import video_duration
from prego_export.labelling.proposal import Proposal, proposal_file

WITHIN = 1.5  # seconds
FADE = 1.0


def rows_of(video):
    return list(csv.DictReader(video.with_suffix(".csv").read_text().splitlines()))


def fill(work, labelled, others, *, boxes=True):
    work.mkdir(parents=True)
    for video in (labelled, *others):
        (work / video.name).symlink_to(video)
    rows = csv.reader(labelled.with_suffix(".csv").read_text().splitlines())
    lines = (",".join(row if boxes else row[:3]) + "\n" for row in rows)
    (work / labelled.name).with_suffix(".csv").write_text("".join(lines))


def mixed(video, work):
    """Two neighbours swapped, and more often than not one step left out."""
    chance, rows = random.Random(video.stem), rows_of(video)
    at = chance.randrange(len(rows) - 1)
    rows[at : at + 2] = rows[at + 1], rows[at]
    if chance.random() < 0.6:
        rows.pop(chance.randrange(len(rows)))
    ends = list(accumulate(float(row["end"]) - float(row["start"]) - FADE for row in rows))
    inputs = [word for row in rows for word in ("-ss", row["start"], "-to", row["end"], "-i", video)]
    graph = [f"[{n}]fps=10,scale=360:-2[{'c' if n else 'f'}{n}]" for n in range(len(rows))]
    graph += [
        f"[f{n}][c{n + 1}]xfade=duration={FADE}:offset={end}[f{n + 1}]" for n, end in enumerate(ends[:-1])
    ]
    made = work / video.name
    output = ["-map", f"[f{len(rows) - 1}]", "-preset", "ultrafast", made]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-y", *inputs, "-filter_complex", ";".join(graph), *output], check=True
    )
    times = [0, *(end + FADE / 2 for end in ends[:-1]), ends[-1] + FADE]
    lines = [f"{times[n]:.2f},{times[n + 1]:.2f},{row['step']}\n" for n, row in enumerate(rows)]
    made.with_suffix(".csv").write_text("start,end,step\n" + "".join(lines))
    return made


def overlap(box, row):
    other = [float(row[side]) for side in ("x", "y", "width", "height")]
    width, height = (
        max(0, min(box[n] + box[n + 2], other[n] + other[n + 2]) - max(box[n], other[n])) for n in (0, 1)
    )
    return width * height / (box[2] * box[3] + other[2] * other[3] - width * height)


def score(work, truths):
    """Right is within 1.5 s of the true end. Every step lasts longer, so that is also the right order."""
    proposed, right, flagged, starts, overlaps = 0, 0, [0, 0], [], []
    for video, rows in truths.items():
        proposal = Proposal.model_validate_json(proposal_file(work / video.name).read_text())
        for each in proposal.steps:
            row = next(
                (r for r in rows if r["step"] == each.step and abs(float(r["end"]) - each.end) <= WITHIN),
                None,
            )
            proposed, right = proposed + 1, right + bool(row)
            flagged[bool(row)] += bool(each.doubt)
            if not row:
                true = [r["end"] for r in rows if r["step"] == each.step] or ["absent"]
                print(f"    {video.stem}: {each.step} at {each.end} s, truly {true[0]}. {each.doubt or ''}")
                continue
            starts.append(abs(each.start - float(row["start"])))
            overlaps += [overlap(each.box, row)] if each.box and "x" in row else []
        if lost := [r["step"] for r in rows if r["step"] in proposal.missing]:
            print(f"    {video.stem}: did not find {', '.join(lost)}")
    print(
        f"    {right} of {proposed} proposed steps are right, and {sum(map(len, truths.values()))} are true. "
        f"Marked unsure: {flagged[0]} of the wrong, {flagged[1]} of the right.\n"
        f"    Median error of a start {statistics.median(starts or [0]):.1f} s"
        + (f", median overlap of a box {statistics.median(overlaps):.2f}." if overlaps else ".")
    )


def videos_of(name, scratch):
    """The runs that may be the labelled one, and the true rows of those to label."""
    product, _, kind = name.partition("-")
    folder = data_folder(product if product in ("lego", "handwash") else f"rendered/{product}")
    runs = sorted(folder.glob("*.mp4" if product == "lego" else "runs/*.mp4"))
    if kind == "test":
        truths = map(json.loads, (folder / "test/truth.jsonl").read_text().splitlines())
        lacking = {
            folder / "test" / each["video"]: each["kind"] == "mimed" and each["step"]
            for each in truths
            if each["kind"] not in ("wrong_part", "misplaced")
        }
        return runs, {
            video: [row for row in rows_of(video) if row["step"] != step] for video, step in lacking.items()
        }
    others = [*runs, *folder.glob("incomplete/*.mp4")]
    return runs, {
        each: rows_of(each) for each in ([mixed(run, scratch) for run in others] if kind else others)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["lego", "gearbox", "controller", "handwash"])
    parser.add_argument("--labelled", type=int, nargs="+", default=[1], help="which run is labelled, from 1")
    parser.add_argument("--no-boxes", action="store_true", help="the labelled run has times alone")
    arguments = parser.parse_args()
    print(machine())
    for name in arguments.sets:
        with tempfile.TemporaryDirectory() as scratch:
            runs, every = videos_of(name, Path(scratch))
            for labelled in (runs[number - 1] for number in arguments.labelled if number <= len(runs)):
                truths = {video: rows for video, rows in every.items() if video.stem != labelled.stem}
                fill(work := Path(scratch, "work"), labelled, truths, boxes=not arguments.no_boxes)
                minutes = sum(map(video_duration, [labelled, *truths])) / 60
                took = cost("prego_export", "label", work)
                print(f"{name}, from {labelled.stem}: {minutes:.1f} minutes of video in {took}", flush=True)
                score(work, truths)
                shutil.rmtree(work)


if __name__ == "__main__":
    main()
