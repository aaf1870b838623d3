"""A seeded shift that knows the truth. It tells a real monitor what the daemon would."""

import itertools
import json
import random
from collections import Counter
from dataclasses import dataclass, field

from prego_edge.core.graph.rules import Rules
from prego_edge.core.graph.stated import StatedRules
from prego_edge.core.judge.monitor import Monitor
from prego_edge.core.observations import StepSeen, Tick, Unseen
from prego_edge.core.runs import Run, RunStep

# Stages in order, each with steps in any order. `s` is a screw. Variant B has P and Q in place of p and q.
PROCEDURES = {
    "rigid": list("abcpdeqfgh"),
    "partly free": ["a", "bcde", "p", "f", "gh", "q", "i"],
    "counted": ["a", "b", "p", "ssss", "q", "c", "d"],
}
# `rework` is a step done too soon and then put right, so that the unit is good.
FAULTS = ("skip", "no first", "no last", "swap", "wrong part", "rework")
OUTAGES = ("gap", "long gap", "pause", "crash", "stop")
SCAN_TROUBLES = ("late scan", "missed scan", "double scan")
TROUBLES = ("break", *OUTAGES, "update", "tool echo", *SCAN_TROUBLES)
FAULT_RATE, TROUBLE_RATE = 0.18, 0.10
STEP_SECONDS, REST_SECONDS = (4, 8), (1, 3)


@dataclass
class Unit:
    serial: str
    variant: str
    steps: list[str]
    fault: str | None
    trouble: str | None
    # Its own trouble, that of the unit after it, and any outage that it was built in.
    troubles: set[tuple[str, str]] = field(default_factory=set)
    seen: bool = False  # the beginning of one of its steps was in view
    results: list[str] = field(default_factory=list)  # of the verdicts that stand, and are its own
    in_a_verdict: bool = False
    false_pass: bool = False  # it passed though faulty, or a pass mixes it up with another unit

    @property
    def is_good(self):
        return self.fault in (None, "rework")


def correct_steps(stages, variant, rng):
    steps = [step for stage in stages for step in rng.sample(stage, len(stage))]
    return [step.upper() if variant == "B" and step in "pq" else step for step in steps]


def stated_rules(stages, rng, *, timed):
    rules, earlier = {}, []
    for stage in stages:
        names = [stage, stage.upper()] if stage in "pq" else sorted(set(stage))
        for name in names:
            rules[name] = {"after": earlier, "count": 4 if name == "s" else None}
            if stage in "pq":
                rules[name]["variants"] = "B" if name.isupper() else "A"
        earlier = names
    runs = [taught_run(stages, "AB"[number % 2], rng, timed) for number in range(rng.randint(4, 10))]
    return Rules(runs, StatedRules.model_validate({"procedures": {"default": {"steps": rules}}}))


def taught_run(stages, variant, rng, timed=True):
    at, steps = 0.0, []
    for step in correct_steps(stages, variant, rng):
        end = at + rng.uniform(*STEP_SECONDS)
        steps.append(RunStep(step, at, end) if timed else RunStep(step))
        at = end + rng.uniform(*REST_SECONDS)
    return Run("taught", tuple(steps), None, variant)


def with_fault(steps, fault, stages, rng):
    stage = {step: number for number, each in enumerate(stages) for step in each + each.upper()}
    borders = [n for n, pair in enumerate(itertools.pairwise(steps)) if stage[pair[0]] != stage[pair[1]]]
    here = rng.choice(borders)
    before, one, other, after = steps[:here], steps[here], steps[here + 1], steps[here + 2 :]
    match fault:
        case "skip":
            here = rng.randrange(1, len(steps) - 1)
            return steps[:here] + steps[here + 1 :]
        case "no first":
            return steps[1:]
        case "no last":
            return steps[:-1]
        case "swap":
            return [*before, other, one, *after]
        case "wrong part":
            wrong = rng.choice("pq")
            return [step.swapcase() if step.lower() == wrong else step for step in steps]
        case "rework" if "s" not in (one, other):
            return [*before, other, one, other, *after]
    return steps


