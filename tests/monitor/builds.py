"""Builds written as strings: each letter is a step."""

import itertools
import json

import yaml

from prego_edge.core.graph.rules import Rules
from prego_edge.core.graph.stated import StatedRules
from prego_edge.core.judge.monitor import Monitor
from prego_edge.core.observations import StepSeen, Tick, Unseen
from prego_edge.core.runs import Run, RunStep
from prego_edge.player import replay_run

CONTENTS = {"#": "done", ".": "empty", "x": "other"}
RIGID = "abcdef"
# Between a and f, the order is free.
LOOSE = ["a" + "".join(middle) + "fg" for middle in itertools.permutations("bcde")]


def run(steps, procedure=None, variant=None):
    return Run(steps, tuple(map(RunStep, steps)), procedure, variant)


def timed(steps, procedure=None, variant=None):
    """Each step takes 4 s, and a pause of 1 s follows it."""
    spans = (RunStep(step, 5 * number, 5 * number + 4) for number, step in enumerate(steps))
    return Run(steps, tuple(spans), procedure, variant)


def rules_from(*runs, stated="{}", budget=0.05, **procedure):
    """`stated` is the YAML of the unnamed procedure's steps."""
    steps = yaml.safe_load(stated)
    procedures = {"default": {"steps": steps, **procedure}} if steps or procedure else {}
    statement = StatedRules.model_validate({"alarm_budget": budget, "procedures": procedures})
    return Rules([run(each) if isinstance(each, str) else each for each in runs], statement)


def events_of(rules, steps, anticipator=None, **names):
    return list(replay_run(Monitor(rules, anticipator), run(steps, **names)))


def only(events, wanted):
    return [event for event in events if event.type == wanted]


def alarms(rules, steps, anticipator=None, **names):
    mistakes = only(events_of(rules, steps, anticipator, **names), "mistake")
    return [(mistake.kind, mistake.index, "".join(mistake.expected)) for mistake in mistakes]


def verdict(rules, steps, **names):
    return events_of(rules, steps, **names)[-1]


def write_lists(path, *runs, **keys):
    lines = ({"run": steps, "steps": [{"step": step} for step in steps], **keys} for steps in runs)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


class Shift:
    """A live monitor, told once a second what a camera would see."""

    def __init__(self, rules, **options):
        self._options = {"archive": {}, **options}
        self.monitor = Monitor(rules, **self._options)
        self.at = 0.0
        self.events = []

    def work(self, steps, **how):
        for step in steps:
            self.tell(StepSeen(step, self.at, self.at, **how))
            self.tell(Tick(self.at, working=True))
        return self

    def idle(self, seconds, every=1):
        for _ in range(0, seconds, every):
            self.tell(Tick(self.at, working=False), every)
        return self

    def blind(self, seconds, reason="away", every=1):
        began = self.at
        for _ in range(0, seconds, every):
            self.tell(Unseen(self.at + every, began, reason), every)
        return self

    def command(self, name, *arguments, **options):
        self.events += getattr(self.monitor, name)(*arguments, at=self.at, **options)
        return self

    def scan(self, serial, **names):
        return self.command("start", f"scan-{len(self.events)}", serial=serial, commanded=True, **names)

    def crash(self, rules=None, **how):
        saved = json.loads(json.dumps(self.monitor.snapshot()))
        self.monitor = Monitor(rules or self.monitor.rules, **self._options)
        return self.command("restore", saved, **how)

    @property
    def verdicts(self):
        return [(event.serial, event.result) for event in only(self.events, "verdict")]

    @property
    def results(self):
        return [event.result for event in only(self.events, "verdict")]

    @property
    def kinds(self):
        return [event.kind for event in only(self.events, "mistake")]

    def tell(self, observation, seconds=1):
        self.events += self.monitor.observe(observation)
        self.at += seconds
