"""Put the open questions to the engineer, and state each answer as a rule in `procedure.yaml`."""

from collections.abc import Callable, Iterator
from pathlib import Path

from prego_edge.bundle import PROCEDURE, Bundle
from prego_edge.bundle.rules import load_rules
from prego_edge.core.graph.questions import Question, questions
from prego_edge.core.graph.rules import Rules
from prego_edge.core.graph.stated import UNNAMED, StatedProcedure, StatedRules, StatedStep
from prego_edge.system.files import read_text, replacing
from prego_edge.system.yamlfile import MAX_BYTES
from prego_export.procedure.notes import ask
from prego_export.procedure.text import procedure_text, remarks_in

MOST_SHOWN = 12


def open_questions(rules: Rules) -> Iterator[str]:
    """Lines for the engineer. `procedure.yaml` has the whole list."""
    for name, procedure in rules.procedures.items():
        if not (found := questions(procedure)):
            continue
        basis = "One run cannot" if len(procedure.examples) == 1 else "The runs cannot"
        outcome = "raises an alarm" if len(procedure.examples) == 1 else "raises no alarm"
        yield (
            f"{basis} tell whether these orders{_of(name)} are required. "
            f"Until you answer, doing the two steps the other way round {outcome}. "
            "Answer with `prego-export check BUNDLE --ask`, or in procedure.yaml:"
        )
        yield from (f"  {ask(*question)}" for question in found[:MOST_SHOWN])
        if len(found) > MOST_SHOWN:
            yield f"  and {len(found) - MOST_SHOWN} more, which procedure.yaml lists"


def take_answers(folder: Path, answer: Callable[[str], bool | None]) -> None:
    """`answer` gives None to leave a question open. Each answer is saved at once, and not yet sealed."""
    rules, file = load_rules(Bundle.open(folder, edited=True)), (folder / PROCEDURE).resolve()
    remarks = remarks_in(read_text(file, MAX_BYTES))
    for name, procedure in rules.procedures.items():
        for question in questions(procedure):
            if (is_required := answer(ask(*question).removesuffix("?") + f"{_of(name)}?")) is not None:
                rules = rules.restated(answered(rules.stated, name, question, is_required))
                with replacing(file) as draft:
                    draft.write_text(procedure_text(rules, remarks), encoding="utf-8")


def answered(statement: StatedRules, name: str, question: Question, is_required: bool) -> StatedRules:
    procedure = statement.procedures.get(name, StatedProcedure())
    rule = procedure.steps.get(question.later, StatedStep())
    key = "must_follow" if is_required else "may_precede"
    rule = rule.model_copy(update={key: (*(getattr(rule, key) or ()), question.earlier)})
    procedure = procedure.model_copy(update={"steps": procedure.steps | {question.later: rule}})
    return statement.model_copy(update={"procedures": statement.procedures | {name: procedure}})


def _of(procedure: str) -> str:
    return "" if procedure == UNNAMED else f" in {procedure!r}"
