"""What the operator's page shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from prego_console.history.pictures import PictureStore
from prego_console.live.floor import Floor, Station
from prego_console.messages import OpenMistake
from prego_console.web.rendering import WORDS

Tone = Literal["not_checking", "paused", "shadow", "alarm", "pass", "fail", "unverified", "working", "ready"]
Tick = Literal["fault", "next", "unseen", "done", "todo"]


class Item(NamedTuple):
    title: str
    tick: Tick


@dataclass
class Screen:
    tone: Tone
    headline: str
    detail: str = ""
    advice: str = ""
    picture: str | None = None
    example: str | None = None  # the taught picture, beside that of an alarm
    alarm: OpenMistake | None = None
    serial: str | None = None


def screen_of(floor: Floor, station: Station, pictures: PictureStore) -> Screen:
    screen = _screen(floor, station, pictures)
    screen.serial = screen.serial or station.progress.serial
    return screen


def checklist(station: Station) -> list[Item]:
    progress, verdict = station.progress, station.standing_verdict
    # The later ones win: a step that is done twice is in `done` from its first time.
    groups: dict[Tick, Sequence[str]] = {
        "done": [each.step for each in verdict.steps] if verdict else progress.done,
        "todo": () if verdict else progress.remaining,
        "unseen": (verdict or progress).unseen,
        "next": () if verdict else progress.next,
        "fault": [step for mistake in (verdict or progress).open for step in mistake.culprits],
    }
    ticks = {step: tick for tick, steps in groups.items() for step in steps}
    procedures = list(station.instructions.procedures.values()) if station.instructions else []
    if not progress.cycle and not verdict and len(procedures) == 1:
        ticks = {each.step: ticks.get(each.step, "todo") for each in procedures[0]}
    named = station.instructions and station.instructions.procedures.get(
        (verdict or progress).procedure or ""
    )
    usual = {each.step: place for place, each in enumerate(named or station.steps.values())}
    order = sorted(ticks, key=lambda step: usual.get(step, len(usual)))
    return [Item(station.title(step), ticks[step]) for step in order]


def _screen(floor: Floor, station: Station, pictures: PictureStore) -> Screen:
    progress, state = station.progress, station.state
    if state == "offline":
        why = (
            "The console has no connection to the broker."
            if "broker" in floor.faults
            else "The station is offline."
        )
        return Screen("not_checking", "Not checking", why, "Check each unit yourself.")
    if state == "paused":
        return Screen("paused", "Paused", "Not checking, and taking no pictures.")
    if station.is_shadow:
        doing = "The station is on trial, and alerts nobody." if state == "checking" else "Not checking."
        return Screen("shadow", "Shadow mode", doing, "Check each unit as usual.")
    if state == "not_checking":
        why = " ".join(f"{each[:1].upper()}{each[1:].rstrip('.')}." for each in station.problems)
        advice = station.worded(progress.open[-1].message) if progress.open else "Check each unit yourself."
        return Screen("not_checking", "Not checking", why, advice, alarm=next(reversed(progress.open), None))
    if verdict := station.standing_verdict:
        assert verdict.result
        if verdict.open:
            screen = _pointing_at(station, verdict.open[-1], pictures)
            screen.tone, screen.headline, screen.detail, screen.alarm = "fail", "Fail", screen.headline, None
        else:
            why = WORDS.get(verdict.reason or "", "")
            screen = Screen(verdict.result, WORDS[verdict.result], why, station.worded(verdict.advice))
        screen.serial = verdict.serial
        return screen
    return _pointing_at(station, progress.open[-1], pictures) if progress.open else _next_step(station)


def _pointing_at(station: Station, mistake: OpenMistake, pictures: PictureStore) -> Screen:
    return Screen(
        "alarm",
        station.worded(mistake.message),
        advice=station.worded(mistake.advice),
        picture=pictures.url(station.name, "alarm", mistake.mistake),
        example=next(filter(None, (station.taught_url(step) for step in mistake.culprits)), None),
        alarm=mistake,
    )


def _next_step(station: Station) -> Screen:
    progress = station.progress
    advice = station.worded(progress.advice)
    if not progress.next:
        return Screen("working" if progress.cycle else "ready", "No step is due", advice=advice)
    step = progress.showing if progress.showing in progress.next else progress.next[0]
    instruction = known.instruction if (known := station.steps.get(step)) else None
    tone: Tone = "working" if progress.cycle else "ready"
    return Screen(tone, station.title(step), instruction or "", advice, station.taught_url(step))
