"""Tables 2, 3 and 4 of the paper as Markdown: measured figures beside the published ones."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from prego_edge.anticipate.settings import LlmSettings, PromptKind, Rule, SymbolKind
from prego_edge.core.graph.stated import DEFAULT_BUDGET
from prego_edge.system.files import replacing
from prego_export.evaluation import Judged, score
from prego_export.paper import published
from prego_export.paper.answers import open_answers
from prego_export.paper.benchmark import TEST_FILES, read_benchmarks
from prego_export.paper.systems import Results, Systems

TABLES, ANSWERS = "tables.md", "answers.sqlite"
LLAMA_2_CONTEXT = 4096
MEASURED = ("Precision", "Recall", "F1 (95% interval)", "Macro F1", "Correct steps flagged")
PUBLISHED = ("Paper: precision", "Paper: recall", "Paper: F1")


@dataclass(frozen=True)
class Options:
    llm: LlmSettings | None  # without a model, its rows hold the paper's figures alone
    bert: str | None
    alarm_budget: float | None  # for a second row of the monitor


@dataclass(frozen=True)
class Row:
    name: str
    measure: Callable[[Systems], Results] | None
    paper: published.Published = field(default_factory=dict)


def write_tables(data: Path, output: Path, options: Options) -> Path:
    benchmarks = read_benchmarks(data)
    with replacing(output / TABLES) as draft, open_answers(output / ANSWERS) as answers:
        each = [Systems(benchmark, answers) for benchmark in benchmarks]
        if options.llm:  # with the longest prompts
            each[0].check_language_model(_as_in_paper(options.llm, "paper-code", "semantic", "elaborate"))
        sections = [
            f"## {title}: {systems.benchmark.name}\n\n" + "\n".join(_table(rows, systems))
            for title, rows in _rows(options).items()
            for systems in each
        ]
        draft.write_text("\n\n".join([_introduction(options), *sections]) + "\n", encoding="utf-8")
    return output / TABLES


def _as_in_paper(llm: LlmSettings, rule: Rule, symbols: SymbolKind, prompt: PromptKind) -> LlmSettings:
    context = llm.context if "context" in llm.model_fields_set else LLAMA_2_CONTEXT
    return llm.model_copy(update={"rule": rule, "symbols": symbols, "prompt": prompt, "context": context})


def _rows(options: Options) -> dict[str, list[Row]]:
    @cache
    def llm(
        rule: Rule = "paper-code", symbols: SymbolKind = "random", prompt: PromptKind = "referenced"
    ) -> Callable[[Systems], Results] | None:
        if not options.llm:
            return None
        settings = _as_in_paper(options.llm, rule, symbols, prompt)
        return cache(lambda systems: systems.language_model(settings))

    def monitor(budget: float) -> Row:
        default = " (default)" if budget == DEFAULT_BUDGET else ""
        return Row(f"Monitor, alarm budget {100 * budget:g}%{default}", lambda each: each.monitor(budget))

    bert = options.bert
    return {
        "Table 2, systems": [
            *map(monitor, dict.fromkeys([DEFAULT_BUDGET, options.alarm_budget or DEFAULT_BUDGET])),
            Row("Flag every step", lambda each: each.trivial("every step")),
            Row("Flag steps not in training", lambda each: each.trivial("unseen step")),
            Row("One-step memory", Systems.one_step_memory, published.ONE_STEP_MEMORY),
            Row("BERT", (lambda each: each.bert(bert)) if bert else None, published.BERT),
            Row("PREGO, any of 25 samples", llm(), published.LLAMA),
            Row("PREGO, one answer", llm(rule="paper"), published.LLAMA),
            Row("PREGO with GPT-3.5", None, published.GPT),
            Row("OadTR for mistake detection", None, published.OADTR_FOR_MISTAKES),
        ],
        "Table 3, symbols": [
            Row("Numerical", llm(symbols="numerical"), published.NUMERICAL),
            Row("Semantic", llm(symbols="semantic"), published.SEMANTIC),
            Row("Random", llm(), published.LLAMA),
        ],
        "Table 4, prompts": [
            Row("Elaborate", llm(prompt="elaborate"), published.ELABORATE),
            Row("Unreferenced", llm(prompt="unreferenced"), published.UNREFERENCED),
            Row("Referenced", llm(), published.LLAMA),
        ],
    }


def _table(rows: Sequence[Row], systems: Systems) -> Iterator[str]:
    results = [row.measure(systems) if row.measure else {} for row in rows]
    yield _line(["Steps", "System", *MEASURED, *PUBLISHED])
    yield "|---|---|" + "--:|" * (len(MEASURED) + len(PUBLISHED))
    for steps in TEST_FILES:
        for row, judged in zip(rows, results, strict=True):
            ours = _figures(judged[steps]) if steps in judged else []
            theirs = [f"{figure:.1f}" for figure in row.paper.get((systems.benchmark.name, steps), ())]
            if ours or theirs:
                yield _line(
                    [steps, row.name, *(ours or [""] * len(MEASURED)), *(theirs or [""] * len(PUBLISHED))]
                )


def _figures(results: Sequence[Judged]) -> list[str]:
    scores = score(results)
    steps, f1 = scores.steps, scores.interval("f1")
    shares = (steps.precision, steps.recall, steps.f1, steps.macro_f1, steps.correct_flagged)
    cells = [f"{100 * share:.1f}" for share in shares]
    if f1:
        cells[2] += f" ({100 * f1.low:.0f}-{100 * f1.high:.0f})"
    return cells


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _introduction(options: Options) -> str:
    llm = options.llm
    name = llm and (llm.endpoint.model if llm.endpoint else Path(llm.source).name)
    return (
        "# The paper's tables\n\n"
        "Percentages over steps, with the mistake as the positive class. Intervals resample the runs.\n"
        + (f"Measured with the language model `{name}`. " if llm else "No language model was measured. ")
        + "The paper's figures are for Llama-2-7B unless a row says otherwise.\n"
        "Tables 3 and 4 use any of 25 samples. An empty cell was not measured, or not published.\n"
        "Written by `prego-export tables`; `docs/paper.md` gives the method."
    )
