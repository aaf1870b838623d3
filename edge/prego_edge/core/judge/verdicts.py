"""How a unit ends: what it lacks, and whether all that a `pass` says is known."""

from collections import Counter

from prego_edge.core.events import Reason
from prego_edge.core.judge import parts, sentences
from prego_edge.core.judge.tracker import indices
from prego_edge.core.judge.unit import Unit
from prego_edge.core.judge.visibility import Gap

LOST_SECONDS = 3.0  # out of view, after which the work on a unit with parts may have gone on elsewhere


def end(unit: Unit, at: float | None) -> None:
    """The unit is finished, as the kind that it falls least short of."""
    _settle_what_is_hidden(unit, at)
    shortfalls = [(len(each.ending().nodes), len(each.unseen())) for each in unit.trackers]
    unit.follow(
        each for each, short in zip(unit.trackers, shortfalls, strict=True) if short == min(shortfalls)
    )
    violation = unit.judge.ending(unit.tracker)
    unit.state.worst = max(unit.state.worst, violation.score)
    if violation.score > unit.tracker.graph.threshold:
        name = unit.report(violation, None, at)
        for tracker in unit.trackers:
            tracker.blame(name, (), redo=tracker.ending().nodes)
    give_verdict(unit, at, _reason(unit))


def would_be_missing_steps(unit: Unit, at: float | None) -> bool:
    _settle_what_is_hidden(unit, at)
    return all(unit.judge.ending(each).score > each.graph.threshold for each in unit.trackers)


def give_verdict(unit: Unit, at: float | None, reason: Reason) -> None:
    unit.open_cycle(at)
    state, unseen = unit.state, unit.tracker.unseen()
    verdict = state.close(at, reason, revision=unit.rules.revision, unseen=unseen)
    if verdict.result == "unverified":
        motions = [step for step in unseen if step not in unit.parts]
        places = [step for step in unseen if step in unit.parts]
        # Doing a finished unit's first steps again would begin the next unit.
        is_past_repair = unit.is_complete and 0 in map(unit.context.openings.skips, motions)
        can_scan = state.serial is not None and not is_past_repair
        advice = sentences.to_settle(reason, motions, places, can_scan=can_scan)
        verdict = verdict.model_copy(update={"advice": advice})
    unit.context.events.append(verdict)


def _settle_what_is_hidden(unit: Unit, at: float | None) -> None:
    seen_at = unit.state.places.seen_at
    if unit.parts and (seen_at is None or at is None or at - seen_at > LOST_SECONDS):
        unit.allow_for(Gap(hides=True))
    parts.before_ending(unit, at)


def _reason(unit: Unit) -> Reason:
    if unit.tracker.unseen():
        return "unseen"
    if unit.state.unconfirmed:
        return "unit_unconfirmed"
    if _may_be_a_larger_variant(unit):
        return "variant_unknown"
    return "dismissed" if unit.state.mistakes.dismissed else "complete"


def _may_be_a_larger_variant(unit: Unit) -> bool:
    """Whether the same steps would also be another variant that lacks some."""
    state, own = unit.state, unit.tracker.graph
    others = [graph for graph in unit.rules.candidates(state.named_procedure, None) if graph is not own]
    if state.named_variant is not None or not others:
        return False
    done = Counter(own.nodes[node] for node in unit.tracker.state.done)
    needed = done | Counter(own.nodes[node] for node in indices(own.required))
    for graph in others:
        if unit.parts and graph.procedure != own.procedure:
            continue  # the camera knows whose unit it is
        allowed = Counter(graph.nodes[node] for node in indices(graph.cost_if_present == 0))
        required = Counter(graph.nodes[node] for node in indices(graph.required))
        if done <= allowed and not required <= needed:
            return True
    return False
