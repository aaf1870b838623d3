"""CaptainCook4D's recordings as step lists, from the authors' annotations."""

from collections import defaultdict
from pathlib import Path

from pydantic import BaseModel

from prego_edge.bundle.runfile import write_runs
from prego_edge.core.runs import Run, RunStep
from prego_export.paper.sources.download import Download, read_json

REPOSITORY = "CaptainCook4D/annotations"
ANNOTATIONS = "error_annotations.json"
# The twelve that the figures in docs/measurements.md are measured on, by the authors' activity number.
RECIPES = {
    1: "microwave_egg_sandwich",
    3: "microwave_mug_pizza",
    5: "coffee",
    8: "spiced_hot_chocolate",
    10: "pinwheels",
    13: "butter_corn_cup",
    16: "scrambled_eggs",
    18: "zoodles",
    21: "blender_banana_pancakes",
    23: "broccoli_stir_fry",
    26: "mug_cake",
    28: "spicy_tuna_avocado_wraps",
}


class _Error(BaseModel):
    tag: str


class _Step(BaseModel):
    description: str  # the verb, a hyphen, and the instruction
    start_time: float  # negative for a step that was left out
    end_time: float
    errors: list[_Error] = []

    @property
    def name(self) -> str:
        return " ".join(self.description.split("-", 1)[-1].split())

    def as_done(self) -> RunStep:
        mistake = "wrong_order" if any(error.tag == "Order Error" for error in self.errors) else None
        return RunStep(self.name, round(self.start_time, 2), round(self.end_time, 2), mistake)


class _Recording(BaseModel):
    recording_id: str
    activity_id: int
    is_error: bool
    step_annotations: list[_Step]


def import_captaincook(download: Download, output: Path) -> int:
    """Write `captaincook4d/RECIPE/{correct,faulty,other}.jsonl`, and return the number of runs."""
    if not (file := download.find(ANNOTATIONS)):
        return 0
    lists: dict[str, list[Run]] = defaultdict(list)
    for recording in read_json(file, list[_Recording]):
        if recipe := RECIPES.get(recording.activity_id):
            steps = recording.step_annotations
            done = sorted((step for step in steps if step.start_time >= 0), key=lambda step: step.start_time)
            missing = tuple(step.name for step in steps if step.start_time < 0)
            run = Run(recording.recording_id, tuple(map(_Step.as_done, done)), recipe, missing=missing)
            is_faulty = missing or any(step.mistake for step in run.steps)
            kind = "faulty" if is_faulty else "other" if recording.is_error else "correct"
            lists[f"{recipe}/{kind}.jsonl"].append(run)
    for name, runs in lists.items():
        write_runs(output / "captaincook4d" / name, runs)
    return sum(map(len, lists.values()))
