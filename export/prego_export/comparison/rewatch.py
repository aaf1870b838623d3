"""An alarm's clip, shown to a bundle whose monitor has been told the steps that came before it."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from prego_edge.core.events import MistakeEvent
from prego_edge.core.graph.rules import Procedure
from prego_edge.core.judge.monitor import Monitor
from prego_edge.core.observations import Observation, PlacesSeen, StepSeen, Tick
from prego_edge.core.places import Content, Place
from prego_edge.player import Player
from prego_edge.vision.frames import Frame
from prego_edge.vision.parts import PartReader
from prego_edge.vision.unit.spec import UnitSpec, read_units
from prego_export.comparison.result import Outcome
from prego_export.labels.clips import Review, ReviewedAlarm
from prego_export.reteaching.closeups import as_taught, without_bars

STEP_SECONDS = 5.0  # given to each earlier step
LINGER = 3.0  # seconds for which the clip's last sight of the unit goes on, as the monitor may wait for more


def rewatch(player: Player, alarm: ReviewedAlarm) -> Outcome:
    """A false alarm counts as raised by any alarm, and a real one only by an alarm for the same steps."""
    review, mistake = alarm.review, alarm.review.mistake
    named = {*review.done, *mistake.culprits}
    procedure = max(player.rules.procedures.values(), key=lambda each: len(named & {*each.steps}))
    began = STEP_SECONDS * (len(review.done) + 1)
    unit = next((each for each in read_units(player.bundle) if each.procedure == procedure.name), None)
    seen = _places(player, unit, alarm, began) if unit else _motions(player, alarm, began)
    shown = {place.step for each in seen if isinstance(each, PlacesSeen) for place in each.contents}
    # A close-up of the unit shows no motion, so there the station's word for it is taken.
    if unit and mistake.step and mistake.step not in procedure.parts and mistake.kind != "not_ok":
        seen.append(StepSeen(mistake.step, at := began + alarm.duration + LINGER, at))
    monitor, earlier = Monitor(player.rules), _before(review, seen)
    monitor.start(alarm.name, 0.0, procedure=procedure.name)
    for observation in _told(earlier, procedure):
        monitor.observe(observation)
    events = [event for each in seen for event in monitor.observe(each)]
    if mistake.kind == "missing":
        events += monitor.end(began + alarm.duration + LINGER)
    raised = [each for each in events if isinstance(each, MistakeEvent)]
    if any(review.mark == "false" or _is_same(each, mistake) for each in raised):
        return "alarm"
    is_hidden = any(step in procedure.parts and step not in shown for step in mistake.culprits)
    is_beyond = mistake.kind == "not_ok" or (unit and mistake.kind == "unknown_action")
    return "unclear" if is_hidden or is_beyond else "quiet"


def _is_same(one: MistakeEvent, other: MistakeEvent) -> bool:
    return (
        bool({*one.culprits} & {*other.culprits})
        if one.step or one.kind != "unknown_action"
        else one.kind == other.kind
    )


def _places(player: Player, unit: UnitSpec, alarm: ReviewedAlarm, began: float) -> list[Observation]:
    parts, rate = PartReader(player.recognizer, [unit], player.rules), player.recognizer.spec.sampling.rate
    frames = list(as_taught(alarm.video, unit, rate))
    seen: list[Observation] = []
    last: PlacesSeen | None = None
    for frame in frames:
        seen.append(Tick(began + frame.at, working=False))
        if places := parts.see(Frame(frame.image, began + frame.at)):
            seen.append(last := places)
    for at in (began + frames[-1].at + np.arange(1, LINGER * rate) / rate).tolist() if last else ():
        assert last
        seen += [Tick(at, working=False), PlacesSeen(at, last.procedure, last.contents)]
    return seen


def _motions(player: Player, alarm: ReviewedAlarm, began: float) -> list[Observation]:
    perception = player.perception
    perception.reset()
    frames = without_bars(alarm.video, perception.sampling.rate)
    return [each for frame in frames for each in perception.see(Frame(frame.image, began + frame.at))]


def _before(review: Review, seen: Sequence[Observation]) -> list[str]:
    """The steps that were done when the clip began. The last few may be done within it."""
    first: dict[Place, Content] = {}
    for each in seen:
        first = {**each.contents, **first} if isinstance(each, PlacesSeen) else first
    done = {
        place
        for each in seen
        if isinstance(each, PlacesSeen)
        for place, content in each.contents.items()
        if content == "done"
    }
    within = Counter(place.step for place in done if first[place] != "done")
    within += Counter(each.step for each in seen if isinstance(each, StepSeen))
    earlier, mistake = list(review.done), review.mistake
    if mistake.step and mistake.kind in ("skipped", "out_of_order", "unexpected"):
        within[mistake.step] = max(1, within[mistake.step])  # it set the alarm off
    while earlier and within[earlier[-1]]:
        within[earlier.pop()] -= 1
    return earlier


def _told(steps: Sequence[str], procedure: Procedure) -> Iterator[Observation]:
    contents: dict[Place, Content] = {}
    for number, step in enumerate(steps, start=1):
        at = STEP_SECONDS * number
        if step in procedure.parts:
            contents = {**contents, Place(step, steps[: number - 1].count(step)): "done"}
            yield PlacesSeen(at, procedure.name, contents)
        elif step in procedure.steps:
            yield StepSeen(step, at, at - STEP_SECONDS / 2, tool=step in procedure.tool_steps)
        yield Tick(at, working=False)
