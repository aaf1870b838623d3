"""Whether a step is an alarm: by the graph, by the graph and a language model, or by the paper's rule."""

from typing import NamedTuple

from prego_edge.core.anticipation import Forecast
from prego_edge.core.graph.budget import CERTAIN
from prego_edge.core.judge.tracker import Assessment, GraphTracker, Violation


class Judgement(NamedTuple):
    tracker: GraphTracker
    assessment: Assessment
    score: float
    alarm: bool

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """Lowest for the likeliest graph. A variant's step that comes too soon still shows the variant."""
        is_foreign = self.alarm and self.assessment.violation.kind == "unexpected"
        return self.alarm, is_foreign, self.score + self.tracker.state.surprise

    @property
    def gist(self) -> tuple[str, int] | None:
        """Graphs that would report alike all stay in the running."""
        violation = self.assessment.violation
        return (violation.kind, len(violation.nodes)) if self.alarm else None


class GraphJudge:
    """Any valid next step is correct. A fitted model can add alarms, and cannot take one away."""

    merges_consequences = True

    def weigh(self, tracker: GraphTracker, assessment: Assessment, forecast: Forecast | None) -> Judgement:
        step, score, state = assessment.step, assessment.violation.score, tracker.state
        alarm = score > tracker.graph.threshold
        if not (forecast and forecast.fusion):
            return Judgement(tracker, assessment, score, alarm)
        # After a mistake or a gap, the model was asked about steps that no correct build has.
        is_astray = state.alarmed or state.hidden or state.unseen
        is_ruled = assessment.rework or score == CERTAIN or step in tracker.graph.stated
        if not is_astray and not is_ruled:
            score += forecast.fusion.weight * forecast.score(step)
            alarm = alarm or score > forecast.fusion.threshold
        return Judgement(tracker, assessment, score, alarm)

    def ending(self, tracker: GraphTracker) -> Violation:
        return tracker.ending()


class PaperJudge:
    """Any step but the anticipated one is a mistake. Of the graph, only the stated rules count."""

    merges_consequences = False

    def __init__(self, known_steps: frozenset[str]) -> None:
        self._known_steps = known_steps

    def weigh(self, tracker: GraphTracker, assessment: Assessment, forecast: Forecast | None) -> Judgement:
        score = assessment.violation.score
        if score == CERTAIN and assessment.step in self._known_steps:
            return Judgement(tracker, assessment, score, alarm=True)
        assert forecast and forecast.anticipated is not None
        differs = assessment.step not in forecast.anticipated
        return Judgement(tracker, assessment._replace(violation=Violation(score)), float(differs), differs)

    def ending(self, tracker: GraphTracker) -> Violation:
        violation = tracker.ending()
        return violation if violation.score == CERTAIN else Violation()
