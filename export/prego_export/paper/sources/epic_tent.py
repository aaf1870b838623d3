"""Epic-tent-O from the data set's annotations (youngkyoonjang/EPIC_Tent2019)."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from prego_edge.core.runs import Run, RunStep
from prego_edge.errors import PregoError
from prego_export.labels.sheets import SEPARATORS, table_rows
from prego_export.paper.benchmark import EPIC_TENT, PROCEDURAL, TRUE, Benchmark, ending_in_mistake
from prego_export.paper.sources.download import Download, text_of

PROCEDURE = "tent"
ACTIONS = (
    "assemble_support",
    "insert_stake",
    "insert_support",
    "insert_support_tab",
    "instruction",
    "pickup/open_stakebag",
    "pickup/open_supportbag",
    "pickup/open_tentbag",
    "pickup/place_ventcover",
    "place_guyline",
    "spread_tent",
    "tie_top",
)
# Order, omit, correction and repeat. The other five errors (motor, slow, ...) leave the procedure intact.
PROCEDURAL_ERRORS = {2, 4, 6, 8}
# The paper tests on the people who were unsure of themselves, or were not asked. It publishes this list;
# the ratings behind it are not among the annotations.
TEST_SUBJECTS = {1, 2, 3, 4, 5, 6, 7, 10, 16, 17, 18, 20, 23, 25, 28}
# The start frame of what happened before the head camera was switched on.
NOT_FILMED = -1


def read_epic_tent(download: Download) -> Benchmark | None:
    """Test runs are cut after the action in which their first procedural error starts."""
    action_file = download.find("Synchronised_action_label.txt")
    if not action_file:
        return None
    error_file = download.require("Synchronised_error_label.txt", action_file)
    first_errors = _first_errors(error_file)
    train, test = [], []
    for subject, actions in sorted(_actions(action_file).items()):
        name = f"annotations_{subject}"
        if subject not in TEST_SUBJECTS:
            train.append(Run(name, tuple(RunStep(step) for _, step in actions), PROCEDURE))
        elif begun := [step for frame, step in actions if frame <= first_errors.get(subject, NOT_FILMED)]:
            test.append(Run(name, ending_in_mistake(begun, PROCEDURAL), PROCEDURE))
        else:
            raise PregoError(f"{error_file}: test subject {subject} has no procedural error in an action")
    return Benchmark(EPIC_TENT, train, {TRUE: test})


def _actions(file: Path) -> dict[int, list[tuple[int, str]]]:
    """Each subject's actions, by start frame."""
    actions = defaultdict(list)
    for line, subject, frame, action in _filmed(file, "action_label"):
        if not 0 <= action < len(ACTIONS):
            raise PregoError(f"{file}:{line}: action_label {action} is not from 0 to {len(ACTIONS) - 1}")
        actions[subject].append((frame, ACTIONS[action]))
    return {subject: sorted(each) for subject, each in actions.items()}


def _first_errors(file: Path) -> dict[int, int]:
    """The frame at which each subject's first procedural error starts. The file is not in time order."""
    first: dict[int, int] = {}
    for column in ("error_label_main", "error_label_sub"):
        for _, subject, frame, error in _filmed(file, column):
            if error in PROCEDURAL_ERRORS:
                first[subject] = min(frame, first.get(subject, frame))
    return first


def _filmed(file: Path, label: str) -> Iterator[tuple[int, int, int, int]]:
    """The line, subject, start frame and `label` of each row that the head camera saw."""
    wanted = ["subject_id", "str_gopro_frame", label]
    columns, rows = _below_headings(file, wanted)
    for line, cells in rows:
        try:
            subject, frame, value = (_whole(cells[column]) for column in columns)
        except (ValueError, IndexError):
            raise PregoError(f"{file}:{line}: expected whole numbers under {', '.join(wanted)}") from None
        if frame != NOT_FILMED:
            yield line, subject, frame, value


def _whole(cell: str) -> int:
    """A spreadsheet may have saved 4 as `4.0`."""
    if not float(cell).is_integer():
        raise ValueError(cell)
    return int(float(cell))


def _below_headings(file: Path, wanted: list[str]) -> tuple[list[int], Iterator[tuple[int, list[str]]]]:
    text = text_of(file)
    for separator in SEPARATORS:
        rows = table_rows(file, text, separator)
        for _, cells in rows:
            headings = [cell.lower() for cell in cells]
            if set(wanted) <= set(headings):
                return [headings.index(heading) for heading in wanted], rows
    raise PregoError(f"{file}: has no row with the headings {', '.join(wanted)}")
