"""Assembly101-O from the data set's mistake annotations (assembly-101/assembly101-mistake-detection)."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from prego_edge.core.runs import Run, RunStep
from prego_edge.errors import PregoError
from prego_export.labels.sheets import SEPARATORS, table_rows
from prego_export.paper.benchmark import ASSEMBLY, PROCEDURAL, TRUE, Benchmark, ending_in_mistake
from prego_export.paper.sources.download import Download, read_json, text_of

COLUMNS = ("start", "end", "verb", "this", "that", "label", "remark")
LABELS = ("correct", "mistake", "correction")
KINDS = {
    "wrong order": "wrong_order",
    "previous one is mistake": "wrong_order",
    "wrong position": "wrong_position",
    "shouldn't have happened": "needless",
}
# nusar-2021_action_both_9033-c02a_9033_user_id_2021-02-04_140532: person 9033 builds toy c02a.
_RECORDING = re.compile(r"nusar-\d+_action_both_(?P<run>\d+-(?P<toy>[a-z0-9]+)_.+)", re.IGNORECASE)


def read_assembly101(download: Download) -> Benchmark | None:
    """Builds without a mistake are the training runs. The others are cut at their first one."""
    files = download.all("nusar-*.csv")
    if not files:
        return None
    kinds = toy_kinds(download)
    train, test = [], []
    for file in files:
        names, mistake = _until_first_mistake(file)
        if mistake:
            test.append(toy_run(file, file.stem, ending_in_mistake(names, mistake), kinds))
        else:
            train.append(toy_run(file, file.stem, tuple(map(RunStep, names)), kinds))
    return Benchmark(ASSEMBLY, train, {TRUE: test})


def toy_kinds(download: Download) -> dict[str, str]:
    """The kind of each toy (`c02a` is an excavator). Only the paper's repository lists them."""
    file = download.find("toys.json")
    kinds = read_json(file, dict[str, list[str]]) if file else {}
    return {toy: kind for kind, toys in kinds.items() for toy in toys}


def toy_run(file: Path, recording: str, steps: tuple[RunStep, ...], kinds: Mapping[str, str]) -> Run:
    """A run whose procedure is the kind of toy, and whose variant is the toy."""
    name = _RECORDING.fullmatch(recording)
    if not name:
        raise PregoError(f"{file}: {recording[:80]!r} is not the name of an Assembly101 recording")
    toy = name["toy"].lower()
    if kinds and toy not in kinds:
        raise PregoError(f"{file}: toys.json does not list toy {toy}")
    return Run(name["run"], steps, procedure=kinds.get(toy, "toy"), variant=toy)


def _until_first_mistake(file: Path) -> tuple[list[str], str | None]:
    names = []
    for line, cells in _actions(file):
        _, _, verb, this, _, label, remark, *_ = (" ".join(cell.lower().split()) for cell in [*cells, ""])
        if label not in LABELS or not verb or not this:
            raise PregoError(f"{file}:{line}: expected a verb, a part and a label ({', '.join(LABELS)})")
        # The paper's classes leave out the second part: "attach wheel", to whatever.
        names.append(f"{verb}-{this.replace(' ', '_')}")
        if label != "correct":
            return names, KINDS.get(remark, PROCEDURAL)
    return names, None


def _actions(file: Path) -> Sequence[tuple[int, list[str]]]:
    """The rows from the first that is neither a title nor the headings, which only some copies have."""
    text = text_of(file)
    for separator in SEPARATORS:
        rows = list(table_rows(file, text, separator))
        first = next((place for place, (_, cells) in enumerate(rows) if _is_action(cells)), None)
        if first is None:
            continue
        for line, cells in rows[first:]:
            if len(cells) < len(COLUMNS) - 1:
                raise PregoError(f"{file}:{line}: expected the columns {', '.join(COLUMNS)}")
        return rows[first:]
    raise PregoError(f"{file}: has no rows of {', '.join(COLUMNS)}")


def _is_action(cells: list[str]) -> bool:
    return sum(map(bool, cells)) > len(COLUMNS) // 2 and "verb" not in map(str.lower, cells)
