"""Judging by parts: from changes in a unit's places to its steps and mistakes."""

import math
from collections.abc import Collection, Iterator, Mapping

from prego_edge.core.graph.budget import CERTAIN
from prego_edge.core.judge.tracker import GraphTracker, Violation
from prego_edge.core.judge.unit import Unit
from prego_edge.core.observations import PlacesSeen, StepSeen
from prego_edge.core.places import Content, PartCheck, Place

HURRIED = 0.6  # of their shortest taught times: nobody does two steps in less


def judge_places(unit: Unit, seen: PlacesSeen, hid_until: float | None) -> None:
    """`hid_until` is the end of the last gap that could hide a motion."""
    log, at = unit.state.places, seen.at
    changed = {place: content for place, content in seen.contents.items() if log[place].content != content}
    if any(content != "empty" for content in changed.values()):
        unit.follow(each for each in unit.trackers if each.graph.procedure == seen.procedure)
    added = [place for place, content in changed.items() if content == "done"]
    spoilt = [place for place, content in changed.items() if content == "other"]
    lost = _note_all_but(unit, added, seen.contents, at)
    _parts_removed(unit, [(place, node) for place, node in lost if place not in spoilt], at)
    for place, not_yet_there in _in_order(unit, added):
        _part_added(unit, place, at, not_yet_there, hid_until)
    if spoilt:
        _wrong_parts(unit, spoilt, {place for place, _ in lost}, at)
    if changed:
        _resolve_wrong_parts(unit, at)
    if unit.tracker.state.unseen:
        allow_for_hidden_places(unit, at)
    for place, content in seen.contents.items():
        if content == "empty":
            log[place].empty_clock = unit.tracker.state.clock


def before_step(unit: Unit, step: str, at: float | None, *, not_yet_there: Collection[str] = ()) -> None:
    """Settle which of the parts that a step needs are absent, and which are only hidden."""
    graph, timing = unit.tracker.graph, unit.rules.timing
    # A part shows when its step is over, and a motion when it begins.
    own_seconds = timing.shortest(step) if step in unit.parts else 0.0
    for node in graph.occurrences.get(step, [])[:1] if unit.parts else ():
        for needed in graph.names(graph.follows[node].nonzero()[0]):
            unit.state.places.rule_out(needed, at, timing, own_seconds)
    allow_for_hidden_places(unit, at, adding=step, absent=not_yet_there)


def before_ending(unit: Unit, at: float | None) -> None:
    for step in unit.parts:
        unit.state.places.rule_out(step, at, unit.rules.timing, 0.0)
    allow_for_hidden_places(unit, at, ending=True)


def allow_for_hidden_places(
    unit: Unit, at: float | None, *, adding: str = "", ending: bool = False, absent: Collection[str] = ()
) -> None:
    """A part may be there unless it is known to be absent. If work went on over it, that was a skip."""
    if unit.state.origin == "list":
        return
    log, disproved = unit.state.places, False
    for tracker in unit.trackers:
        state = tracker.state
        for step, check in unit.rules.procedures[tracker.graph.procedure].parts.items():
            for_good = ending or adding in check.covered_by or _is_covered(tracker, check)
            empty = check.places if step in absent else log.absent(step, at, for_good=for_good)
            nodes = tracker.graph.occurrences.get(step, [])[: check.places]
            absent_nodes = set(nodes[len(nodes) - math.ceil(empty * len(nodes) / check.places) :])
            disproved |= bool(state.unseen & absent_nodes)
            tracker.hide(step)
            state.hidden -= absent_nodes
            state.unseen -= absent_nodes
    if disproved:
        _report_late_skip(unit, at)


def wanted_looks(unit: Unit, at: float | None) -> tuple[str, ...]:
    """The places to show to the camera: those that the work has passed, and those that may be done by now."""
    tracker, log = unit.tracker, unit.state.places
    passed, due = tracker.graph.names(sorted(tracker.state.unseen)), tracker.due() if unit.state.count else ()

    def has_had_time(step: str) -> bool:
        undone = (each for each in log.places.get(step, ()) if each.content != "done")
        return any(log.since_seen(each, at) > unit.rules.timing.usual(step) for each in undone)

    wanted = [*passed, *filter(has_had_time, due)]
    return tuple(step for step in wanted if step in unit.parts and not _is_covered(tracker, unit.parts[step]))


