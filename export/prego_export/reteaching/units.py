"""Each procedure's unit, from its runs and then from its clips."""

from collections.abc import Sequence

from prego_edge.core.graph.stated import UNNAMED
from prego_export.labels import Recording
from prego_export.labels.clips import ReviewedAlarm
from prego_export.parts.describe import describe
from prego_export.parts.examples import Examples
from prego_export.parts.study import find_views, study, take_stills
from prego_export.parts.unit import SAMPLING, TaughtUnit, small_resnet
from prego_export.progress import track, warning
from prego_export.reteaching.clips import ClipStudy
from prego_export.reteaching.layout import Layout
from prego_export.reteaching.memory import Memory, unit_name


def find_units(memory: Memory, backbone: str) -> list[TaughtUnit]:
    """One for each procedure in which a step leaves something to see."""
    material = memory.material
    grouped: dict[str, list[Recording]] = {}
    for recording in material.runs:
        grouped.setdefault(recording.run.procedure or UNNAMED, []).append(recording)
    searched = track(grouped.items(), "Looking for the unit and its places")
    found = {
        procedure: examples for procedure, own in searched if (examples := _study(procedure, own, memory))
    }
    units, unused = [], list(material.false_alarms)
    held_out = {material.runs[run] for run in memory.held_out}
    for number, (procedure, examples) in enumerate(found.items(), start=1):
        clips, name = ClipStudy(examples, SAMPLING), f"unit-{number}"
        clips.add_steps([each for each in material.clips if (each.run.procedure or UNNAMED) == procedure])
        if alarms := [each for each in unused if _is_about(each, clips.examples)]:
            used = clips.add_alarms(alarms, describe(examples, procedure, name), held_out)
            unused = [each for each in unused if each not in used]
        units.append(TaughtUnit(grouped[procedure], clips.examples, name, small_resnet(backbone)))
    for alarm in unused:
        warning(
            f"{alarm.video}: not learned from, since it shows no place that its alarm was about; "
            "if the rules are right, record a correct build in these conditions"
        )
    return units


def _study(procedure: str, recordings: Sequence[Recording], memory: Memory) -> Examples | None:
    layout = memory.earlier.layouts.get(procedure) if memory.earlier else None
    runs = take_stills(recordings, SAMPLING, layout.stills_a_stage if layout else None)
    if not (located := layout and layout.views(runs)):
        memory.forget(unit_name(procedure))  # Its weights are for another canvas.
        located = find_views(runs)
    if not located or not (examples := study(runs, *located)):
        return None
    memory.layouts[procedure] = Layout.of(*located)
    return examples


def _is_about(alarm: ReviewedAlarm, examples: Examples) -> bool:
    mistake = alarm.review.mistake
    return any(each.place.step in (mistake.step, *mistake.culprits) for each in examples.places)
