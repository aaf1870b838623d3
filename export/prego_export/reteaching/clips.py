"""More examples of a unit, from clips of one step and from clips of false alarms."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from prego_edge.core.runs import Run
from prego_edge.vision.frames import Preview
from prego_edge.vision.unit.spec import DONE, EMPTY, UnitSpec
from prego_export.labels import Recording
from prego_export.labels.clips import ReviewedAlarm
from prego_export.parts.compare import gains
from prego_export.parts.examples import UNKNOWN, Example, Examples, label_views
from prego_export.parts.hints import part_hints
from prego_export.parts.places import COVERED, FoundPlace, find_places, stage_pictures
from prego_export.parts.stills import Still, Stills
from prego_export.progress import track, warning
from prego_export.reteaching.closeups import as_taught
from prego_export.reteaching.contents import ContentReader
from prego_export.reteaching.locate import ViewFinder
from prego_export.reteaching.relight import relit_stages
from prego_export.stored_video import compress

STILLS_A_STAGE = 14
AROUND_ALARM = 2.3  # the last seconds of its clip. Earlier, the unit may be at another stage
MOST_ALARMS = 30  # the newest


class AlarmStills(Stills):
    def __init__(self, alarm: ReviewedAlarm, unit: UnitSpec, sampling: Preview) -> None:
        super().__init__(
            Recording(alarm.video, alarm.duration, Run(alarm.name, ()), is_clip=True), sampling, 0
        )
        self._unit = unit

    @cached_property
    def all(self) -> Sequence[Still]:
        frames = as_taught(self.recording.video, self._unit, self._sampling.rate)
        begin = self.recording.duration - AROUND_ALARM
        return [Still(each.at, 0, True, compress(each.image)) for each in frames if each.at >= begin]


class ClipStudy:
    """`taught` are the examples from whole runs."""

    def __init__(self, taught: Examples, sampling: Preview) -> None:
        self.examples, self._taught, self._sampling = taught, taught, sampling

    @cached_property
    def _finder(self) -> ViewFinder:
        return ViewFinder.taught_by([each.view for each in self._taught.of_unit], self._taught.canvas)

    def add_steps(self, clips: Sequence[Recording]) -> None:
        """A step that has no place yet gets one. In all other footage, that place is empty."""
        for step in dict.fromkeys(clip.run.names[0] for clip in clips):
            runs = [Stills(each, self._sampling, STILLS_A_STAGE) for each in clips if step in each.run.names]
            self._add_step(step, runs)

    def _add_step(self, step: str, runs: Sequence[Stills]) -> None:
        old, canvas = self.examples, self.examples.canvas
        views = [
            view for run in track(runs, f"Studying the clips of {step}") for view in self._finder.views(run)
        ]
        pictures = {
            run: own for run, own in stage_pictures(views, canvas).items() if len(own) > len(run.steps)
        }
        for run in (each for each in runs if each not in pictures):
            warning(f"{run.recording.video}: the unit is not plainly seen both before and after the step")
        if not pictures:
            return
        found = find_places(pictures, canvas, part_hints(views, canvas))
        new = [] if any(each.place.step == step for each in old.places) else found
        reader = ContentReader(old)
        contents = {
            (run, stage): reader.read(each) for run, own in pictures.items() for stage, each in own.items()
        }
        before = np.array([contents[run, 0] for run in pictures])
        added = []
        for each in label_views(
            [view for view in views if view.run in pictures], pictures, found, canvas
        ).of_unit:
            run, stage = each.view.run, each.view.still.stage
            # The new part may hide an old one, which is there all the same.
            known = contents[run, 0] if new else contents[run, stage]
            if not new and not each.view.still.at_rest:
                known = np.where(known == contents[run, stage + 1], known, UNKNOWN)
            added.append(self._relit(replace(each, contents=np.append(known, each.contents[: len(new)]))))
        earlier = [
            replace(each, contents=np.append(each.contents, [EMPTY] * len(new)).astype(int))
            for each in old.of_unit
        ]
        self.examples = replace(old, places=_stacked(old.places, new, before), of_unit=[*earlier, *added])

    def add_alarms(
        self, alarms: Sequence[ReviewedAlarm], unit: UnitSpec, held_out: Collection[Recording] = ()
    ) -> list[ReviewedAlarm]:
        """Returns those that show the unit. No view of a `held_out` run is put into their light."""
        old, used, added = self.examples, [], list[Example]()
        reader = ContentReader(old)
        newest = sorted(alarms, key=lambda each: each.video.stat().st_mtime)[-MOST_ALARMS:]
        for alarm in track(newest, "Studying the false alarms"):
            views = self._finder.views(run := AlarmStills(alarm, unit, self._sampling))
            if 0 in (pictures := stage_pictures(views, old.canvas)).get(run, ()):
                contents = _agreed(reader.read(pictures[run][0]), old.places, alarm)
                own = [
                    replace(each, contents=contents)
                    for each in label_views(views, pictures, [], old.canvas).of_unit
                ]
                if clearest := min(
                    own, key=lambda each: (not each.is_sharp, each.hidden.mean()), default=None
                ):
                    own += relit_stages(clearest, old.without(held_out).of_unit, old)
                added += map(self._relit, own)
                used.append(alarm)
        self.examples = replace(old, of_unit=[*old.of_unit, *added])
        return used

    def _relit(self, example: Example) -> Example:
        """With its light measured from the same example as that of all the others."""
        known = max(self._taught.of_unit, key=lambda each: each.view.score)
        light = gains(known.view.image, example.view.image, self._taught.canvas.inside)
        return replace(example, light=known.light * light)


def _stacked(old: Sequence[FoundPlace], new: Sequence[FoundPlace], before: np.ndarray) -> list[FoundPlace]:
    """Where places overlap, the part that was on the unit first lies underneath."""
    was_on = (before == DONE).mean(axis=0) > 0.5
    numbered = list(enumerate(new, start=len(old)))
    places = [
        replace(
            each, covered_by=each.covered_by + tuple(n for n, top in numbered if is_on and _hides(top, each))
        )
        for each, is_on in zip(old, was_on, strict=True)
    ]
    for each in new:
        tops = tuple(number for number, top in enumerate(old) if not was_on[number] and _hides(top, each))
        places.append(replace(each, covered_by=tops))
    return places


def _hides(top: FoundPlace, under: FoundPlace) -> bool:
    return top.mask[under.mask].mean() > COVERED


def _agreed(seen: np.ndarray, places: Sequence[FoundPlace], alarm: ReviewedAlarm) -> np.ndarray:
    """Only what both the picture and the cycle's record say. A review may be wrong, or be about a rule."""
    done, mistake = alarm.review.done, alarm.review.mistake
    contents = seen.copy()
    for number, step in enumerate(each.place.step for each in places):
        is_whole = done.count(step) >= sum(each.place.step == step for each in places)
        may_be_on = step in (*done, mistake.step, *mistake.culprits)
        if (seen[number] == DONE and not may_be_on) or (seen[number] == EMPTY and is_whole):
            contents[number] = UNKNOWN
        if contents[number] == UNKNOWN and step in mistake.culprits:
            warning(
                f"{alarm.video}: it does not plainly show the place of '{step}' as empty or as done, "
                "so that place is not learned from it; record a correct build in these conditions"
            )
    return contents