class Station:
    def __init__(self, rules):
        self.at, self.verdicts, self.update_waits = 0.0, [], False
        self.worker_at = {}  # the unit of each sighting, by the time at which it began
        self.outage, self._outage_unit, self._outage_span = None, None, (0.0, 0.0)
        self._rules, self._archive, self._showing = rules, {}, None
        self._names = (f"cycle-{number}" for number in itertools.count())
        self.monitor = self._new_monitor()

    def command(self, name, *arguments, **options):
        if self.outage not in ("crash", "stop"):  # nothing is kept for a station that is down
            self._keep(getattr(self.monitor, name)(*arguments, at=self.at, **options))

    def scan(self, unit):
        self.command("start", next(self._names), serial=unit.serial, variant=unit.variant, commanded=True)

    def begin_outage(self, unit, seconds):
        if self.outage:
            return
        if unit.trouble in ("pause", "stop"):
            self.command("pause" if unit.trouble == "pause" else "interrupt")
        self.outage, self._outage_unit, self._outage_span = unit.trouble, unit, (self.at, self.at + seconds)

    def watch(self, unit, step, seconds, *, begins=False):
        """`step` is None while the operator rests."""
        until = self.at + seconds
        if self.outage:
            unit.troubles.add((self._outage_unit.serial, self.outage))
            self.at, begins = min(until, self._outage_span[1]), False
            if "gap" in self.outage:
                self._keep(self.monitor.observe(Unseen(self.at, self._outage_span[0], "lost")))
            if until - self.at < 1:  # too little is left for the recognizer to notice
                self.at = until
                return
            self._end_outage()
        if step and step != self._showing:
            unit.seen |= begins
            self.worker_at[self.at] = unit
            self._keep(self.monitor.observe(StepSeen(step, self.at, self.at)))
        self._showing = step
        for at in (self.at + 0.01, until):
            self._keep(self.monitor.observe(Tick(at, working=bool(step))))
        self.at = until
        if self.update_waits and self.monitor.is_between_units:
            self.update_waits = False
            self.command("interrupt")
            self._restart(downtime=0.5)

    def _end_outage(self):
        outage, self.outage = self.outage, None
        if outage == "pause":
            self.command("resume")
            self._showing = None
        elif outage in ("crash", "stop"):
            self._restart(downtime=None)

    def _restart(self, downtime):
        saved = json.loads(json.dumps(self.monitor.snapshot()))
        self.monitor, self._showing = self._new_monitor(), None
        self._keep(self.monitor.restore(saved, self.at, downtime=downtime))

    def _new_monitor(self):
        return Monitor(self._rules, name_cycle=self._names.__next__, archive=self._archive)

    def _keep(self, events):
        self.verdicts += [event for event in events if event.type == "verdict"]


def build(station, unit, scans, rng):
    trouble, where, is_sooner = unit.trouble, rng.randrange(len(unit.steps)), rng.random() < 0.5
    station.update_waits |= trouble == "update"
    if scans and trouble not in ("late scan", "missed scan"):
        station.scan(unit)
    station.watch(unit, None, 1)
    for number, step in enumerate(unit.steps):
        half = rng.uniform(*STEP_SECONDS) / 2
        station.watch(unit, step, half, begins=True)
        if number == 0 and (trouble == "late scan" or (trouble == "double scan" and is_sooner)):
            station.scan(unit)
        if number == where and trouble in OUTAGES:  # the work goes on meanwhile
            is_short = trouble == "gap" or (is_sooner and trouble != "long gap")
            station.begin_outage(unit, rng.uniform(1, 20) if is_short else rng.uniform(20, 300))
        station.watch(unit, step, half)
        if trouble == "tool echo" and (step in "sqQ" or number == len(unit.steps) - 1):
            station.worker_at[station.at] = unit
            station.command("signal", step)
        is_break = trouble == "break" and number == where
        station.watch(unit, None, rng.uniform(60, 1800) if is_break else rng.uniform(*REST_SECONDS))
    station.watch(unit, None, rng.uniform(1, 10))
    if trouble == "double scan" and not is_sooner:  # on its way out
        station.scan(unit)


def work_shift(
    procedure, count, seed, *, scans, troubles=TROUBLES, fault_rate=FAULT_RATE, trouble_rate=TROUBLE_RATE
):
    """The units of one shift, each with what became of it."""
    rng, stages = random.Random(seed), PROCEDURES[procedure]
    station, units = Station(stated_rules(stages, rng, timed=seed % 2 == 0)), []
    for number in range(count):
        variant, fault = rng.choice("AB"), rng.choice(FAULTS) if rng.random() < fault_rate else None
        trouble = rng.choice(troubles) if troubles and rng.random() < trouble_rate else None
        trouble = trouble if scans or trouble not in SCAN_TROUBLES else None
        steps = with_fault(correct_steps(stages, variant, rng), fault, stages, rng)
        units.append(Unit(str(number), variant, steps, fault, trouble))
        for each in units[-2:] if trouble else ():
            each.troubles.add((str(number), trouble))
        build(station, units[-1], scans, rng)
    station.watch(units[-1], None, 400)
    station.command("interrupt")
    audit(units, station)
    return units


def audit(units, station):
    """As in an MES, a verdict stands until another replaces it. A nameless one is its busiest unit's."""
    replaced = {verdict.replaces for verdict in station.verdicts}
    latest = {verdict.serial: verdict for verdict in station.verdicts}
    for verdict in station.verdicts:
        workers = Counter(station.worker_at[step.start].serial for step in verdict.steps)
        involved = [units[int(serial)] for serial in {*workers, verdict.serial} - {None}]
        for unit in involved:
            unit.in_a_verdict = True
        if verdict.cycle in replaced or (verdict.serial and latest[verdict.serial] is not verdict):
            continue
        owner = units[int(verdict.serial or workers.most_common(1)[0][0])]
        owner.results.append(verdict.result)
        if verdict.result == "pass" and (len(involved) > 1 or not owner.is_good):
            owner.false_pass = True
            owner.troubles.update(*(unit.troubles for unit in involved))


def tally(units):
    counts = Counter(units=len(units))
    for unit in units:
        counts["false pass"] += unit.false_pass
        counts["false pass, under two troubles"] += unit.false_pass and len(unit.troubles) < 2
        counts["good"] += unit.is_good
        counts["good, passed"] += unit.is_good and "pass" in unit.results and "fail" not in unit.results
        counts["good, failed"] += unit.is_good and "fail" in unit.results
        counts["seen, in no verdict"] += unit.seen and not unit.in_a_verdict
        counts["seen, shares a verdict"] += unit.seen and unit.in_a_verdict and not unit.results
    return counts
