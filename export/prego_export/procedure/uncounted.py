"""Steps that the runs do several times in a row, and that the station cannot count."""

from collections.abc import Iterator

from prego_edge.core.graph.repeats import find_repeats
from prego_edge.core.graph.rules import Rules
from prego_edge.core.graph.timing import REST_SECONDS


def uncounted_steps(rules: Rules) -> Iterator[str]:
    for procedure in rules.procedures.values():
        stated = procedure.stated
        retired = {step for step, rule in stated.steps.items() if rule.retired}
        repeated = find_repeats(procedure.examples, can_count=lambda step, runs: True).counted
        settled = {*procedure.learner.repeats.counted, *stated.counts(), *stated.free_to_return(), *retired}
        for step in sorted(repeated - settled):
            remedy = (
                "Draw a box around each of its parts"
                if step in procedure.parts
                else f"Teach runs with a rest of at least {REST_SECONDS:g} s after each"
            )
            yield (
                f"The runs do '{step}' several times in a row, but the camera cannot count them, so a unit "
                f"with too few can pass. {remedy}, or have a tool report the step."
            )
