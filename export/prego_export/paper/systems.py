"""Every system of the tables on one benchmark. All but the trivial rules are judged by the real monitor."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import astuple, dataclass
from functools import cached_property
from importlib.metadata import version

from prego_edge.anticipate.open import open_anticipator
from prego_edge.anticipate.settings import LlmSettings
from prego_edge.core.anticipation import Anticipator, Forecast, Situation
from prego_edge.core.graph.rules import learn
from prego_export.evaluation import Judged, judge, trivial_rules
from prego_export.paper.answers import Answers, digest
from prego_export.paper.baselines import PairAnticipator, transitions
from prego_export.paper.benchmark import Benchmark
from prego_export.progress import track

# The judged test runs, by where their steps come from.
Results = dict[str, list[Judged]]

# Settings that change no answer. The model is known by its hash instead of its path.
_INCIDENTAL = {"model", "threads", "timeout"}


class Systems:
    def __init__(self, benchmark: Benchmark, answers: Answers) -> None:
        self.benchmark = benchmark
        self._answers = answers
        self._rules = learn(benchmark.train)

    def monitor(self, alarm_budget: float) -> Results:
        rules = learn(self.benchmark.train, alarm_budget)
        return {steps: judge(rules, runs) for steps, runs in self.benchmark.tests.items()}

    def trivial(self, rule: str) -> Results:
        return {steps: trivial_rules(self._rules, results)[rule] for steps, results in self._by_graph.items()}

    def one_step_memory(self) -> Results:
        return self._judge(PairAnticipator(transitions(self.benchmark.train)))

    def bert(self, model: str) -> Results:
        train, steps = self.benchmark.train, self.benchmark.steps

        def fine_tune() -> list[tuple[str | None, list[str]]]:
            from prego_export.paper.bert import bert_followers

            return [(before, sorted(after)) for before, after in bert_followers(model, train, steps).items()]

        followers = self._answers.recall(["bert", model, [run.names for run in train], steps], fine_tune)
        return self._judge(PairAnticipator({before: frozenset(after) for before, after in followers}))

    def check_language_model(self, settings: LlmSettings) -> None:
        """Refuse a model that cannot work before minutes go into the other systems."""
        open_anticipator(settings, self._rules, wait=True).close()

    def language_model(self, settings: LlmSettings) -> Results:
        """`settings` name one of the paper's rules."""
        with closing(open_anticipator(settings, self._rules, wait=True)) as model:
            examples = [(run.procedure, run.variant, run.names) for run in self.benchmark.train]
            stated = settings.model_dump(mode="json", exclude=_INCIDENTAL, exclude_none=True)
            identity = digest([version("prego"), model.info.hash, stated, examples])
            anticipator = _Remembering(model.forecast, self._answers, identity)
            # In this order each prompt begins like the last one, so the model reads only what is new.
            runs = [run for runs in self.benchmark.tests.values() for run in runs]
            runs.sort(key=lambda run: (run.procedure or "", run.variant or "", run.names))
            label = f"{self.benchmark.name}: {settings.rule}, {settings.symbols}, {settings.prompt}"
            judge(self._rules, track(runs, label), anticipator)
            return self._judge(anticipator)

    @cached_property
    def _by_graph(self) -> Results:
        return self._judge(None)

    def _judge(self, anticipator: Anticipator | None) -> Results:
        return {steps: judge(self._rules, runs, anticipator) for steps, runs in self.benchmark.tests.items()}


@dataclass(frozen=True)
class _Remembering:
    """Asks each question once, also from one run of the command to the next."""

    ask: Callable[[Situation], Forecast]
    answers: Answers
    identity: str

    def prepare(self, situation: Situation) -> None:
        """What follows a run's last step is never needed."""

    def forecast(self, situation: Situation) -> Forecast:
        question = [self.identity, astuple(situation)]
        steps = self.answers.recall(question, lambda: sorted(self.ask(situation).anticipated or ()))
        return Forecast({}, anticipated=frozenset(steps))