def may_come_off(unit: Unit, step: str) -> bool:
    """Rework: the part is owed, lies on a faulty step, or covers a place that is yet to be seen."""
    graph, state = unit.tracker.graph, unit.tracker.state
    nodes = graph.occurrences.get(step, [])
    doubtful = graph.names(state.unseen | state.reported)
    return (
        not state.owed_nodes.isdisjoint(nodes)
        or bool(graph.order[nodes][:, sorted(state.reported)].any())
        or any(step in unit.parts[each].covered_by for each in doubtful if each in unit.parts)
    )


def _is_covered(tracker: GraphTracker, check: PartCheck) -> bool:
    return any(map(tracker.state.times_done, check.covered_by))


def _times_done(unit: Unit, step: str) -> int:
    """By its places. A step that the graph has only once is done when all its places are."""
    states = unit.state.places.places[step]
    nodes = len(unit.tracker.graph.occurrences.get(step, states))
    return sum(each.content == "done" for each in states) * min(nodes, len(states)) // len(states)


def _note_all_but(
    unit: Unit, added: Collection[Place], contents: Mapping[Place, Content], at: float
) -> list[tuple[Place, int]]:
    """Returns the places whose steps are thereby no longer done, each with its node."""
    log, lost = unit.state.places, []
    for place, content in contents.items():
        if place in added:
            continue
        state = log[place]
        is_lost = state.content == "done" and content != "done"
        state.content, state.seen_at, state.had_no_time = content, at, False
        if is_lost and _times_done(unit, place.step) < unit.tracker.state.times_done(place.step):
            node, *_ = [_undo(tracker, place.step) for tracker in unit.trackers]
            lost.append((place, node))
    return lost


def _undo(tracker: GraphTracker, step: str) -> int:
    """Of several screws, the one that came out is taken to be one that was owed."""
    done = [node for node in tracker.graph.occurrences.get(step, []) if node in tracker.state.done]
    node = max(done, key=lambda each: (each in tracker.state.owed_nodes, each), default=-1)
    if done:
        tracker.undo(node)
    return node


def _parts_removed(unit: Unit, lost: list[tuple[Place, int]], at: float) -> None:
    fallen = [(place.step, node) for place, node in lost if not may_come_off(unit, place.step)]
    if fallen:
        steps, nodes = zip(*fallen, strict=True)
        name = unit.report(Violation(CERTAIN, "came_off", nodes), steps[0], at)
        for tracker in unit.trackers:
            tracker.blame(name, [node for step in steps for node in _next_node(tracker, step)])


def _next_node(tracker: GraphTracker, step: str) -> list[int]:
    nodes = tracker.graph.occurrences.get(step, [])
    return [node for node in nodes if node not in tracker.state.done][:1]


def _in_order(unit: Unit, added: list[Place]) -> Iterator[tuple[Place, set[str]]]:
    """Parts that appear together, in a valid order unless their motions show another.

    Each comes with the steps of the others that, by their motions, were fitted after it.
    """
    motions = [step for step, _ in unit.state.places.motions]

    def moved_first(one: str, other: str) -> bool:
        return one in motions and other in motions and one not in motions[motions.index(other) :]

    def rank(place: Place) -> tuple[bool, bool, list[int]]:
        tracker = unit.tracker
        node = _next_node(tracker, place.step)
        others = {each.step for each in left if each.step != place.step}
        before = [
            each for step in others if not moved_first(place.step, step) for each in _next_node(tracker, step)
        ]
        is_early = bool(tracker.graph.order[node][:, before].any())
        return any(moved_first(step, place.step) for step in others), is_early, node

    left = list(added)
    while left:
        left.remove(place := min(left, key=rank))
        yield place, {each.step for each in left if moved_first(place.step, each.step)}


def _part_added(
    unit: Unit, place: Place, at: float, not_yet_there: set[str], hid_until: float | None
) -> None:
    log, step = unit.state.places, place.step
    state, times = log[place], _times_done(unit, step)
    was_empty_at = state.seen_at if state.content == "empty" else None
    if was_empty_at is not None and _was_fitted_last(unit, step, was_empty_at, at):
        state.empty_clock = unit.tracker.state.clock
        allow_for_hidden_places(unit, at, absent=[step])
    state.content, state.seen_at, state.had_no_time = "done", at, False
    if _times_done(unit, step) == times:
        return
    before_step(unit, step, at, not_yet_there=not_yet_there)
    tracker = unit.tracker
    overtakers = [each for node in _next_node(tracker, step) for each in tracker.overtakers(node)]
    in_order = all(tracker.state.done[each] > state.empty_clock for each in overtakers)
    hidden = [(each.state, set(each.state.hidden)) for each in unit.trackers]
    unit.take(StepSeen(step, at, _start_of(unit, step), at), "part", in_order=in_order)
    if hid_until is not None and (was_empty_at is None or was_empty_at < hid_until):
        # It may have been fitted in the gap, and so may the steps after it.
        for each, nodes in hidden:
            each.hidden |= nodes - each.done.keys() - each.unseen - each.reported


def _was_fitted_last(unit: Unit, step: str, was_empty_at: float, at: float) -> bool:
    """Its place was hidden, but there was no time for it before the last step, and there was time after."""
    last, shortest = unit.state.steps[-1] if unit.state.steps else None, unit.rules.timing.shortest
    if last is None or last.end is None or last.end < was_empty_at:
        return False
    had_no_time = last.end - was_empty_at < HURRIED * (shortest(step) + shortest(last.step))
    return had_no_time and 0 < shortest(step) <= at - last.end


def _start_of(unit: Unit, step: str) -> float | None:
    """By its motion, if one was seen, or else the end of the step before."""
    log, steps = unit.state.places, unit.state.steps
    own = [number for number, (each, _) in enumerate(log.motions) if each == step]
    if not own:
        return steps[-1].end if steps else None
    began = log.motions[own[0]][1]
    del log.motions[: own[0] + 1]
    return began


def _report_late_skip(unit: Unit, at: float | None) -> None:
    tracker = unit.tracker
    done = sorted(tracker.state.done, key=tracker.state.done.__getitem__)
    early = [node for node in done if tracker.skipped_by(node).score > tracker.graph.threshold]
    if not early:
        return
    step = tracker.graph.nodes[early[0]]
    index = next((each.index for each in reversed(unit.state.steps) if each.step == step), None)
    name = unit.report(tracker.skipped_by(early[0]), step, at, index=index)
    for each in unit.trackers:
        skipped = {node: each.skipped_by(node).nodes for node in each.state.done}
        each.blame(name, set().union(*skipped.values()), redo=[node for node in skipped if skipped[node]])


def _wrong_parts(unit: Unit, spoilt: list[Place], were_done: set[Place], at: float) -> None:
    """A misplaced part may spoil several places. They are one mistake, named for the step that was due."""
    log, graph, mistakes = unit.state.places, unit.tracker.graph, unit.state.mistakes
    # Another variant's place may be the very spot that this variant's part lies on.
    places = [
        place for place in spoilt if place.step in graph.occurrences and place.step not in graph.others_parts
    ]
    due = {*unit.tracker.owed(), *unit.due(), *graph.names(unit.tracker.state.unseen)}
    needed = [place for place in places if place.step in due or place in were_done]
    fresh = [place for place in places if log[place].mistake not in mistakes.open]
    if not fresh:
        return
    ongoing = mistakes.open.get(mistakes.ongoing or "")
    if ongoing and ongoing.kind == "wrong_part":
        name = ongoing.mistake
    else:
        name = unit.report(Violation(CERTAIN, "wrong_part"), (needed or fresh)[0].step, at)
    for place in fresh:
        log[place].mistake, log[place].needs_part = name, place in needed
    for tracker in unit.trackers:
        tracker.blame(None, [node for place in needed for node in _next_node(tracker, place.step)])


def _resolve_wrong_parts(unit: Unit, at: float) -> None:
    states = [state for _, state in unit.state.places if state.mistake]
    for name in dict.fromkeys(state.mistake for state in states):
        own = [state for state in states if state.mistake == name]
        if name and all(
            each.content == "done" or (each.content == "empty" and not each.needs_part) for each in own
        ):
            unit.resolve(name, at)
            for state in own:
                state.mistake, state.needs_part = None, False
